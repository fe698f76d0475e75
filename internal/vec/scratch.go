package vec

import "sync"

// Scratch is working memory from a pool, so that hot paths allocate nothing.
type Scratch struct {
	buf  []float64
	used int
}

var scratchPool = sync.Pool{New: func() any { return new(Scratch) }}

// Borrow returns a Scratch, which the caller should Release.
func Borrow() *Scratch { return scratchPool.Get().(*Scratch) }

// Take returns n values that start on a cache line. They are not cleared.
func (s *Scratch) Take(n int) []float64 {
	from := s.used
	s.used += (n + lineValues - 1) / lineValues * lineValues
	if s.used > len(s.buf) {
		s.buf = Make(2 * s.used)
	}
	return s.buf[from : from+n : from+n]
}

// Release ends the use of s and of all that was taken from it.
func (s *Scratch) Release() {
	s.used = 0
	scratchPool.Put(s)
}

package schedule

import "time"

// A backlog holds a key's rows until they are learnt: packed, or else unpacked.
type backlog struct {
	packed    chain // Of [Packed] rows.
	*unpacked       // Nil while they are packed.

	rows   int64
	learnt int64 // Rows that have left the front. Those saved before a restart count below 0.
}

// Unpacked rows are, in order, in head, pages and tail. Unless the backlog has overflowed, all are in head.
type unpacked struct {
	head  buffer
	pages []*page
	tail  buffer

	rowTime time.Duration // What a row cost in the last time slice.
}

// unpack has a key's rows unpacked.
func (s *Scheduler) unpack(e *Entry) {
	if b := &e.backlog; b.unpacked == nil {
		before := b.bytes()
		rows, _ := s.takePacked(e).Unpack(s.cfg.Width)
		b.unpacked = &unpacked{head: buffer{Batch: rows}}
		s.queuedBytes.Add(b.bytes() - before)
	}
}

// takePacked removes a key's packed rows, and returns them in scratch memory.
func (s *Scheduler) takePacked(e *Entry) Packed {
	if e.owed != nil {
		e.owed.copyOut(&s.pile)
	}
	s.scratch = s.pile.appendTo(s.scratch[:0], e.backlog.packed)
	s.pile.release(&e.backlog.packed)
	return s.scratch
}

// allPages returns the pages, if there are any.
func (b *backlog) allPages() []*page {
	if b.unpacked == nil {
		return nil
	}
	return b.pages
}

func (b *backlog) empty() bool { return b.rows == 0 }

// bytes returns the size of the rows that are in no page.
func (b *backlog) bytes() int64 {
	if b.unpacked == nil {
		return int64(b.packed.size)
	}
	return b.head.Bytes() + b.tail.Bytes()
}

// appendRows puts rows at the back of a backlog.
func (s *Scheduler) appendRows(b *backlog, values []float64, from Origin) {
	switch b.rows += from.Rows; {
	case b.unpacked == nil:
		s.scratch = s.scratch[:0].append(values, from)
		s.pile.append(&b.packed, s.scratch)
	case len(b.pages) == 0:
		b.head.append(values, from)
	default:
		b.tail.append(values, from)
	}
}

// prependRows puts rows in front of all others of a key.
func (s *Scheduler) prependRows(e *Entry, rows Batch) {
	b, n := &e.backlog, int64(len(rows.Values)/s.cfg.Width)
	if b.rows, b.learnt = b.rows+n, b.learnt-n; b.unpacked != nil {
		b.head = buffer{Batch: concat(rows, b.head.Batch)}
		return
	}
	all := append(rows.Pack(s.cfg.Width), s.takePacked(e)...)
	s.pile.append(&b.packed, all)
}

// advance drops n rows of head.
func (b *backlog) advance(n, width int) {
	b.head.Advance(n, width)
	b.rows, b.learnt = b.rows-int64(n), b.learnt+int64(n)
}

// turnPage replaces the first page, and an empty head, with that page's rows.
func (b *backlog) turnPage(rows Batch) {
	b.head.append(rows.Values, rows.Origins...)
	if b.pages = b.pages[1:]; len(b.pages) == 0 {
		b.head.append(b.tail.Values, b.tail.Origins...)
		b.pages, b.tail = nil, buffer{}
	}
}

// arrivals says when the rows that are in no published answer were queued, the oldest first.
type arrivals []arrival

// An arrival dates the rows from a number in the backlog's count up to the next arrival's.
type arrival struct {
	row int64
	at  instant
}

// arrivalSteps bounds the error of a row's age, at one part in so many of the oldest
// row's. A backlog's arrivals then grow only as the logarithm of its age.
const arrivalSteps = 32

func (a *arrivals) add(row int64, now instant) {
	if n := len(*a); n == 0 || now-(*a)[n-1].at > (now-(*a)[0].at)/arrivalSteps {
		*a = append(*a, arrival{row, now})
	}
}

// publish forgets the rows that b has learnt.
func (a *arrivals) publish(b *backlog) {
	if b.empty() {
		*a = (*a)[:0]
	}
	for len(*a) > 1 && (*a)[1].row <= b.learnt {
		*a = (*a)[1:]
	}
}

package rows

import (
	"errors"
	"io"
	"iter"
)

// windowBytes is the usual size of a window, small enough to stay in the processor's cache.
const windowBytes = 128 << 10

// A Window is the unread part of the input, which can be looked into as far as needed.
type Window struct {
	Line int   // The line that holds the first unread byte.
	Err  error // Why the source ended, unless that was io.EOF.

	buf []byte
	pos int       // The first unread byte.
	src io.Reader // Nil once it has ended.
}

// NewWindow returns a window on src, which it streams.
func NewWindow(src io.Reader) *Window { return &Window{src: src, Line: 1} }

// Advance consumes n bytes, which hold so many line ends.
func (w *Window) Advance(n, lines int) { w.pos, w.Line = w.pos+n, w.Line+lines }

// Rest returns the unread bytes that have arrived.
func (w *Window) Rest() []byte { return w.buf[w.pos:] }

// more reads once, and reports whether there was anything left. Earlier slices of the window stay valid.
func (w *Window) more() bool {
	if w.src == nil {
		return false
	}
	if len(w.buf) == cap(w.buf) {
		rest := w.Rest()
		w.buf, w.pos = append(make([]byte, 0, max(windowBytes, 2*len(rest))), rest...), 0
	}
	n, err := w.src.Read(w.buf[len(w.buf):cap(w.buf)])
	w.buf = w.buf[:len(w.buf)+n]
	if err != nil {
		if w.src = nil; !errors.Is(err, io.EOF) {
			w.Err = err
		}
	}
	return n > 0 || err == nil
}

// Has reports whether n bytes are left, reading as needed.
func (w *Window) Has(n int) bool {
	for len(w.buf)-w.pos < n {
		if !w.more() {
			return false
		}
	}
	return true
}

// Recycle reuses the space of what has been read. Earlier slices of the window become invalid.
func (w *Window) Recycle() {
	if w.src != nil && w.pos > cap(w.buf)/2 {
		w.buf, w.pos = w.buf[:copy(w.buf, w.Rest())], 0
	}
}

// End is the error for input that has run out.
func (w *Window) End() error {
	if w.Err != nil {
		return w.Err
	}
	return io.EOF
}

// IsLineEnd reports whether c is LF or CR.
func IsLineEnd(c byte) bool { return c == '\n' || c == '\r' }

// LineAt returns the line that starts at an offset, cut just past MaxRowBytes, and the offset of the next.
func (w *Window) LineAt(offset int) (line []byte, next int) {
	arrived := w.Rest()[offset:]
	end := offset + PlainLength(arrived[:min(len(arrived), MaxRowBytes)], 0, 0)
	for end-offset <= MaxRowBytes && w.Has(end+1) && !IsLineEnd(w.buf[w.pos+end]) {
		end++
	}
	next = end
	if w.Has(end+1) && IsLineEnd(w.buf[w.pos+end]) {
		next++
		if w.buf[w.pos+end] == '\r' && w.Has(end+2) && w.buf[w.pos+end+1] == '\n' {
			next++
		}
	}
	return w.Rest()[offset:end], next
}

// Lines yields up to count lines without consuming them, from the next MaxRowBytes.
func (w *Window) Lines(count int) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for i, offset := 0, 0; i < count && offset <= MaxRowBytes && w.Has(offset+1); i++ {
			line, next := w.LineAt(offset)
			if !yield(i, line) {
				return
			}
			offset = next
		}
	}
}

// SkipLine consumes the rest of a line of any length.
func (w *Window) SkipLine() {
	for {
		w.Recycle()
		line, next := w.LineAt(0)
		w.pos += next
		if next > len(line) || next == 0 {
			w.Line++
			return
		}
	}
}

// skipSpace consumes white space, and reports whether anything follows.
func (w *Window) skipSpace() bool {
	for w.Recycle(); w.Has(1); w.Recycle() {
		switch w.buf[w.pos] {
		case ' ', '\t':
			w.pos++
		case '\n':
			w.pos++
			w.Line++
		case '\r':
			w.SkipLine()
		default:
			return true
		}
	}
	return false
}

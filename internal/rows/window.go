package rows

import (
	"errors"
	"io"
	"iter"
)

// windowBytes is the usual size of a window, small enough to stay in the processor's cache.
const windowBytes = 128 << 10

// A window is the unread part of the input, which can be looked into as far as needed.
type window struct {
	buf  []byte
	pos  int       // The first unread byte.
	line int       // The line that holds it.
	src  io.Reader // Nil once it has ended.
	err  error     // Why it ended, unless that was io.EOF.
}

func (w *window) rest() []byte { return w.buf[w.pos:] }

// more reads once, and reports whether there was anything left. Earlier slices of the window stay valid.
func (w *window) more() bool {
	if w.src == nil {
		return false
	}
	if len(w.buf) == cap(w.buf) {
		rest := w.rest()
		w.buf, w.pos = append(make([]byte, 0, max(windowBytes, 2*len(rest))), rest...), 0
	}
	n, err := w.src.Read(w.buf[len(w.buf):cap(w.buf)])
	w.buf = w.buf[:len(w.buf)+n]
	if err != nil {
		if w.src = nil; !errors.Is(err, io.EOF) {
			w.err = err
		}
	}
	return n > 0 || err == nil
}

// has reports whether n bytes are left, reading as needed.
func (w *window) has(n int) bool {
	for len(w.buf)-w.pos < n {
		if !w.more() {
			return false
		}
	}
	return true
}

// recycle reuses the space of what has been read. Earlier slices of the window become invalid.
func (w *window) recycle() {
	if w.src != nil && w.pos > cap(w.buf)/2 {
		w.buf, w.pos = w.buf[:copy(w.buf, w.rest())], 0
	}
}

// end is the error for input that has run out.
func (w *window) end() error {
	if w.err != nil {
		return w.err
	}
	return io.EOF
}

func isLineEnd(c byte) bool { return c == '\n' || c == '\r' }

// lineAt returns the line that starts at an offset, cut just past MaxRowBytes, and the offset of the next.
func (w *window) lineAt(offset int) (line []byte, next int) {
	end := offset
	for end-offset <= MaxRowBytes && w.has(end+1) && !isLineEnd(w.buf[w.pos+end]) {
		end++
	}
	next = end
	if w.has(end+1) && isLineEnd(w.buf[w.pos+end]) {
		next++
		if w.buf[w.pos+end] == '\r' && w.has(end+2) && w.buf[w.pos+end+1] == '\n' {
			next++
		}
	}
	return w.rest()[offset:end], next
}

// lines yields up to count lines without consuming them, from the next MaxRowBytes.
func (w *window) lines(count int) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for i, offset := 0, 0; i < count && offset <= MaxRowBytes && w.has(offset+1); i++ {
			line, next := w.lineAt(offset)
			if !yield(i, line) {
				return
			}
			offset = next
		}
	}
}

// skipLine consumes the rest of a line of any length.
func (w *window) skipLine() {
	for {
		w.recycle()
		line, next := w.lineAt(0)
		w.pos += next
		if next > len(line) || next == 0 {
			w.line++
			return
		}
	}
}

// skipSpace consumes white space, and reports whether anything follows.
func (w *window) skipSpace() bool {
	for w.recycle(); w.has(1); w.recycle() {
		switch w.buf[w.pos] {
		case ' ', '\t':
			w.pos++
		case '\n':
			w.pos++
			w.line++
		case '\r':
			w.skipLine()
		default:
			return true
		}
	}
	return false
}

package rows

import (
	"bytes"
	"fmt"
)

// A Reader steps through JSON rows: values on lines of their own, or the elements of
// arrays. It allocates nothing for a good row, and is not safe for concurrent use.
type Reader struct {
	*Cursor
	in      *Window
	options StreamOptions
	stream  bool // It reads a stream, not messages.
	place   place
	walker  walker
	numbers []float64 // The rows still to come, if they are not JSON.

	// A bad row is passed over only once the next is asked for, since it may have no end.
	atBadRow bool
}

// A place is what may come next.
type place uint8

const (
	outsideArray place = iota
	arrayStart         // An element or ].
	afterElement       // A comma or ].
)

// NewMessageReader returns a Reader of these fields in the messages given to [Reader.Reset].
func NewMessageReader(names []string) *Reader {
	r := &Reader{Cursor: NewCursor(names), in: &Window{Line: 1}}
	r.walker.init(r.Cursor, r.in, false)
	return r
}

// Reset starts on a message: a JSON object, an array of them, JSON Lines, or
// bare numbers if just one field is wanted. It keeps data and does not change it.
func (r *Reader) Reset(data []byte) {
	*r.in = Window{buf: data, Line: 1}
	r.place, r.atBadRow, r.row = outsideArray, false, 0
	if r.numbers != nil {
		r.numbers = nil
		clear(r.Cells) // A shape counts on the fields that it lacks being absent.
	}
}

// StreamOptions adapt a Reader to a file.
type StreamOptions struct {
	All    bool                   // Add every other field to the Names, as it is found.
	Ignore func(line []byte) bool // If set, says which lines between rows to pass over.
}

// NewStreamReader returns a Reader of these fields in what is left of in.
func NewStreamReader(in *Window, names []string, options StreamOptions) *Reader {
	r := &Reader{Cursor: NewCursor(names), in: in, options: options, stream: true}
	r.walker.init(r.Cursor, in, options.All)
	return r
}

// Mentions reports whether the current row names a field, even as null.
func (r *Reader) Mentions(field int) bool { return r.Has(field) || r.walker.shape.fills(field) }

var (
	errOpenArray = Faultf(ErrSyntax, "not JSON: the array is not closed, or lacks a comma")
	errTrailing  = Faultf(ErrSyntax, "not JSON: unexpected text after the row")
)

// Next moves to the next row. It returns [io.EOF] after the last one, and an
// [*Error] for a row that cannot be read, after which it may be called again.
func (r *Reader) Next() error {
	if r.numbers != nil {
		return r.nextNumbers()
	}
	in := r.in
	if r.nextAlike() {
		return nil
	}
	if r.atBadRow {
		r.atBadRow = false
		if r.place == outsideArray {
			r.skipBadLines()
		} else if !r.skipBadElement() && in.Err == nil && r.stream {
			return fmt.Errorf("line %d: the array cannot be read past the bad row here", r.line)
		}
	}
	if err := r.seekRow(); err != nil {
		return err
	}
	r.StartRow(r.in.Line)
	length, err := r.walker.read()
	if err == nil && !r.endsRow(length) {
		err = errTrailing
	}
	if err != nil {
		if in.Err != nil {
			return in.Err
		}
		r.atBadRow = true
		return r.Reject(-1, err)
	}
	r.Raw = in.Rest()[:length]
	in.pos += length
	in.Line += r.walker.shape.lines
	return nil
}

// nextAlike is Next for the usual row of JSON Lines: an object with a line to itself, in a known shape.
// On any other it consumes nothing and returns false.
func (r *Reader) nextAlike() bool {
	in, w := r.in, &r.walker
	b := in.Rest()
	if r.place != outsideArray || r.atBadRow || len(b) < 2 || b[0] != '\n' || b[1] != '{' {
		return false
	}
	w.row = b[1:]
	end := 1 + w.match()
	if end == 1 || end >= min(len(b), MaxRowBytes) || b[end] != '\n' {
		return false
	}
	r.StartRow(in.Line + 1)
	r.Raw = b[1:end]
	in.Advance(end, 1+w.shape.lines)
	return true
}

// seekRow consumes the brackets, commas and space before a row.
func (r *Reader) seekRow() error {
	in := r.in
	for in.skipSpace() {
		switch c := in.buf[in.pos]; {
		case r.place == outsideArray && c == '[':
			r.place = arrayStart
		case r.place == outsideArray && c != '{' && r.ignoresLine():
			in.SkipLine()
			continue
		case r.place == outsideArray:
			return nil
		case c == ']':
			r.place = outsideArray
		case r.place == arrayStart:
			r.place = afterElement
			return nil
		case c == ',':
			r.place = arrayStart
		default:
			return r.leaveArray()
		}
		in.pos++
	}
	if r.place != outsideArray && in.Err == nil {
		return r.leaveArray()
	}
	return in.End()
}

func (r *Reader) ignoresLine() bool {
	if r.options.Ignore == nil {
		return false
	}
	line, _ := r.in.LineAt(0)
	return r.options.Ignore(line)
}

// leaveArray gives up on an array that breaks off, so that JSON Lines after it still count.
func (r *Reader) leaveArray() error {
	r.place = outsideArray
	r.StartRow(r.in.Line)
	return r.Reject(-1, errOpenArray)
}

// endsRow reports whether what follows a value allows it to be a row: "12 ms" and "1,5" are not 12 and 1.
func (r *Reader) endsRow(length int) bool {
	in := r.in
	object := in.buf[in.pos] == '{'
	for i := length; i < length+MaxRowBytes && in.Has(i+1); i++ {
		switch c := in.buf[in.pos+i]; c {
		case ' ', '\t':
		case ',', ']':
			return r.place != outsideArray
		default:
			return IsLineEnd(c) || object && c == '{'
		}
	}
	return object || r.place == outsideArray && in.Err == nil // A number at a break may have lost digits.
}

// skipBadLines consumes a bad line, and with it the body of an object that is laid out over several.
func (r *Reader) skipBadLines() {
	in := r.in
	line, _ := in.LineAt(0)
	laidOut := string(bytes.TrimSpace(line)) == "{"
	in.SkipLine()
	for laidOut && in.Has(1) && bytes.IndexByte([]byte(" \t\"}"), in.buf[in.pos]) >= 0 {
		in.SkipLine()
	}
}

// skipBadElement consumes up to the array's next comma or its end, going by
// brackets and quotes alone, and reports whether there was one. A line that
// starts with { where an element should end is taken for the next of JSON Lines.
func (r *Reader) skipBadElement() bool {
	in := r.in
	var quoted, escaped bool
	for depth := 0; in.Has(1); in.Recycle() {
		switch c := in.buf[in.pos]; {
		case c == '\n':
			in.Line++
			quoted, escaped = false, false
			if in.Has(2) && in.buf[in.pos+1] == '{' {
				in.pos++
				r.place = arrayStart
				return true
			}
		case escaped:
			escaped = false
		case quoted:
			quoted, escaped = c != '"', c == '\\'
		case c == '"':
			quoted = true
		case c == '{' || c == '[':
			depth++
		case depth == 0 && (c == ',' || c == ']'):
			return true
		case c == '}' || c == ']':
			depth = max(0, depth-1)
		}
		in.pos++
	}
	r.place = outsideArray
	return false
}

// notJSON words an error of the JSON decoder, whose offset is from the row's start.
func notJSON(cause error, offset int64) error {
	return &fault{ErrSyntax, fmt.Sprintf("not JSON: %v (byte %d of the row)", cause, offset+1)}
}

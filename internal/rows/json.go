package rows

import (
	"bytes"
	"fmt"
)

// objects finds the rows in JSON: values on lines of their own, or the elements of arrays.
type objects struct {
	r      *Reader
	place  place
	walker walker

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

func newObjects(r *Reader) *objects {
	o := &objects{r: r}
	o.walker.init(r)
	return o
}

var (
	errOpenArray = faultf(ErrSyntax, "not JSON: the array is not closed, or lacks a comma")
	errTrailing  = faultf(ErrSyntax, "not JSON: unexpected text after the row")
)

func (o *objects) next() error {
	r, in := o.r, &o.r.in
	if o.atBadRow {
		o.atBadRow = false
		if o.place == outsideArray {
			o.skipBadLines()
		} else if !o.skipBadElement() && in.err == nil && r.isFile {
			return fmt.Errorf("line %d: the array cannot be read past the bad row here", r.line)
		}
	}
	if err := o.seekRow(); err != nil {
		return err
	}
	r.startRow()
	length, err := o.walker.read()
	if err == nil && !o.endsRow(length) {
		err = errTrailing
	}
	if err != nil {
		if in.err != nil {
			return in.err
		}
		o.atBadRow = true
		return r.Reject(-1, err)
	}
	r.raw = in.rest()[:length]
	in.pos += length
	in.line += o.walker.shape.lines
	return nil
}

// seekRow consumes the brackets, commas and space before a row.
func (o *objects) seekRow() error {
	in := &o.r.in
	for in.skipSpace() {
		switch c := in.buf[in.pos]; {
		case o.place == outsideArray && c == '[':
			o.place = arrayStart
		case o.place == outsideArray && c == '`' && in.has(3) && isFence(in.rest()):
			in.skipLine()
			continue
		case o.place == outsideArray:
			return nil
		case c == ']':
			o.place = outsideArray
		case o.place == arrayStart:
			o.place = afterElement
			return nil
		case c == ',':
			o.place = arrayStart
		default:
			return o.leaveArray()
		}
		in.pos++
	}
	if o.place != outsideArray && in.err == nil {
		return o.leaveArray()
	}
	return in.end()
}

// leaveArray gives up on an array that breaks off, so that JSON Lines after it still count.
func (o *objects) leaveArray() error {
	o.place = outsideArray
	o.r.startRow()
	return o.r.Reject(-1, errOpenArray)
}

// endsRow reports whether what follows a value allows it to be a row: "12 ms" and "1,5" are not 12 and 1.
func (o *objects) endsRow(length int) bool {
	in := &o.r.in
	object := in.buf[in.pos] == '{'
	for i := length; i < length+MaxRowBytes && in.has(i+1); i++ {
		switch c := in.buf[in.pos+i]; c {
		case ' ', '\t':
		case ',', ']':
			return o.place != outsideArray
		default:
			return isLineEnd(c) || object && c == '{'
		}
	}
	return object || o.place == outsideArray && in.err == nil // A number at a break may have lost digits.
}

// skipBadLines consumes a bad line, and with it the body of an object that is laid out over several.
func (o *objects) skipBadLines() {
	in := &o.r.in
	line, _ := in.lineAt(0)
	laidOut := string(bytes.TrimSpace(line)) == "{"
	in.skipLine()
	for laidOut && in.has(1) && bytes.IndexByte([]byte(" \t\"}"), in.buf[in.pos]) >= 0 {
		in.skipLine()
	}
}

// skipBadElement consumes up to the array's next comma or its end, going by
// brackets and quotes alone, and reports whether there was one. A line that
// starts with { where an element should end is taken for the next of JSON Lines.
func (o *objects) skipBadElement() bool {
	in := &o.r.in
	var quoted, escaped bool
	for depth := 0; in.has(1); in.recycle() {
		switch c := in.buf[in.pos]; {
		case c == '\n':
			in.line++
			quoted, escaped = false, false
			if in.has(2) && in.buf[in.pos+1] == '{' {
				in.pos++
				o.place = arrayStart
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
	o.place = outsideArray
	return false
}

// notJSON words an error of the JSON decoder, whose offset is from the row's start.
func notJSON(cause error, offset int64) error {
	return &fault{ErrSyntax, fmt.Sprintf("not JSON: %v (byte %d of the row)", cause, offset+1)}
}

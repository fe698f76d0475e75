// Package rows reads named fields from messages and files: JSON in any framing,
// and tables as people and spreadsheets save them. Where a file could be read
// in two ways it stops and says so.
package rows

import (
	"errors"
	"fmt"
	"slices"
)

// The limits on one row.
const (
	MaxRowBytes = 1 << 20
	MaxDepth    = 64
)

// The kinds of bad row, for [errors.Is].
var (
	ErrMissing = errors.New("the value is missing")
	ErrValue   = errors.New("bad value")
	ErrSyntax  = errors.New("malformed row")
	ErrLimit   = errors.New("row past a limit")
)

var (
	errTooLarge = faultf(ErrLimit, "the row is over the limit of 1 MiB")
	errTooDeep  = faultf(ErrLimit, "the row is nested deeper than the limit of %d", MaxDepth)
)

// An Error is a bad row. It spoils no other row; every other error from a Reader is final.
type Error struct {
	Row, Line int    // From 1.
	Column    int    // From 1; zero outside a table, or if no one cell is at fault.
	Field     string // Empty if no one field is at fault.
	Err       error
}

func (e *Error) Error() string {
	switch {
	case e.Column > 0:
		return fmt.Sprintf("line %d, column %d (%s): %v", e.Line, e.Column, e.Field, e.Err)
	case e.Field != "":
		return fmt.Sprintf("line %d, field %s: %v", e.Line, e.Field, e.Err)
	case e.Row > e.Line:
		return fmt.Sprintf("line %d, row %d: %v", e.Line, e.Row, e.Err)
	}
	return fmt.Sprintf("line %d: %v", e.Line, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// A fault matches its kind without repeating the kind's words.
type fault struct {
	kind    error
	message string
}

func faultf(kind error, format string, args ...any) error {
	return &fault{kind, fmt.Sprintf(format, args...)}
}

func (f *fault) Error() string { return f.message }
func (f *fault) Unwrap() error { return f.kind }

// A Reader steps through rows and gives the fields that it was asked for, by
// their index. It allocates nothing for a good row, and is not safe for concurrent use.
type Reader struct {
	in    window
	table *table   // Exactly one of table
	json  *objects // and json is set.

	names  []string
	all    bool // Every other field is added to names as it is found.
	isFile bool

	cells     []cell // The current row, by field.
	raw       []byte // Its bytes.
	row, line int
	calendar  Calendar
}

// A cell is one field of the current row.
type cell struct {
	text   []byte
	number float64 // Set if kind is parsed.
	kind   cellKind
}

// set stores in place. Assigning a whole cell goes through a copy, which costs as much as reading the number.
func (c *cell) set(text []byte, number float64, kind cellKind) {
	c.text, c.number, c.kind = text, number, kind
}

type cellKind uint8

const (
	absent   cellKind = iota
	spelt             // Text, yet to be interpreted.
	parsed            // Text that has been read as a number.
	compound          // A JSON object or array.
)

// NewMessageReader returns a Reader of these fields in the messages given to [Reader.Reset].
func NewMessageReader(names []string) *Reader {
	r := &Reader{names: names, cells: make([]cell, len(names))}
	r.json = newObjects(r)
	r.Reset(nil)
	return r
}

// Reset starts on a message: a JSON object, an array of them, JSON Lines, or
// bare numbers if just one field is wanted. It keeps data and does not change it.
func (r *Reader) Reset(data []byte) {
	r.in = window{buf: data, line: 1}
	r.json.place, r.json.atBadRow, r.row = outsideArray, false, 0
}

// Next moves to the next row. It returns [io.EOF] after the last one, and an
// [*Error] for a row that cannot be read, after which it may be called again.
func (r *Reader) Next() error {
	if r.table == nil {
		return r.json.next()
	}
	if !r.table.atBadRow && r.table.nextPlain() {
		return nil
	}
	return r.table.next()
}

// startRow notes that a row begins at the window's position.
func (r *Reader) startRow() {
	r.row++
	r.line = r.in.line
}

// Row returns the place of the current row, from 1, bad rows included.
func (r *Reader) Row() int { return r.row }

// Line returns the line on which the current row starts, from 1.
func (r *Reader) Line() int { return r.line }

// Index returns the index of a field, or -1 if it was not asked for.
func (r *Reader) Index(name string) int { return slices.Index(r.names, name) }

// Columns returns the fields by index. Under [Options.All] it grows as JSON rows bring new ones.
func (r *Reader) Columns() []string { return r.names }

// Require says which of these fields a table has no column for. JSON has no header, so it always passes.
func (r *Reader) Require(names ...string) error {
	if r.table == nil {
		return nil
	}
	return r.table.require(names)
}

// Reject places an error at a field of the current row, or at the whole row if field is -1.
func (r *Reader) Reject(field int, cause error) *Error {
	e := &Error{Row: r.row, Line: r.line, Err: cause}
	if field >= 0 {
		e.Field = r.names[field]
		if r.table != nil {
			e.Column = r.table.columns[field] + 1
		}
	}
	return e
}

// ambiguous is the final error for a value that could be read in two ways.
func (r *Reader) ambiguous(field int, format string, args ...any) error {
	return errors.New(r.Reject(field, fmt.Errorf(format, args...)).Error())
}

// excerpt quotes the start of a user's text for a message.
func excerpt(text []byte) string {
	const most = 40
	if len(text) > most {
		return fmt.Sprintf("%.*q...", most, text[:min(len(text), 4*most)])
	}
	return fmt.Sprintf("%q", text)
}

// Package rows reads named fields from JSON rows, and says what a field's text means as a
// number, a key or a time. It is the whole of what runs on a message, and guesses nothing.
// The layouts of files are for the command, which builds on [Cursor] and [Window].
package rows

import (
	"errors"
	"fmt"
	"strings"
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

// ErrLabel is a target that is neither class of a classifier. To skip such rows may drop a whole class.
var ErrLabel = errors.New("unknown label")

// The faults that a table shares with JSON.
var (
	ErrEncoding = Faultf(ErrSyntax, "the text is not UTF-8; for a file, name its encoding, as in --encoding windows-1252")
	ErrTooLarge = Faultf(ErrLimit, "the row is over the limit of 1 MiB")
)

var errTooDeep = Faultf(ErrLimit, "the row is nested deeper than the limit of %d", MaxDepth)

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

// Faultf returns an error that matches kind.
func Faultf(kind error, format string, args ...any) error {
	return &fault{kind, fmt.Sprintf(format, args...)}
}

func (f *fault) Error() string { return f.message }
func (f *fault) Unwrap() error { return f.kind }

// Excerpt quotes the start of a user's text for a message.
func Excerpt(text []byte) string {
	const most = 40
	if len(text) > most {
		return fmt.Sprintf("%.*q...", most, text[:min(len(text), 4*most)])
	}
	return fmt.Sprintf("%q", text)
}

// List quotes names for a message of one line.
func List(names []string, joint string) string {
	const most = 12
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, Excerpt([]byte(name)))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("%d more", len(names)-most))
	}
	return strings.Join(quoted, joint)
}

package rows

import "slices"

// A Cursor is the current row of a reader. The reader fills its cells, and its methods
// interpret them by field, which is an index into Names. It is not safe for concurrent use.
type Cursor struct {
	Names []string
	Cells []Cell
	Raw   []byte // The row as it was written.

	// For a table. Columns gives each field's column from 0, or -1, to place errors.
	// ParseNumber reads a field's text in place of strconv. ParseOther reads what is then still no number,
	// such as 5%, where nothing but a number will do. Their errors are final.
	Columns     []int
	ParseNumber func(field int) (x float64, ok bool, err error)
	ParseOther  func(field int) (x float64, ok bool, err error)

	row, line int
	calendar  Calendar
}

// A Cell is one field of the current row.
type Cell struct {
	Text   []byte
	Number float64 // Set if Kind is Parsed.
	Kind   CellKind
}

// Set stores in place. Assigning a whole cell goes through a copy, which costs as much as reading the number.
func (c *Cell) Set(text []byte, number float64, kind CellKind) {
	c.Text, c.Number, c.Kind = text, number, kind
}

// A CellKind says how much is known of a cell.
type CellKind uint8

// The kinds.
const (
	Absent   CellKind = iota
	Spelt             // Text, yet to be interpreted.
	Parsed            // Text that has been read as a number.
	Compound          // A JSON object or array.
)

// NewCursor returns a cursor over these fields, before the first row.
func NewCursor(names []string) *Cursor {
	return &Cursor{Names: slices.Clone(names), Cells: make([]Cell, len(names))}
}

// AddField appends a field and returns its index.
func (r *Cursor) AddField(name string) int {
	r.Names, r.Cells = append(r.Names, name), append(r.Cells, Cell{})
	return len(r.Names) - 1
}

// StartRow counts a row, good or bad, that starts on this line.
func (r *Cursor) StartRow(line int) { r.row, r.line = r.row+1, line }

// Row returns the place of the current row, from 1, bad rows included.
func (r *Cursor) Row() int { return r.row }

// Line returns the line on which the current row starts, from 1.
func (r *Cursor) Line() int { return r.line }

// Index returns the index of a field, or -1 if it was not asked for.
func (r *Cursor) Index(name string) int { return slices.Index(r.Names, name) }

// Reject returns an [*Error] placed at a field of the current row, or at the whole row if field is -1.
func (r *Cursor) Reject(field int, cause error) error {
	e := &Error{Row: r.row, Line: r.line, Err: cause}
	if field >= 0 {
		e.Field = r.Names[field]
		if r.Columns != nil {
			e.Column = r.Columns[field] + 1
		}
	}
	return e
}

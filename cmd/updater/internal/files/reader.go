package files

import "example.com/gibbs/internal/rows"

// A Reader steps through the rows of a file, and gives the fields that it was asked for.
// It allocates nothing for a plain row, and is not safe for concurrent use.
type Reader struct {
	*rows.Cursor
	json  *rows.Reader // Exactly one of json
	table *table       // and table is set.

	runs    bool // They are allowed.
	nextRun int  // The row from which another may be tried.
}

// Next moves to the next row. It returns [io.EOF] after the last one, and a [*rows.Error]
// for a row that cannot be read, after which it may be called again. Any other error is final.
func (r *Reader) Next() error {
	if r.table == nil {
		return r.json.Next()
	}
	return r.table.next()
}

// Require says which of these fields a table has no column for. JSON has no header, so it always passes.
func (r *Reader) Require(names ...string) error {
	if r.table == nil {
		return nil
	}
	return r.table.require(names)
}

// Time returns a field in seconds since 1970.
func (r *Reader) Time(field int) (float64, error) {
	if r.table == nil {
		return r.Cursor.Time(field)
	}
	return r.table.time(field)
}

// Label is Number for a field that should be 0 or 1. A table may have -1 for the 0.
func (r *Reader) Label(field int) (float64, error) {
	y, err := r.Number(field)
	if err != nil || r.table == nil {
		return y, err
	}
	return r.table.label(field, y)
}

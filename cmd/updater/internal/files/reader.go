package files

import "example.com/gibbs/internal/rows"

// A Reader steps through the rows of a file, and gives the fields that it was asked for.
// It allocates nothing for a good row, and is not safe for concurrent use.
type Reader struct {
	*rows.Cursor
	json  *rows.Reader // Exactly one of json
	table *table       // and table is set.
}

// Next moves to the next row. It returns [io.EOF] after the last one, and a [*rows.Error]
// for a row that cannot be read, after which it may be called again. Any other error is final.
func (r *Reader) Next() error {
	if r.table == nil {
		return r.json.Next()
	}
	if !r.table.atBadRow && r.table.nextPlain() {
		return nil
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

// The methods below are the cursor's. In a table they also note how each field is read, for [Reader.AppendJSON].

// Number returns a field as a finite number.
func (r *Reader) Number(field int) (float64, error) {
	r.note(field, asNumber)
	return r.Cursor.Number(field)
}

// Numbers sets dst[j] to the Number of fields[j].
func (r *Reader) Numbers(dst []float64, fields []int) error {
	if r.table != nil {
		uses := r.table.uses
		for _, field := range fields {
			uses[field] |= asNumber
		}
	}
	return r.Cursor.Numbers(dst, fields)
}

// Text returns a field as it is spelt, valid until the next row.
func (r *Reader) Text(field int) ([]byte, error) {
	r.note(field, asText)
	return r.Cursor.Text(field)
}

// Time returns a field in seconds since 1970.
func (r *Reader) Time(field int) (float64, error) {
	if r.table == nil {
		return r.Cursor.Time(field)
	}
	r.note(field, asTime)
	return r.table.time(field)
}

package model_test

import (
	"encoding/csv"
	"io"
	"slices"
	"strings"
	"testing"

	"example.com/gibbs/internal/rows"
	"example.com/gibbs/model"
)

// fileRows is a reader as a Feed's owner has it.
type fileRows interface {
	model.Rows
	Next() error
}

// openRows reads JSON Lines, or plain CSV with a header.
func openRows(t testing.TB, file string, names []string) fileRows {
	if strings.HasPrefix(file, "{") {
		return rows.NewStreamReader(rows.NewWindow(strings.NewReader(file)), names, rows.StreamOptions{})
	}
	records, err := csv.NewReader(strings.NewReader(file)).ReadAll()
	must(t, err)
	table := &csvRows{rows.NewCursor(names), records[1:]}
	for _, name := range names {
		table.Columns = append(table.Columns, slices.Index(records[0], name))
	}
	return table
}

type csvRows struct {
	*rows.Cursor
	records [][]string
}

func (r *csvRows) Next() error {
	if r.Row() == len(r.records) {
		return io.EOF
	}
	for field, column := range r.Columns {
		if column >= 0 {
			r.Cells[field].Set([]byte(r.records[r.Row()][column]), 0, rows.Spelt)
		}
	}
	r.StartRow(r.Row() + 2)
	return nil
}

func TestRowCounterLeavesOutTheRowsOfABadKey(t *testing.T) {
	count, err := rate().RowCounter()
	must(t, err)
	for key, want := range map[string]int64{"a": 3, strings.Repeat("a", model.MaxKeyBytes+1): 0} {
		var got int64
		count(model.Message{Key: key, Data: []byte(outcomes(2, 1))}, func(_ int, n int64) { got += n })
		if got != want {
			t.Errorf("a key of %d bytes has %d rows, want %d", len(key), got, want)
		}
	}
}

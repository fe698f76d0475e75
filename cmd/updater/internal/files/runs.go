package files

import (
	"slices"

	"example.com/gibbs/internal/rows"
)

// runPause is how many rows are read singly after a run that took none, so that a table with no runs loses little by the tries.
const runPause = 64

// AllowRuns lets a model's feed move past rows with [Reader.AppendRun]. Call it before the feed is made, and only if nothing else needs to see each row.
func (r *Reader) AllowRuns() { r.runs = r.table != nil }

// HasRuns reports whether AppendRun may be called.
func (r *Reader) HasRuns() bool { return r.runs }

// AppendRun moves on through the lines that have a plain number in each field, for as long as fits accepts them
// and dst has capacity, and appends those numbers. It leaves any other row to Next, and all of them unless there are
// width fields. It keeps no cells, so it is faster than Next with Numbers (BenchmarkRecord).
func (r *Reader) AppendRun(dst []float64, width int, fits func(row []float64) bool) []float64 {
	t := r.table
	if width != len(r.Names) || r.Row() < r.nextRun || !t.isCalm() {
		return dst
	}
	start, text := len(dst), t.in.Rest()
	for end := start + width; end <= cap(dst); end += width {
		row := dst[end-width : end]
		length := t.readNumbers(row, text)
		if length == 0 || !fits(row) || !t.totals.addNumbers(row[t.totals.tallies[0].field], row[t.totals.last().field]) {
			break
		}
		r.StartRow(t.in.Line)
		t.in.Advance(length, 1)
		dst, text = dst[:end], text[length:]
	}
	if len(dst) == start {
		r.nextRun = r.Row() + runPause
	}
	return dst
}

// isCalm reports whether a row of plain numbers would mean just those numbers, and settle nothing.
func (t *table) isCalm() bool {
	return !t.atBadRow && t.r.Row() > t.gapUntil && len(t.unsettled)+len(t.neverBare) == 0 && !t.oddLabels &&
		t.totals.isCalm() && !slices.Contains(t.r.Columns, -1)
}

// readNumbers fills row from the line that starts b, and returns the line's length, or 0 unless each field is a plain number.
func (t *table) readNumbers(row []float64, b []byte) int {
	i, separator, mark := 0, t.separator, t.plainMark
	for column, field := range t.fields {
		if len(b)-i < rows.DecimalSlack {
			return 0
		}
		var length int
		if field < 0 {
			length = t.cutPlain(b[i:], column)
		} else if row[field], length = rows.ShortDecimal((*[rows.DecimalSlack]byte)(b[i:]), mark); length == 0 {
			return 0
		}
		if i += length + 1; length < 0 || int(b[i-1]) != separator {
			if length < 0 || column < len(t.fields)-1 {
				return 0
			}
			return lineLength(b, i-1)
		}
	}
	return 0
}

// lineLength returns the length of a line with its ending, which should start at end, or 0 if it does not or the line is too long.
func lineLength(b []byte, end int) int {
	switch {
	case !rows.IsLineEnd(b[end]) || end >= rows.MaxRowBytes:
		return 0
	case b[end] == '\r' && b[end+1] == '\n':
		return end + 2
	}
	return end + 1
}

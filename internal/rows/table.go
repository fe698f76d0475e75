package rows

import (
	"bytes"
	"iter"
	"slices"
)

// A table reads rows of separated values under a header.
type table struct {
	r          *Reader
	separator  int // noMark in a table of one column.
	header     []string
	headerLine int
	fields     []int // By column; -1 if not wanted.
	columns    []int // By field; -1 if the table lacks it.
	uses       []use // By field.

	mark      int // The decimal mark, once known.
	plainMark int // The same, unless it is the separator too.
	markLine  int // The line that showed it; zero if the user gave it.

	dates         string // Options.Dates, or "seconds" once a number has been taken for that.
	dateSpellings []string
	calendar      Calendar

	record   [][]byte
	quoted   quotedRecords
	atBadRow bool // It is passed over only once the next is asked for, since it may have no end.
	footer   footer
}

func newTable(r *Reader, options Options) (*table, error) {
	t := &table{r: r, mark: noMark, plainMark: noMark, dates: options.Dates}
	t.dateSpellings = slices.Concat(orderedDates[t.dates], shortDates[t.dates])
	if err := t.findHeader(options.Separator); err != nil {
		return nil, err
	}
	if err := t.readHeader(); err != nil {
		return nil, err
	}
	if options.Decimal != "" {
		t.setMark(int(options.Decimal[0]))
	}
	t.uses = make([]use, len(r.names))
	return t, nil
}

// nextPlain is next for the usual line, whose numbers it reads in the same pass
// that splits it. On anything unusual it consumes nothing and returns false.
func (t *table) nextPlain() bool {
	r := t.r
	b, cells := r.in.rest(), r.cells
	i, last := 0, len(t.fields)-1
	for column, field := range t.fields {
		if len(b)-i < decimalSlack {
			return false
		}
		x, length := 0.0, 0
		if field >= 0 {
			x, length = shortDecimal((*[decimalSlack]byte)(b[i:]), t.plainMark)
		}
		if end := i + length; length > 0 && (int(b[end]) == t.separator || isLineEnd(b[end])) {
			cells[field].set(b[i:end], x, parsed)
			i = end
		} else {
			text, length := cut(b[i:], t.separator)
			if i += length; length < 0 || i+1 >= len(b) || column == 0 && (len(text) == 0 || text[0] == '`') || labelOf(text)&^t.footer.ordinary != 0 {
				return false
			}
			if field >= 0 {
				cells[field].set(text, 0, spelt)
			}
		}
		if (int(b[i]) == t.separator) == (column == last) {
			return false
		}
		i++
	}
	if i > MaxRowBytes {
		return false
	}
	r.startRow()
	r.raw = b[:i-1]
	if b[i-1] == '\r' && b[i] == '\n' {
		i++
	}
	r.in.pos += i
	r.in.line++
	return true
}

func (t *table) next() error {
	r := t.r
	if t.atBadRow {
		r.in.skipLine()
	}
	var err error
	for {
		if r.in.recycle(); !r.in.has(1) {
			t.atBadRow = false
			return r.in.end()
		}
		r.line = r.in.line
		if err = t.readRecord(); r.in.err != nil && !r.in.has(1) {
			return r.in.err // The last line may be cut short.
		}
		if err != nil || !isBlank(t.record) {
			break
		}
	}
	r.row++
	if t.atBadRow = err != nil; err == nil {
		err = t.checkRecord()
	}
	if err != nil {
		return r.Reject(-1, err)
	}
	for field, column := range t.columns {
		if r.cells[field] = (cell{}); column >= 0 && column < len(t.record) {
			r.cells[field] = cell{text: t.record[column], kind: spelt}
		}
	}
	return nil
}

// checkRecord refuses a record that does not line up with the header, or that sums the table up.
func (t *table) checkRecord() error {
	got, want := len(t.record), len(t.header)
	if got > want && !isBlank(t.record[want:]) || got < want && slices.Max(t.header[got:]) != "" {
		return faultf(ErrSyntax, "the header on line %d has %d cells, but the row has %d", t.headerLine, want, got)
	}
	if t.inFooter() {
		return faultf(ErrSyntax, "this row at the table's end looks like a total or an average, not an observation; delete it")
	}
	return nil
}

// isNote reports whether a record has nothing but, at most, a remark in the first of several columns.
func (t *table) isNote(record [][]byte) bool {
	return isBlank(record) || len(t.header) > 1 && isBlank(record[1:])
}

func isBlank(record [][]byte) bool {
	return len(record) == 1 && isFence(record[0]) || !slices.ContainsFunc(record, func(text []byte) bool { return len(text) > 0 })
}

// recordsAhead yields the current record, then those on up to count further lines.
func (t *table) recordsAhead(count int) iter.Seq[[][]byte] {
	return func(yield func([][]byte) bool) {
		record, _ := split(nil, bytes.TrimRight(t.r.raw, "\r\n"), t.separator)
		if !yield(record) {
			return
		}
		for _, line := range t.r.in.lines(count) {
			if record, _ = split(record[:0], line, t.separator); !yield(record) {
				return
			}
		}
	}
}

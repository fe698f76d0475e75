package files

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"example.com/gibbs/internal/rows"
)

// noMark stands for a separator or a decimal mark that matches no byte.
const noMark = -1

// A table reads rows of separated values under a header.
type table struct {
	r          *rows.Cursor
	in         *rows.Window
	separator  int // noMark in a table of one column.
	header     []string
	headerText []byte // As it was written.
	headerLine int
	fields     []int // By column; -1 if not wanted.
	named      int   // How many of the fields were asked for by name.

	notations []notation // By field.
	unsettled []int      // The fields whose notation is not known yet.
	neverBare []int      // Those in which a bare number would be ambiguous.
	oddLabels bool       // A column of labels has yet to show a 0.

	mark      int // The decimal mark, once known.
	plainMark int // The same, unless it is the separator too.
	markLine  int // The line that showed it; zero if the user gave it.

	dates         string // Options.Dates, or "seconds" once a number has been taken for that.
	dateSpellings []string
	ownDates      rows.Calendar // Of dateSpellings.
	clearDates    rows.Calendar

	record   [][]byte
	quoted   quotedRecords
	atBadRow bool // It is passed over only once the next is asked for, since it may have no end.
	gapUntil int  // The last row that counts as coming just after a gap.
	footer   footer
	totals   totals
	averages averages
}

func newTable(in *rows.Window, names []string, options Options) (*table, error) {
	r := rows.NewCursor(names)
	t := &table{r: r, in: in, mark: noMark, plainMark: noMark, dates: options.Dates, named: len(names)}
	r.ParseNumber = func(field int) (float64, bool, error) { return t.localNumber(field, r.Cells[field].Text) }
	r.ParseOther = t.notedNumber
	t.totals.kept = options.KeepTotals
	t.averages = averages{byWord: !options.KeepTotals, byBlank: !options.KeepTotals}
	t.dateSpellings = slices.Concat(orderedDates[t.dates], shortDates[t.dates])
	if err := t.findHeader(options.Separator); err != nil {
		return nil, err
	}
	if err := t.readHeader(); err != nil {
		return nil, err
	}
	if options.All {
		if err := t.addOtherColumns(options.Lenient); err != nil {
			return nil, err
		}
	}
	if options.Decimal != "" {
		t.setMark(int(options.Decimal[0]))
	}
	t.notations = make([]notation, len(r.Names))
	for field := range r.Names {
		t.unsettled = append(t.unsettled, field)
	}
	return t, nil
}

func (t *table) next() error {
	if t.atBadRow || t.r.Row() <= t.gapUntil || !t.nextPlain() {
		if err := t.nextRecord(); err != nil {
			return err
		}
	}
	if !t.totals.addPlain(t.r.Cells) {
		if err := t.checkTotal(); err != nil {
			return err
		}
	}
	if len(t.unsettled) > 0 {
		t.settleNotations()
	}
	if len(t.neverBare) > 0 {
		return t.checkBare()
	}
	return nil
}

// nextPlain is nextRecord for the usual line, whose numbers it reads in the same pass
// that splits it. On anything unusual it consumes nothing and returns false.
// It is about six times as fast as encoding/csv with strconv (BenchmarkRecord).
func (t *table) nextPlain() bool {
	r, b := t.r, t.in.Rest()
	i := 0
	for column, field := range t.fields {
		if len(b)-i < rows.DecimalSlack {
			return false
		}
		rest, length := (*[rows.DecimalSlack]byte)(b[i:]), 0
		if field >= 0 {
			var x float64
			x, length = rows.ShortDecimal(rest, t.plainMark)
			r.Cells[field].Set(rest[:length], x, rows.Parsed)
		}
		if length > 0 && int(rest[length]) == t.separator {
			i += length + 1
			continue
		}
		if length == 0 || !rows.IsLineEnd(rest[length]) {
			if length = t.cutPlain(b[i:], column); length < 0 {
				return false
			}
		}
		if i += length + 1; int(b[i-1]) != t.separator {
			return column == len(t.fields)-1 && t.takeLine(b, i-1)
		}
	}
	return false
}

// cutPlain takes the cell that starts b as text, and returns its length, or -1 if its row needs a closer look.
func (t *table) cutPlain(b []byte, column int) int {
	text, length := cut(b, t.separator)
	switch {
	case length < 0 || length+1 >= len(b),
		column == 0 && mayStartComment(text) && (len(text) > 0 || !rows.IsDigit(b[length+1])),
		mayBeLabel(text) && labelOf(text)&^t.footer.ordinary != 0,
		t.marksAverage(column, text),
		t.separator == ' ' && bytes.IndexByte(b[:length], '\t') >= 0:
		return -1
	}
	if field := t.fields[column]; field >= 0 {
		t.r.Cells[field].Set(text, 0, rows.Spelt)
	}
	return length
}

// takeLine makes a row of the line that starts b, and ends at end, unless it is too long.
func (t *table) takeLine(b []byte, end int) bool {
	length := lineLength(b, end)
	if length > 0 {
		t.r.StartRow(t.in.Line)
		t.r.Raw = b[:end]
		t.in.Advance(length, 1)
	}
	return length > 0
}

func (t *table) nextRecord() error {
	r := t.r
	if t.atBadRow {
		t.in.SkipLine()
	}
	var line int
	var err error
	for {
		if t.in.Recycle(); !t.in.Has(1) {
			t.atBadRow = false
			return cmp.Or(t.in.Err, t.checkFirstRow(), io.EOF)
		}
		line = t.in.Line
		if text, _ := t.in.LineAt(0); t.isComment(text) {
			t.in.SkipLine()
			t.noteGap()
			continue
		}
		if err = t.readRecord(); t.in.Err != nil && !t.in.Has(1) {
			return t.in.Err // The last line may be cut short.
		}
		if err != nil || !isBlank(t.record) {
			break
		}
		t.noteGap()
	}
	r.StartRow(line)
	if t.atBadRow = err != nil; err != nil {
		return r.Reject(-1, err)
	}
	if r.Row() == 1 && t.hasRowNames() {
		t.addRowNames()
	}
	if t.isNote(t.record) {
		t.noteGap()
	}
	if err := t.checkRecord(); err != nil {
		return err
	}
	for field, column := range t.r.Columns {
		if r.Cells[field] = (rows.Cell{}); column >= 0 && column < len(t.record) {
			r.Cells[field] = rows.Cell{Text: t.record[column], Kind: rows.Spelt}
		}
	}
	if r.Row() > t.gapUntil {
		return nil
	}
	return t.checkSecondTable(t.record)
}

// noteGap has the next few rows looked at closely.
func (t *table) noteGap() { t.gapUntil = t.r.Row() + titleRows }

// isNamed reports whether a column holds a field that was asked for by name.
func (t *table) isNamed(column int) bool { return t.fields[column] >= 0 && t.fields[column] < t.named }

// checkRecord refuses a record that does not line up with the header, or that sums the table up.
func (t *table) checkRecord() error {
	got, want := len(t.record), len(t.header)
	if got > want && !isBlank(t.record[want:]) || got < want && slices.Max(t.header[got:]) != "" {
		return t.r.Reject(-1, rows.Faultf(rows.ErrSyntax, "the header on line %d has %d cells, but the row has %d", t.headerLine, want, got))
	}
	if startsAsRemark(t.r.Raw) && !t.isNamed(0) && !bytes.HasPrefix(t.r.Raw, []byte("# of ")) {
		return t.r.Reject(-1, rows.Faultf(rows.ErrSyntax, "this line could be a row or a comment; delete it, or its #"))
	}
	if t.totals.kept {
		return nil
	}
	fresh := labelsOf(t.record) &^ t.footer.ordinary
	if t.inFooter() {
		return cmp.Or(t.checkGrandTotal(), t.r.Reject(-1, errFooter))
	}
	if t.isSubtotal() {
		return t.rejectSummary(errTotal)
	}
	return t.checkAverage(fresh)
}

// isNote reports whether a record has nothing but, at most, a remark in the first of several columns.
func (t *table) isNote(record [][]byte) bool {
	return isBlank(record) || len(t.header) > 1 && isBlank(record[1:])
}

func isBlank(record [][]byte) bool {
	return len(record) == 1 && isFence(record[0]) || !slices.ContainsFunc(record, func(text []byte) bool { return len(text) > 0 })
}

// currentRecord returns the cells of the current row, which nextPlain does not keep.
func (t *table) currentRecord() [][]byte {
	if record, ok := t.split(nil, t.r.Raw); ok {
		return record
	}
	return t.record
}

// recordsAhead yields the current record, then those on up to count further lines.
func (t *table) recordsAhead(count int) iter.Seq[[][]byte] {
	return func(yield func([][]byte) bool) {
		if yield(t.currentRecord()) {
			t.nextRecords(count)(yield)
		}
	}
}

// nextRecords yields the records on up to count further lines.
func (t *table) nextRecords(count int) iter.Seq[[][]byte] {
	return func(yield func([][]byte) bool) {
		var record [][]byte
		for _, line := range t.in.Lines(count) {
			if record, _ = t.split(record[:0], line); !yield(record) {
				return
			}
		}
	}
}

// ambiguous is the final error for a value that could be read in two ways.
func (t *table) ambiguous(field int, format string, args ...any) error {
	return errors.New(t.r.Reject(field, fmt.Errorf(format, args...)).Error())
}

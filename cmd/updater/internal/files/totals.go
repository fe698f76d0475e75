package files

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"slices"

	"example.com/gibbs/internal/rows"
)

// A row that is the sum of those around it is no observation. But small counts often add up by
// chance, so a sum is a total only with a second sign: its label, its size or its place.
const (
	summedColumns = 2     // A total shows in any column that is added up, so the first two are enough to watch.
	rounding      = 0.005 // How far, as a share, a total may be from the sum of its rounded terms.
	exactly       = 1e-9  // The same where a near miss would be too likely by chance.
	standsOut     = 2.5   // A total that has only its value to show is this many times its largest term,
	fewestTerms   = 5     // and has this many of them,
	longNumber    = 1000  // unless it is exact, this large, and not round.
	keptMarks     = 256   // How many totals back a total of totals may reach.
	wordsTried    = 20    // How many rows show what a word such as "all" means in a table.
)

var totalWord = regexp.MustCompile(`(?i)(^|\PL)((sub)?totals?|sum|all|overall)(\PL|$)`)

// A run is the sum of some rows in one column.
type run struct {
	sum, largest float64
	terms        int
}

func (r *run) add(x float64) {
	r.sum += x
	r.terms++
	if size := math.Abs(x); size > r.largest {
		r.largest = size
	}
}

// near reports whether x is within a share of sum. It runs on every row, and squares cost less than absolute values.
func near(x, sum, share float64) bool { return (x-sum)*(x-sum) < share*share*sum*sum }

// A caption is what a row's text says of it.
type caption uint8

const (
	ordinary caption = iota
	unlabelled
	saysTotal
)

// hasTotal reports whether x, in a row with this caption, looks like the total of r.
func (r run) hasTotal(x float64, c caption) bool {
	size := math.Abs(x)
	long := size >= longNumber && math.Mod(size, 100) != 0
	switch c {
	case saysTotal:
		return near(x, r.sum, rounding) && r.terms > 1
	case unlabelled:
		return near(x, r.sum, rounding) && size > r.largest || near(x, r.sum, exactly) && r.terms > 1 && long
	}
	return near(x, r.sum, rounding) && size >= standsOut*r.largest && r.terms >= fewestTerms || near(x, r.sum, exactly) && size > r.largest && r.terms > 2 && long
}

// A tally adds up one field of a table.
type tally struct {
	field  int
	first  float64   // The first observation,
	others run       // and the rest.
	gaps   int       // How many of those had no number, and were added as 0.
	marks  []float64 // The sum of the observations at each of the latest totals.
}

func (t *tally) sum() float64 { return t.first + t.others.sum }

func (t *tally) all() run {
	all := t.others
	all.add(t.first)
	return all
}

// totals is what a table knows of the rows that sum others up.
type totals struct {
	tallies    []tally
	firstLine  int       // Of the first observation; zero until there is one.
	firstIsOwn bool      // If that row is the sum of the others, it is by chance.
	usual      []caption // By column, of that row. What it shares with an observation marks no total.
	kept       bool      // The user says that no row is a total.
	found      bool      // Some row was a total.
	leading    bool      // The first row was one, so others may stand above their rows too.
}

const orKeep = ", or pass --keep-totals if every row is an observation"

var (
	errTotal  = rows.Faultf(rows.ErrSyntax, "this row looks like the total of other rows; delete it"+orKeep)
	errFooter = rows.Faultf(rows.ErrSyntax, "this row at the table's end looks like a total or an average; delete it"+orKeep)
)

// addPlain is checkTotal for the usual row, of plain numbers that sum nothing up. For any other it does nothing, and returns false.
func (s *totals) addPlain(cells []rows.Cell) bool {
	if !s.isCalm() {
		return false
	}
	x, y := &cells[s.tallies[0].field], &cells[s.last().field]
	return x.Kind == rows.Parsed && y.Kind == rows.Parsed && s.addNumbers(x.Number, y.Number)
}

// isCalm reports whether there have been observations, and no total.
func (s *totals) isCalm() bool { return !s.found && len(s.tallies) > 0 }

// last returns the second tally, or the only one.
func (s *totals) last() *tally { return &s.tallies[len(s.tallies)-1] }

// addNumbers is addPlain, given the numbers for the first tally and the last.
func (s *totals) addNumbers(x, y float64) bool {
	first, last := &s.tallies[0], s.last()
	if near(x, first.sum(), rounding) || near(y, last.sum(), rounding) {
		return false
	}
	if first.others.add(x); last != first {
		last.others.add(y)
	}
	return true
}

// checkTotal refuses the current row if it is a total, and else adds it to the tallies.
func (t *table) checkTotal() error {
	s := &t.totals
	if s.firstLine == 0 {
		return t.startTallies()
	}
	var values [summedColumns]float64
	var gaps [summedColumns]int
	suspect := s.found
	for i := range s.tallies {
		c := &t.r.Cells[s.tallies[i].field]
		if values[i] = c.Number; c.Kind != rows.Parsed {
			var isNumber bool
			if values[i], isNumber = t.roughNumber(c); !isNumber {
				gaps[i] = 1
			}
			if !isNumber && !c.Missing() {
				if err := t.checkOtherHeader(); err != nil {
					return err
				}
			}
		}
		suspect = suspect || near(values[i], s.tallies[i].sum(), rounding)
	}
	if suspect && !s.kept && t.isTotal(values) {
		return t.rejectSummary(errTotal)
	}
	for i := range s.tallies {
		s.tallies[i].others.add(values[i])
		s.tallies[i].gaps += gaps[i]
	}
	return nil
}

// rejectSummary refuses the current row, which ends a section of the table.
func (t *table) rejectSummary(err error) error {
	t.totals.found = true
	for i := range t.totals.tallies {
		s := &t.totals.tallies[i]
		s.marks = append(s.marks[max(0, len(s.marks)-keptMarks):], s.sum())
	}
	return t.r.Reject(-1, err)
}

// startTallies takes the first row that has numbers, unless it is the total of those below.
func (t *table) startTallies() error {
	s, record := &t.totals, t.currentRecord()
	var tallies []tally
	for field := 0; field < max(t.named, 1) && field < len(t.r.Cells) && len(tallies) < summedColumns; field++ {
		if x, ok := t.roughNumber(&t.r.Cells[field]); ok {
			tallies = append(tallies, tally{field: field, first: x})
		}
	}
	if len(tallies) == 0 {
		return nil
	}
	heads := func(s tally) bool { return t.headsItsRows(record, s.field, s.first) }
	if !s.kept && (slices.ContainsFunc(tallies, heads) || t.isLoneTotal(record)) {
		s.found, s.leading = true, true
		return t.r.Reject(-1, errTotal)
	}
	s.tallies, s.firstLine = tallies, t.r.Line()
	s.firstIsOwn = math.Abs(tallies[0].first) < longNumber && t.hasOwnValues(record, t.r.Columns[tallies[0].field])
	for _, text := range record {
		s.usual = append(s.usual, captionOfCell(text))
	}
	return nil
}

// isTotal judges the current row, whose values in the tallied fields are given.
func (t *table) isTotal(values [summedColumns]float64) bool {
	record := t.currentRecord()
	c := t.captionOf(record)
	for _, column := range t.r.Columns[:t.named] {
		if c != saysTotal && column >= 0 && column < len(record) && totalWord.Match(record[column]) {
			return false // The model reads that label, so it has its own use for the row, as a key or in a filter.
		}
	}
	for i, s := range t.totals.tallies {
		if i > 0 && c == ordinary {
			break // The first is the target. A feature may well be a series such as 1, 2, 3, 4, 10.
		}
		x, above := values[i], s.all()
		if above.hasTotal(x, c) && (t.totals.found || t.atEnd() || c == saysTotal && !t.wordMisleads(s.field, x) || t.totalFollows(s.field, c)) {
			return true
		}
		sumsSection := func(mark float64) bool {
			if c == ordinary { // Its terms are not kept, so all the rows stand in for them.
				return near(x, s.sum()-mark, exactly) && math.Abs(x) > above.largest
			}
			return near(x, s.sum()-mark, rounding)
		}
		if slices.ContainsFunc(s.marks, sumsSection) || t.totals.leading && t.headsItsRows(record, s.field, x) {
			return true
		}
	}
	return false
}

// captionOf goes by the columns that the model does not read.
func (t *table) captionOf(record [][]byte) (c caption) {
	usual := t.totals.usual
	for column, text := range record[:min(len(record), len(t.fields))] {
		own := captionOfCell(text)
		if !t.isNamed(column) && (column < len(usual) && own != usual[column] || usual == nil && (column == 0 || own == saysTotal)) {
			c = max(c, own)
		}
	}
	return c
}

func captionOfCell(text []byte) caption {
	switch {
	case len(text) == 0:
		return unlabelled
	case totalWord.Match(text):
		return saysTotal
	}
	return ordinary
}

// atEnd reports whether no observation comes right after the current row.
func (t *table) atEnd() bool {
	line, _ := t.in.LineAt(0)
	record, _ := t.split(nil, line)
	return t.isNote(record) || labelsOf(record) != 0
}

// totalFollows reports whether the next rows end in a total too, with the same kind of caption.
func (t *table) totalFollows(field int, c caption) bool {
	var below run
	for record := range t.nextRecords(math.MaxInt) {
		x, ok := t.numberIn(record, t.r.Columns[field])
		if !ok {
			continue
		}
		if t.captionOf(record) == c {
			if found := below.hasTotal(x, c); found || c != ordinary {
				return found
			}
		}
		if below.add(x); below.terms > headerLines*t.r.Row() {
			break
		}
	}
	return false
}

// wordMisleads reports whether over a quarter of the next rows with a word such as "all" are no sums, as when it is part of an answer: "not at all".
// The current row has such a word too, and x is its value.
func (t *table) wordMisleads(field int, x float64) bool {
	sum, marks, sums := x, []float64{0, x}, 0
	for record := range t.nextRecords(math.MaxInt) {
		y, ok := t.numberIn(record, t.r.Columns[field])
		if !ok {
			continue
		}
		if t.captionOf(record) != saysTotal {
			sum += y
			continue
		}
		if slices.ContainsFunc(marks, func(mark float64) bool { return y == sum-mark || near(y, sum-mark, rounding) }) {
			sums++
		}
		if marks = append(marks, sum); len(marks) == wordsTried+2 {
			break
		}
	}
	return 4*sums < 3*(len(marks)-2)
}

// headsItsRows reports whether a captioned row's x is the sum of the rows below, up to another such row or the end.
func (t *table) headsItsRows(record [][]byte, field int, x float64) bool {
	c := t.captionOf(record)
	if c == ordinary {
		return false
	}
	var below run
	captioned := 0
	for record := range t.nextRecords(math.MaxInt) {
		y, ok := t.numberIn(record, t.r.Columns[field])
		if !ok || t.captionOf(record) != ordinary {
			if below.hasTotal(x, c) {
				return true
			}
			if captioned++; below.terms == 0 && (c == unlabelled && ok || captioned > titleRows) {
				return false // Such captions are usual here.
			}
		} else if below.add(y); math.Abs(below.sum) > 2*math.Abs(x) {
			return false
		}
	}
	return below.hasTotal(x, c)
}

// isLoneTotal reports whether the first row is named Total, as no later one is. It may then sum up more than the table lists.
func (t *table) isLoneTotal(first [][]byte) bool {
	if t.isNamed(0) || labelOf(first[0])&totalLabels == 0 {
		return false
	}
	lone := false
	for record := range t.nextRecords(math.MaxInt) {
		if lone = true; len(record) > 0 && bytes.EqualFold(record[0], first[0]) {
			return false
		}
	}
	return lone
}

// hasOwnValues reports whether a short table's first row has several numbers beside its target, none of which is the sum of its column.
func (t *table) hasOwnValues(first [][]byte, target int) bool {
	const several = 4
	sums, count := make([]float64, min(len(first), headerLines)), 0
	for record := range t.nextRecords(headerLines) {
		for column := range sums {
			x, _ := t.numberIn(record, column)
			sums[column] += x
		}
		count++
	}
	own := 0
	for column, sum := range sums {
		if x, ok := t.numberIn(first, column); ok && column != target {
			if own++; near(x, sum, rounding) {
				return false
			}
		}
	}
	return own >= several && count < headerLines
}

// checkFirstRow runs at the end of a table. Only then does it show whether a first row with a name of its own, such as World, was a total.
func (t *table) checkFirstRow() error {
	if s := t.totals.tallies; len(s) > 0 && s[0].others.hasTotal(s[0].first, ordinary) && !t.readsText() && !t.totals.kept && !t.totals.firstIsOwn {
		return fmt.Errorf("line %d: this row is the sum of all those below it, so it looks like a total; delete it"+orKeep, t.totals.firstLine)
	}
	return nil
}

// checkGrandTotal stops if the current row, a table's total, is half of what its rows add up to. Some of those are then subtotals.
func (t *table) checkGrandTotal() error {
	for _, s := range t.totals.tallies {
		if x, ok := t.numberIn(t.record, t.r.Columns[s.field]); ok && labelsOf(t.record)&totalLabels != 0 && s.others.terms > 1 && near(2*x, s.sum(), exactly) && !t.readsText() {
			return fmt.Errorf("line %d: the rows add up to twice this total, so some of them are subtotals; delete those"+orKeep, t.r.Line())
		}
	}
	return nil
}

// readsText reports whether the model reads a column of text, by which it may tell totals from observations.
func (t *table) readsText() bool {
	return slices.ContainsFunc(t.notations[:t.named], func(n notation) bool { return n.text })
}

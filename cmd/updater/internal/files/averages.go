package files

import (
	"bytes"
	"math"
	"strconv"

	"example.com/gibbs/internal/rows"
)

// averages is what a table knows of the rows that give the mean of others. Any row may lie at the mean by chance,
// so it takes a second sign: a label that ends in a word such as "average", or none in the table's last row.
// A sign that an observation has shown counts no more.
type averages struct {
	byWord, byBlank bool // Which signs still count.
	lastRow         int  // Of the latest average; zero until there is one.
}

var errAverage = rows.Faultf(rows.ErrSyntax, "this row looks like the average of other rows; delete it"+orKeep)

// marksAverage reports whether a cell is a sign that still counts.
func (t *table) marksAverage(column int, text []byte) bool {
	if len(text) == 0 {
		return column == 0 && t.averages.byBlank && !t.isNamed(0)
	}
	return t.averages.byWord && saysAverage(text) && !t.isNamed(column)
}

// saysAverage runs on every cell of text, so it looks at the last two letters first.
func saysAverage(text []byte) bool {
	n := len(text)
	if n > 0 && text[n-1] == ':' {
		n--
	}
	if n < 3 {
		return false
	}
	switch [2]byte{text[n-2] | ' ', text[n-1] | ' '} {
	case [2]byte{'g', 'e'}, [2]byte{'a', 'n'}, [2]byte{'v', 'g'}:
		return labelOf(text[bytes.LastIndexByte(text, ' ')+1:])&averageLabels != 0
	}
	return false
}

func (t *table) hasAverageWord(record [][]byte) bool {
	for column, text := range record[:min(len(record), len(t.fields))] {
		if len(text) > 0 && t.marksAverage(column, text) {
			return true
		}
	}
	return false
}

// checkAverage refuses the current record if it is an average, or a summary such as Max that follows one.
// Fresh are those of its labels that no observation has had.
func (t *table) checkAverage(fresh labelSet) error {
	a := &t.averages
	word, blank := t.hasAverageWord(t.record), len(t.record[0]) == 0 && t.marksAverage(0, nil)
	another := a.lastRow > 0 && (word || fresh != 0 && t.r.Row() == a.lastRow+1 && !t.isNamed(0))
	if another || (word || blank && t.atEnd()) && t.isFirstAverage() {
		a.lastRow = t.r.Row()
		t.footer.ordinary &^= fresh
		return t.rejectSummary(errAverage)
	}
	a.byWord, a.byBlank = a.byWord && !word, a.byBlank && !blank
	return nil
}

// isFirstAverage reports whether the current record has the mean of all the rows above it, which are not all alike.
func (t *table) isFirstAverage() bool {
	for _, s := range t.totals.tallies {
		column, above := t.r.Columns[s.field], s.all()
		above.terms -= s.gaps
		if x, ok := t.numberIn(t.record, column); ok && x != 0 && math.Abs(x) < above.largest && above.terms > 1 && above.hasMean(x) {
			return t.averagesFollow(column)
		}
	}
	return false
}

// hasMean reports whether x is the mean of r, roughly or to x's last decimal.
func (r run) hasMean(x float64) bool {
	mean := r.sum / float64(r.terms)
	_, decimals, _ := bytes.Cut(strconv.AppendFloat(nil, x, 'f', -1, 64), []byte("."))
	return near(x, mean, rounding) || math.Abs(x-mean) <= (0.5+exactly)*math.Pow10(-max(len(decimals), 1))
}

// averagesFollow reports whether three quarters of the next rows with such a word are the means of their sections.
// They are not when the word is an answer, as between "good" and "poor".
func (t *table) averagesFollow(column int) bool {
	var section run
	tried, means := 0, 0
	for record := range t.nextRecords(math.MaxInt) {
		x, ok := t.numberIn(record, column)
		switch {
		case !ok:
		case t.hasAverageWord(record):
			if section.terms == 0 {
				break // A median, or the mean of several sections.
			}
			if tried++; section.hasMean(x) {
				means++
			}
			section = run{}
		case labelsOf(record) == 0 && t.captionOf(record) != saysTotal:
			section.add(x)
		}
		if tried == wordsTried {
			break
		}
	}
	return 4*means >= 3*tried
}

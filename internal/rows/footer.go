package rows

import (
	"bytes"
	"slices"
)

// Labels of the rows that sum a table up. The last few are too common to make a footer on their own.
var summaryLabels = []string{
	"sum", "avg", "mean", "total", "totals", "median", "average", "grand total",
	"min", "max", "count", "stdev",
}

// A labelSet has a bit for each of summaryLabels.
type labelSet uint16

const tellingLabels labelSet = 1<<8 - 1

// A footer is the last rows of a table, notes aside, if each has a summary label of its own.
type footer struct {
	reached  bool
	ordinary labelSet // Seen on observations.
}

// label returns the summary label that a cell holds, if any.
func (f *footer) label(text []byte) labelSet {
	if len(text) < 3 || len(text) > len("grand total:") || text[0] < 'A' {
		return 0
	}
	text = bytes.TrimSuffix(text, []byte(":"))
	i := slices.IndexFunc(summaryLabels, func(label string) bool { return isOneOf(text, label) })
	if i < 0 {
		return 0
	}
	return 1 << i &^ f.ordinary
}

func (f *footer) labels(record [][]byte) (set labelSet) {
	for _, text := range record {
		set |= f.label(text)
	}
	return set
}

// inFooter reports whether the current record is part of the footer.
func (t *table) inFooter() bool {
	own := t.footer.labels(t.record)
	if own == 0 {
		return false
	}
	if t.footer.reached = t.footer.reached || t.startsFooter(own); !t.footer.reached {
		t.footer.ordinary |= own
	}
	return t.footer.reached
}

func (t *table) startsFooter(seen labelSet) bool {
	for _, line := range t.r.in.lines(headerLines) {
		record, ok := split(nil, line, t.separator)
		fresh := t.footer.labels(record) &^ seen
		if !ok || fresh == 0 && !t.isNote(record) {
			return false
		}
		seen |= fresh
	}
	return seen&tellingLabels != 0
}

package files

import (
	"bytes"
	"slices"
)

// Labels of the rows that sum a table up: totals, averages, and others.
var summaryLabels = []string{
	"sum", "total", "totals", "grand total",
	"avg", "mean", "median", "average",
	"min", "max", "minimum", "maximum", "count", "sd", "std", "stdev", "stddev", "std dev", "variance",
	"subtotal", "sub-total", "sub total",
}

// A labelSet has a bit for each of summaryLabels.
type labelSet uint32

const (
	totalLabels    labelSet = 1<<4 - 1 // These count in any cell; the rest only in a row's first.
	tellingLabels  labelSet = 1<<8 - 1 // The rest are too common to make a footer on their own.
	averageLabels           = tellingLabels &^ totalLabels
	subtotalLabels labelSet = 7 << 19 // These never label an observation.
)

// labelStarts has, for two letters, a bit for each length of a label that starts with them, with or without a colon.
var labelStarts = func() (starts [32][32]uint16) {
	for _, label := range summaryLabels {
		starts[label[0]&31][label[1]&31] |= 3 << len(label)
	}
	return starts
}()

// mayBeLabel rules out nearly all other text, and is cheap enough to run on every cell.
func mayBeLabel(text []byte) bool {
	return len(text) > 1 && labelStarts[text[0]&31][text[1]&31]>>len(text)&1 != 0
}

func labelOf(text []byte) labelSet {
	if !mayBeLabel(text) {
		return 0
	}
	text = bytes.TrimSuffix(text, []byte(":"))
	if i := slices.IndexFunc(summaryLabels, func(label string) bool { return len(text) == len(label) && bytes.EqualFold(text, []byte(label)) }); i >= 0 {
		return 1 << i
	}
	return 0
}

func labelsOf(record [][]byte) (set labelSet) {
	counted := ^labelSet(0)
	for _, text := range record {
		if len(text) > 0 {
			set, counted = set|labelOf(text)&counted, totalLabels
		}
	}
	return set
}

// A footer is the last rows of a table, notes aside, if each has a summary label of its own.
type footer struct {
	reached  bool
	ordinary labelSet // Seen on observations.
}

// inFooter reports whether the current record is part of the footer.
func (t *table) inFooter() bool {
	switch own := labelsOf(t.record) &^ subtotalLabels &^ t.footer.ordinary; {
	case own == 0:
		return false
	case t.footer.reached || t.r.Row() > 1 && t.startsFooter(own):
		t.footer = footer{reached: true}
	default:
		t.footer.ordinary |= own
	}
	return t.footer.reached
}

func (t *table) startsFooter(seen labelSet) bool {
	for _, line := range t.in.Lines(headerLines) {
		record, ok := t.split(nil, line)
		fresh := labelsOf(record) &^ seen
		if !ok || fresh == 0 && !t.isNote(record) {
			return false
		}
		seen |= fresh
	}
	return seen&tellingLabels&^t.footer.ordinary != 0
}

// isSubtotal reports whether the current record says that it is one, in a column that the model does not read.
func (t *table) isSubtotal() bool {
	for column, text := range t.record[:min(len(t.record), len(t.fields))] {
		if labelOf(text)&subtotalLabels != 0 && !t.isNamed(column) {
			return true
		}
	}
	return false
}

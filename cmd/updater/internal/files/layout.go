package files

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"unicode/utf8"

	"example.com/gibbs/internal/rows"
)

// frameLine matches what Markdown, psql and mysql put around the rows: a rule, or a count.
var frameLine = regexp.MustCompile(`^(?:[-+=|:\s]*(?:---|===)[-+=|:\s]*|\(\d+ rows?\)|\d+ rows? in set.*)$`)

// mayStartComment reports whether a line with this first cell may be no row.
func mayStartComment(text []byte) bool {
	return len(text) == 0 || text[0] == '`' || text[0] == '#' || len(text) > 2 && text[1] == text[2] && (text[1] == '-' || text[1] == '=')
}

// isComment reports whether a line is part of a frame, or a remark that starts with #. A row may start so too, as #1 or #N/A do.
func (t *table) isComment(line []byte) bool {
	if len(line) == 0 || line[0] != '#' {
		return len(line) > 0 && line[0] != '"' && frameLine.Match(line) // Most rows that come this way are quoted.
	}
	record, _ := t.split(nil, line)
	if !startsAsRemark(line) {
		return len(record) == 1 && len(t.header) > 1
	}
	return len(record) != len(t.header) || !t.hasNumber(record)
}

func startsAsRemark(line []byte) bool {
	return string(line) == "#" || bytes.HasPrefix(line, []byte("# ")) || bytes.HasPrefix(line, []byte("##"))
}

func (t *table) hasNumber(record [][]byte) bool {
	for column := range record {
		if _, ok := t.numberIn(record, column); ok {
			return true
		}
	}
	return false
}

// titleRows is how many rows after a gap may still be the header of another table.
const titleRows = 3

// checkOtherHeader is checkSecondTable for a row that follows no gap, as when files are joined. It must then share a title with the header.
func (t *table) checkOtherHeader() error {
	record := t.currentRecord()
	if !slices.ContainsFunc(record, func(text []byte) bool { return len(text) > 0 && slices.Contains(t.header, string(text)) }) {
		return nil
	}
	return t.checkSecondTable(record)
}

// checkSecondTable stops at a row of words, if rows that could be taken for the first table's follow.
func (t *table) checkSecondTable(record [][]byte) error {
	if t.totals.firstLine == 0 || t.hasNumber(record) || t.isHeader(record) {
		return nil
	}
	for _, s := range t.totals.tallies {
		if t.r.Cells[s.field].Missing() {
			return nil
		}
	}
	for next := range t.nextRecords(1) {
		if len(next) == len(record) && t.hasNumber(next) {
			return fmt.Errorf("line %d: a second table seems to start here, with other columns than on line %d; save each table in a file of its own", t.r.Line(), t.headerLine)
		}
	}
	return nil
}

func (t *table) isHeader(record [][]byte) bool {
	return slices.EqualFunc(record, t.header, func(text []byte, title string) bool { return string(text) == title })
}

// hasRowNames reports whether the first row starts with a name that the header has no cell for.
// R writes that in quotes, as it does the header. R and pandas print it to the left of an indented header.
func (t *table) hasRowNames() bool {
	row := t.r.Raw
	if len(t.record) != len(t.header)+1 || isBlank(t.record[len(t.header):]) || len(t.header) == 1 {
		return false
	}
	if indent := leadingSpaces(t.headerText); indent > 0 && t.separator == ' ' {
		return leadingSpaces(row)+utf8.RuneCount(t.record[0]) <= indent
	}
	_, numbered := rows.ParseFloat(t.record[0])
	allQuoted := bytes.Count(row, []byte(`"`)) >= 2*len(t.record)
	return bytes.HasPrefix(t.headerText, []byte(`"`)) && row[0] == '"' && !allQuoted && (numbered || t.separator != ',')
}

func leadingSpaces(line []byte) int { return len(line) - len(bytes.TrimLeft(line, " ")) }

// addRowNames puts a column with no title before the others.
func (t *table) addRowNames() {
	t.header, t.fields = slices.Insert(t.header, 0, ""), slices.Insert(t.fields, 0, -1)
	for field, column := range t.r.Columns {
		if column >= 0 {
			t.r.Columns[field]++
		}
	}
}

// split is the function of that name, under the table's separator.
func (t *table) split(record [][]byte, line []byte) ([][]byte, bool) {
	record, ok := split(record, line, t.separator)
	return t.unaligned(record), ok
}

// unaligned drops the empty cells that runs of spaces make, unless the record needs them to fill the header.
func (t *table) unaligned(record [][]byte) [][]byte {
	if t.separator != ' ' || len(record) == len(t.header) {
		return record
	}
	return withoutEmpty(record)
}

func withoutEmpty(record [][]byte) [][]byte {
	return slices.DeleteFunc(record, func(text []byte) bool { return len(text) == 0 })
}

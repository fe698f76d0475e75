package files

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"example.com/gibbs/internal/rows"
)

// headerLines is how far down a file its header may be.
const headerLines = 100

// A candidate is a line that may be the header, as one separator splits it.
type candidate struct {
	line, separator int
	wanted, words   int // How many cells name a wanted field, and how many are text at all.
}

// findHeader consumes the input up to the line that names the most wanted
// fields, or failing that has the most words, and sets the separator that shows it.
func (t *table) findHeader(separator string) error {
	separators := []int{'\t', ';', ',', '|'}
	if separator != "" {
		separators = []int{int(separator[0])}
	}
	wanted := map[string]bool{}
	for _, name := range t.r.Names {
		wanted[fold(name)] = true
	}
	var best candidate
	empty := true
	for i, line := range t.in.Lines(headerLines) {
		if len(line) > rows.MaxRowBytes && best.wanted == 0 {
			return fmt.Errorf("line %d: %w", i+1, rows.ErrTooLarge)
		}
		empty = empty && len(bytes.TrimSpace(line)) == 0
		if isFence(line) || bytes.HasPrefix(line, []byte("sep=")) {
			continue
		}
		for _, separator := range separators {
			c := rate(line, separator, wanted)
			if c.line = i; c.wanted > best.wanted || c.wanted == best.wanted && c.words > best.words {
				best = c
			}
		}
		if len(wanted) > 0 && best.wanted == len(wanted) {
			break
		}
	}
	if separator == "" && best.wanted < len(wanted) {
		best = cmp.Or(t.spacedHeader(wanted), best)
	}
	if empty {
		return errors.New("the file is empty")
	}
	if best.wanted+best.words == 0 {
		return errors.New("the file has no header; add a first line that names its columns")
	}
	for range best.line {
		t.in.SkipLine()
	}
	t.separator = best.separator
	return nil
}

// spacedHeader returns the first line that names every field between spaces, if one under it has as many cells, or a row name too.
func (t *table) spacedHeader(wanted map[string]bool) (header candidate) {
	width := 0
	for i, line := range t.in.Lines(headerLines) {
		record, _ := split(nil, bytes.TrimPrefix(line, []byte("#")), ' ')
		all, cells := len(record), len(withoutEmpty(record))
		if header.wanted == len(wanted) && (all == width || cells == width || cells == width+1) {
			return header
		}
		header, width = rate(line, ' ', wanted), cells
		header.line = i
	}
	return candidate{}
}

func rate(line []byte, separator int, wanted map[string]bool) candidate {
	c := candidate{separator: separator}
	record, _ := split(nil, line, separator)
	seen := map[string]bool{}
	for _, text := range record {
		if name := fold(string(text)); wanted[name] && !seen[name] {
			seen[name] = true
			c.wanted++
		}
		if _, number := rows.ParseFloat(text); !number && bytes.ContainsFunc(text, unicode.IsLetter) {
			c.words++
		}
	}
	return c
}

// fold removes what people vary in a column's name: case, spaces, _, - and ', and NumPy's leading #. A name such as # is left as it is.
func fold(name string) string {
	return cmp.Or(strings.Map(func(c rune) rune {
		if unicode.IsSpace(c) || c == '_' || c == '-' || c == '\'' {
			return -1
		}
		return unicode.ToLower(c)
	}, norm.NFC.String(strings.TrimPrefix(name, "#"))), name)
}

// readHeader consumes the header and finds each field's column.
func (t *table) readHeader() error {
	r := t.r
	t.headerLine = t.in.Line
	if err := t.readRecord(); err != nil {
		return fmt.Errorf("line %d: %w", t.headerLine, err)
	}
	if t.headerText = bytes.Clone(r.Raw); t.separator == ' ' && t.headerIsAligned() {
		t.record = withoutEmpty(t.record)
		if len(t.record) > 1 && string(t.record[0]) == "#" {
			t.record = t.record[1:]
		}
	}
	for _, text := range t.record {
		if bytes.IndexByte(text, 0) >= 0 || bytes.HasPrefix(text, []byte("PK\x03\x04")) {
			return errors.New("the file is not UTF-8 text; save it as CSV or JSON, or name its encoding with --encoding")
		}
		t.header = append(t.header, string(text))
		t.fields = append(t.fields, -1)
	}
	if len(t.header) == 1 {
		t.separator = noMark // A comma in a file of one column is part of a number.
	}
	for field, name := range r.Names {
		column, err := t.columnOf(name)
		if err != nil {
			return err
		}
		if t.r.Columns = append(t.r.Columns, column); column >= 0 {
			if other := t.fields[column]; other >= 0 {
				return fmt.Errorf("line %d: the column %q could be the field %s or %s; rename it", t.headerLine, t.header[column], r.Names[other], name)
			}
			t.fields[column] = field
		}
	}
	return nil
}

// headerIsAligned reports whether the header's empty cells are only runs of spaces, with no values under them.
func (t *table) headerIsAligned() bool {
	if string(t.record[0]) != "#" && !slices.ContainsFunc(t.record, func(text []byte) bool { return len(text) == 0 }) {
		return false
	}
	line, _ := t.in.LineAt(0)
	below, _ := split(nil, line, ' ')
	return len(below) != len(t.record) || len(withoutEmpty(below)) != len(t.record)
}

// columnOf returns the column with exactly this name, or else the one that folds to it, or -1.
func (t *table) columnOf(name string) (int, error) {
	exact, folded := slices.Contains(t.header, name), fold(name)
	found := -1
	for column, title := range t.header {
		if title != name && (exact || fold(title) != folded || slices.Contains(t.r.Names, title)) {
			continue
		}
		if found >= 0 {
			return 0, t.twoColumns(found, column, name)
		}
		found = column
	}
	return found, nil
}

func (t *table) twoColumns(first, second int, name string) error {
	return fmt.Errorf("line %d: columns %d and %d are both named %s; rename one", t.headerLine, first+1, second+1, rows.Excerpt([]byte(name)))
}

func (t *table) addOtherColumns(lenient bool) error {
	seen := map[string]int{}
	for column, title := range t.header {
		_, repeated := seen[title]
		if t.fields[column] >= 0 || title == "" || lenient && (repeated || !utf8.ValidString(title)) {
			continue
		}
		if !utf8.ValidString(title) {
			return fmt.Errorf("line %d, column %d: %w", t.headerLine, column+1, rows.ErrEncoding)
		}
		if first, ok := seen[title]; ok {
			return t.twoColumns(first, column, title)
		}
		seen[title] = column
		t.fields[column] = t.r.AddField(title)
		t.r.Columns = append(t.r.Columns, column)
	}
	return nil
}

func (t *table) require(names []string) error {
	var lacking []string
	for _, name := range names {
		if field := t.r.Index(name); field < 0 || t.r.Columns[field] < 0 {
			lacking = append(lacking, name)
		}
	}
	if len(lacking) == 0 {
		return nil
	}
	if !utf8.ValidString(strings.Join(t.header, "")) {
		return fmt.Errorf("no column named %s: %w", rows.List(lacking, " or "), rows.ErrEncoding)
	}
	return fmt.Errorf("no column named %s; the header on line %d has %s", rows.List(lacking, " or "), t.headerLine, rows.List(t.header, ", "))
}

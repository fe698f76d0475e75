package files

import (
	"bytes"
	"math"
	"strings"
	"unicode/utf8"

	"example.com/gibbs/internal/rows"
)

// localNumber reads a field's text under the table's decimal mark, which the first number that has one settles.
func (t *table) localNumber(field int, text []byte) (x float64, ok bool, err error) {
	if t.mark == '.' {
		if x, ok = rows.ParseFloat(text); ok {
			return x, true, nil
		}
	}
	if t.mark != noMark {
		if x, ok = parseLocal(text, byte(t.mark)); ok || t.markLine == 0 {
			return x, ok, nil
		}
	}
	withPoint, point := parseLocal(text, '.')
	withComma, comma := parseLocal(text, ',')
	switch {
	case !point && !comma:
		return 0, false, nil
	case t.mark != noMark:
		return 0, false, t.ambiguous(field, "%s does not fit the decimal mark %q of line %d; mend it, or choose one with --decimal point or --decimal comma",
			rows.Excerpt(text), rune(t.mark), t.markLine)
	case point && comma && withPoint == withComma:
		return withPoint, true, nil
	}
	mark := shownMark(text)
	if mark == noMark {
		mark = t.likelyMark(text)
	}
	if mark == noMark {
		return 0, false, t.ambiguous(field, "%s could be %v or %v; say which with --decimal point or --decimal comma", rows.Excerpt(text), withPoint, withComma)
	}
	t.setMark(mark)
	t.markLine = t.r.Line()
	x, ok = parseLocal(text, byte(mark))
	return x, ok, nil
}

// bareNumber is a first look at a cell, which settles nothing and cannot fail. It reads no sign.
func (t *table) bareNumber(c *rows.Cell) (x float64, ok bool) {
	switch {
	case c.Kind == rows.Parsed:
		return c.Number, true
	case len(c.Text) == 0:
		return 0, false
	case t.mark != noMark:
		if x, ok = parseLocal(c.Text, byte(t.mark)); ok {
			c.Number, c.Kind = x, rows.Parsed // It spares the model a second reading.
		}
		return x, ok
	}
	if x, ok = parseLocal(c.Text, '.'); ok {
		return x, true
	}
	return parseLocal(c.Text, ',')
}

// roughNumber is bareNumber, whatever the unit or currency.
func (t *table) roughNumber(c *rows.Cell) (float64, bool) {
	if x, ok := t.bareNumber(c); ok {
		return x, true
	}
	number, _ := cutSign(c.Text)
	return t.bareNumber(&rows.Cell{Text: number})
}

// numberIn is the roughNumber of a record's cell, if it has that column.
func (t *table) numberIn(record [][]byte, column int) (float64, bool) {
	if column < 0 || column >= len(record) {
		return 0, false
	}
	return t.roughNumber(&rows.Cell{Text: record[column]})
}

func (t *table) setMark(mark int) {
	t.mark = mark
	if mark != t.separator {
		t.plainMark = mark
	}
}

// likelyMark settles a number such as 1.234 or 1,234 by the numbers near it. If
// they show nothing, a point is a decimal point, except between semicolons,
// which are how countries with a decimal comma save tables.
func (t *table) likelyMark(text []byte) int {
	mark, lines := noMark, math.MaxInt
	if bytes.ContainsRune(text, '.') && t.separator != ';' {
		mark, lines = '.', 100
		if t.separator == ',' {
			lines = 0
		}
	}
	for record := range t.recordsAhead(lines) {
		var points, commas bool
		for _, text := range record {
			text, _ = cutSign(text)
			shown := shownMark(text)
			points, commas = points || shown == '.', commas || shown == ','
		}
		if points != commas {
			if points {
				return '.'
			}
			if t.separator != ',' || mark == noMark {
				return ','
			}
		}
	}
	return mark
}

// shownMark returns the only decimal mark under which text is a number, or noMark.
func shownMark(text []byte) int {
	_, point := parseLocal(text, '.')
	_, comma := parseLocal(text, ',')
	switch {
	case point == comma:
		return noMark
	case point:
		return '.'
	}
	return ','
}

// thousandsMarks may part groups of three digits.
const thousandsMarks = ".,'’ \u00a0\u202f\u2009"

// parseLocal reads a number with this decimal mark, which may have marks between thousands and a typographic minus.
func parseLocal(text []byte, mark byte) (float64, bool) {
	plain := make([]byte, 0, 32)
	if rest, ok := bytes.CutPrefix(text, []byte("−")); ok {
		plain, text = append(plain, '-'), rest
	} else if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		plain, text = append(plain, text[0]), text[1:]
	}
	lead := countDigits(text)
	plain = append(plain, text[:lead]...)
	mayGroup := lead >= 1 && lead <= 3 && text[0] != '0'
	text = text[lead:]

	if group, size := utf8.DecodeRune(text); mayGroup && group != rune(mark) && strings.ContainsRune(thousandsMarks, group) {
		for prefix := text[:size]; bytes.HasPrefix(text, prefix); text = text[size+3:] {
			if countDigits(text[size:]) != 3 {
				return 0, false
			}
			plain = append(plain, text[size:size+3]...)
		}
	}
	if len(text) > 0 && text[0] == mark {
		plain, text = append(plain, '.'), text[1:]
	}
	if bytes.IndexByte(text, '.') >= 0 {
		return 0, false
	}
	return rows.ParseFloat(append(plain, text...))
}

func countDigits(text []byte) (n int) {
	for n < len(text) && rows.IsDigit(text[n]) {
		n++
	}
	return n
}

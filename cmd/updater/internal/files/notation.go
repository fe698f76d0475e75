package files

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"example.com/gibbs/internal/lazy"
	"example.com/gibbs/internal/rows"
)

// A notation is how a column writes its numbers. Its first value other than 0 settles it.
type notation struct {
	sign   string   // A unit, a currency or %, which every number then has.
	money  bool     // The sign is a currency's, which a number may leave out.
	labels string   // Or else the two letters for 0 and 1.
	text   bool     // It holds words, not numbers.
	line   int      // That settled it.
	used   bool     // The column has been read as numbers.
	no     noNumber // Of a column of labels.
}

// noNumber is the number that a column of labels has for "no".
type noNumber uint8

const (
	noUnknown noNumber = iota
	noIsZero
	noIsMinusOne
)

const (
	currency = `[A-Z]{0,3}\p{Sc}|[A-Z]{3} `
	unit     = `[\pL%°\p{Sc}][\pL°²³/.]{0,11}`
	gap      = `[ \x{a0}\x{202f}]?`
)

var (
	signedNumber = lazy.Regexp(`^([-+−(]?)(` + currency + `)?` + gap + `([-+−(]?)([\d.,](?:[\d` + thousandsMarks + `]*\d)?)` + gap + `(` + unit + `)?(\)?)$`)
	currencySign = lazy.Regexp(`^(?:` + currency + `)$`)
	notUnits     = []string{"st", "nd", "rd", "th", "xx", "e", "E"} // As in 1st, 5xx, and an exponent cut short.
)

// cutSign parts text such as -$1,200.50, ($5), 12.5% or 3 ms into its number and its sign, which is empty for any other text.
func cutSign(text []byte) (number []byte, sign string) {
	if !bytes.ContainsAny(text, "0123456789") {
		return text, ""
	}
	m := signedNumber().FindSubmatch(text)
	if m == nil || len(m[2])+len(m[5]) == 0 || slices.Contains(notUnits, string(m[5])) {
		return text, ""
	}
	minus := string(m[1]) + string(m[3])
	if bracketed := minus == "("; bracketed != (len(m[6]) > 0) {
		return text, ""
	} else if bracketed {
		minus = "-"
	}
	return append([]byte(minus), m[4]...), string(m[2]) + string(m[5])
}

// labelLetters returns the letters for 0 and 1 of which text is one, or "".
func labelLetters(text []byte) string {
	for _, letters := range []string{"ft", "ny"} {
		if len(text) == 1 && strings.IndexByte(letters, text[0]|0x20) >= 0 {
			return letters
		}
	}
	return ""
}

// settleNotations looks at the current row's cells in the columns that have shown no notation yet.
func (t *table) settleNotations() {
	t.unsettled = slices.DeleteFunc(t.unsettled, func(field int) bool {
		c, n := &t.r.Cells[field], &t.notations[field]
		if x, ok := t.bareNumber(c); ok || c.Missing() {
			return x != 0
		}
		_, n.sign = cutSign(c.Text)
		n.money, n.labels, n.line = currencySign().MatchString(n.sign), labelLetters(c.Text), t.r.Line()
		n.text = n.sign == ""
		if field < t.named && (n.sign != "" && !n.money || n.labels != "") {
			t.neverBare = append(t.neverBare, field)
		}
		return true
	})
}

// checkBare stops at a bare number among percentages, units or letters, since its scale is unknown.
func (t *table) checkBare() error {
	for _, field := range t.neverBare {
		if n := &t.notations[field]; n.used {
			if x, ok := t.bareNumber(&t.r.Cells[field]); ok && x != 0 && (n.labels == "" || x != 1) {
				return t.mixedUnits(field)
			}
		}
	}
	return nil
}

func (t *table) mixedUnits(field int) error {
	n := &t.notations[field]
	if n.labels != "" {
		return t.ambiguous(field, "%s is a number, but line %d has a letter; mend one of them", rows.Excerpt(t.r.Cells[field].Text), n.line)
	}
	return t.ambiguous(field, "%s is not in the unit %q of line %d; write the column in one unit, or if it holds durations derive a field with seconds() or millis()",
		rows.Excerpt(t.r.Cells[field].Text), strings.TrimSpace(n.sign), n.line)
}

// notedNumber reads a cell that is not a bare number by its column's notation.
func (t *table) notedNumber(field int) (x float64, ok bool, err error) {
	n, text := &t.notations[field], t.r.Cells[field].Text
	if n.used = true; n.labels != "" {
		if labelLetters(text) != n.labels {
			return 0, false, nil
		}
		return float64(strings.IndexByte(n.labels, text[0]|0x20)), true, nil
	}
	if n.sign == "" {
		return 0, false, nil
	}
	number, sign := cutSign(text)
	if sign != n.sign {
		if sign != "" && field < t.named {
			err = t.mixedUnits(field)
		}
		return 0, false, err
	}
	if x, ok, err = t.localNumber(field, number); ok && sign == "%" {
		x, err = strconv.ParseFloat(strconv.FormatFloat(x, 'f', -1, 64)+"e-2", 64) // 12.3/100 is not the float nearest 0.123.
	}
	return x, ok, err
}

// label turns -1 into 0 in a column of -1 and 1. Beside a 0, it is more likely a code for "unknown".
func (t *table) label(field int, y float64) (float64, error) {
	n := &t.notations[field]
	if n.no == noUnknown && (y == 0 || y == -1) {
		if n.no, n.line = noIsZero, t.r.Line(); y == -1 && !t.hasZeroAhead(field) {
			n.no = noIsMinusOne
		}
	}
	switch t.oddLabels = n.no != noIsZero; {
	case n.no == noIsMinusOne && y == -1:
		return 0, nil
	case n.no == noIsMinusOne && y == 0:
		return 0, t.ambiguous(field, "the labels are 0 here and -1 on line %d; filter one out with where, or derive the target", n.line)
	}
	return y, nil
}

func (t *table) hasZeroAhead(field int) bool {
	for record := range t.recordsAhead(headerLines) {
		if x, ok := t.numberIn(record, t.r.Columns[field]); ok && x == 0 {
			return true
		}
	}
	return false
}

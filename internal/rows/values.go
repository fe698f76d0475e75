package rows

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

var errCompound = Faultf(ErrValue, `found an object or an array, want a single value; save whole columns as rows, as pandas does with orient="records"`)

// Number returns a field as a finite number. Text that spells one counts, and true and false, or yes and no, are 1 and 0.
func (r *Cursor) Number(field int) (float64, error) {
	c := &r.Cells[field]
	if c.Kind == Spelt {
		if err := r.Interpret(field); err != nil {
			return 0, err
		}
	}
	if c.Kind == Parsed {
		return c.Number, nil
	}
	if c.Kind == Spelt {
		if isOneOf(c.Text, "true", "yes") {
			return 1, nil
		} else if isOneOf(c.Text, "false", "no") {
			return 0, nil
		}
		if r.ParseOther != nil {
			if x, ok, err := r.ParseOther(field); err != nil {
				return 0, err
			} else if ok {
				c.Number, c.Kind = x, Parsed
				return x, nil
			}
		}
		if _, isDuration := ParseDuration(string(c.Text)); isDuration {
			return 0, r.Refuse(field, "a finite number; to read durations, derive a field with seconds() or millis()")
		}
	}
	return 0, r.Refuse(field, "a finite number")
}

// ParseDuration reads a length of time such as 12ms, 1.5 s or 1h30m.
func ParseDuration(text string) (time.Duration, bool) {
	if number, unit, spaced := strings.Cut(text, " "); spaced && unit != "" && !IsDigit(unit[0]) {
		text = number + unit
	}
	length, err := time.ParseDuration(text)
	return length, err == nil
}

// Numbers sets dst[j] to the Number of fields[j]. A malformed value outranks a missing one.
func (r *Cursor) Numbers(dst []float64, fields []int) (missing error) {
	for j, field := range fields {
		if c := &r.Cells[field]; c.Kind == Parsed {
			dst[j] = c.Number
			continue
		}
		var err error
		if dst[j], err = r.Number(field); err != nil && !errors.Is(err, ErrMissing) {
			return err
		} else if missing == nil {
			missing = err
		}
	}
	return missing
}

// Has reports whether the current row has anything in a field, even NA.
func (r *Cursor) Has(field int) bool {
	c := &r.Cells[field]
	return c.Kind == Compound || c.Kind == Parsed || c.Kind == Spelt && len(c.Text) > 0
}

// Text returns a field as it is spelt, valid until the next row. Only an empty one is missing: NA may be a name.
func (r *Cursor) Text(field int) ([]byte, error) {
	if kind := r.Cells[field].Kind; kind != Absent && kind != Compound {
		if text, err := r.CleanText(field); len(text) > 0 || err != nil {
			return text, err
		}
	}
	return nil, r.Refuse(field, "text")
}

// CleanText returns a cell without the differences that nobody sees: spaces around it, and decomposed accents.
func (r *Cursor) CleanText(field int) ([]byte, error) {
	c := &r.Cells[field]
	if c.spell(); isASCII(c.Text) {
		return Trim(c.Text), nil
	}
	text := bytes.TrimSpace(c.Text)
	if !utf8.Valid(text) {
		return nil, r.Reject(field, ErrEncoding)
	}
	return norm.NFC.Bytes(text), nil
}

// Value returns a field as a float64, a bool or a string, or nil if it is
// missing. Text that spells a number is one, so that tables and JSON agree.
func (r *Cursor) Value(field int) (any, error) {
	c := &r.Cells[field]
	if c.Kind == Spelt {
		if err := r.Interpret(field); err != nil {
			return nil, err
		}
	}
	switch truth, isBoolean := c.boolean(); {
	case c.Kind == Parsed:
		return c.Number, nil
	case c.Kind == Compound:
		return nil, r.Reject(field, errCompound)
	case isBoolean:
		return truth, nil
	case c.Missing():
		return nil, nil
	}
	text, err := r.CleanText(field)
	if err != nil {
		return nil, err
	}
	return string(text), nil
}

// Refuse says why a field is not what was wanted.
func (r *Cursor) Refuse(field int, want string) error {
	switch c := &r.Cells[field]; {
	case c.Kind == Compound:
		return r.Reject(field, errCompound)
	case c.Missing():
		return r.Reject(field, ErrMissing)
	case !utf8.Valid(c.Text):
		return r.Reject(field, ErrEncoding)
	default:
		return r.Reject(field, Faultf(ErrValue, "%s is not %s", Excerpt(c.Text), want))
	}
}

// Interpret makes a spelt cell parsed if it spells a finite number. It fails only on ambiguity.
func (r *Cursor) Interpret(field int) (err error) {
	c := &r.Cells[field]
	var x float64
	var ok bool
	if r.ParseNumber != nil {
		x, ok, err = r.ParseNumber(field)
	} else {
		x, ok = ParseFloat(bytes.TrimSpace(c.Text))
	}
	if ok {
		c.Number, c.Kind = x, Parsed
	}
	return err
}

// ParseFloat reads a finite number in decimal notation.
func ParseFloat(text []byte) (float64, bool) {
	if 0 < len(text) && len(text) <= len("-0.1234567890123456789") {
		var padded [DecimalSlack]byte
		copy(padded[:], text)
		if x, length := ShortDecimal(&padded, '.'); length == len(text) {
			return x, true
		}
	}
	for _, c := range text {
		if !IsDigit(c) && c != '.' && c != '-' && c != '+' && c|0x20 != 'e' {
			return 0, false
		}
	}
	if len(text) == 0 {
		return 0, false
	}
	x, err := strconv.ParseFloat(string(text), 64)
	return x, err == nil && !math.IsInf(x, 0)
}

func (c *Cell) boolean() (truth, ok bool) {
	if c.Kind != Spelt {
		return false, false
	}
	truth = isOneOf(c.Text, "true")
	return truth, truth || isOneOf(c.Text, "false")
}

// Missing knows how R, pandas, spreadsheets and databases write "no value".
func (c *Cell) Missing() bool {
	return c.Kind == Absent || c.Kind != Parsed && isOneOf(bytes.TrimSpace(c.Text), "", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", `\n`)
}

func isOneOf(text []byte, words ...string) bool {
	for _, word := range words {
		if len(text) == len(word) && bytes.EqualFold(text, []byte(word)) {
			return true
		}
	}
	return false
}

func isASCII(text []byte) bool {
	for _, c := range text {
		if c >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

package rows

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

var (
	errCompound = faultf(ErrValue, "found an object or an array, want a single value")
	errEncoding = faultf(ErrSyntax, "the text is not UTF-8; save the file as UTF-8")
)

// Number returns a field as a finite number. Text that spells one counts, and true and false are 1 and 0.
func (r *Reader) Number(field int) (float64, error) {
	r.note(field, asNumber)
	c := &r.cells[field]
	if c.kind == spelt {
		if err := r.interpret(field); err != nil {
			return 0, err
		}
	}
	if c.kind == parsed {
		return c.number, nil
	}
	if truth, ok := c.boolean(); truth {
		return 1, nil
	} else if ok {
		return 0, nil
	}
	return 0, r.refuse(field, "a finite number")
}

// ExpectNumbers names the fields that will be given to Numbers, which has no time to note them for [Reader.AppendJSON].
func (r *Reader) ExpectNumbers(fields []int) {
	for _, field := range fields {
		r.note(field, asNumber)
	}
}

// Numbers sets dst[j] to the Number of fields[j]. A malformed value outranks a missing one.
func (r *Reader) Numbers(dst []float64, fields []int) (missing error) {
	for j, field := range fields {
		if c := &r.cells[field]; c.kind == parsed {
			dst[j] = c.number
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
func (r *Reader) Has(field int) bool {
	c := &r.cells[field]
	return c.kind == compound || c.kind != absent && len(c.text) > 0
}

// Mentions reports whether the current row of JSON names a field, even as null.
func (r *Reader) Mentions(field int) bool { return r.Has(field) || r.json.walker.shape.fills(field) }

// Text returns a field as it is spelt, valid until the next row. Only an empty one is missing: NA may be a name.
func (r *Reader) Text(field int) ([]byte, error) {
	r.note(field, asText)
	if kind := r.cells[field].kind; kind != absent && kind != compound {
		if text, err := r.cleanText(field); len(text) > 0 || err != nil {
			return text, err
		}
	}
	return nil, r.refuse(field, "text")
}

// cleanText returns a cell without the differences that nobody sees: spaces around it, and decomposed accents.
func (r *Reader) cleanText(field int) ([]byte, error) {
	text := bytes.TrimSpace(r.cells[field].text)
	if isASCII(text) {
		return text, nil
	}
	if !utf8.Valid(text) {
		return nil, r.Reject(field, errEncoding)
	}
	return norm.NFC.Bytes(text), nil
}

// Value returns a field as a float64, a bool or a string, or nil if it is
// missing. Text that spells a number is one, so that tables and JSON agree.
func (r *Reader) Value(field int) (any, error) {
	c := &r.cells[field]
	if c.kind == spelt {
		if err := r.interpret(field); err != nil {
			return nil, err
		}
	}
	switch truth, isBoolean := c.boolean(); {
	case c.kind == parsed:
		return c.number, nil
	case c.kind == compound:
		return nil, r.Reject(field, errCompound)
	case isBoolean:
		return truth, nil
	case c.missing():
		return nil, nil
	}
	text, err := r.cleanText(field)
	if err != nil {
		return nil, err
	}
	return string(text), nil
}

// refuse says why a field is not what was wanted.
func (r *Reader) refuse(field int, want string) *Error {
	switch c := &r.cells[field]; {
	case c.kind == compound:
		return r.Reject(field, errCompound)
	case c.missing():
		return r.Reject(field, ErrMissing)
	case !utf8.Valid(c.text):
		return r.Reject(field, errEncoding)
	default:
		return r.Reject(field, faultf(ErrValue, "%s is not %s", excerpt(c.text), want))
	}
}

// interpret makes a spelt cell parsed if it spells a finite number. It fails only on ambiguity.
func (r *Reader) interpret(field int) (err error) {
	c := &r.cells[field]
	var x float64
	var ok bool
	if r.table != nil {
		x, ok, err = r.table.localNumber(field)
	} else {
		x, ok = parseFloat(bytes.TrimSpace(c.text))
	}
	if ok {
		c.number, c.kind = x, parsed
	}
	return err
}

// parseFloat reads a finite number in decimal notation.
func parseFloat(text []byte) (float64, bool) {
	for _, c := range text {
		if !isDigit(c) && c != '.' && c != '-' && c != '+' && c|0x20 != 'e' {
			return 0, false
		}
	}
	if len(text) == 0 {
		return 0, false
	}
	x, err := strconv.ParseFloat(string(text), 64)
	return x, err == nil && !math.IsInf(x, 0)
}

func (c *cell) boolean() (truth, ok bool) {
	if c.kind != spelt {
		return false, false
	}
	truth = isOneOf(c.text, "true")
	return truth, truth || isOneOf(c.text, "false")
}

// missing knows how R, pandas, spreadsheets and databases write "no value".
func (c *cell) missing() bool {
	return c.kind == absent || isOneOf(bytes.TrimSpace(c.text), "", "na", "n/a", "#n/a", "<na>", "nan", "null", `\n`)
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

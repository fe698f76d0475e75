package files

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/gibbs/internal/rows"
)

// An Encoder is a Reader whose rows can be written as messages. It notes how each field is read, to write it to suit.
type Encoder struct {
	*Reader
	uses []use // By field, in a table.
}

// A use is the set of ways in which a field has been asked for.
type use uint8

const (
	asText use = 1 << iota
	asTime
	asNumber
	asLabel
)

// NewEncoder returns an Encoder of the rows of r.
func NewEncoder(r *Reader) *Encoder { return &Encoder{r, make([]use, len(r.Names))} }

func (r *Encoder) note(field int, how use) {
	if r.table != nil {
		r.uses[field] |= how
	}
}

// Number is the Reader's.
func (r *Encoder) Number(field int) (float64, error) {
	r.note(field, asNumber)
	return r.Reader.Number(field)
}

// Numbers is the Reader's.
func (r *Encoder) Numbers(dst []float64, fields []int) error {
	for _, field := range fields {
		r.note(field, asNumber)
	}
	return r.Reader.Numbers(dst, fields)
}

// Label is the Reader's.
func (r *Encoder) Label(field int) (float64, error) {
	r.note(field, asLabel)
	return r.Reader.Label(field)
}

// Text is the Reader's.
func (r *Encoder) Text(field int) ([]byte, error) {
	r.note(field, asText)
	return r.Reader.Text(field)
}

// Time is the Reader's.
func (r *Encoder) Time(field int) (float64, error) {
	r.note(field, asTime)
	return r.Reader.Time(field)
}

// AppendJSON appends the current row as a line of JSON, in which a message
// Reader finds the values that this one does. A table's field that has been
// read with Text or Time is written as that; for the others it goes by their looks.
func (r *Encoder) AppendJSON(dst []byte) ([]byte, error) {
	start := len(dst)
	if r.table == nil {
		for line := range bytes.FieldsFuncSeq(r.Raw, func(c rune) bool { return c == '\n' || c == '\r' }) {
			dst = append(dst, bytes.TrimSpace(line)...) // No string of JSON holds a line end.
		}
		return append(dst, '\n'), nil
	}
	dst = append(dst, '{')
	for field, name := range r.Names {
		if len(r.Cells[field].Text) == 0 {
			continue
		}
		if len(dst) > start+1 {
			dst = append(dst, ',')
		}
		var err error
		if dst, err = jsontext.AppendQuote(dst, name); err == nil {
			dst, err = r.appendCell(append(dst, ':'), field)
		}
		if err != nil {
			return dst[:start], err
		}
	}
	if len(dst)-start >= rows.MaxRowBytes {
		return dst[:start], r.Reject(-1, rows.ErrTooLarge)
	}
	return append(dst, '}', '\n'), nil
}

func (r *Encoder) appendCell(dst []byte, field int) ([]byte, error) {
	c, t := &r.Cells[field], r.table
	use := &r.uses[field]
	if *use&(asText|asTime) == 0 && c.Kind == rows.Spelt {
		if err := r.Interpret(field); err != nil {
			return dst, err
		}
		if c.Kind == rows.Spelt && (len(possibleOrders(c.Text, orderedDates)) > 0 || t.dateSpellings != nil && len(possibleOrders(c.Text, shortDates)) > 0) {
			*use |= asTime
		}
	}
	switch {
	case *use&asTime != 0 && !c.Missing():
		x, err := r.Time(field)
		if err != nil {
			return dst, err
		}
		if at, ok := t.clearDates.Parse(c.Text); ok && rows.Seconds(at) == x || *use&(asText|asNumber) != 0 && spellsTime(c.Text, x) {
			break
		}
		return r.appendNumber(dst, field, x)
	case *use&asLabel != 0 && c.Kind == rows.Parsed && c.Number == -1 && t.notations[field].no == noIsMinusOne:
		return r.appendNumber(dst, field, 0)
	case c.Kind != rows.Parsed || *use&(asText|asNumber|asLabel) == asText:
	case *use&asText == 0 && isJSONNumber(c.Text, t.mark):
		return append(dst, c.Text...), nil
	case !spells(c.Text, c.Number): // Else it stays text: 007 may be a key.
		return r.appendNumber(dst, field, c.Number)
	}
	text, err := r.CleanText(field)
	if err != nil {
		return dst, err
	}
	return jsontext.AppendQuote(dst, text)
}

// appendNumber writes x in place of a cell's own spelling, unless the cell has another meaning too.
func (r *Encoder) appendNumber(dst []byte, field int, x float64) ([]byte, error) {
	c, use := &r.Cells[field], r.uses[field]
	if use&asText != 0 || use&asNumber != 0 && c.Kind == rows.Parsed && c.Number != x {
		return dst, r.table.ambiguous(field, "the model reads %s in two ways, and a message cannot hold both; save the file with plain numbers and dates, such as 1234.5 and 2024-01-31", rows.Excerpt(c.Text))
	}
	return jsontext.AppendFloat(dst, x, 64), nil
}

// spells reports whether a message would read text as x.
func spells(text []byte, x float64) bool {
	read, ok := rows.ParseFloat(text)
	return ok && read == x
}

// spellsTime reports whether a message would read text as the time x.
func spellsTime(text []byte, x float64) bool {
	read, ok := rows.ParseFloat(text)
	return ok && rows.EpochSeconds(read) == x
}

// isJSONNumber reports whether a number of a table with this decimal mark means the same in JSON.
func isJSONNumber(text []byte, mark int) bool {
	return mark != ',' && rows.NumberLength(text) == len(text) || countDigits(text) == len(text) && text[0] != '0'
}

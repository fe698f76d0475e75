package files

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/gibbs/internal/rows"
)

// A use is the set of ways in which a field has been asked for, which AppendJSON follows.
type use uint8

const (
	asText use = 1 << iota
	asTime
	asNumber
)

func (r *Reader) note(field int, how use) {
	if r.table != nil {
		r.table.uses[field] |= how
	}
}

// AppendJSON appends the current row as a line of JSON, in which a message
// Reader finds the values that this one does. A table's field that has been
// read with Text or Time is written as that; for the others it goes by their looks.
func (r *Reader) AppendJSON(dst []byte) ([]byte, error) {
	start := len(dst)
	if r.table == nil {
		dst = append(dst, r.Raw...)
		if bytes.IndexByte(r.Raw, '\n') >= 0 || bytes.IndexByte(r.Raw, '\r') >= 0 {
			compact, err := jsontext.AppendFormat(dst[:start], r.Raw)
			return append(compact, '\n'), err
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

func (r *Reader) appendCell(dst []byte, field int) ([]byte, error) {
	c, t := &r.Cells[field], r.table
	use := &t.uses[field]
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
		if at, ok := t.clearDates.Parse(c.Text); ok && rows.Seconds(at) == x || *use&asText != 0 && spells(c.Text, x) {
			break
		}
		return r.appendNumber(dst, field, x)
	case c.Kind != rows.Parsed || *use&(asText|asNumber) == asText:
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
func (r *Reader) appendNumber(dst []byte, field int, x float64) ([]byte, error) {
	c, use := &r.Cells[field], r.table.uses[field]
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

// isJSONNumber reports whether a number of a table with this decimal mark means the same in JSON.
func isJSONNumber(text []byte, mark int) bool {
	return mark != ',' && rows.NumberLength(text) == len(text) || countDigits(text) == len(text) && text[0] != '0'
}

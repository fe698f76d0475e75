package rows

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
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
		dst = append(dst, r.raw...)
		if bytes.IndexByte(r.raw, '\n') >= 0 || bytes.IndexByte(r.raw, '\r') >= 0 {
			compact, err := jsontext.AppendFormat(dst[:start], r.raw)
			return append(compact, '\n'), err
		}
		return append(dst, '\n'), nil
	}
	dst = append(dst, '{')
	for field, name := range r.names {
		if len(r.cells[field].text) == 0 {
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
	if len(dst)-start >= MaxRowBytes {
		return dst[:start], r.Reject(-1, errTooLarge)
	}
	return append(dst, '}', '\n'), nil
}

func (r *Reader) appendCell(dst []byte, field int) ([]byte, error) {
	c, t := &r.cells[field], r.table
	use := &t.uses[field]
	if *use&(asText|asTime) == 0 && c.kind == spelt {
		if err := r.interpret(field); err != nil {
			return dst, err
		}
		if c.kind == spelt && (len(possibleOrders(c.text, orderedDates)) > 0 || t.dateSpellings != nil && len(possibleOrders(c.text, shortDates)) > 0) {
			*use |= asTime
		}
	}
	switch {
	case *use&asTime != 0 && !c.missing():
		x, err := r.Time(field)
		if err != nil {
			return dst, err
		}
		if at, ok := r.calendar.Parse(c.text); ok && Seconds(at) == x || *use&asText != 0 && spells(c.text, x) {
			break
		}
		return r.appendNumber(dst, field, x)
	case c.kind != parsed || *use&(asText|asNumber) == asText:
	case *use&asText == 0 && isJSONNumber(c.text, t.mark):
		return append(dst, c.text...), nil
	case !spells(c.text, c.number): // Else it stays text: 007 may be a key.
		return r.appendNumber(dst, field, c.number)
	}
	text, err := r.cleanText(field)
	if err != nil {
		return dst, err
	}
	return jsontext.AppendQuote(dst, text)
}

// appendNumber writes x in place of a cell's own spelling, unless the cell has another meaning too.
func (r *Reader) appendNumber(dst []byte, field int, x float64) ([]byte, error) {
	c, use := &r.cells[field], r.table.uses[field]
	if use&asText != 0 || use&asNumber != 0 && c.kind == parsed && c.number != x {
		return dst, r.ambiguous(field, "the model reads %s in two ways, and a message cannot hold both; save the file with plain numbers and dates, such as 1234.5 and 2024-01-31", excerpt(c.text))
	}
	return jsontext.AppendFloat(dst, x, 64), nil
}

// spells reports whether a message would read text as x.
func spells(text []byte, x float64) bool {
	read, ok := parseFloat(text)
	return ok && read == x
}

// isJSONNumber reports whether a number of a table with this decimal mark means the same in JSON.
func isJSONNumber(text []byte, mark int) bool {
	return mark != ',' && numberLength(text) == len(text) || countDigits(text) == len(text) && text[0] != '0'
}

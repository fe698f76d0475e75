package rows

import (
	"bytes"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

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
	if t.uses[field] == asValue && c.kind == spelt {
		if err := r.interpret(field); err != nil {
			return dst, err
		}
		if c.kind == spelt && (len(possibleOrders(c.text, orderedDates)) > 0 || t.dateSpellings != nil && len(possibleOrders(c.text, shortDates)) > 0) {
			t.uses[field] = asTime
		}
	}
	switch {
	case t.uses[field] == asTime && !c.missing():
		// A date that a message can hold stays as it is spelt, since it may be a key too.
		if x, err := r.Time(field); err != nil || c.kind == parsed || t.dateSpellings != nil {
			return strconv.AppendFloat(dst, x, 'f', -1, 64), err
		}
	case t.uses[field] == asValue && c.kind == parsed:
		if t.mark != ',' && numberLength(c.text) == len(c.text) || countDigits(c.text) == len(c.text) && c.text[0] != '0' {
			return append(dst, c.text...), nil
		}
		if x, ok := parseFloat(c.text); !ok || x != c.number { // Else it stays text: 007 may be a key.
			return jsontext.AppendFloat(dst, c.number, 64), nil
		}
	}
	text, err := r.cleanText(field)
	if err != nil {
		return dst, err
	}
	return jsontext.AppendQuote(dst, text)
}

package wire

import (
	"bytes"
	"encoding/json"
	"math"
	"strconv"
)

// A Number is a float64 that may be undefined. NaN and ±Inf are null in JSON
// and left out of the metrics; null reads back as NaN.
type Number float64

// Undefined is the Number that stands for no value.
var Undefined = Number(math.NaN())

// Defined reports whether n is finite.
func (n Number) Defined() bool { return !math.IsNaN(float64(n)) && !math.IsInf(float64(n), 0) }

// MarshalJSON implements [json.Marshaler].
func (n Number) MarshalJSON() ([]byte, error) {
	if !n.Defined() {
		return []byte("null"), nil
	}
	if size := math.Abs(float64(n)); size == 0 || 1e-6 <= size && size < 1e21 { // As package json spells it, without its overhead.
		return strconv.AppendFloat(make([]byte, 0, 24), float64(n), 'f', -1, 64), nil
	}
	return json.Marshal(float64(n))
}

// UnmarshalJSON implements [json.Unmarshaler].
func (n *Number) UnmarshalJSON(data []byte) error {
	*n = Undefined
	return json.Unmarshal(data, (*float64)(n))
}

// Parameters is a JSON object by name that keeps the model's order.
type Parameters []Parameter

// MarshalJSON implements [json.Marshaler].
func (ps Parameters) MarshalJSON() ([]byte, error) {
	out := []byte{'{'}
	for i, p := range ps {
		member, err := json.Marshal(map[string]Parameter{p.Name: p})
		if err != nil {
			return nil, err
		}
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, member[1:len(member)-1]...)
	}
	return append(out, '}'), nil
}

// UnmarshalJSON implements [json.Unmarshaler].
func (ps *Parameters) UnmarshalJSON(data []byte) error {
	dec := json.NewDecoder(bytes.NewReader(data))
	if _, err := dec.Token(); err != nil {
		return err
	}
	*ps = nil
	for dec.More() {
		name, err := dec.Token()
		if err != nil {
			return err
		}
		var p Parameter
		p.Name, _ = name.(string)
		if err := dec.Decode(&p); err != nil {
			return err
		}
		*ps = append(*ps, p)
	}
	return nil
}

package rows

import (
	"io"
	"math"
	"strconv"
)

// ResetNumbers starts on rows of numbers, end to end, each with a value for every field. NaN is a missing one.
// It keeps values and does not change them.
func (r *Reader) ResetNumbers(values []float64) {
	r.Reset(nil)
	r.numbers = values
}

func (r *Reader) nextNumbers() error {
	if len(r.numbers) < len(r.Cells) {
		return io.EOF
	}
	r.StartRow(r.row + 1)
	for field, x := range r.numbers[:len(r.Cells)] {
		switch c := &r.Cells[field]; {
		case math.IsNaN(x):
			c.Set(nil, 0, Absent)
		case math.IsInf(x, 0):
			c.Set(strconv.AppendFloat(nil, x, 'g', -1, 64), 0, Spelt)
		default:
			c.Set(nil, x, Parsed)
		}
	}
	r.numbers = r.numbers[len(r.Cells):]
	return nil
}

// spell gives a text to a number that came without one.
func (c *Cell) spell() {
	if c.Kind == Parsed && c.Text == nil {
		c.Text = strconv.AppendFloat(nil, c.Number+0, 'f', -1, 64) // -0 + 0 is 0.
	}
}

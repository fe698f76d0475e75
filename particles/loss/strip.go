package loss

import "example.com/gibbs/internal/vec"

// Built-in losses work on strips: some rows at Lanes points, one row after another.

// matrix returns the first n parameters of the points, one parameter a row.
func (p Points) matrix(n int) vec.Matrix {
	return vec.Matrix{Values: p.Values, Rows: n, Cols: p.N, Stride: p.N}
}

// strip is matrix for the Lanes points that start at point.
func (p Points) strip(n, point int) vec.Matrix {
	return vec.Matrix{Values: p.Values[point:], Rows: n, Cols: Lanes, Stride: p.N}
}

// weights returns the weights from a row on.
func (r Rows) weights(from int) vec.Column {
	if r.Weights == nil {
		return vec.Ones
	}
	return vec.Column{Values: r.Weights[from:], Stride: 1}
}

// totalWeight returns the sum of the weights.
func (r Rows) totalWeight() (total float64) {
	if r.Weights == nil {
		return float64(r.Len())
	}
	for _, w := range r.Weights[:r.Len()] {
		total += w
	}
	return total
}

// place copies a strip into a table that has stride values in a row.
func place(table []float64, stride int, strip []float64) {
	for r := range len(strip) / Lanes {
		copy(table[r*stride:][:Lanes], strip[r*Lanes:])
	}
}

// zeros is a strip of zeros, of any length.
var zeros [Lanes]float64

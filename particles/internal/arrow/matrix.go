// Package arrow is linear algebra for symmetric matrices in the shape of an arrowhead: a corner of a few
// thousand rows at most, and then a block of any size that is diagonal.
//
//	⎡ C  Bᵀ ⎤
//	⎣ B  D  ⎦
//
// The precision of a regression with categories has that shape, since a row has one level of the largest term.
package arrow

import (
	"slices"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
)

// A Matrix is symmetric and sparse. It never changes once it is made.
type Matrix struct {
	Side     int // Of the corner.
	Diagonal []float64
	Lower    vec.Sparse // Below the diagonal. Each row's columns rise, and all are less than Side.
}

// Zero returns a matrix of zeros.
func Zero(side, size int) Matrix {
	return Matrix{side, make([]float64, size), vec.Sparse{Start: make([]int32, size+1)}}
}

// Size returns the number of rows.
func (m *Matrix) Size() int { return len(m.Diagonal) }

// Bytes returns the memory that the matrix holds.
func (m *Matrix) Bytes() int { return 12 * (m.Size() + cap(m.Lower.Values)) }

// Consistent reports whether a matrix that was read from storage has this shape.
func (m *Matrix) Consistent(side, size int) bool {
	l := &m.Lower
	if m.Side != side || m.Size() != size || l.Len() != size || l.Start[0] != 0 || !slices.IsSorted(l.Start) ||
		int(l.Start[size]) != len(l.Columns) || len(l.Values) != len(l.Columns) || !num.AllFinite(m.Diagonal) {
		return false
	}
	for r := range size {
		if columns, _ := l.Row(r); len(columns) > 0 && (!slices.IsSorted(columns) || columns[0] < 0 || int(columns[len(columns)-1]) >= min(r, side)) {
			return false
		}
	}
	return true
}

// Combine returns p·a + q·b.
func Combine(p float64, a *Matrix, q float64, b *Matrix) Matrix {
	switch {
	case q == 1 && a.isZero():
		return *b
	case p == 1 && b.isZero():
		return *a
	}
	sum, room := Zero(a.Side, a.Size()), max(len(a.Lower.Values), len(b.Lower.Values))
	columns, values := make([]int32, 0, room+room/4), make([]float64, 0, room+room/4)
	for r := range sum.Diagonal {
		sum.Diagonal[r] = p*a.Diagonal[r] + q*b.Diagonal[r]
		aColumns, aValues := a.Lower.Row(r)
		bColumns, bValues := b.Lower.Row(r)
		k := 0
		for i, column := range aColumns {
			for ; k < len(bColumns) && bColumns[k] < column; k++ {
				columns, values = append(columns, bColumns[k]), append(values, q*bValues[k])
			}
			value := p * aValues[i]
			if k < len(bColumns) && bColumns[k] == column {
				value, k = value+q*bValues[k], k+1
			}
			columns, values = append(columns, column), append(values, value)
		}
		for ; k < len(bColumns); k++ {
			columns, values = append(columns, bColumns[k]), append(values, q*bValues[k])
		}
		sum.Lower.Start[r+1] = int32(len(values))
	}
	sum.Lower.Columns, sum.Lower.Values = columns, values
	return sum
}

func (m *Matrix) isZero() bool {
	return len(m.Lower.Values) == 0 && !slices.ContainsFunc(m.Diagonal, func(x float64) bool { return x != 0 })
}

// Spread returns scale times the matrix, with rows and columns of zeros let in. Row r goes to places[r],
// and places rise.
func (m *Matrix) Spread(side, size int, places []int32, scale float64) Matrix {
	wide, entries := Zero(side, size), len(m.Lower.Values)
	wide.Lower.Columns, wide.Lower.Values = make([]int32, entries), make([]float64, entries)
	for k, column := range m.Lower.Columns {
		wide.Lower.Columns[k], wide.Lower.Values[k] = places[column], scale*m.Lower.Values[k]
	}
	for r, place := range places {
		wide.Diagonal[place], wide.Lower.Start[place+1] = scale*m.Diagonal[r], m.Lower.Start[r+1]
	}
	for r := range size {
		wide.Lower.Start[r+1] = max(wide.Lower.Start[r+1], wide.Lower.Start[r])
	}
	return wide
}

// Times returns the product of the matrix and a vector.
func (m *Matrix) Times(x []float64) []float64 {
	y := make([]float64, len(x))
	for r, diagonal := range m.Diagonal {
		columns, values := m.Lower.Row(r)
		sum, own := diagonal*x[r], x[r]
		for k, column := range columns {
			sum += values[k] * x[column]
			y[column] += values[k] * own
		}
		y[r] += sum
	}
	return y
}

// OffDiagonal returns whole rows, but for their entries on the diagonal.
func (m *Matrix) OffDiagonal() vec.Sparse {
	size, entries := m.Size(), 2*len(m.Lower.Values)
	whole := vec.Sparse{Start: make([]int32, size+1), Columns: make([]int32, entries), Values: make([]float64, entries)}
	for _, column := range m.Lower.Columns {
		whole.Start[column+1]++
	}
	for r := range size {
		whole.Start[r+1] += whole.Start[r] + m.Lower.Start[r+1] - m.Lower.Start[r]
	}
	next := slices.Clone(whole.Start)
	put := func(row, column int32, value float64) {
		whole.Columns[next[row]], whole.Values[next[row]] = column, value
		next[row]++
	}
	for r := range int32(size) {
		columns, values := m.Lower.Row(int(r))
		for k, column := range columns {
			put(r, column, values[k])
			put(column, r, values[k])
		}
	}
	return whole
}

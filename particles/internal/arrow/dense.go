package arrow

import (
	"math"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
)

const lanes = vec.Lanes

// leastPivot is the share of a diagonal entry below which what is left of it is only rounding.
const leastPivot = 1e-14

// A square holds a dense symmetric matrix in its upper triangle. Once factored as LLᵀ it holds L below the
// diagonal and Lᵀ above, so that every product reads along rows.
type square struct {
	n, stride int
	values    []float64
	panel     []float64 // Room for lanes rows.
}

func newSquare(n int) square {
	stride := num.Pad(n) + 8 // Off a power of two, at which the rows would share cache sets.
	return square{n, stride, vec.Make(n * stride), vec.Make(lanes * stride)}
}

func (s *square) row(i int) []float64 { return s.values[i*s.stride:][:num.Pad(s.n)] }

func (s *square) part(row, column, rows, columns int) vec.Matrix {
	return vec.Matrix{Values: s.values[min(row*s.stride+column, len(s.values)):], Rows: rows, Cols: columns, Stride: s.stride}
}

// factor is Cholesky's method, left-looking, by panels of rows. It fails unless the matrix is positive definite.
func (s *square) factor() bool {
	var before [lanes]float64
	for from := 0; from < s.n; from += lanes {
		rows, width := min(lanes, s.n-from), num.Pad(s.n)-from
		vec.Product(s.panel, nil, s.part(from, 0, rows, from), s.part(0, from, from, width))
		for r := range rows {
			row := s.row(from + r)[from:]
			before[r] = row[r]
			vec.Sub(row, row, s.panel[r*width:][:width])
		}
		for r := range rows {
			i, row := from+r, s.row(from + r)[from:]
			for k := range r {
				row[k] = s.row(from + k)[i]
			}
			left := [lanes]float64(row)
			vec.Product(s.panel, nil, s.part(i, from, 1, r), s.part(from, from, r, width))
			vec.Sub(row, row, s.panel[:width])
			if !(row[r] > leastPivot*before[r] && num.Finite(row[r])) {
				return false
			}
			vec.Affine(row, row, 1/math.Sqrt(row[r]), 0)
			copy(row, left[:r])
		}
		for i := from + rows; i < s.n; i++ {
			row := s.row(i)[from:][:rows]
			for r := range row {
				row[r] = s.values[(from+r)*s.stride+i]
			}
		}
	}
	return true
}

// stripRows returns the rows [from, to) of a strip.
func stripRows(x []float64, from, to int) vec.Matrix {
	return vec.Matrix{Values: x[from*lanes : to*lanes], Rows: to - from, Cols: lanes, Stride: lanes}
}

// addProduct adds sign·M[rows, columns]·x[columns] to the rows of the strip x, for at most lanes rows
// [from, to) that lie apart from the columns [left, right).
func (s *square) addProduct(x, room []float64, sign float64, from, to, left, right int) {
	vec.Product(room, nil, s.part(from, left, to-from, right-left), stripRows(x, left, right))
	vec.AddScaled(x[from*lanes:to*lanes], room[:(to-from)*lanes], sign)
}

// solveLower sets the strip x to L⁻¹x.
func (s *square) solveLower(x []float64) {
	var room [lanes * lanes]float64
	for from := 0; from < s.n; from += lanes {
		to := min(from+lanes, s.n)
		s.addProduct(x, room[:], -1, from, to, 0, from)
		for i := from; i < to; i++ {
			s.addProduct(x, room[:], -1, i, i+1, from, i)
			scaleRow(x, i, 1/s.row(i)[i])
		}
	}
}

// solveUpper sets the strip x to L⁻ᵀx.
func (s *square) solveUpper(x []float64) {
	var room [lanes * lanes]float64
	for to := s.n; to > 0; to -= lanes {
		from := max(to-lanes, 0)
		s.addProduct(x, room[:], -1, from, to, to, s.n)
		for i := to - 1; i >= from; i-- {
			s.addProduct(x, room[:], -1, i, i+1, i+1, to)
			scaleRow(x, i, 1/s.row(i)[i])
		}
	}
}

// timesLower sets the strip x to Lx.
func (s *square) timesLower(x []float64) {
	var room [lanes]float64
	for i := s.n - 1; i >= 0; i-- {
		scaleRow(x, i, s.row(i)[i])
		s.addProduct(x, room[:], 1, i, i+1, 0, i)
	}
}

// timesUpper sets the strip x to Lᵀx.
func (s *square) timesUpper(x []float64) {
	var room [lanes]float64
	for i := range s.n {
		scaleRow(x, i, s.row(i)[i])
		s.addProduct(x, room[:], 1, i, i+1, i+1, s.n)
	}
}

func scaleRow(x []float64, i int, factor float64) {
	row := x[i*lanes:][:lanes]
	vec.Affine(row, row, factor, 0)
}

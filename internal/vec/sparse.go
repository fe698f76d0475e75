package vec

import "unsafe"

// A Sparse matrix is in compressed rows: row r has the entries from Start[r] up to Start[r+1].
type Sparse struct {
	Start   []int32
	Columns []int32
	Values  []float64
}

// Len returns the number of rows.
func (s *Sparse) Len() int { return len(s.Start) - 1 }

// Row returns the entries of row r.
func (s *Sparse) Row(r int) (columns []int32, values []float64) {
	from, to := s.Start[r], s.Start[r+1]
	return s.Columns[from:to], s.Values[from:to]
}

// Dot returns the product of row r and a vector.
func (s *Sparse) Dot(r int, x []float64) (sum float64) {
	columns, values := s.Row(r)
	for k, column := range columns {
		sum += values[k] * x[column]
	}
	return sum
}

// RowTimes sets dst, which is one row of a strip, to the product of row r and the strip b.
func (s *Sparse) RowTimes(dst []float64, r int, b []float64) {
	columns, values := s.Row(r)
	rows := uint(rowsOf(b))
	for _, column := range columns {
		if uint(column) >= rows {
			panic(errShape)
		}
	}
	gather(&(*[Lanes]float64)(dst)[0], first(values), first(b), unsafe.SliceData(columns), len(columns))
}

// Times sets the strip dst to the product of as many rows, starting at from, and the strip b.
func (s *Sparse) Times(dst []float64, from int, b []float64) {
	for r := range rowsOf(dst) {
		s.RowTimes(dst[r*Lanes:], from+r, b)
	}
}

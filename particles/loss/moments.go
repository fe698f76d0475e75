package loss

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/vec"
)

// moments is a view of the weighted mean and scatter of some columns. Nothing
// in it is squared, and the scatter is about the mean, so it stays accurate for
// columns that are huge, collinear or far from zero.
type moments struct {
	weight  *float64
	mean    []float64
	residue []float64 // What the mean lost to rounding; late rows move it by less than that.
	factor  []float64 // The upper triangular R, row by row, with RᵀR the scatter.
}

func momentsSize(columns int) int { return 1 + columns*(2+columns) }

func momentsIn(stat []float64, columns int) moments {
	return moments{&stat[0], stat[1:][:columns], stat[1+columns:][:columns], stat[1+2*columns : momentsSize(columns)]}
}

func (m moments) row(j int) []float64 { return m.factor[j*len(m.mean):][:len(m.mean)] }

func (m moments) discount(factor float64) {
	*m.weight *= factor
	floats.Scale(math.Sqrt(factor), m.factor)
}

// A batch is rows to be added to moments, as columns of the same scatter. The
// last value of each column is left free.
type batch struct {
	weight        float64
	mean, residue []float64
	columns       Points
}

// batchRows fills a column of 512 values.
const batchRows = 511

func batchColumns(s *vec.Scratch, columns, rows int) Points {
	n := (rows + Lanes) / Lanes * Lanes
	p := Points{Values: s.Take(columns * n), N: n}
	clear(p.Values)
	return p
}

// accumulate adds rows of (y, X) as the columns [X y].
func (m moments) accumulate(rows Rows) {
	for from, n := 0, rows.Len(); from < n; from += batchRows {
		s := vec.Borrow()
		m.absorb(centre(s, rows.Slice(from, min(from+batchRows, n)), len(m.mean)))
		s.Release()
	}
}

// centre measures rows from the last of them, which under forgetting is the
// heaviest, and then from their mean.
func centre(s *vec.Scratch, rows Rows, columns int) batch {
	n := rows.Len()
	b := batch{rows.totalWeight(), s.Take(columns), s.Take(columns), batchColumns(s, columns, n)}
	weights, roots := batchColumns(s, 1, n).Values, s.Take(b.columns.N)
	for r := range n {
		weights[r] = rows.Weight(r)
	}
	vec.Sqrt(roots, weights)
	for j := range columns {
		column, values := b.columns.Parameter(j), rows.Values[(j+1)%columns:]
		last := values[(n-1)*rows.Stride]
		for r := range column[:n] {
			column[r] = values[r*rows.Stride] - last
		}
		b.mean[j], b.residue[j] = last, vec.Dot(column, weights)/b.weight
		vec.Affine(column, column, 1, -b.residue[j])
		vec.Mul(column, column, roots)
	}
	return b
}

func (m moments) merge(other moments) {
	s := vec.Borrow()
	defer s.Release()
	columns := batchColumns(s, len(m.mean), len(m.mean))
	for r := range m.mean {
		for j, x := range other.row(r) {
			columns.Parameter(j)[r] = x
		}
	}
	m.absorb(batch{*other.weight, other.mean, other.residue, columns})
}

// absorb adds the batch's scatter, and that between the two means.
func (m moments) absorb(b batch) {
	if b.weight == 0 {
		return
	}
	total := *m.weight + b.weight
	own, added := *m.weight/total, b.weight/total
	for j := range m.mean {
		gap := (b.mean[j] - m.mean[j]) + (b.residue[j] - m.residue[j])
		b.columns.Parameter(j)[b.columns.N-1] = math.Sqrt(own*b.weight) * gap
		// Start from the heavier mean, so that the other cannot round it away.
		if own >= added {
			m.mean[j], m.residue[j] = exactSum(m.mean[j], m.residue[j]+added*gap)
		} else {
			m.mean[j], m.residue[j] = exactSum(b.mean[j], b.residue[j]-own*gap)
		}
	}
	*m.weight = total
	for j := range m.mean {
		m.reflect(b.columns, j)
	}
}

// reflect applies to R stacked on the columns the Householder reflection that
// clears column j, and keeps R's diagonal positive.
func (m moments) reflect(columns Points, j int) {
	row, v := m.row(j), columns.Parameter(j)
	length := math.Sqrt(vec.Dot(v, v))
	if length < 1e-140 || length > 1e140 {
		length = floats.Norm(v, 2)
	}
	if length < 1e-300 {
		return
	}
	diagonal := math.Hypot(row[j], length)
	vec.Affine(v, v, 1/(row[j]+diagonal), 0)
	tau := 1 + row[j]/diagonal
	row[j] = diagonal
	for k := j + 1; k < len(row); k++ {
		column := columns.Parameter(k)
		projection := tau * (row[k] + vec.Dot(v, column))
		row[k] = projection - row[k]
		vec.AddScaled(column, v, -projection)
	}
}

// exactSum returns a + b, and what that rounded away.
func exactSum(a, b float64) (sum, residue float64) {
	sum = a + b
	part := sum - a
	return sum, (a - (sum - part)) + (b - part)
}

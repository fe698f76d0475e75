package loss

import "example.com/gibbs/internal/vec"

// A Projector is a [Sufficient] loss whose statistic also gives that of the same loss on fewer features.
type Projector interface {
	// Project adds to dst the statistic of rows that have only these fields. The first is the target, 0.
	Project(dst, stat []float64, fields []int)
}

// Project takes those columns of R, whose scatter is that of the same columns of the data.
func (l *linear) Project(dst, stat []float64, fields []int) {
	s := vec.Borrow()
	defer s.Release()
	from, n := l.moments(stat), len(fields)
	b := batch{*from.weight, s.Take(n), s.Take(n), batchColumns(s, n, l.facts.Fields)}
	for j := range n {
		column := (fields[(j+1)%n] + l.facts.Fields - 1) % l.facts.Fields // Rows are (y, X), and columns [X y].
		b.mean[j], b.residue[j] = from.mean[column], from.residue[column]
		for r := range from.mean {
			b.columns.Parameter(j)[r] = from.row(r)[column]
		}
	}
	momentsIn(dst, n).absorb(b)
}

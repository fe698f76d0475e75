package loss

import (
	"math"

	"example.com/gibbs/internal/vec"
)

// maxTerms is the most terms that a separable loss has.
const maxTerms = 3

// A separable loss is Σⱼ tⱼ(row)·cⱼ(θ) for a single parameter θ, which is also
// its fitted value. So the sum of t is sufficient.
type separable struct {
	facts        Facts
	terms        int
	statistic    func(row []float64) (t0, t1, t2 float64)
	coefficients func(c Points, theta []float64)
}

func (l *separable) Facts() Facts       { return l.facts }
func (l *separable) StatisticSize() int { return l.terms }

func (l *separable) Predict(dst []float64, theta Points, _ []float64) { copy(dst, theta.Parameter(0)) }

func (l *separable) Accumulate(stat []float64, rows Rows) {
	var sum0, sum1, sum2 float64
	for r := range rows.Len() {
		t0, t1, t2 := l.statistic(rows.Row(r))
		w := rows.Weight(r)
		sum0, sum1, sum2 = sum0+w*t0, sum1+w*t1, sum2+w*t2
	}
	l.Merge(stat, []float64{sum0, sum1, sum2})
}

func (l *separable) Merge(stat, other []float64) {
	for j := range l.terms {
		stat[j] += other[j]
	}
}

func (l *separable) Discount(stat []float64, factor float64) {
	for j := range l.terms {
		stat[j] *= factor
	}
}

func (l *separable) Sum(dst []float64, theta Points, rows Rows) {
	var stat [maxTerms]float64
	l.Accumulate(stat[:], rows)
	l.SumStatistic(dst, theta, stat[:])
}

func (l *separable) SumStatistic(dst []float64, theta Points, stat []float64) {
	s := vec.Borrow()
	defer s.Release()
	sum := s.Take(theta.N)
	l.combine(sum, s, theta, vec.Matrix{Values: stat, Rows: 1, Cols: l.terms})
	vec.Add(dst[:theta.N], dst[:theta.N], sum)
}

func (l *separable) Each(dst []float64, theta Points, rows Rows) {
	s := vec.Borrow()
	defer s.Release()
	n := rows.Len()
	t := s.Take(n * maxTerms)
	for r := range n {
		t[r*maxTerms], t[r*maxTerms+1], t[r*maxTerms+2] = l.statistic(rows.Row(r))
	}
	l.combine(dst, s, theta, vec.Matrix{Values: t, Rows: n, Cols: l.terms, Stride: maxTerms})
}

// combine sets dst to the product t·c, in which 0·Inf is 0.
func (l *separable) combine(dst []float64, s *vec.Scratch, theta Points, t vec.Matrix) {
	c := Points{Values: s.Take(l.terms * theta.N), N: theta.N}
	l.coefficients(c, theta.Parameter(0))
	if vec.Max(c.Values) < math.Inf(1) {
		vec.Product(dst, nil, t, c.matrix(l.terms))
		return
	}
	for r := range t.Rows {
		row := dst[r*c.N:][:c.N]
		clear(row)
		for j, count := range t.Values[r*t.Stride:][:t.Cols] {
			for i, coefficient := range c.Parameter(j) {
				if count != 0 || math.IsNaN(coefficient) {
					row[i] += count * coefficient
				}
			}
		}
	}
}

// minusLog sets dst to −log x.
func minusLog(dst, x []float64) {
	vec.Log(dst, x)
	vec.Affine(dst, dst, -1, 0)
}

// timesLogShare is part·log(part/whole), which is 0 for no part.
func timesLogShare(part, whole float64) float64 {
	if share := part / whole; share > 0 {
		return part * math.Log(share)
	}
	return 0
}

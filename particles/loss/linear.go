package loss

import (
	"math"

	"example.com/gibbs/internal/vec"
)

const logSqrt2Pi = 0.918938533204672741780329736406

// Normal is the negative log-likelihood of a normal target, with parameters
// (mean, sd). It is [Linear] with no features.
func Normal() Loss { return Linear(0) }

// Linear is the negative log-likelihood of regression with normal errors. The
// last parameter is their sd. It is [Sufficient] and [Gaussian].
func Linear(features int) Loss {
	facts := regressionFacts(features, Facts{LogLikelihood: true}).withScale()
	return &linear{regression{
		facts: facts,
		scale: &scale{width: math.Sqrt2, constant: logSqrt2Pi},
		each:  func(dst []float64, b block) { vec.Squared(dst, b.eta, b.y, b.inverse, b.base) },
		sum:   func(acc []float64, b block) { vec.AddSquared(acc, b.rows, b.eta, b.y, b.inverse, b.base, b.weight) },
	}}
}

// linear's statistic is the moments of the columns [X y].
type linear struct{ regression }

func (l *linear) moments(stat []float64) moments { return momentsIn(stat, l.facts.Fields) }

func (l *linear) StatisticSize() int                      { return momentsSize(l.facts.Fields) }
func (l *linear) Accumulate(stat []float64, rows Rows)    { l.moments(stat).accumulate(rows) }
func (l *linear) Merge(stat, other []float64)             { l.moments(stat).merge(l.moments(other)) }
func (l *linear) Discount(stat []float64, factor float64) { l.moments(stat).discount(factor) }

func (l *linear) Factor(dst, stat []float64) (weight float64) {
	m, side := l.moments(stat), l.facts.Parameters
	dst[0] = math.Sqrt(*m.weight)
	for j := range side - 1 {
		dst[1+j] = dst[0] * (m.mean[j] + m.residue[j])
		row := dst[(1+j)*side:]
		row[0] = 0
		copy(row[1:], m.row(j))
	}
	return *m.weight
}

// SumStatistic uses the rows of R in place of the data, since they give the same sum of squares.
func (l *linear) SumStatistic(dst []float64, theta Points, stat []float64) {
	s := vec.Borrow()
	defer s.Release()
	side := l.facts.Parameters
	r, eta := s.Take(side*side), s.Take(side*Lanes)
	weight := l.Factor(r, stat)
	inverse, base := l.scale.terms(s, theta.Parameter(side-1))
	x, y := vec.Matrix{Values: r, Rows: side, Cols: side - 1, Stride: side}, vec.Column{Values: r[side-1:], Stride: side}
	for point := 0; point < theta.N; point += Lanes {
		vec.Product(eta, nil, x, theta.strip(side-1, point))
		vec.AddSquared(dst[point:], side, eta, y, inverse[point:][:Lanes], zeros[:], vec.Ones)
	}
	vec.AddScaled(dst[:theta.N], base, weight)
}

// Minimum is at the least-squares fit, whose residuals have the norm in R's last corner.
func (l *linear) Minimum(stat []float64) float64 {
	m := l.moments(stat)
	if *m.weight == 0 {
		return 0
	}
	sd := m.factor[len(m.factor)-1] / math.Sqrt(*m.weight)
	return *m.weight * (math.Log(sd) + logSqrt2Pi + 0.5)
}

package loss

import "example.com/gibbs/internal/vec"

// PoissonRegression is the negative log-likelihood of a count with rate exp η:
// exp η − y·η + log y!. Past η = 300, exp goes on in a straight line, so that
// the loss does not overflow. It predicts the rate.
func PoissonRegression(features int) Loss {
	return &poissonRegression{regression{
		facts: regressionFacts(features, Facts{Convex: true, LogLikelihood: true, Unitless: true}),
		each:  func(dst []float64, b block) { vec.Poisson(dst, b.eta, b.y) },
		sum:   func(acc []float64, b block) { vec.AddPoisson(acc, b.rows, b.eta, b.y, b.weight) },
		fit:   vec.Exp,
	}}
}

// poissonRegression adds log y! once for all points.
type poissonRegression struct{ regression }

func (*poissonRegression) Check(row []float64) error { return checkCount("target", row[0]) }

func (l *poissonRegression) Each(dst []float64, theta Points, rows Rows) {
	l.regression.Each(dst, theta, rows)
	for r := range rows.Len() {
		row := dst[r*theta.N:][:theta.N]
		vec.Affine(row, row, 1, logFactorial(rows.Values[r*rows.Stride]))
	}
}

func (l *poissonRegression) Sum(dst []float64, theta Points, rows Rows) {
	l.regression.Sum(dst, theta, rows)
	var constant float64
	for r := range rows.Len() {
		constant += rows.Weight(r) * logFactorial(rows.Values[r*rows.Stride])
	}
	vec.Affine(dst[:theta.N], dst[:theta.N], 1, constant)
}

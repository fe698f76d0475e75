package loss

import (
	"math"

	"example.com/gibbs/internal/vec"
)

// PoissonRegression is the negative log-likelihood of a count with rate exp η:
// exp η − y·η + log y!. Past η = 300, exp goes on in a straight line, so that
// the loss does not overflow. It predicts the rate.
func PoissonRegression(features int) Loss { return poissonRegression(features) }

// PoissonRegressionExposure is [PoissonRegression] for rows of (count, features, exposure). The count's
// mean is exposure·exp η. It predicts the rate for one unit of exposure.
func PoissonRegressionExposure(features int) Loss {
	l := poissonRegression(features)
	l.facts, l.sized = withSize(l.facts), true
	l.each = func(dst []float64, b block) { vec.Exposed(dst, b.eta, b.y, b.size) }
	l.sum = func(acc []float64, b block) { vec.AddExposed(acc, b.rows, b.eta, b.y, b.size, b.weight) }
	return l
}

func poissonRegression(features int) *restricted {
	return &restricted{regression{
		facts:    regressionFacts(features, Facts{Convex: true, LogLikelihood: true, Unitless: true}),
		each:     func(dst []float64, b block) { vec.Poisson(dst, b.eta, b.y) },
		sum:      func(acc []float64, b block) { vec.AddPoisson(acc, b.rows, b.eta, b.y, b.weight) },
		constant: poissonConstant,
		fit:      vec.Exp,
		link:     logRate,
		check:    checkExposure,
	}}
}

// logRate adds a half to the count, so that it is finite.
func logRate(y, exposure float64) float64 {
	if exposure == 0 {
		return 0
	}
	return math.Log((y + 0.5) / exposure)
}

package loss

import (
	"math"

	"example.com/gibbs/internal/vec"
)

// Logistic is the negative log-likelihood of logistic regression,
// log(1 + exp η) − y·η, for a target of 0 or 1. It predicts the probability of a 1.
func Logistic(features int) Loss {
	return newClassifier(regression{
		facts:  regressionFacts(features, Facts{Convex: true, LogLikelihood: true, Unitless: true}),
		each:   func(dst []float64, b block) { vec.Logistic(dst, b.eta, b.y) },
		sum:    sumLogistic,
		fit:    sigmoid,
		margin: 27,
	})
}

// LogisticTrials is [Logistic] for rows of (successes, features, trials). Its loss is that of so many single
// rows, trials·log(1 + exp η) − y·η, with no binomial coefficient. It is a [Bundler].
func LogisticTrials(features int) Loss {
	return &trials{restricted{regression{
		facts:   withSize(Logistic(features).Facts()),
		sized:   true,
		success: true,
		each:    func(dst []float64, b block) { vec.Binomial(dst, b.eta, b.y, b.size) },
		sum:     func(acc []float64, b block) { vec.AddBinomial(acc, b.rows, b.eta, b.y, b.size, b.weight) },
		fit:     sigmoid,
		link:    empiricalLogit,
		check:   checkTrials,
	}}}
}

type trials struct{ restricted }

func (l *trials) Count(row []float64) float64 { return row[l.facts.Fields-1] }
func (l *trials) Unbundle(rows Rows) Rows     { return singleTrials(rows, l.facts.Fields) }

// sumLogistic takes one logarithm for the block, where that is possible and pays.
func sumLogistic(acc []float64, b block) {
	if !b.suitsProduct() {
		vec.AddLogistic(acc, b.rows, b.eta, b.y, b.weight)
		return
	}
	var linear, factors [Lanes]float64
	vec.Fill(factors[:], 1)
	vec.SplitLogistic(linear[:], factors[:], b.rows, b.eta, b.y)
	vec.Log(factors[:], factors[:])
	vec.AddScaled(factors[:], linear[:], math.Ln2)
	vec.Add(acc, acc, factors[:])
}

// sigmoid is 1/(1 + exp(−η)) = exp(−softplus(−η)).
func sigmoid(dst, eta []float64) {
	vec.Affine(dst, eta, -1, 0)
	vec.Softplus(dst, dst)
	vec.Affine(dst, dst, -1, 0)
	vec.Exp(dst, dst)
}

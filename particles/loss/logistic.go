package loss

import (
	"math"

	"example.com/gibbs/internal/vec"
)

// Logistic is the negative log-likelihood of logistic regression,
// log(1 + exp η) − y·η, for a target of 0 or 1. It predicts the probability of a 1.
func Logistic(features int) Loss {
	return &classifier{regression{
		facts: regressionFacts(features, Facts{Convex: true, LogLikelihood: true, Unitless: true}),
		each:  func(dst []float64, b block) { vec.Logistic(dst, b.eta, b.y) },
		sum:   sumLogistic,
		fit:   sigmoid,
	}}
}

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

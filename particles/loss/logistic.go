package loss

import "example.com/gibbs/internal/vec"

// Logistic is the negative log-likelihood of logistic regression,
// log(1 + exp η) − y·η, for a target of 0 or 1. It predicts the probability of a 1.
func Logistic(features int) Loss {
	return &classifier{regression{
		facts: regressionFacts(features, Facts{Convex: true, Unimodal: true, LogLikelihood: true, Unitless: true}),
		each:  func(b block) { vec.Logistic(b.eta, b.eta, b.y) },
		sum: func(acc []float64, b block) {
			if b.weighted {
				vec.AddLogistic(acc, b.rows, b.eta, b.y, b.weight)
			} else {
				vec.AddLogisticBlock(acc, b.rows, b.eta, b.y)
			}
		},
		fit: sigmoid,
	}}
}

// sigmoid is 1/(1 + exp(−η)) = exp(−softplus(−η)).
func sigmoid(dst, eta []float64) {
	vec.Affine(dst, eta, -1, 0)
	vec.Softplus(dst, dst)
	vec.Affine(dst, dst, -1, 0)
	vec.Exp(dst, dst)
}

package loss

import "example.com/gibbs/internal/vec"

// Hinge is the loss of a support vector machine, max(0, 1 − (2y − 1)·η), for a
// target of 0 or 1. It predicts the label: 1 if η > 0, else 0.
func Hinge(features int) Loss {
	return newClassifier(regression{
		facts:  regressionFacts(features, Facts{Convex: true, Unitless: true}),
		each:   func(dst []float64, b block) { vec.Hinge(dst, b.eta, b.y) },
		sum:    func(acc []float64, b block) { vec.AddHinge(acc, b.rows, b.eta, b.y, b.weight) },
		fit:    label,
		margin: 1,
	})
}

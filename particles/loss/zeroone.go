package loss

import "example.com/gibbs/internal/vec"

// ZeroOne counts wrong labels, for a target of 0 or 1. It predicts the label: 1
// if η > 0, else 0.
func ZeroOne(features int) Loss {
	return newClassifier(regression{
		facts: regressionFacts(features, Facts{Bounded: true, Unitless: true, Stepwise: true}),
		each:  func(dst []float64, b block) { vec.ZeroOne(dst, b.eta, b.y) },
		sum:   func(acc []float64, b block) { vec.AddZeroOne(acc, b.rows, b.eta, b.y, b.weight) },
		fit:   label,
	})
}

func label(dst, eta []float64) { vec.Less(dst, zeros[:], eta) }

package loss

import (
	"math"

	"example.com/gibbs/internal/vec"
)

// Huber is r²/2 up to |r| = delta and delta·(|r| − delta/2) beyond, with
// r = y − η. It panics unless delta is positive.
func Huber(features int, delta float64) Loss {
	require(isPositive(delta), "delta is %v, want a positive number", delta)
	return withOffset(
		regression{
			facts: regressionFacts(features, Facts{Convex: true, NonNegative: true}),
			each:  func(dst []float64, b block) { vec.Huber(dst, b.eta, b.y, delta) },
			sum:   func(acc []float64, b block) { vec.AddHuber(acc, b.rows, b.eta, b.y, delta, b.weight) },
		},
		func(dst []float64, b block) { vec.OffsetHuber(dst, b.eta, b.y, delta) },
		func(y float64) float64 { return delta * math.Abs(y) },
	)
}

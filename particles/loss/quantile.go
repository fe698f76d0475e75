package loss

import "example.com/gibbs/internal/vec"

// Quantile is the pinball loss r·(tau − [r < 0]), with r = y − η, which is least
// where η is the target's tau-quantile. It panics unless 0 < tau < 1.
func Quantile(features int, tau float64) Loss {
	require(tau > 0 && tau < 1, "tau is %v, want a number between 0 and 1", tau)
	return withOffset(
		regression{
			facts: regressionFacts(features, Facts{Convex: true, NonNegative: true}),
			each:  func(dst []float64, b block) { vec.Pinball(dst, b.eta, b.y, tau) },
			sum:   func(acc []float64, b block) { vec.AddPinball(acc, b.rows, b.eta, b.y, tau, b.weight) },
		},
		func(dst []float64, b block) { vec.OffsetPinball(dst, b.eta, b.y, tau) },
		func(y float64) float64 { return max(tau*y, (tau-1)*y) },
	)
}

package effects

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
)

// weights are importance weights, which sum to 1.
type weights []float64

// normalised returns the weights with these logs, in their memory, and the log of their mean before scaling.
func normalised(logs []float64) (w weights, logMean float64) {
	total := floats.LogSumExp(logs)
	for k := range logs {
		logs[k] = math.Exp(logs[k] - total)
	}
	return logs, total - math.Log(float64(len(logs)))
}

// effective returns the effective number of values, 1/Σw².
func (w weights) effective() float64 { return 1 / floats.Dot(w, w) }

// resample returns how many of n particles take each value, by systematic resampling.
func (w weights) resample(rng *rand.Rand, n int) []int {
	counts, position, given := make([]int, len(w)), rng.Float64(), 0
	for k, weight := range w {
		position += weight * float64(n)
		counts[k] = min(int(position), n) - given
		given += counts[k]
	}
	counts[floats.MaxIdx(w)] += n - given
	return counts
}

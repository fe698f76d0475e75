package concentration

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// This file decides whether the rows put the answer itself in doubt, and not just
// the bounds. It compares each parameter's sampling variance with its posterior
// variance. The first is from the sandwich: a row moves the estimate by its influence,
// α·Σ·∇ℓ, where Σ is the posterior's covariance (Huber 1967; Müller 2013).

const (
	// tooNarrow is the ratio of the two variances that is flagged. A 90% interval then covers 75%.
	tooNarrow = 2
	// batchCount is the number of runs of consecutive rows whose means show long-run variance.
	batchCount = 32
	// lasting is the correlation of neighbouring batches above which dependence spans the
	// stream: a drift, or a memory that leaves only a dozen independent stretches.
	lasting = 0.5
)

// influences turns slopes along the whitened axes into each parameter's influence, in units
// of its published sd. For rows that are independent, n·Var(influence) is the ratio of variances.
func (a *assessment) influences(slopes series) series {
	out := make(series, len(slopes))
	for j := range out {
		out[j] = make([]float64, len(slopes[0]))
		var variance float64
		for i, axis := range a.whitening.axes {
			if axis[j] != 0 {
				floats.AddScaled(out[j], axis[j], slopes[i])
				variance += axis[j] * axis[j]
			}
		}
		sd := math.Sqrt(variance)
		if a.Calibration != nil {
			sd *= a.Calibration[j]
		}
		floats.Scale(a.Alpha/sd, out[j])
	}
	return out
}

// squaredWeight is Σw² over all observations, which takes the place of n in a sampling
// variance. Under a half-life it starts as W²/n, and settles at W/2.
func (a *assessment) squaredWeight() float64 {
	return max(a.Weight/2, a.Weight*a.Weight/float64(a.N))
}

// overconfident reports whether a fixed α makes some parameter's interval too narrow even for
// independent units. The ratio must pass the limit by its standard error, √Σx⁴/Σx² of itself.
func (a *assessment) overconfident(onSample series) bool {
	for _, x := range a.influences(onSample[1:]) {
		mean := floats.Dot(x, a.shares)
		var variance, noise float64
		for i, share := range a.shares {
			term := share * (x[i] - mean) * (x[i] - mean)
			variance, noise = variance+term, noise+term*term
		}
		if a.loss.bundler != nil {
			noise = 0 // Each of these terms stands for many observations.
		}
		if a.squaredWeight()*a.clustering.mean*(variance-math.Sqrt(noise)) > tooNarrow {
			return true
		}
	}
	return false
}

// dependenceMatters reports whether rows that are known to be dependent make the answer
// too narrow or out of date. An automatic α usually allows for dependence that does not last.
func (a *assessment) dependenceMatters(recent, sample stretch) bool {
	for _, x := range sample.scores {
		if sample.batchMeans(x).correlation() > lasting {
			return true
		}
	}
	if a.whitening == nil {
		return !a.auto() // There is no measure of the intervals' width.
	}
	for _, s := range []stretch{recent, sample} {
		for _, x := range a.influences(s.slopes) {
			if a.squaredWeight()*s.observations()*s.batchMeans(x).varianceOfMean() > tooNarrow {
				return true
			}
		}
	}
	return false
}

// batchSeries holds the means of consecutive batches.
type batchSeries []float64

// batchMeans cuts a stretch into batches of equal weight, and returns the mean of x per
// observation in each.
func (s stretch) batchMeans(x []float64) (means batchSeries) {
	var total, passed, sum, weight float64
	for i, size := range s.sizes {
		total += size * s.rows.Weight(i)
	}
	for i, size := range s.sizes {
		w := s.rows.Weight(i)
		sum, weight, passed = sum+w*x[i], weight+w*size, passed+w*size
		if weight > 0 && passed >= total*float64(len(means)+1)/batchCount {
			means, sum, weight = append(means, sum/weight), 0, 0
		}
	}
	return means
}

// correlation is the lag-one autocorrelation.
func (b batchSeries) correlation() float64 {
	mean := stat.Mean(b, nil)
	var lagged, squares float64
	for i, x := range b {
		if squares += (x - mean) * (x - mean); i > 0 {
			lagged += (x - mean) * (b[i-1] - mean)
		}
	}
	return lagged / squares
}

// varianceOfMean is that of the mean of all batches, taking them for an AR(1) series
// whose correlation φ is one standard error below the observed: Var·(1 + φ)/(1 − φ)/K.
func (b batchSeries) varianceOfMean() float64 {
	k := float64(len(b))
	phi := max(0, b.correlation()-1/math.Sqrt(k))
	return stat.Variance(b, nil) * (1 + phi) / (1 - phi) / k
}

package particles

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// measure returns the largest ratio, over the parameters, of sampling variance to
// posterior variance, and the largest such ratio before its margins. Both are 0 if
// the rows show no variation.
//
// For parameter j it takes the losses of runs of rows on either side of the mean,
// √3 sds along that parameter. The runs' slopes vary as the estimate would.
func (w *worker) measure() (ratio, variance float64) {
	defer w.release(w.used)
	if w.span <= float64(w.d) {
		return 0, 0
	}
	u, halvings := w.stencil()
	losses, weights := w.runLosses(u)
	atCentre := floats.Sum(losses.Parameter(2 * w.d))
	for j := range w.d {
		r, v := w.varianceRatio(losses.Parameter(2*j), losses.Parameter(2*j+1), weights, atCentre, halvings[j] > 0)
		ratio, variance = max(ratio, r), max(variance, v)
	}
	return ratio, variance
}

// maxBend is four times the second difference of α·loss across a normal cloud's stencil.
const maxBend = 12

// stencil returns the points above and below the centre for each parameter, then
// the centre. A cloud that is far from normal may have its mean between two modes,
// or a wall of huge losses within √3 sds. Then the centre is the best particle, or
// the step is halved, and the measure is a local one.
func (w *worker) stencil() (u matrix, halvings []float64) {
	f, z := w.frameOf(&w.cloud), w.matrix(padded(2*w.d+1), w.d)
	losses, halvings := w.take(z.N), w.floats(w.d)
	u = w.coloured(f, z)
	w.evaluate(losses, u, &w.tally)
	if w.alpha*(losses[0]-expectation(w.weights(&w.cloud), w.cloud.loss)) > 2 {
		copy(f.mean, w.point(w.cloud.u, floats.MaxIdx(w.logTarget(w.cloud.u, w.cloud.loss, w.terms()))))
	}
	for round, bent := 0, true; bent && round < 40; round++ {
		for j, k := range halvings {
			f.setAlong(z, 2*j, j, math.Sqrt(3)*math.Exp2(-k))
			f.setAlong(z, 2*j+1, j, -math.Sqrt(3)*math.Exp2(-k))
		}
		f.colour(u, z)
		w.evaluate(losses, u, &w.tally)
		bent = false
		for j := range halvings {
			if !w.facts.Stepwise && w.alpha*(losses[2*j]+losses[2*j+1]-2*losses[2*w.d]) > maxBend {
				halvings[j], bent = halvings[j]+1, true
			}
		}
	}
	return u, halvings
}

// varianceRatio is measure for one parameter, from each run's loss above and below the mean.
func (w *worker) varianceRatio(above, below, weights []float64, atCentre float64, shrunk bool) (ratio, variance float64) {
	scale := w.alpha / (2 * math.Sqrt(3))
	drift := scale * (floats.Sum(above) - floats.Sum(below)) / floats.Sum(weights)
	var lagged, fourth, size, previous float64
	for k, weight := range weights {
		s := scale*(above[k]-below[k]) - weight*drift
		variance, lagged, fourth, previous = variance+s*s, lagged+s*previous, fourth+s*s*s*s, s
		size += square(w.alpha * (above[k] + below[k]))
	}
	if !finite(fourth) || variance <= 1e-24*size {
		return 0, 0
	}
	// Correlation left between the runs inflates the variance, as in an AR(1) series.
	phi := min(max(lagged/variance, 0), 0.9)
	inflation := (1 + phi) / (1 - phi)
	// The prior's share of the precision does not vary from sample to sample.
	dataShare := max(w.alpha*(floats.Sum(above)+floats.Sum(below)-2*atCentre)/3, 0.1)
	if w.facts.Stepwise {
		dataShare = 0.5
	} else if !shrunk {
		dataShare = min(dataShare, 1)
	}
	// Few informative runs call for a margin, as Student's t does.
	margin := square(1 + 1.5/max(1, variance*variance/(inflation*fourth)))
	ratio = variance * inflation / dataShare * w.span / (w.span - float64(w.d))
	if w.capped() { // Only what exceeds a correct model's variance is in doubt.
		return ratio + (margin-1)*max(0, ratio-w.alpha), variance
	}
	return margin * ratio, variance
}

package particles

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// A measurement compares sampling variance with posterior variance. It is zero if
// the rows show no variation.
type measurement struct {
	ratio    float64 // Of the two, with margins, for the worst parameter.
	variance float64 // The largest such ratio before its margins.
	lopsided bool    // One run of many decides the ratio, or the scale does.
}

// measure makes one pass over the rows.
//
// For parameter j it takes the losses of runs of rows on either side of the mean,
// √3 sds along that parameter. The runs' slopes vary as the estimate would.
func (w *worker) measure() (m measurement) {
	defer w.release(w.used)
	if w.span <= float64(w.d) {
		return m
	}
	u, halvings := w.stencil()
	losses, weights := w.runLosses(u)
	atCentre := floats.Sum(losses.Parameter(2 * w.d))
	for j := range w.d {
		one := w.measureOne(losses.Parameter(2*j), losses.Parameter(2*j+1), weights, atCentre, halvings[j] > 0)
		if m.variance = max(m.variance, one.variance); one.ratio > m.ratio {
			// Under very heavy tails, the scale alone makes every other interval over seven times too wide.
			byScale := w.hasScale() && j == w.d-1 && one.ratio > 50*m.ratio && w.alpha < 0.1
			m.ratio, m.lopsided = one.ratio, one.lopsided || byScale
		}
	}
	return m
}

// maxBend is four times the second difference of α·loss across a normal cloud's stencil.
const maxBend = 12

// stencil returns the points above and below the centre for each parameter, then
// the centre. A cloud that is far from normal may have its mean between two modes,
// or a wall of huge losses within √3 sds. Then the centre is the best particle, or
// the step is shrunk, and the measure is a local one.
//
// A shrunk step is found by halving, then by bisection, so that it still climbs the foot
// of the wall. For a far quantile that is where the rows are: short of it, all have one slope.
func (w *worker) stencil() (u matrix, halvings []float64) {
	f, z := w.frameOf(&w.cloud), w.matrix(padded(2*w.d+1), w.d)
	losses, halvings, tooFew, tooMany := w.take(z.N), w.floats(w.d), w.floats(w.d), w.take(w.d)
	fill(tooMany, math.Inf(1))
	u = w.coloured(f, z)
	w.evaluate(losses, u, &w.tally)
	if w.alpha*(losses[0]-w.meanLoss(&w.cloud)) > 2 {
		copy(f.mean, w.bestParticle(&w.cloud))
	}
	for round, searching := 0, true; searching && round < 60; round++ {
		for j, k := range halvings {
			f.setAlong(z, 2*j, j, math.Sqrt(3)*math.Exp2(-k))
			f.setAlong(z, 2*j+1, j, -math.Sqrt(3)*math.Exp2(-k))
		}
		w.colour(f, u, z)
		w.evaluate(losses, u, &w.tally)
		searching = false
		for j, k := range halvings {
			switch bend := w.alpha * (losses[2*j] + losses[2*j+1] - 2*losses[2*w.d]); {
			case bend > maxBend && !w.facts.Stepwise:
				tooFew[j] = k
			case bend < maxBend/4 && k > tooFew[j]+0x1p-16:
				tooMany[j] = k
			default:
				continue
			}
			halvings[j], searching = min(tooFew[j]+1, (tooFew[j]+tooMany[j])/2), true
		}
	}
	return u, halvings
}

// measureOne is measure for one parameter, from each run's loss above and below the mean.
func (w *worker) measureOne(above, below, weights []float64, atCentre float64, shrunk bool) measurement {
	scale := w.alpha / (2 * math.Sqrt(3))
	drift := scale * (floats.Sum(above) - floats.Sum(below)) / floats.Sum(weights)
	var variance, lagged, fourth, size, previous float64
	for k, weight := range weights {
		s := scale*(above[k]-below[k]) - weight*drift
		variance, lagged, fourth, previous = variance+s*s, lagged+s*previous, fourth+s*s*s*s, s
		size += square(w.alpha * (above[k] + below[k]))
	}
	if !finite(fourth) || variance <= 1e-24*size {
		return measurement{}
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
	ratio := variance * inflation / dataShare * w.span / (w.span - float64(w.d))
	doubtful := ratio
	if w.capped() { // Only what a correct model would not show by chance is in doubt.
		doubtful = max(0, ratio-w.alpha*(1+2*math.Sqrt(2/float64(len(weights)))))
	}
	lopsided := len(weights) >= 64 && variance*variance < 1.2*fourth && doubtful > ratio/2
	return measurement{ratio + (margin-1)*doubtful, variance, lopsided}
}

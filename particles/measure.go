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
	sparse   bool    // A few runs hold all of the variance.
}

// measure makes one pass over the rows.
//
// For parameter j it takes the losses of runs of rows on either side of the mean,
// √3 sds along that parameter. The runs' slopes vary as the estimate would.
//
// A parameter that only a few rows inform, such as a rare category's, may be far from
// normal. Its ratio then does not fall with α, so it counts only if no other does.
func (w *worker) measure() (m measurement) {
	defer w.release(w.used)
	if w.span <= float64(w.d) {
		return m
	}
	u, halvings := w.stencil()
	losses, weights := w.runLosses(u)
	atCentre := floats.Sum(losses.Parameter(2 * w.d))
	var rare measurement
	var ratios []float64
	for j := range w.d {
		one := w.measureOne(losses.Parameter(2*j), losses.Parameter(2*j+1), weights, atCentre, halvings[j] > 0)
		// Under very heavy tails, the scale alone makes every other interval over seven times too wide.
		one.lopsided = one.lopsided || w.hasScale() && j == w.d-1 && one.ratio > 50*m.ratio && w.alpha < 0.1
		if one.sparse && ratios == nil {
			ratios = w.bendRatios(u)
		}
		if one.sparse && !(3.5 < ratios[j] && ratios[j] < 4.6) { // Not quadratic.
			rare.include(one)
		} else {
			m.include(one)
		}
	}
	if m.variance == 0 {
		return rare
	}
	return m
}

func (m *measurement) include(one measurement) {
	if m.variance = max(m.variance, one.variance); one.ratio > m.ratio {
		m.ratio, m.lopsided = one.ratio, one.lopsided
	}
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
	sparse := variance*variance < min(16, float64(len(weights))/12)*fourth
	return measurement{ratio + (margin-1)*doubtful, variance, lopsided, sparse}
}

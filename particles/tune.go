package particles

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/particles/loss"
)

// tuning is the state of an automatic α. The aim is information matching (Lyddon,
// Holmes and Walker), per parameter: no posterior variance may be below the
// sampling variance of its estimate.
type tuning struct {
	next       int64   // The row number of the next measurement.
	spreads    float64 // Σ over the warm-up's rows of the loss's spread under the prior.
	unresolved bool
}

const (
	maxTuningRounds = 20
	settledSpan     = 1 << 15 // Past this, α is measured each time the rows double, not at every half as many again.
)

// warmUp returns the number of rows before α can be measured.
func (s *setup) warmUp() int64 { return int64(max(8, 4*s.d)) }

// capped reports whether α stays at or below 1: a loss without units has a natural scale.
func (s *setup) capped() bool { return s.facts.Unitless || s.facts.LogLikelihood }

func (p *Posterior) tuningDue() bool { return p.cfg.Alpha == 0 && p.rows >= p.tuning.next }

// warmUpAlpha returns α for a block that has just been entered. During the warm-up
// of a loss with units, one row is worth about one nat across the prior.
func (w *worker) warmUpAlpha(rows loss.Rows) float64 {
	if w.cfg.Alpha != 0 || w.capped() || w.rows > w.warmUp() {
		return w.alpha
	}
	defer w.release(w.used)
	for losses := range slices.Chunk(w.each(w.constrain(w.priorDraws()), rows), loss.Tile) {
		losses = slices.DeleteFunc(losses, func(v float64) bool { return !finite(v) })
		if slices.Sort(losses); len(losses) > 0 {
			w.tuning.spreads += losses[len(losses)*9/10] - losses[len(losses)/10]
		}
	}
	if alpha := float64(w.rows) / w.tuning.spreads; alpha > 0 && finite(alpha) {
		return alpha
	}
	return w.alpha
}

// tune measures and adjusts α until the tightest parameter's variance is right.
func (w *worker) tune() {
	defer w.release(w.used)
	wait := min(float64(w.rows)/2, w.span*math.Ln2)
	if w.span > settledSpan {
		wait = w.span
	}
	w.tuning.next = w.rows + max(4, int64(wait))
	ratio, variance := w.measure()
	for range maxTuningRounds {
		if w.tuning.unresolved = variance == 0; w.tuning.unresolved {
			return
		}
		// Near its aim the ratio is proportional to α, and one step needs no second look.
		factor, last := 1/ratio, 0.75 <= ratio && ratio <= 1/0.75
		if !last {
			factor = min(max(math.Pow(ratio, -2.0/3), 1.0/16), 16)
		}
		if w.capped() {
			factor = min(factor, 1/w.alpha)
		}
		if 0.9 <= ratio && ratio <= 1.1 || math.Abs(factor-1) < 1e-9 {
			return
		}
		used, before := w.used, w.backup()
		if !w.setAlpha(factor * w.alpha) {
			w.rollBack(&before)
			break
		}
		if last {
			return
		}
		newRatio, newVariance := w.measure()
		// On an atom of the data a higher α sharpens nothing, and would grow without end.
		if factor > 1 && newVariance < variance*math.Pow(factor, 0.25) {
			w.rollBack(&before)
			w.tuning.unresolved = ratio < 0.5
			return
		}
		ratio, variance = newRatio, newVariance
		w.release(used)
	}
	w.tuning.unresolved = true
}

func (w *worker) setAlpha(alpha float64) bool {
	if w.capped() {
		alpha = min(alpha, 1)
	}
	p := w.stay()
	p.to.alpha, w.alpha = alpha, alpha
	return w.bridge(&w.cloud, &p) && w.sound() && w.audit() || w.restart(w.cfg.Priors)
}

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
	f, z := w.frameOf(&w.cloud), w.matrix(padded(2*w.d+1), w.d)
	for j := range w.d {
		f.setAlong(z, 2*j, j, math.Sqrt(3))
		f.setAlong(z, 2*j+1, j, -math.Sqrt(3))
	}
	losses, weights := w.runLosses(w.coloured(f, z))
	atMean := floats.Sum(losses.Parameter(2 * w.d))
	for j := range w.d {
		r, v := w.varianceRatio(losses.Parameter(2*j), losses.Parameter(2*j+1), weights, atMean)
		ratio, variance = max(ratio, r), max(variance, v)
	}
	return ratio, variance
}

// varianceRatio is measure for one parameter, from each run's loss above and below the mean.
func (w *worker) varianceRatio(above, below, weights []float64, atMean float64) (ratio, variance float64) {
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
	dataShare := min(max(w.alpha*(floats.Sum(above)+floats.Sum(below)-2*atMean)/3, 0.1), 1)
	if w.facts.Stepwise {
		dataShare = 0.5
	}
	// Few informative runs call for a margin, as Student's t does.
	margin := square(1 + 1.5/max(1, variance*variance/(inflation*fourth)))
	ratio = variance * inflation / dataShare * w.span / (w.span - float64(w.d))
	if w.capped() { // Only what exceeds a correct model's variance is in doubt.
		return ratio + (margin-1)*max(0, ratio-w.alpha), variance
	}
	return margin * ratio, variance
}

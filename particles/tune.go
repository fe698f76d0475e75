package particles

import (
	"math"
	"slices"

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
// of a loss with units, one row is worth about one nat across the prior. The
// spread is scaled up from the best quarter of the prior, as the rest may explode.
func (w *worker) warmUpAlpha(rows loss.Rows) float64 {
	if w.cfg.Alpha != 0 || w.capped() || w.rows > w.warmUp() {
		return w.alpha
	}
	defer w.release(w.used)
	for losses := range slices.Chunk(w.each(w.constrain(w.priorDraws()), rows), loss.Tile) {
		losses = slices.DeleteFunc(losses, func(v float64) bool { return !finite(v) })
		if slices.Sort(losses); len(losses) > 0 {
			w.tuning.spreads += 5 * (losses[len(losses)/4] - losses[len(losses)/50])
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
	gain := 2.0 / 3 // Halved at each overshoot.
	for range maxTuningRounds {
		if w.tuning.unresolved = variance == 0; w.tuning.unresolved {
			return
		}
		factor := min(max(math.Pow(ratio, -gain), 1.0/16), max(16, 0.25/math.Sqrt(ratio)))
		// After many rows the ratio is proportional to α, and a short step needs no second pass.
		last := w.span > settledSpan && 0.75 <= ratio && ratio <= 1/0.75
		if last {
			factor = 1 / ratio
		}
		if w.capped() {
			factor = min(factor, 1/w.alpha)
		}
		if 0.9 <= ratio && ratio <= 1.1 || math.Abs(factor-1) < 0.02 {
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
		if factor > 1.2 && newVariance < variance*math.Pow(factor, 0.25) {
			w.rollBack(&before)
			w.tuning.unresolved = ratio < 0.5
			return
		}
		if (ratio > 1) != (newRatio > 1) {
			gain /= 2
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
	return w.bridge(&w.cloud, &p) && w.sound() && w.audit() || w.direct && w.drawDirectly()
}

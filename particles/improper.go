package particles

import (
	"math"

	"example.com/gibbs/particles/loss"
)

// tinyScale is far below the residual of any row that is not fitted exactly.
const tinyScale = 1e-100

// improper reports whether the posterior is sure not to exist, because so many rows
// are equal that the mass keeps growing as their scale shrinks. Moves would take
// thousands of sweeps to find that out. The sample is of the rows in past.
func (w *worker) improper(alpha float64, sample loss.Rows, past tally) bool {
	defer w.release(w.used)
	spiker, ok := w.cfg.Loss.(loss.Spiker)
	theta, last := w.take(w.d), w.d-1
	if !ok || w.cfg.Priors == nil || !spiker.Spike(theta, sample) {
		return false
	}
	logMass := func(scale float64) float64 { // Of a box as wide as the scale, per unit of log scale.
		theta[last] = scale
		sum := float64(w.d)*math.Log(scale) - alpha*w.exactlyAt(theta, &past)
		for j, p := range w.cfg.Priors {
			sum += p.LogProb(theta[j])
		}
		return sum
	}
	gain := logMass(tinyScale) - logMass(math.E*tinyScale)
	return finite(gain) && gain > -0.01
}

func (w *worker) pastImproper() bool {
	defer w.release(w.used)
	return w.improper(w.alpha, w.weighted(w.log.recent(recentRows), w.clock), w.wholePast())
}

// shortAndImproper is improper where it is cheap enough for every block.
func (w *worker) shortAndImproper(alpha float64) bool {
	if !w.hasScale() || w.rows-w.first > recentRows {
		return false
	}
	defer w.release(w.used)
	rows := w.weighted(w.log.recent(w.rows-w.first), w.clock)
	return w.improper(alpha, rows, tally{rows: rows, scale: 1})
}

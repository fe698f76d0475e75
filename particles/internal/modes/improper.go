package modes

import (
	"math"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// tinyScale is far below the residual of any row that is not fitted exactly.
const tinyScale = 1e-100

// Improper reports whether the posterior is sure not to exist, because so many rows are equal that its mass
// keeps growing as their scale shrinks. Moves would take thousands of sweeps to find that out.
// The sample is of the rows behind the potential, and the scale is the last parameter.
func Improper(w *work.Space, l loss.Loss, t smc.Target, sample loss.Rows, potential past.Potential) bool {
	defer w.Release(w.Mark())
	d := len(t.Laws)
	spiker, ok := l.(loss.Spiker)
	theta := w.Take(d)
	if !ok || d == 0 || !spiker.Spike(theta, sample) {
		return false
	}
	logMass := func(scale float64) float64 { // Of a box as wide as the scale, per unit of log scale.
		theta[d-1] = scale
		sum := float64(d)*math.Log(scale) - t.Alpha*past.At(w, potential, theta)
		for j, p := range t.Laws {
			sum += p.LogProb(theta[j])
		}
		return sum
	}
	gain := logMass(tinyScale) - logMass(math.E*tinyScale)
	return num.Finite(gain) && gain > -0.01
}

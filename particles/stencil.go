package particles

import (
	"math"

	"example.com/gibbs/internal/vec"
)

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
			switch bend := w.bend(losses, j); {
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

// bend returns the second difference of α·loss along parameter j, from the losses at a stencil.
func (w *worker) bend(losses []float64, j int) float64 {
	return w.alpha * (losses[2*j] + losses[2*j+1] - 2*losses[2*w.d])
}

// bendRatios returns each parameter's bend over that at half the step, which is 4 for a quadratic.
func (w *worker) bendRatios(u matrix) []float64 {
	ratios, whole, half, halfway := w.take(w.d), w.take(u.N), w.take(u.N), w.matrix(u.N, w.d)
	for j := range w.d {
		vec.Affine(halfway.Parameter(j), u.Parameter(j), 0.5, u.Parameter(j)[2*w.d]/2)
	}
	w.evaluate(whole, u, &w.tally)
	w.evaluate(half, halfway, &w.tally)
	for j := range ratios {
		ratios[j] = w.bend(whole, j) / w.bend(half, j)
	}
	return ratios
}

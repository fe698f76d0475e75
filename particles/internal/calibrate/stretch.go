package calibrate

import (
	"math"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// Stretch returns a cloud's particles moved to m + L·U·diag(√factors)·Uᵀ·z, where U has the axes and z is a
// particle whitened. Stretching each parameter on its own would ruin predictions from collinear features.
// Every parameter keeps its mean.
func (s *Sandwich) Stretch(w *work.Space, c *smc.Cloud, priors []prior.Prior, factors []float64) loss.Points {
	u := s.Basis.Whiten(w, c.U)
	defer w.Release(w.Mark())
	for k, a := range s.Axes {
		mark := w.Mark()
		x := project(w, u, a.Direction)
		for j, share := range a.Direction {
			vec.AddScaled(u.Parameter(j), x, (math.Sqrt(factors[k])-1)*share)
		}
		w.Release(mark)
	}
	s.Basis.ColourInto(w, u, u)
	for j, law := range priors {
		if low, high := law.Support(); num.Finite(low) || num.Finite(high) {
			restoreMean(w, u.Parameter(j), c.U.Parameter(j), c.Weights(w), law)
		}
	}
	return u
}

// restoreMean shifts the coordinates of a bounded parameter until its mean is what it was. A stretch of its log,
// for one, multiplies that by exp(added variance/2). The first round is exact for a log, and a logit needs a few.
func restoreMean(w *work.Space, u, before, weights []float64, law prior.Prior) {
	const rounds, near = 20, 1e-6
	values := w.Take(len(u))
	centre := func(u []float64) float64 {
		law.Constrain(values, u)
		return law.Coordinate(num.Expectation(weights, values))
	}
	want := centre(before)
	for range rounds {
		shift := want - centre(u)
		if !num.Finite(shift) || math.Abs(shift) < near {
			return
		}
		vec.Affine(u, u, 1, shift)
	}
}

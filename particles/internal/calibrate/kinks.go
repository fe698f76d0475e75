package calibrate

import (
	"math"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

const (
	// wideFactor is that from which the error reaches well past the cloud.
	wideFactor = 1.5
	// manyKinks is the number in one sd of the cloud from which its own curvature is good to an eighth.
	manyKinks = 16
	// secantSDs is how far the secant reaches to either side, in sds of the error.
	secantSDs = 4
	// rungs is the number of distances at which it is taken. With both sides and the centre, they fill the lanes.
	rungs = loss.Lanes/2 - 1
)

// SpanKinks corrects the factors of a convex loss with kinks, such as a quantile's.
//
// Its curvature is a count of the rows whose kinks lie under the cloud. Along an axis that must be widened those
// may be a handful, and the factor is as noisy as their count. So the width is found from all rows within the
// error's reach instead, as the distance at which the loss's slope stands out from its own noise (Siddiqui 1960).
// The count of those rows gives the margin. The cloud follows near, and exact costs a pass over the rows.
func (s *Sandwich) SpanKinks(w *work.Space, t smc.Target, near, exact smc.Potential, factors []float64) {
	defer w.Release(w.Mark())
	var axes []int
	var jumps []float64
	for k, factor := range factors {
		if factor > wideFactor {
			if jump := s.jumpAlong(w, t, near, k); jump > 1.0/manyKinks {
				axes, jumps = append(axes, k), append(jumps, jump)
			}
		}
	}
	if axes == nil {
		return
	}
	distance := func(k int, rung float64) float64 { return secantSDs * math.Sqrt(factors[k]*math.Exp2(rung-rungs/2)) }
	density := s.densityAlong(w, t, exact, axes, func(k, lane int) float64 {
		return distance(k, float64(lane%rungs)) * [...]float64{1, -1, 0}[lane/rungs]
	})
	for i, k := range axes {
		at, goal := density[i*loss.Lanes:], secantSDs*math.Sqrt(factors[k])
		slope := func(rung int) float64 {
			return (2*at[2*rungs] - at[rung] - at[rungs+rung]) / distance(k, float64(rung))
		}
		rung := 0
		for rung < rungs-2 && slope(rung+1) < goal {
			rung++
		}
		beyond := math.Log(goal/slope(rung)) / math.Log(slope(rung+1)/slope(rung))
		if sd := distance(k, float64(rung)+min(max(beyond, 0), 1)) / secantSDs; sd > 0 {
			factors[k] = max(Variance{Units: 1.5 * goal / jumps[i]}.Margin()*sd*sd, 1)
		}
	}
}

// jumpAlong returns the typical jump in the slope of the log density at a kink, within the cloud and along an axis.
// That is Σjump²/Σjump. The second differences of the slope's steps from cell to cell leave out what is smooth,
// and their squares sum to 8/3 of the jumps'.
func (s *Sandwich) jumpAlong(w *work.Space, t smc.Target, p smc.Potential, axis int) float64 {
	defer w.Release(w.Mark())
	const cell = 1.0 / 6 // In sds.
	x := s.densityAlong(w, t, p, []int{axis}, func(_, lane int) float64 { return cell * float64(lane-loss.Lanes/2) })
	var sum, squares float64
	for i := 2; i < len(x)-2; i++ {
		sum += 2*x[i] - x[i-1] - x[i+1]
		squares += num.Square(x[i-2] - 4*x[i-1] + 6*x[i] - 4*x[i+1] + x[i+2])
	}
	return 3 * squares / (8 * sum * cell)
}

// densityAlong returns the log density at a point for each lane, along each of some axes from the mean.
func (s *Sandwich) densityAlong(w *work.Space, t smc.Target, p smc.Potential, axes []int, sds func(axis, lane int) float64) []float64 {
	z := w.Points(loss.Lanes*len(axes), len(s.Axes))
	for i := range z.N {
		k := axes[i/loss.Lanes]
		distance := sds(k, i%loss.Lanes)
		for j, share := range s.Axes[k].Direction {
			z.Parameter(j)[i] = share * distance
		}
	}
	u, potential := s.Basis.Colour(w, z), w.Take(z.N)
	p.Eval(w, potential, u)
	t.Penalty = nil
	return t.LogDensity(w, u, potential)
}

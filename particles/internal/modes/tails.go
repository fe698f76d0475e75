package modes

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// tailSteps are the distances past the cloud's edges, in sds, at which the target is probed.
var tailSteps = [...]float64{0.5, 1, 2, 4, 8, 16, 32, 64}

// maxLeak is how far, in sds, mass outside the cloud may shift a mean.
const maxLeak = 0.05

// MissedTail returns how many sds out lies mass that the cloud misses, or 0 if it is negligible. Such mass
// grows when a quantile nears a gap in the data, and its loss turns flat.
//
// The density along a line through the mean stands in for each parameter's marginal.
func MissedTail(w *work.Space, c *smc.Cloud, t smc.Target, potential smc.Potential) (sds float64) {
	defer w.Release(w.Mark())
	const perSide = len(tailSteps)
	d := c.Dim()
	shape, edges := smc.Whiten(w, c), w.Take(2*d)
	z := w.Points(num.Pad(len(edges)*perSide+1), d) // The last point is the mean.
	for j := range d {
		edges[2*j] = (floats.Max(c.U.Parameter(j)) - shape.Mean[j]) / shape.SD(j)
		edges[2*j+1] = (floats.Min(c.U.Parameter(j)) - shape.Mean[j]) / shape.SD(j)
	}
	for side, edge := range edges {
		for k, step := range tailSteps {
			shape.SetAlong(z, side*perSide+k, side/2, edge+math.Copysign(step, edge))
		}
	}
	logDensity, peak := alongLines(w, c, shape, z, t, potential)
	for side, edge := range edges {
		leak, moment := 0.0, 0.0
		for k, step := range tailSteps { // Each probe stands for a stretch of 3/4 of its step, and the cloud for √(2π) sds.
			mass, radius := math.Exp(logDensity[side*perSide+k]-peak)*0.75*step/math.Sqrt(2*math.Pi), math.Abs(edge)+step
			leak, moment = leak+mass*radius, moment+mass*radius*radius
		}
		if leak > maxLeak {
			sds = max(sds, moment/leak)
		}
	}
	return sds
}

// alongLines returns the log density at some whitened points, and the height with which to compare it.
func alongLines(w *work.Space, c *smc.Cloud, shape smc.Whitening, z loss.Points, t smc.Target, potential smc.Potential) (logDensity []float64, peak float64) {
	if c.Dim() > smc.ManyCoordinates {
		logDensity = t.TypicalLogDensity(w, shape, z, potential)
		return logDensity, max(floats.Max(logDensity), num.Expectation(c.Weights(w), t.LogDensity(w, c.U, c.Potential)))
	}
	u, values := shape.Colour(w, z), w.Take(z.N)
	potential.Eval(w, values, u)
	logDensity = t.LogDensity(w, u, values)
	return logDensity, max(floats.Max(logDensity), floats.Max(t.LogDensity(w, c.U, c.Potential)))
}

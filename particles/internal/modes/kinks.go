package modes

import (
	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// HidesScatter reports whether a cloud is held in place by many distinct rows that are close together, and not by
// an atom of equal ones. Slopes across the cloud cannot tell the two apart, but a narrower cloud would.
//
// It closes in on the least potential along a line. The change of slope across a stretch is the weight of the rows
// that have their kinks in it. That stays the same on an atom, and falls once the stretch is shorter than a cluster.
func HidesScatter(w *work.Space, c *smc.Cloud, t smc.Target, potential smc.Potential) bool {
	const (
		reach, zoom, zooms = 4.0, 8, 8 // From 4 sds on each side, down to 2e-6.
		many               = 8         // So many rows or atoms for each parameter are a cluster, however they are spread.
	)
	defer w.Release(w.Mark())
	shape := smc.Whiten(w, c)
	shape.Mean = c.Best(w, t)
	z, values := w.Points(loss.Lanes, c.Dim()), w.Take(loss.Lanes)
	var kinks [zooms]float64
	centre, half := 0.0, reach
	for k := range kinks {
		line := floats.Span(z.Parameter(0), centre-half, centre+half)
		potential.Eval(w, values, shape.Colour(w, z))
		last := len(values) - 1
		kinks[k] = (values[last] - values[last-1] - (values[1] - values[0])) / (line[1] - line[0])
		centre, half = line[floats.MinIdx(values)], half/zoom
	}
	atoms := kinks[0] / max(kinks[zooms-1], 0) / float64(c.Dim())
	return atoms > many || atoms > 2 && kinks[1] > 0.9*kinks[0]
}

package smc

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// A cone is the chart that takes the log of one coordinate, and divides the others by it. It suits a classifier whose rows
// decide the direction of θ and leave its length free, as under a zero-one loss or with separable labels.
type cone struct {
	axis int
	sign float64 // Of that coordinate.
}

// fitCone returns one about a coordinate that keeps its sign, if there is any: that which lies the most sds from zero.
func fitCone(w *work.Space, c *Cloud, shape Whitening) (chart Chart) {
	most := 0.0
	for j, mean := range shape.Mean {
		x, sds := c.U.Parameter(j), math.Abs(mean)/shape.SD(j)
		if c.Dim() > 1 && sds > most && (floats.Min(x) > 0 || floats.Max(x) < 0) {
			chart, most = work.New(w, cone{j, math.Copysign(1, mean)}), sds
		}
	}
	return chart
}

// Straighten implements [Chart].
func (c *cone) Straighten(w *work.Space, u loss.Points) (v loss.Points, logJacobian []float64) {
	v, length := w.PointsLike(u), w.Take(u.N)
	vec.Affine(length, u.Parameter(c.axis), c.sign, 0)
	vec.Log(v.Parameter(c.axis), length)
	for j := range work.Dim(u) {
		if j != c.axis {
			vec.Div(v.Parameter(j), u.Parameter(j), length)
		}
	}
	return v, c.logJacobian(w, v)
}

// Bend implements [Chart].
func (c *cone) Bend(w *work.Space, v loss.Points) (u loss.Points, logJacobian []float64) {
	u, length := w.PointsLike(v), w.Take(v.N)
	vec.Exp(length, v.Parameter(c.axis))
	for j := range work.Dim(v) {
		vec.Mul(u.Parameter(j), v.Parameter(j), length)
	}
	vec.Affine(u.Parameter(c.axis), length, c.sign, 0)
	return u, c.logJacobian(w, v)
}

func (c *cone) logJacobian(w *work.Space, v loss.Points) []float64 {
	dst := w.Take(v.N)
	vec.Affine(dst, v.Parameter(c.axis), float64(work.Dim(v)), 0)
	return dst
}

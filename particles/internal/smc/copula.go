package smc

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

const (
	knots    = 9
	knotStep = 0.6 // In normal scores.
	tailRise = 1.4 // The outermost slopes go on this much steeper, so that the law's tails are no lighter than the target's.
)

// A copula is a chart in which each coordinate is near normal by itself, although it is skewed or heavy-tailed in the target.
// That is so of a parameter that the rows leave free under a Cauchy prior, or bound on one side only.
//
// A coordinate that the earlier ones all but decide is first replaced by its residual, as a warp would bend that ridge.
type copula struct {
	residuals Whitening
	warps     []warp
}

// A warp maps a normal score v to one coordinate x, so that its quantiles are those of a cloud.
// It is piecewise linear in asinh((x − centre)/width), in which even a Cauchy law's tails are short.
type warp struct {
	coordinate    int
	centre, width float64
	heights       [knots + 2]float64 // At the knots, and one step beyond each end.
}

// fitCopula returns nil if every coordinate of a cloud, which has this whitening, is near normal already.
func fitCopula(w *work.Space, c *Cloud, shape Whitening) *copula {
	const decided = 0.3 // The share of its sd that is left, given the earlier coordinates.
	if shape.Collapsed() {
		return nil
	}
	d, chart := c.Dim(), work.Reuse[copula](w)
	t := shape.inverse(w).triangle
	for j := range d {
		if sd := shape.SD(j); shape.Row(j)[j] > decided*sd {
			clear(t[j*d:][:j])
			t[j*d+j] = 1 / sd
		}
	}
	chart.residuals, chart.warps = Whitening{shape.Mean, Whitening{shape.Mean, t}.inverse(w).triangle}, chart.warps[:0]
	defer w.Release(w.Mark())
	x := c.Thin(w, min(c.U.N, 4*loss.Tile), 0.5)
	affine{from: shape.Mean, triangle: t}.apply(w, x, x)
	for j := range d {
		if nearNormal(w, x.Parameter(j)) {
			continue
		}
		if f, ok := fitWarp(j, x.Parameter(j)); ok {
			chart.warps = append(chart.warps, f)
		}
	}
	if len(chart.warps) == 0 {
		return nil
	}
	return chart
}

// Straighten implements [Chart].
func (c *copula) Straighten(w *work.Space, u loss.Points) (v loss.Points, logJacobian []float64) {
	v, logJacobian = c.residuals.Whiten(w, u), w.Take(u.N)
	num.Fill(logJacobian, c.residuals.LogVolume())
	for k := range c.warps {
		c.warps[k].invert(w, v.Parameter(c.warps[k].coordinate), logJacobian)
	}
	return v, logJacobian
}

// Bend implements [Chart].
func (c *copula) Bend(w *work.Space, v loss.Points) (u loss.Points, logJacobian []float64) {
	u, logJacobian = loss.Points{Values: w.Clone(v.Values), N: v.N}, w.Take(v.N)
	num.Fill(logJacobian, c.residuals.LogVolume())
	for k := range c.warps {
		c.warps[k].apply(w, u.Parameter(c.warps[k].coordinate), logJacobian)
	}
	c.residuals.ColourInto(w, u, u)
	return u, logJacobian
}

// only keeps the warps of the coordinates that are marked. It returns nil if none is left, or c is nil.
func (c *copula) only(marks []float64) *copula {
	if c == nil {
		return nil
	}
	if c.warps = slices.DeleteFunc(c.warps, func(f warp) bool { return marks[f.coordinate] == 0 }); len(c.warps) == 0 {
		return nil
	}
	return c
}

// shapeOf returns a normal law in the chart's coordinates. The warped ones are standard and independent, and the others
// are as another law has them.
func (c *copula) shapeOf(w *work.Space, law Whitening) Whitening {
	d := law.Dim()
	shape := Whitening{floats.SubTo(w.Take(d), law.Mean, c.residuals.Mean), w.Zeros(d * d)}
	defer w.Release(w.Mark())
	c.residuals.Solve(shape.Mean)
	ratio, rows := c.residuals.Ratio(w, law), w.Points(num.Pad(2*d), d) // The Gram matrix of these rows is the covariance.
	for j := range d {
		copy(rows.Parameter(j), w.Point(ratio, j))
	}
	for _, f := range c.warps {
		clear(rows.Parameter(f.coordinate))
		shape.Mean[f.coordinate], rows.Parameter(f.coordinate)[d+f.coordinate] = 0, 1
	}
	num.Orthonormalise(rows.Values, d, shape.Factor)
	return shape
}

// middle returns the whitening of a cloud whose warped coordinates are kept near their medians.
func (c *copula) middle(w *work.Space, cloud Cloud) Whitening {
	cloud.U, _ = c.Straighten(w, cloud.U)
	for _, f := range c.warps {
		limit(w, cloud.U.Parameter(f.coordinate), knotStep)
	}
	cloud.U, _ = c.Bend(w, cloud.U)
	return Whiten(w, &cloud)
}

// fitWarp sorts the values of coordinate j. It fails if too many of them are equal.
func fitWarp(j int, x []float64) (_ warp, ok bool) {
	slices.Sort(x)
	quantile := func(v float64) float64 { return x[int(distuv.UnitNormal.CDF(v)*float64(len(x)))] }
	f := warp{coordinate: j, centre: quantile(0), width: quantile(knotStep) - quantile(-knotStep)}
	h := f.heights[:]
	for k := 1; k <= knots; k++ {
		if h[k] = math.Asinh((quantile(score(float64(k))) - f.centre) / f.width); k > 1 && !(h[k] > h[k-1]) {
			return f, false
		}
	}
	h[0], h[knots+1] = h[1]-tailRise*(h[2]-h[1]), h[knots]+tailRise*(h[knots]-h[knots-1])
	return f, true
}

// score returns the normal score at a place among a warp's heights.
func score(place float64) float64 { return (place - (knots+1)/2) * knotStep }

// nearNormal reports whether the skewness of x, and its mean deviation in sds, are about those of a normal law.
func nearNormal(w *work.Space, x []float64) bool {
	defer w.Release(w.Mark())
	z, squares, root := w.Take(len(x)), w.Take(len(x)), num.Sqrt(len(x))
	centre(z, x)
	toUnitLength(z)
	vec.Mul(squares, z, z)
	slack := 0.05 + 2/root
	return math.Abs(root*meanDeviation(w, z)/math.Sqrt(2/math.Pi)-1) < slack && math.Abs(root*vec.Dot(squares, z)) < 8*slack
}

// apply turns normal scores into values of the coordinate, and adds log|dx/dv| to logJacobian.
func (f *warp) apply(w *work.Space, x, logJacobian []float64) {
	defer w.Release(w.Mark())
	slopes, falling, sum := w.Take(len(x)), w.Take(len(x)), w.Take(len(x))
	for i, v := range x {
		place := v/knotStep + (knots+1)/2
		k := int(min(max(place, 0), knots))
		slopes[i] = f.heights[k+1] - f.heights[k]
		x[i] = f.heights[k] + (place-float64(k))*slopes[i]
	}
	vec.Affine(falling, x, -1, 0)
	vec.Exp(falling, falling)
	vec.Exp(x, x)
	vec.Add(sum, x, falling)
	vec.Affine(sum, sum, 0.5, 0)
	f.addLogSlope(logJacobian, slopes, sum)
	vec.Sub(x, x, falling)
	vec.Affine(x, x, f.width/2, f.centre)
}

// invert turns values of the coordinate into normal scores, and adds log|dx/dv| to logJacobian.
func (f *warp) invert(w *work.Space, x, logJacobian []float64) {
	defer w.Release(w.Mark())
	slopes, cosh, heights := w.Take(len(x)), w.Take(len(x)), w.Take(len(x))
	vec.Affine(x, x, 1/f.width, -f.centre/f.width)
	vec.Mul(cosh, x, x)
	vec.Affine(cosh, cosh, 1, 1)
	vec.Sqrt(cosh, cosh)
	vec.Abs(heights, x)
	vec.Add(heights, heights, cosh)
	vec.Log(heights, heights) // asinh|x| = log(|x| + √(1 + x²)).
	for i := range x {
		height, k := math.Copysign(heights[i], x[i]), 0
		for _, knot := range f.heights[1 : knots+1] {
			if knot < height {
				k++
			}
		}
		slopes[i] = f.heights[k+1] - f.heights[k]
		x[i] = score(float64(k) + (height-f.heights[k])/slopes[i])
	}
	f.addLogSlope(logJacobian, slopes, cosh)
}

// addLogSlope adds log|dx/dv| to dst, from each point's rise between knots, which it overwrites, and the cosh of its height.
func (f *warp) addLogSlope(dst, rises, cosh []float64) {
	vec.Mul(rises, rises, cosh)
	vec.Affine(rises, rises, f.width/knotStep, 0)
	vec.Log(rises, rises)
	vec.Add(dst, dst, rises)
}

package optimise

import (
	"math"
	"slices"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// A ridge is the chart in which a curve's linear parameters β are whitened given the others, φ:
//
//	v = L(φ)ᵀ·(β − b(φ)),
//
// where b and LLᵀ are the mean and precision that normal noise and normal priors would give. The posterior of
// a·exp(b·x) may lie along a thin arc of (a, b), yet v is then about normal, and independent of b.
type ridge struct {
	*squares
	precision        float64   // Of the noise.
	centres, weights []float64 // The priors of β, as normal laws with these precisions.
}

// Bends reports whether a loss has charts: whether it is a curve with both linear and nonlinear parameters.
func Bends(l loss.Loss) bool {
	curve, ok := l.(loss.Curve)
	if !ok {
		return false
	}
	linear, nonlinear := curve.Parameters()
	return len(linear) > 0 && len(nonlinear) > 0
}

// Chart implements [smc.Charter], for a problem that has priors and a loss that [Bends].
func (p *Problem) Chart(w *work.Space, u loss.Points) smc.Chart {
	defer w.Release(w.Mark())
	c := &ridge{squares: newSquares(p, p.Loss.(loss.Curve))}
	theta, r, sums := w.Points(loss.Lanes, work.Dim(u)), c.strip(w), w.Take(loss.Lanes)
	for i := range loss.Lanes {
		work.CopyPoint(theta, i, u, i*u.N/loss.Lanes)
	}
	c.constrain(theta)
	c.residuals(r, theta)
	vec.DotLanes(sums, r, r)
	slices.Sort(sums)
	c.precision = 2 * c.half / sums[loss.Lanes/2]
	for _, j := range c.linear {
		law := p.Priors[j]
		c.centres = append(c.centres, law.Quantile(0.5))
		c.weights = append(c.weights, 1/num.Square(law.Quantile(0.9)-law.Quantile(0.1)))
	}
	return c
}

func (p *Problem) constrain(u loss.Points) {
	for j, law := range p.Priors {
		law.Constrain(u.Parameter(j), u.Parameter(j))
	}
}

// conditional returns L, Lᵀb and β, for 32 points.
func (c *ridge) conditional(w *work.Space, u loss.Points) (factor cholesky, centre, beta loss.Points) {
	theta, r := loss.Points{Values: w.Clone(u.Values), N: u.N}, c.strip(w)
	c.constrain(theta)
	beta = w.Points(loss.Lanes, len(c.linear))
	for k, j := range c.linear {
		copy(beta.Parameter(k), theta.Parameter(j))
		clear(theta.Parameter(j))
	}
	c.residuals(r, theta)
	all, columns := c.linearSlopes(w, theta, r), make([][]float64, len(c.linear))
	for k, j := range c.linear {
		columns[k] = all[j]
	}
	q := gaussNewton(w, columns, r)
	vec.Affine(q.hessian.Values, q.hessian.Values, c.precision, 0)
	for k, weight := range c.weights {
		vec.Affine(q.curvature(k, k), q.curvature(k, k), 1, weight)
		vec.Affine(q.gradient.Parameter(k), q.gradient.Parameter(k), -c.precision, weight*c.centres[k])
	}
	factor = q.factor(w)
	factor.forward(w, q.gradient)
	return factor, q.gradient, beta
}

// Straighten implements [smc.Chart].
func (c *ridge) Straighten(w *work.Space, u loss.Points) (v loss.Points, logJacobian []float64) {
	v, logJacobian = loss.Points{Values: w.Clone(u.Values), N: u.N}, w.Zeros(u.N)
	inBatches(w, v, func(from int, batch loss.Points) {
		factor, centre, beta := c.conditional(w, batch)
		c.toCoordinates(w, batch, logJacobian[from:], factor, beta)
		factor.multiply(beta)
		for k, j := range c.linear {
			vec.Sub(batch.Parameter(j), beta.Parameter(k), centre.Parameter(k))
		}
	})
	return v, logJacobian
}

// Bend implements [smc.Chart]. A point outside the priors' support comes back as NaN.
func (c *ridge) Bend(w *work.Space, v loss.Points) (u loss.Points, logJacobian []float64) {
	u, logJacobian = loss.Points{Values: w.Clone(v.Values), N: v.N}, w.Zeros(v.N)
	inBatches(w, u, func(from int, batch loss.Points) {
		factor, centre, beta := c.conditional(w, batch)
		for k, j := range c.linear {
			vec.Add(beta.Parameter(k), batch.Parameter(j), centre.Parameter(k))
		}
		factor.backward(w, beta)
		c.toCoordinates(w, batch, logJacobian[from:], factor, beta)
	})
	return u, logJacobian
}

// toCoordinates sets the coordinates of β in u, and the log Jacobian −log det L − Σ log|dβ/du|.
func (c *ridge) toCoordinates(w *work.Space, u loss.Points, logJacobian []float64, factor cholesky, beta loss.Points) {
	logJacobian, terms := logJacobian[:loss.Lanes], w.Take(loss.Lanes)
	for k, j := range c.linear {
		for i, x := range beta.Parameter(k) {
			coordinate, slope := c.coordinate(j, x)
			u.Parameter(j)[i], terms[i] = coordinate, factor.inverses.Parameter(k)[i]/math.Abs(slope)
		}
		vec.Log(terms, terms)
		vec.Add(logJacobian, logJacobian, terms)
	}
}

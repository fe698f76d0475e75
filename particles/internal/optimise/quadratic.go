package optimise

import (
	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// A quadratic is gᵀδ + δᵀHδ/2 in d parameters, one for each of 32 lanes.
type quadratic struct {
	d        int
	gradient loss.Points
	hessian  loss.Points // Its lower triangle, row after row.
}

func newQuadratic(w *work.Space, d int) quadratic {
	return quadratic{d, w.Points(loss.Lanes, d), w.Points(loss.Lanes, d*(d+1)/2)}
}

// curvature returns H(j, k), for k ≤ j.
func (q quadratic) curvature(j, k int) []float64 { return q.hessian.Parameter(j*(j+1)/2 + k) }

// gaussNewton returns g = Jᵀr and H = JᵀJ, from strips. A nil column of J is zero.
func gaussNewton(w *work.Space, columns [][]float64, r []float64) quadratic {
	q := newQuadratic(w, len(columns))
	for j, column := range columns {
		if column == nil {
			continue
		}
		vec.DotLanes(q.gradient.Parameter(j), column, r)
		for k, other := range columns[:j+1] {
			if other != nil {
				vec.DotLanes(q.curvature(j, k), column, other)
			}
		}
	}
	return q
}

// scale multiplies each lane's quadratic by its factor.
func (q quadratic) scale(factors []float64) {
	vec.Mul(q.gradient.Values, q.gradient.Values, factors)
	vec.Mul(q.hessian.Values, q.hessian.Values, factors)
}

// solve returns the step δ = −H⁻¹g, and overwrites H.
func (q quadratic) solve(w *work.Space) loss.Points {
	step := w.PointsLike(q.gradient)
	defer w.Release(w.Mark())
	vec.Affine(step.Values, q.gradient.Values, -1, 0)
	factor := q.factor(w)
	factor.forward(w, step)
	factor.backward(w, step)
	return step
}

// A cholesky is the lower triangular L for which LLᵀ = H, in each lane.
type cholesky struct {
	below    quadratic   // Its entries below the diagonal, in the place of H's.
	inverses loss.Points // Of its diagonal. 0 for a parameter with no curvature of its own, which then does not move.
}

// factor overwrites H.
func (q quadratic) factor(w *work.Space) cholesky {
	l, product := cholesky{q, w.PointsLike(q.gradient)}, w.Take(loss.Lanes)
	for j := range q.d {
		pivot, inverse := q.curvature(j, j), l.inverses.Parameter(j)
		copy(inverse, pivot)
		for k := range j {
			entry := q.curvature(j, k)
			for m := range k {
				subtractProduct(entry, q.curvature(j, m), q.curvature(k, m), product)
			}
			vec.Mul(entry, entry, l.inverses.Parameter(k))
			subtractProduct(pivot, entry, entry, product)
		}
		for i, whole := range inverse {
			if inverse[i] = 0; pivot[i] > leastDamping/10*whole && num.Finite(whole) {
				inverse[i] = 1 / pivot[i]
			}
		}
		vec.Sqrt(inverse, inverse)
	}
	return l
}

func subtractProduct(dst, a, b, spare []float64) {
	vec.Mul(spare, a, b)
	vec.Sub(dst, dst, spare)
}

// forward replaces x by L⁻¹x.
func (l cholesky) forward(w *work.Space, x loss.Points) {
	spare := w.Take(loss.Lanes)
	for j := range l.below.d {
		for k := range j {
			subtractProduct(x.Parameter(j), l.below.curvature(j, k), x.Parameter(k), spare)
		}
		vec.Mul(x.Parameter(j), x.Parameter(j), l.inverses.Parameter(j))
	}
}

// backward replaces x by L⁻ᵀx.
func (l cholesky) backward(w *work.Space, x loss.Points) {
	spare := w.Take(loss.Lanes)
	for j := l.below.d - 1; j >= 0; j-- {
		for k := j + 1; k < l.below.d; k++ {
			subtractProduct(x.Parameter(j), l.below.curvature(k, j), x.Parameter(k), spare)
		}
		vec.Mul(x.Parameter(j), x.Parameter(j), l.inverses.Parameter(j))
	}
}

// multiply replaces x by Lᵀx.
func (l cholesky) multiply(x loss.Points) {
	for j := range l.below.d {
		vec.Div(x.Parameter(j), x.Parameter(j), l.inverses.Parameter(j))
		for k := j + 1; k < l.below.d; k++ {
			vec.AddProduct(x.Parameter(j), l.below.curvature(k, j), x.Parameter(k))
		}
	}
}

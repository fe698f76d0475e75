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

// solve returns the step δ = −H⁻¹g, by Cholesky's method, which overwrites H. A parameter that has no
// curvature of its own, given those before it, does not move.
func (q quadratic) solve(w *work.Space) loss.Points {
	step := w.PointsLike(q.gradient)
	defer w.Release(w.Mark())
	product, inverses := w.Take(loss.Lanes), w.PointsLike(q.gradient) // Of the factor's diagonal.
	subtract := func(dst, a, b []float64) {
		vec.Mul(product, a, b)
		vec.Sub(dst, dst, product)
	}
	vec.Affine(step.Values, q.gradient.Values, -1, 0)
	for j := range q.d {
		pivot, inverse := q.curvature(j, j), inverses.Parameter(j)
		copy(inverse, pivot)
		for k := range j {
			entry := q.curvature(j, k)
			for m := range k {
				subtract(entry, q.curvature(j, m), q.curvature(k, m))
			}
			vec.Mul(entry, entry, inverses.Parameter(k))
			subtract(pivot, entry, entry)
			subtract(step.Parameter(j), entry, step.Parameter(k))
		}
		for i, whole := range inverse {
			if inverse[i] = 0; pivot[i] > leastDamping/10*whole && num.Finite(whole) {
				inverse[i] = 1 / pivot[i]
			}
		}
		vec.Sqrt(inverse, inverse)
		vec.Mul(step.Parameter(j), step.Parameter(j), inverse)
	}
	for j := q.d - 1; j >= 0; j-- {
		for k := j + 1; k < q.d; k++ {
			subtract(step.Parameter(j), q.curvature(k, j), step.Parameter(k))
		}
		vec.Mul(step.Parameter(j), step.Parameter(j), inverses.Parameter(j))
	}
	return step
}

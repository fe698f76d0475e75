package conjugate

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// orthogonalise is the one-sided Jacobi SVD (Demmel and Veselić 1992). It rotates pairs of the d columns
// of a until their first d entries are orthogonal. Their norms are then the singular values, and any further
// entries have been rotated along. Unlike the usual SVD, it stays accurate whatever the columns' scales.
// A column that cancels to rounding error becomes zero.
func orthogonalise(w *work.Space, a loss.Points, d int) {
	defer w.Release(w.Mark())
	noise := w.Take(d) // squared rounding level of each column
	for j := range d {
		head := a.Parameter(j)[:d]
		noise[j] = 1e-29 * floats.Dot(head, head)
	}
	for sweep, rotated := 0, true; rotated && sweep < 60; sweep++ {
		rotated = false
		for j := range d {
			for k := range j {
				x, y := a.Parameter(j), a.Parameter(k)
				xx, yy, xy := floats.Dot(x[:d], x[:d]), floats.Dot(y[:d], y[:d]), floats.Dot(x[:d], y[:d])
				if xx <= noise[j] || yy <= noise[k] || math.Abs(xy) <= 1e-15*math.Sqrt(xx)*math.Sqrt(yy) {
					continue
				}
				rotated = true
				zeta := (yy - xx) / (2 * xy)
				tan := math.Copysign(1, zeta) / (math.Abs(zeta) + math.Hypot(1, zeta))
				cos := 1 / math.Sqrt(1+tan*tan)
				sin := cos * tan
				for i := range x {
					x[i], y[i] = cos*x[i]-sin*y[i], sin*x[i]+cos*y[i]
				}
				noise[j], noise[k] = cos*cos*noise[j]+sin*sin*noise[k], sin*sin*noise[j]+cos*cos*noise[k]
			}
		}
	}
	for j := range d {
		if head := a.Parameter(j)[:d]; floats.Dot(head, head) <= noise[j] {
			clear(head)
		}
	}
}

package fold

import (
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// Limits on a trust radius, in sds.
const (
	minRadius = 1.5
	maxRadius = 32
)

// A TrustRegion is where a surrogate is taken to be right. It is also a penalty, which keeps particles
// from places where the quadratic only seems good. It never changes.
type TrustRegion struct {
	Anchor   smc.Whitening // The cloud when the region was set.
	Radius   float64       // How many sds the cloud's mean may travel before an audit.
	Boundary float64       // How many sds out the penalty begins.
}

// newRegion leaves room for the cloud, heavy tails included, to go twice the radius.
func newRegion(w *work.Space, c *smc.Cloud, anchor smc.Whitening, radius float64) *TrustRegion {
	defer w.Release(w.Mark())
	const negligible = -20 // The log weight of a particle that needs no room.
	distances := anchor.SquaredDistances(w, c.U)
	for i, logW := range c.LogW {
		if logW < negligible {
			distances[i] = 0
		}
	}
	return &TrustRegion{anchor.Clone(), radius, max(anchor.Reach(), math.Sqrt(vec.Max(distances))) + 2*radius}
}

// Subtract implements [smc.Penalty]. A point e sds beyond the boundary pays e²/2 + e⁴/200.
func (r *TrustRegion) Subtract(w *work.Space, dst []float64, u loss.Points) {
	defer w.Release(w.Mark())
	for i, squared := range r.Anchor.SquaredDistances(w, u) {
		if squared > r.Boundary*r.Boundary {
			e := math.Sqrt(squared) - r.Boundary
			dst[i] -= e * e * (0.5 + e*e/200)
		}
	}
}

// Penalty returns the region's penalty, or nil if there is no region.
func (f *State) Penalty() smc.Penalty {
	if f.Region == nil {
		return nil
	}
	return f.Region
}

// Follow moves the region up to the cloud and doubles its radius, without an audit.
func (f *State) Follow(w *work.Space, c *smc.Cloud) {
	defer w.Release(w.Mark())
	f.Region, f.Unaudited = newRegion(w, c, smc.Whiten(w, c), min(2*f.Region.Radius, maxRadius)), true
}

// Strayed reports whether the cloud has left the trust radius, or changed its size by a half in any direction.
func (f *State) Strayed(w *work.Space, c *smc.Cloud, alpha float64) bool {
	defer w.Release(w.Mark())
	d, now, anchor := c.Dim(), smc.Whiten(w, c), f.Region.Anchor
	ratio, growth := w.Points(d, d), 0.0 // R = L_anchor⁻¹·L_now, column after column.
	for k := range d {
		column := ratio.Parameter(k)
		for j := k; j < d; j++ {
			column[j] = now.Row(j)[k]
		}
		anchor.Solve(column)
		growth = max(growth, floats.Norm(column, 2)-1)
	}
	// A cloud that has grown reaches further with its tail, at 2 sds, than its mean has gone.
	travel := max(now.Distance(w, anchor.Mean), anchor.Distance(w, now.Mean)) + 2*growth
	return !(travel < min(f.Region.Radius, f.Checks.radius(alpha))) || !singularValuesWithin(w, ratio, 0.5, 1.5)
}

// singularValuesWithin reports whether those of a lower triangular R lie in (low, high): whether
// RᵀR − low²·I and high²·I − RᵀR are both positive definite.
func singularValuesWithin(w *work.Space, r loss.Points, low, high float64) bool {
	d := r.N
	above, below := w.Take(d*d), w.Take(d*d)
	for j := range d {
		for k := range j + 1 {
			product := floats.Dot(r.Parameter(j)[j:], r.Parameter(k)[j:])
			above[j*d+k], below[j*d+k] = product, -product
		}
		above[j*d+j] -= low * low
		below[j*d+j] += high * high
	}
	return positiveDefinite(above, d) && positiveDefinite(below, d)
}

// positiveDefinite attempts the Cholesky factorisation of a lower triangle, in place.
func positiveDefinite(a []float64, d int) bool {
	_, ok := lapack64.Potrf(blas64.Symmetric{Uplo: blas.Lower, N: d, Stride: d, Data: a})
	return ok
}

package smc

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// A Whitening is a cloud's mean m and the Cholesky factor L of its covariance. In the whitened
// coordinates z = L⁻¹(u − m), the cloud has mean 0 and covariance I. To colour is to go back.
type Whitening struct {
	Mean   []float64
	Factor []float64 // L, row after row.
}

// Whiten returns the whitening of a cloud, by a QR factorisation of the centred particles. Forming the
// covariance would square their condition number, and lose duplicate columns under a wide prior.
func Whiten(w *work.Space, c *Cloud) Whitening {
	n, d := c.U.N, c.Dim()
	f := Whitening{w.Zeros(d), w.Zeros(d * d)}
	defer w.Release(w.Mark())
	weights, roots := c.Weights(w), w.Take(n)
	vec.Affine(roots, c.LogW, 0.5, 0)
	vec.Exp(roots, roots)
	columns := w.Points(n+num.Pad(d), d)
	for j := range d {
		u, column := c.U.Parameter(j), columns.Parameter(j)
		centred := column[:n]
		rough := vec.Dot(weights, u)
		vec.Affine(centred, u, 1, -rough)
		f.Mean[j] = rough + vec.Dot(weights, centred)
		vec.Affine(centred, u, 1, -f.Mean[j])
		vec.Mul(centred, centred, roots)
		// A ridge at the level of rounding keeps L invertible.
		column[n+j] = 1e-14*(math.Sqrt(vec.Dot(centred, centred))+math.Abs(f.Mean[j])) + 1e-150
	}
	num.Orthonormalise(columns.Values, d, f.Factor)
	return f
}

// Dim returns the number of coordinates.
func (f Whitening) Dim() int { return len(f.Mean) }

// Row returns row j of L, up to the diagonal.
func (f Whitening) Row(j int) []float64 { return f.Factor[j*len(f.Mean):][:j+1] }

// SD returns the standard deviation of coordinate j.
func (f Whitening) SD(j int) float64 { return floats.Norm(f.Row(j), 2) }

// Clone returns a copy that outlives the scratch memory.
func (f Whitening) Clone() Whitening { return Whitening{slices.Clone(f.Mean), slices.Clone(f.Factor)} }

// CloneIn returns a copy in scratch memory.
func (f Whitening) CloneIn(w *work.Space) Whitening {
	return Whitening{w.Clone(f.Mean), w.Clone(f.Factor)}
}

// CopyFrom overwrites f with another of its size.
func (f Whitening) CopyFrom(other Whitening) {
	copy(f.Mean, other.Mean)
	copy(f.Factor, other.Factor)
}

// Collapsed reports whether the cloud is too thin for float64 in some direction.
func (f Whitening) Collapsed() bool { return f.ThinnerThan(1e-13) }

// ThinnerThan reports whether some coordinate, given those before it, varies by less than this share of its mean.
func (f Whitening) ThinnerThan(share float64) bool {
	for j, m := range f.Mean {
		if diagonal := f.Row(j)[j]; !num.Finite(diagonal) || diagonal < share*math.Abs(m) {
			return true
		}
	}
	return false
}

// SetAlong makes point i of z the whitened point at which coordinate j is this many sds from its mean,
// and the others are at their means given that.
func (f Whitening) SetAlong(z loss.Points, i, j int, sds float64) {
	scale := sds / f.SD(j)
	for k, entry := range f.Row(j) {
		z.Parameter(k)[i] = scale * entry
	}
}

// Whiten returns L⁻¹(u − m).
func (f Whitening) Whiten(w *work.Space, u loss.Points) loss.Points {
	z := w.PointsLike(u)
	defer w.Release(w.Mark())
	f.inverse(w).apply(w, z, u)
	return z
}

// ColourInto sets u = m + L·z.
func (f Whitening) ColourInto(w *work.Space, u, z loss.Points) {
	affine{to: f.Mean, triangle: f.Factor}.apply(w, u, z)
}

// Colour returns m + L·z.
func (f Whitening) Colour(w *work.Space, z loss.Points) loss.Points {
	u := w.PointsLike(z)
	f.ColourInto(w, u, z)
	return u
}

// Solve replaces x by L⁻¹x.
func (f Whitening) Solve(x []float64) {
	for j := range x {
		row := f.Row(j)
		x[j] = (x[j] - floats.Dot(row[:j], x[:j])) / row[j]
	}
}

// Distance returns the Mahalanobis distance ‖L⁻¹(x − m)‖: how many sds x lies from the mean.
func (f Whitening) Distance(w *work.Space, x []float64) float64 {
	defer w.Release(w.Mark())
	z := floats.SubTo(w.Take(len(x)), x, f.Mean)
	f.Solve(z)
	return floats.Norm(z, 2)
}

// Reach returns a distance within which all of a normal cloud lies.
func (f Whitening) Reach() float64 { return num.Sqrt(f.Dim()) + 4 }

// SquaredDistances returns ‖z‖² for each point.
func (f Whitening) SquaredDistances(w *work.Space, u loss.Points) []float64 {
	return quadraticForm(w, f.inverse(w), affine{}, u)
}

// Quadratic returns z·(b + T·z) for each point. T is lower triangular, row after row, with its zeros.
func (f Whitening) Quadratic(w *work.Space, u loss.Points, b, triangle []float64) []float64 {
	return quadraticForm(w, f.inverse(w), affine{to: b, triangle: triangle}, u)
}

// inverse returns the map u ↦ L⁻¹(u − m).
func (f Whitening) inverse(w *work.Space) affine {
	d, inverse := f.Dim(), w.Clone(f.Factor)
	lapack64.Trtri(blas64.Triangular{Uplo: blas.Lower, Diag: blas.NonUnit, N: d, Stride: d, Data: inverse})
	return affine{from: f.Mean, triangle: inverse}
}

// Ratio returns L⁻¹·L′, column after column: another whitening's axes in the coordinates of this one.
func (f Whitening) Ratio(w *work.Space, other Whitening) loss.Points {
	d := f.Dim()
	ratio := w.Points(d, d)
	for k := range d {
		column := ratio.Parameter(k)
		for j := k; j < d; j++ {
			column[j] = other.Row(j)[k]
		}
		f.Solve(column)
	}
	return ratio
}

// SingularValuesWithin reports whether those of a lower triangular R lie in (low, high): whether
// RᵀR − low²·I and high²·I − RᵀR are both positive definite.
func SingularValuesWithin(w *work.Space, r loss.Points, low, high float64) bool {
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

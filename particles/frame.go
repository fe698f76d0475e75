package particles

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"

	"example.com/gibbs/internal/vec"
)

// A frame is a cloud's mean m and a lower triangular L whose LLᵀ is its
// covariance. In the whitened coordinates z = L⁻¹(u − m), the cloud has unit size.
type frame struct {
	mean   []float64
	factor []float64 // L, row after row
}

// frameOf factors the centred particles themselves. Forming the covariance would
// square their condition number, and lose duplicate columns under a wide prior.
func (w *worker) frameOf(c *cloud) frame {
	f := frame{w.floats(w.d), w.floats(w.d * w.d)}
	defer w.release(w.used)
	n, weights := c.u.N, w.weights(c)
	roots := w.take(n)
	vec.Affine(roots, c.logW, 0.5, 0)
	vec.Exp(roots, roots)
	columns := w.matrix(n+padded(w.d), w.d)
	for j := range w.d {
		u, column := c.u.Parameter(j), columns.Parameter(j)
		centred := column[:n]
		rough := vec.Dot(weights, u)
		vec.Affine(centred, u, 1, -rough)
		f.mean[j] = rough + vec.Dot(weights, centred)
		vec.Affine(centred, u, 1, -f.mean[j])
		vec.Mul(centred, centred, roots)
		// A ridge at the level of rounding keeps L invertible.
		column[n+j] = 1e-14*(math.Sqrt(vec.Dot(centred, centred))+math.Abs(f.mean[j])) + 1e-150
	}
	orthonormalise(columns, w.d, f.factor)
	return f
}

// orthonormalise replaces d columns A by Q, and writes the lower triangular L
// with A = QLᵀ, by modified Gram–Schmidt.
func orthonormalise(columns matrix, d int, factor []float64) {
	for j := range d {
		column := columns.Parameter(j)
		for k := range j {
			factor[j*d+k] = vec.Dot(column, columns.Parameter(k))
			vec.AddScaled(column, columns.Parameter(k), -factor[j*d+k])
		}
		factor[j*d+j] = math.Sqrt(vec.Dot(column, column))
		vec.Affine(column, column, 1/factor[j*d+j], 0)
	}
}

// row returns row j of L, up to the diagonal.
func (f frame) row(j int) []float64 { return f.factor[j*len(f.mean):][:j+1] }

// sd returns the standard deviation of coordinate j.
func (f frame) sd(j int) float64 { return floats.Norm(f.row(j), 2) }

// setAlong makes point i of z the whitened point at which coordinate j is this many
// sds from its mean, and the others are at their best given that.
func (f frame) setAlong(z matrix, i, j int, sds float64) {
	scale := sds / f.sd(j)
	for k, entry := range f.row(j) {
		z.Parameter(k)[i] = scale * entry
	}
}

// kept returns a copy that outlives the arena.
func (f frame) kept() frame { return frame{slices.Clone(f.mean), slices.Clone(f.factor)} }

// collapsed reports whether the cloud is too thin for float64 in some direction.
func (f frame) collapsed() bool { return f.thinnerThan(1e-13) }

// thinnerThan reports whether some coordinate, given those before it, varies by less than this share of its mean.
func (f frame) thinnerThan(share float64) bool {
	for j, m := range f.mean {
		if diagonal := f.row(j)[j]; !finite(diagonal) || diagonal < share*math.Abs(m) {
			return true
		}
	}
	return false
}

// whitening returns the map u ↦ L⁻¹(u − m).
func (w *worker) whitening(f frame) affine {
	inverse := w.clone(f.factor)
	lapack64.Trtri(blas64.Triangular{Uplo: blas.Lower, Diag: blas.NonUnit, N: w.d, Stride: w.d, Data: inverse})
	return affine{from: f.mean, triangle: inverse}
}

// colour sets u = m + L·z.
func (w *worker) colour(f frame, u, z matrix) { w.apply(affine{to: f.mean, triangle: f.factor}, u, z) }

func (w *worker) coloured(f frame, z matrix) matrix {
	u := matrix{Values: w.take(len(z.Values)), N: z.N}
	w.colour(f, u, z)
	return u
}

// solve replaces x by L⁻¹x.
func (f frame) solve(x []float64) {
	for j := range x {
		row := f.row(j)
		x[j] = (x[j] - floats.Dot(row[:j], x[:j])) / row[j]
	}
}

// distance returns ‖L⁻¹(x − m)‖: how many sds x lies from the mean.
func (w *worker) distance(f frame, x []float64) float64 {
	defer w.release(w.used)
	z := floats.SubTo(w.take(w.d), x, f.mean)
	f.solve(z)
	return floats.Norm(z, 2)
}

// squaredDistances returns ‖L⁻¹(u − m)‖² for each point.
func (w *worker) squaredDistances(f frame, u matrix) []float64 {
	return w.form(w.whitening(f), affine{}, u)
}

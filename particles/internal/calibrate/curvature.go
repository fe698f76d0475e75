package calibrate

import (
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/lapack/lapack64"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// inverseCurvature returns H⁻¹, where H is the target's curvature in whitened coordinates. H would
// be I but for the cloud's Monte Carlo error, which lets one direction's large slopes leak into the others.
// An entry that so many effective particles cannot explain is left alone: the target is not normal there.
func inverseCurvature(w *work.Space, of *Subject, basis smc.Whitening, ess float64) loss.Points {
	d := basis.Dim()
	inverse := w.Points(d, d)
	defer w.Release(w.Mark())
	pair := func(j, k int) int { return j*(j+1) + 2*k } // The points ±(eⱼ + eₖ)/2, for k ≤ j. The last point is 0.
	z := w.Points(num.Pad(pair(d, 0)+1), d)
	for j := range d {
		for k := range j + 1 {
			for _, axis := range [...]int{j, k} {
				z.Parameter(axis)[pair(j, k)] += 0.5
				z.Parameter(axis)[pair(j, k)+1] -= 0.5
			}
		}
	}
	u, potential := basis.Colour(w, z), w.Take(z.N)
	of.Potential.Eval(w, potential, u)
	density := of.Target.LogDensity(w, u, potential)
	second := func(j, k int) float64 { return 2*density[z.N-1] - density[pair(j, k)] - density[pair(j, k)+1] }
	h := blas64.Symmetric{Uplo: blas.Lower, N: d, Stride: d, Data: w.Zeros(d * d)}
	for j := range d {
		inverse.Parameter(j)[j], h.Data[j*d+j] = 1, 1
		for k := range j + 1 {
			excess := second(j, j) - 1
			if k < j {
				excess = 2*second(j, k) - (second(j, j)+second(k, k))/2
			}
			if math.Abs(excess) < 5/math.Sqrt(ess) {
				h.Data[j*d+k] += excess
			}
		}
	}
	if factor, ok := lapack64.Potrf(h); ok {
		lapack64.Potrs(factor, blas64.General{Rows: d, Cols: d, Stride: d, Data: inverse.Values})
	}
	return inverse
}

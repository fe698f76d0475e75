package particles

import (
	"math"
	"math/rand/v2"
	"sync"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/vec"
)

// maxFolded is the most parameters for which rows are folded: a fit needs about d² points.
const maxFolded = 64

// A quadratic stands in for the summed loss of folded rows.
type quadratic struct {
	frame frame     // of the coordinates z
	terms []float64 // coefficients of 1, then of z_j·z_k for k ≤ j, then of z_j
}

// evenTerms counts the terms that keep their sign when z is negated.
func evenTerms(d int) int { return 1 + d*(d+1)/2 }

// addQuadratic adds q to dst.
func (w *worker) addQuadratic(dst []float64, u matrix, q quadratic) {
	defer w.release(w.used)
	slope := affine{to: q.terms[evenTerms(w.d):], triangle: w.floats(w.d * w.d)} // q = constant + z·slope(z)
	for j := range w.d {
		copy(slope.triangle[j*w.d:], q.terms[evenTerms(j):evenTerms(j+1)])
	}
	sum := w.form(w.whitening(q.frame), slope, u)
	vec.Affine(sum, sum, 1, q.terms[0])
	vec.Add(dst, dst, sum)
}

// A design is a fixed set of whitened points at which to fit a quadratic by least
// squares. The points are normal draws with second moment exactly I, and their
// mirror images, so that the odd and even terms can be fitted apart.
type design struct {
	z      matrix
	basis  matrix    // Q of the even terms at the first half of the points
	factor []float64 // L, where those terms are QLᵀ
}

var designs [maxFolded + 1]struct {
	once sync.Once
	design
}

func designFor(d int) *design {
	entry := &designs[d]
	entry.once.Do(func() { entry.design = newDesign(d) })
	return &entry.design
}

func newDesign(d int) design {
	n := padded(max(64, (d+1)*(d+2)))
	half, rng := n/2, rand.New(rand.NewPCG(uint64(d), 0))
	draws := matrix{Values: vec.Make(padded(half) * d), N: padded(half)}
	for j := range d {
		for i := range half {
			draws.Parameter(j)[i] = rng.NormFloat64()
		}
	}
	orthonormalise(draws, d, make([]float64, d*d))
	vec.Affine(draws.Values, draws.Values, sqrt(half), 0)

	even := evenTerms(d)
	g := design{
		z:      matrix{Values: vec.Make(n * d), N: n},
		basis:  matrix{Values: vec.Make(draws.N * even), N: draws.N},
		factor: make([]float64, even*even),
	}
	fill(g.basis.Values[:half], 1)
	for j, term := 0, 1; j < d; j++ {
		for i, v := range draws.Parameter(j)[:half] {
			g.z.Parameter(j)[i], g.z.Parameter(j)[half+i] = v, -v
		}
		for k := 0; k <= j; k, term = k+1, term+1 {
			vec.Mul(g.basis.Parameter(term), draws.Parameter(j), draws.Parameter(k))
		}
	}
	orthonormalise(g.basis, even, g.factor)
	return g
}

// fit returns the terms of the quadratic nearest to these values at the design's points.
func (w *worker) fit(values []float64) []float64 {
	g, count := designFor(w.d), evenTerms(w.d)
	terms := w.take(count + w.d)
	defer w.release(w.used)
	half, level := g.z.N/2, values[0] // Fitting about a level keeps a large constant from leaking into other terms.
	centred, even := w.take(g.z.N), w.floats(g.basis.N)
	vec.Affine(centred, values, 1, -level)
	for j := range w.d {
		terms[count+j] = vec.Dot(centred, g.z.Parameter(j)) / float64(g.z.N)
	}
	for i := range half {
		even[i] = (centred[i] + centred[half+i]) / 2
	}
	for k := range count {
		terms[k] = vec.Dot(even, g.basis.Parameter(k))
	}
	for k := count - 1; k >= 0; k-- { // Solve Lᵀ·terms = Qᵀ·even.
		row := g.factor[k*count:][:k+1]
		terms[k] /= row[k]
		floats.AddScaled(terms[:k], -terms[k], row[:k])
	}
	terms[0] += level
	return terms
}

func sqrt(n int) float64 { return math.Sqrt(float64(n)) }

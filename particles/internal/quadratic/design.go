package quadratic

import (
	"math/rand/v2"
	"sync"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// MaxDesign is the most coordinates for which there is a design. It has about d² points, and takes d⁶ steps to make.
const MaxDesign = 64

// A design is a fixed set of whitened points at which to fit a quadratic by least squares. The points
// are normal draws with second moment exactly I, and their mirror images, so that the odd and even
// terms can be fitted apart.
type design struct {
	z      loss.Points
	basis  loss.Points // Q, where the even terms at the first half of the points are QLᵀ.
	factor []float64   // L.
}

var designs [MaxDesign + 1]struct {
	once sync.Once
	design
}

func designFor(w *work.Space, d int) *design {
	entry := &designs[d]
	entry.once.Do(func() { entry.design = newDesign(w, d) })
	return &entry.design
}

func newDesign(w *work.Space, d int) design {
	n := num.Pad(max(64, (d+1)*(d+2)))
	half, even := n/2, evenTerms(d)
	g := design{
		z:      loss.Points{Values: vec.Make(n * d), N: n},
		basis:  loss.Points{Values: vec.Make(num.Pad(half) * even), N: num.Pad(half)},
		factor: make([]float64, even*even),
	}
	smc.MatchedDraws(w, rand.New(rand.NewPCG(uint64(d), 0)), g.z)
	num.Fill(g.basis.Values[:half], 1)
	for j, term := 0, 1; j < d; j++ {
		for k := 0; k <= j; k, term = k+1, term+1 {
			floats.MulTo(g.basis.Parameter(term)[:half], g.z.Parameter(j)[:half], g.z.Parameter(k)[:half])
		}
	}
	num.Orthonormalise(g.basis.Values, even, g.factor)
	return g
}

// Design returns the points at which [Fit] needs values.
func Design(w *work.Space, basis smc.Whitening) loss.Points {
	return basis.Colour(w, designFor(w, basis.Dim()).z)
}

// Fit returns the form nearest to these values at the points of a basis's [Design].
func Fit(w *work.Space, basis smc.Whitening, values []float64) Form {
	d := basis.Dim()
	g, count := designFor(w, d), evenTerms(d)
	terms := w.Take(count + d)
	defer w.Release(w.Mark())
	half, level := g.z.N/2, values[0] // Fitting about a level keeps a large constant from leaking into other terms.
	centred, even := w.Take(g.z.N), w.Zeros(g.basis.N)
	vec.Affine(centred, values, 1, -level)
	for j := range d {
		terms[count+j] = vec.Dot(centred, g.z.Parameter(j)) / float64(g.z.N)
	}
	for i := range half {
		even[i] = (centred[i] + centred[half+i]) / 2
	}
	leastSquares(terms[:count], g.basis, g.factor, even)
	terms[0] += level
	return Form{basis, terms}
}

// FitSlope sets the form's slope to that of the plane nearest to some values, at the first of the whitened points z.
func (q *Form) FitSlope(w *work.Space, z loss.Points, values []float64) {
	defer w.Release(w.Mark())
	n, count := len(values), q.Basis.Dim()+1
	columns, factor, terms := w.Points(n, count), w.Take(count*count), w.Take(count)
	num.Fill(columns.Parameter(0), 1)
	for j := 1; j < count; j++ {
		copy(columns.Parameter(j), z.Parameter(j-1))
	}
	num.Orthonormalise(columns.Values, count, factor)
	leastSquares(terms, columns, factor, values)
	copy(q.slope(), terms[1:])
}

// leastSquares sets terms to the coefficients of the columns of QLᵀ that fit some values best: it solves Lᵀ·terms = Qᵀ·values.
func leastSquares(terms []float64, q loss.Points, factor, values []float64) {
	for k := range terms {
		terms[k] = vec.Dot(values, q.Parameter(k))
	}
	for k := len(terms) - 1; k >= 0; k-- {
		row := factor[k*len(terms):][:k+1]
		terms[k] /= row[k]
		floats.AddScaled(terms[:k], -terms[k], row[:k])
	}
}

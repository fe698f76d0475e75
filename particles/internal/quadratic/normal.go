package quadratic

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
)

const (
	maxRounds = 60
	patience  = 4    // Rounds in a row that may gain little.
	steep     = 100  // In nats for each coordinate. A start across which the energy bends by more is first narrowed.
	closeGain = 0.05 // In nats. A step that should gain less is the last.
)

// NearestNormal returns the normal law q that minimises KL(q‖target), starting from another. It fails if it does not settle.
//
// Each round fits a quadratic to the target's energy under q, and moves the natural parameters of q toward those of
// that quadratic (Khan and Lin 2017). The rate is cut when a step raises the free energy, E_q energy − log det L.
func NearestNormal(w *work.Space, e *Energy, start smc.Whitening) (_ smc.Whitening, ok bool) {
	d := start.Dim()
	law, best := start.CloneIn(w), Zero(w, start.CloneIn(w))
	defer w.Release(w.Mark())
	least, rate, idle, tooWide := math.Inf(1), 1.0, 0, true
	for range maxRounds {
		mark, q := w.Mark(), Zero(w, law)
		e.addTo(w, &q)
		if tooWide = tooWide && !(q.expectation()-q.Terms[0] < steep*float64(d)); tooWide {
			floats.Scale(1.0/8, law.Factor)
			w.Release(mark)
			continue
		}
		free := q.expectation() - law.LogVolume()
		if idle++; free < least-closeGain {
			idle = 0
		}
		if free < least && num.AllFinite(q.Terms) {
			least, rate = free, min(2*rate, 1)
			best.Basis.CopyFrom(law)
			copy(best.Terms, q.Terms)
		} else {
			rate /= 4
		}
		if idle > patience || !num.Finite(least) {
			break
		}
		for !best.step(w, law, rate) {
			rate /= 2
		}
		if w.Release(mark); rate == 1 && best.gain() < closeGain {
			return law, true
		}
	}
	return best.Basis, num.Finite(least) && best.gain() < float64(10*d)
}

// gain returns about how far the form's own normal law is from its basis's, in nats, when the two are near.
func (q *Form) gain() float64 {
	sum := floats.Dot(q.slope(), q.slope())
	for j := range q.Basis.Dim() {
		products := q.products(j)
		sum += floats.Dot(products[:j], products[:j]) + num.Square(2*products[j]-1)/2
	}
	return sum / 2
}

// step sets law to the one whose precision, in the form's basis, is P = (1 − rate)·I + rate·H, and whose mean is
// −rate·P⁻¹g. With P = BᵀB for a lower triangular B, its factor is LB⁻¹. It fails unless P is positive definite.
func (q *Form) step(w *work.Space, law smc.Whitening, rate float64) bool {
	defer w.Release(w.Mark())
	d, h := q.Basis.Dim(), q.curvature(w)
	p := w.Take(d * d)
	for j := range d {
		floats.ScaleTo(p[j*d:][:d], rate, h.Row(j)[:d])
		p[j*d+j] += 1 - rate
	}
	slices.Reverse(p) // Reversing both indices turns Cholesky's upper factor into B.
	if _, ok := lapack64.Potrf(blas64.Symmetric{Uplo: blas.Upper, N: d, Stride: d, Data: p}); !ok {
		return false
	}
	slices.Reverse(p)
	b := blas64.Triangular{Uplo: blas.Lower, Diag: blas.NonUnit, N: d, Stride: d, Data: p}
	law.CopyFrom(q.Basis)
	blas64.Trsm(blas.Right, blas.NoTrans, 1, b, blas64.General{Rows: d, Cols: d, Stride: d, Data: law.Factor})
	shift := floats.ScaleTo(w.Take(d), -rate, q.slope())
	blas64.Trsv(blas.Trans, b, blas64.Vector{N: d, Inc: 1, Data: shift})
	for j := range d {
		law.Mean[j] += floats.Dot(law.Row(j), shift[:j+1])
	}
	return true
}

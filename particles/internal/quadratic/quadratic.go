// Package quadratic fits quadratics to potentials across a normal law, and finds the normal law nearest to a target.
//
// Each fit matches the potential's mean value, slope and curvature under the law, which is least squares there.
// A regression is fitted [Form.AddRows] row by row. Any other potential is fitted from its values at about d² points.
package quadratic

import (
	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// A Form is a polynomial of degree 2 in the whitened coordinates z of its basis.
type Form struct {
	Basis smc.Whitening
	Terms []float64 // The coefficients of 1, then of zⱼ·zₖ for k ≤ j, then of zⱼ.
}

// Zero returns the form that is 0, in scratch memory.
func Zero(w *work.Space, basis smc.Whitening) Form {
	return Form{basis, w.Zeros(TermCount(basis.Dim()))}
}

// TermCount returns the number of terms of a form in d coordinates.
func TermCount(d int) int { return evenTerms(d) + d }

// evenTerms counts the terms that keep their sign when z is negated.
func evenTerms(d int) int { return 1 + d*(d+1)/2 }

// products returns the coefficients of zⱼ·zₖ, for k ≤ j.
func (q *Form) products(j int) []float64 { return q.Terms[evenTerms(j):evenTerms(j+1)] }

func (q *Form) slope() []float64 { return q.Terms[evenTerms(q.Basis.Dim()):] }

// curvature returns the matrix of second derivatives, with its rows padded.
func (q *Form) curvature(w *work.Space) vec.Matrix {
	h := padded(w, q.Basis.Dim())
	for j := range h.Rows {
		for k, c := range q.products(j) {
			h.Values[j*h.Stride+k] += c
			h.Values[k*h.Stride+j] += c
		}
	}
	return h
}

// addCurvature adds scale·zᵀHz/2. It reads the lower triangle of H.
func (q *Form) addCurvature(h vec.Matrix, scale float64) {
	for j := range q.Basis.Dim() {
		floats.AddScaled(q.products(j)[:j], scale, h.Row(j)[:j])
		q.products(j)[j] += scale * h.Row(j)[j] / 2
	}
}

// padded returns a square of zeros, with rows as long as vector code needs.
func padded(w *work.Space, d int) vec.Matrix {
	return vec.Matrix{Values: w.Zeros(d * num.Pad(d)), Rows: d, Cols: num.Pad(d), Stride: num.Pad(d)}
}

// expectation returns the form's mean under its basis's normal law.
func (q *Form) expectation() float64 {
	sum := q.Terms[0]
	for j := range q.Basis.Dim() {
		sum += q.products(j)[j]
	}
	return sum
}

// AddTo adds the form at each point to dst.
func (q *Form) AddTo(w *work.Space, dst []float64, u loss.Points) {
	defer w.Release(w.Mark())
	d := q.Basis.Dim()
	triangle := w.Zeros(d * d)
	for j := range d {
		copy(triangle[j*d:], q.products(j))
	}
	sum := q.Basis.Quadratic(w, u, q.slope(), triangle)
	vec.Affine(sum, sum, 1, q.Terms[0])
	vec.Add(dst, dst, sum)
}

// Add adds scale times a form in another basis, exactly. That one's coordinates are c + Rz, so its curvature H
// becomes RᵀHR, and its slope g becomes Rᵀ(g + Hc).
func (q *Form) Add(w *work.Space, other *Form, scale float64) {
	defer w.Release(w.Mark())
	d := q.Basis.Dim()
	c, h, r := floats.SubTo(w.Take(d), q.Basis.Mean, other.Basis.Mean), other.curvature(w), other.Basis.Ratio(w, q.Basis)
	other.Basis.Solve(c)
	slope := w.Clone(other.slope())
	for j := range d {
		slope[j] += floats.Dot(h.Row(j)[:d], c)
	}
	q.Terms[0] += scale * (other.Terms[0] + (floats.Dot(other.slope(), c)+floats.Dot(slope, c))/2)
	for k := range d {
		q.slope()[k] += scale * floats.Dot(r.Parameter(k), slope)
	}
	rT, half := vec.Matrix{Values: r.Values, Rows: d, Cols: d, Stride: d}, padded(w, d)
	vec.Product(half.Values, nil, rT, h)
	transpose(h, half, d, d)
	vec.Product(half.Values, nil, rT, h)
	q.addCurvature(half, scale)
}

// transpose sets dst to the transpose of the first rows and columns of src.
func transpose(dst, src vec.Matrix, rows, columns int) {
	for i := range rows {
		for j, x := range src.Values[i*src.Stride:][:columns] {
			dst.Values[j*dst.Stride+i] = x
		}
	}
}

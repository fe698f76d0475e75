package quadratic

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/work"
)

// addGaussian adds scale times W·log(σ√(2π)) + ‖R·(β, −1)‖²/(2σ²), in closed form. The coordinates are β and then log σ,
// and R is square, row after row.
//
// With log σ = m + l·z and R·(β, −1) = r + Az, the factor 1/σ² shifts the mean of z to −2l. So let ρ = r − 2Al,
// g = Aᵀρ, S = ‖ρ‖² + ‖A‖² and K = exp(2‖l‖² − 2m). The second term's mean is KS/2, its mean slope K(g − Sl), and its
// mean curvature K(AᵀA − 2glᵀ − 2lgᵀ + 2Sllᵀ).
func (q *Form) addGaussian(w *work.Space, r []float64, weight, scale float64) {
	defer w.Release(w.Mark())
	d := q.Basis.Dim()
	m, l, factor := q.Basis.Mean[d-1], q.Basis.Row(d-1), padded(w, d)
	for j := range d - 1 {
		copy(factor.Row(j), q.Basis.Row(j))
	}
	a, aT, h := padded(w, d), padded(w, d), padded(w, d)
	vec.Product(a.Values, nil, vec.Matrix{Values: r, Rows: d, Cols: d, Stride: d}, factor)
	transpose(aT, a, d, d)
	aT.Cols = d
	vec.Product(h.Values, nil, aT, a)

	g, squares := w.Zeros(d), vec.Dot(a.Values, a.Values)
	for i := range d {
		rho := floats.Dot(r[i*d:][:d-1], q.Basis.Mean[:d-1]) - r[i*d+d-1] - 2*floats.Dot(a.Row(i)[:d], l)
		floats.AddScaled(g, rho, a.Row(i)[:d])
		squares += num.Square(rho)
	}
	k, trace := math.Exp(2*floats.Dot(l, l)-2*m), 0.0
	for j := range d {
		floats.AddScaled(h.Row(j)[:d], 2*(squares*l[j]-g[j]), l)
		floats.AddScaled(h.Row(j)[:d], -2*l[j], g)
		q.slope()[j] += scale * (weight*l[j] + k*(g[j]-squares*l[j]))
		trace += h.Row(j)[j]
	}
	q.Terms[0] += scale * (weight*(m+math.Log(2*math.Pi)/2) + k*(squares-trace)/2)
	q.addCurvature(h, scale*k)
}

package conjugate

import (
	"math"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// Near returns the model whose coefficients have normal priors with the quartiles of these, and all of its priors.
// It returns nil if the loss is not Gaussian, or a coefficient is bounded.
func Near(l loss.Loss, priors []prior.Prior) (*Model, []prior.Prior) {
	const quartiles = 1.349 // The width between a standard normal law's.
	laws := append([]prior.Prior(nil), priors...)
	for j, law := range priors[:len(priors)-1] {
		if low, high := law.Support(); !num.Finite(low) && !num.Finite(high) {
			laws[j] = prior.Normal(law.Quantile(0.5), smc.PriorWidth(law)/quartiles)
		}
	}
	return New(l, laws), laws
}

// A funnel is the chart in which the model's coefficients are standard normal, whatever the sd. With few rows for each
// coefficient the sd is uncertain, and their spread follows it: no one proposal then suits both the neck and the mouth.
type funnel struct {
	*Model
	diagonal
}

// Funnel returns that of a statistic's α-posterior. It suits the posterior under priors that are [Near] the model's too.
func (m *Model) Funnel(w *work.Space, statistic []float64, alpha float64) smc.Charter {
	return work.New(w, funnel{m, m.diagonalise(w, statistic, alpha)})
}

// Chart implements [smc.Charter].
func (f *funnel) Chart(*work.Space, loss.Points) smc.Chart { return f }

// Straighten implements [smc.Chart].
func (f *funnel) Straighten(w *work.Space, u loss.Points) (v loss.Points, logJacobian []float64) {
	p, standard := len(f.coefficients), w.PointsLike(u)
	for j, law := range f.coefficients {
		mean, scale, _ := law.Gaussian()
		vec.Affine(standard.Parameter(j), u.Parameter(j), 1/scale, -mean/scale)
	}
	v = w.PointsLike(u)
	copy(v.Parameter(p), u.Parameter(p))
	vec.Product(v.Values, nil, vec.Matrix{Values: f.rotation.Values, Rows: p, Cols: p, Stride: p}, rowsOf(standard, p))
	return v, f.given(w, u.Parameter(p), func(k int, mean, sd []float64) {
		vec.Sub(v.Parameter(k), v.Parameter(k), mean)
		vec.Div(v.Parameter(k), v.Parameter(k), sd)
	})
}

// Bend implements [smc.Chart].
func (f *funnel) Bend(w *work.Space, v loss.Points) (u loss.Points, logJacobian []float64) {
	p, gamma := len(f.coefficients), w.PointsLike(v)
	logJacobian = f.given(w, v.Parameter(p), func(k int, mean, sd []float64) { vec.MulAdd(gamma.Parameter(k), v.Parameter(k), sd, mean) })
	u = w.PointsLike(v)
	copy(u.Parameter(p), v.Parameter(p))
	for j, law := range f.coefficients {
		mean, scale, _ := law.Gaussian()
		vec.Product(u.Parameter(j), nil, vec.Matrix{Values: w.Point(f.rotation, j), Rows: 1, Cols: p}, rowsOf(gamma, p))
		vec.Affine(u.Parameter(j), u.Parameter(j), scale, mean)
	}
	return u, logJacobian
}

func rowsOf(u loss.Points, n int) vec.Matrix {
	return vec.Matrix{Values: u.Values, Rows: n, Cols: u.N, Stride: u.N}
}

// given visits the law of each γₖ at some coordinates of the sd, and returns the log Jacobian. Given the sd s, γₖ is
// normal, with variance v = 1/(1 + σₖ²/s²) and mean v·σₖ·aₖ/s².
func (f *funnel) given(w *work.Space, u []float64, visit func(k int, mean, sd []float64)) (logJacobian []float64) {
	logJacobian = w.Zeros(len(u))
	defer w.Release(w.Mark())
	s, ratio, mean, sd, ones := w.Take(len(u)), w.Take(len(u)), w.Take(len(u)), w.Take(len(u)), w.Take(vec.Lanes)
	vec.Fill(ones, 1)
	f.sd.Constrain(s, u)
	for k, singular := range f.singular {
		vec.Fill(ratio, singular)
		vec.Div(ratio, ratio, s)
		vec.MulAdd(sd, ratio, ratio, ones)
		vec.Div(sd, ones, sd)
		vec.Mul(ratio, ratio, sd)
		vec.Fill(mean, f.along[k])
		vec.Div(mean, mean, s)
		vec.Mul(mean, mean, ratio)
		vec.Sqrt(sd, sd)
		visit(k, mean, sd)
		_, scale, _ := f.coefficients[k].Gaussian()
		vec.Log(sd, sd)
		vec.Affine(sd, sd, 1, math.Log(scale))
		vec.Add(logJacobian, logJacobian, sd)
	}
	return logJacobian
}

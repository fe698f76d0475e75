package smc

import (
	"math"
	"math/rand/v2"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// An independent proposal is a Student-t law with a given mean and shape.
type independent struct{ fitted Whitening }

// freedom returns the Student-t law's degrees of freedom. They grow with the dimension, so that
// its spread of radii stays near a normal law's.
func (q *independent) freedom() float64 { return float64(8 + 2*q.fitted.Dim()) }

// draw fills u with proposals, and returns their log densities.
//
// The second half reuses the first half's normal draws. They are negated, which steadies the mean,
// and staggered, so that they still add to what is known of the covariance.
func (q *independent) draw(w *work.Space, rng *rand.Rand, u loss.Points) []float64 {
	half, z, stretch := u.N/2, w.PointsLike(u), w.Take(u.N)
	drawGammas(rng, stretch[:half], q.freedom()/2)
	for i, g := range stretch[:half] {
		stretch[i] = math.Sqrt(q.freedom() / 2 / g)
		stretch[half+i] = -stretch[i]
	}
	for j := range q.fitted.Dim() {
		drawNormals(rng, z.Parameter(j), j)
		vec.Mul(z.Parameter(j), z.Parameter(j), stretch)
	}
	q.fitted.ColourInto(w, u, z)
	return q.logDensity(w, z)
}

// nudge fills u with proposals near some whitened points, which it overwrites, and returns their log densities. A proposal is
// ρ·z + √(1 − ρ²)·√s·ξ, with ξ normal and s the Student-t law's scale given z. That is a preconditioned Crank–Nicolson step
// (Cotter et al. 2013). It is reversible under the law, so it is accepted as an independent proposal is, but far more often.
func (q *independent) nudge(w *work.Space, rng *rand.Rand, u, z loss.Points, angle float64) []float64 {
	sin, cos := math.Sincos(angle)
	spread, gammas, noise := w.SquaredNorms(z), w.Take(u.N), w.Take(u.N)
	drawGammas(rng, gammas, (q.freedom()+float64(q.fitted.Dim()))/2)
	vec.Affine(spread, spread, sin*sin/2, sin*sin/2*q.freedom())
	vec.Div(spread, spread, gammas)
	vec.Sqrt(spread, spread)
	for j := range q.fitted.Dim() {
		drawNormals(rng, noise, j)
		vec.Affine(z.Parameter(j), z.Parameter(j), cos, 0)
		vec.AddProduct(z.Parameter(j), noise, spread)
	}
	q.fitted.ColourInto(w, u, z)
	return q.logDensity(w, z)
}

// drawNormals fills dst with normal draws. Those of the second half are the first half's, turned by so many places.
func drawNormals(rng *rand.Rand, dst []float64, turn int) {
	half := len(dst) / 2
	for i := range half {
		dst[i] = rng.NormFloat64()
	}
	copy(dst[half+copy(dst[half:], dst[turn:half]):], dst[:turn])
}

// logDensity returns the proposal's log density at some whitened points:
// Γ((ν + d)/2) / (Γ(ν/2)·(νπ)^(d/2)·det L) · (1 + ‖z‖²/ν)^(−(ν + d)/2).
func (q *independent) logDensity(w *work.Space, z loss.Points) []float64 {
	nu, d, logQ := q.freedom(), float64(q.fitted.Dim()), w.SquaredNorms(z)
	above, _ := math.Lgamma((nu + d) / 2)
	below, _ := math.Lgamma(nu / 2)
	vec.Affine(logQ, logQ, 1/nu, 1)
	vec.Log(logQ, logQ)
	vec.Affine(logQ, logQ, -(nu+d)/2, above-below-d/2*math.Log(nu*math.Pi)-q.fitted.LogVolume())
	return logQ
}

// drawGammas fills dst with draws from Gamma(shape, 1), for shape ≥ 1 (Marsaglia and Tsang 2000).
func drawGammas(rng *rand.Rand, dst []float64, shape float64) {
	d := shape - 1.0/3
	c := 1 / math.Sqrt(9*d)
	for i := 0; i < len(dst); {
		x := rng.NormFloat64()
		root := 1 + c*x
		v, u := root*root*root, num.Uniform(rng.Uint64())
		if v > 0 && (u < 1-0.0331*x*x*x*x || math.Log(u) < x*x/2+d*(1-v+math.Log(v))) {
			dst[i] = d * v
			i++
		}
	}
}

// proposeDifferences is differential evolution from past states (ter Braak and Vrugt 2008):
// next = now + γ·(a − b), for two random particles of start. As start is fixed, the proposal is symmetric
// and all particles may move at once. γ runs from 2.38/√(2d) down to a hundredth of that. One time in ten
// it is 1, which jumps between modes.
func proposeDifferences(rng *rand.Rand, next, now, start loss.Points) {
	scale := 1.68 / num.Sqrt(work.Dim(now))
	for i := range now.N {
		step := 1.0
		if rng.Float64() >= 0.1 {
			v := rng.Float64()
			step = scale * math.Exp(-2*math.Ln10*v*v)
		}
		a, b := rng.IntN(now.N), rng.IntN(now.N)
		for at := 0; at < len(now.Values); at += now.N {
			next.Values[at+i] = now.Values[at+i] + step*(start.Values[at+a]-start.Values[at+b])
		}
	}
}

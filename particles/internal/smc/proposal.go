package smc

import (
	"math"
	"math/rand/v2"
	"slices"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// An independent proposal is a Student-t law with the cloud's mean and covariance, except that free
// coordinates come from their priors.
type independent struct {
	kernel *Kernel
	fitted Whitening
	free   []int
}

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
		column := z.Parameter(j)
		for i := range half {
			column[i] = rng.NormFloat64()
		}
		copy(column[half+copy(column[half:], column[j:half]):], column[:j])
		vec.Mul(column, column, stretch)
	}
	for _, j := range q.free {
		q.drawFree(rng, z, j)
	}
	q.fitted.ColourInto(w, u, z)
	return q.logDensity(w, u, z)
}

// findFree looks for coordinates that are about as wide as their priors, given those before them.
// The rows leave these free, and no Student-t law fits a heavy-tailed prior.
func (q *independent) findFree() {
	for j, width := range q.kernel.widths {
		if q.fitted.Row(j)[j] > width/4 {
			q.free = append(q.free, j)
		}
	}
}

// drawFree sets whitened coordinate j so that, once coloured, it is a draw from its prior.
func (q *independent) drawFree(rng *rand.Rand, z loss.Points, j int) {
	column, row := z.Parameter(j), q.fitted.Row(j)
	for i := range column {
		column[i] = (q.kernel.priors[j].Draw(rng) - q.fitted.Mean[j]) / row[j]
	}
	for k := range j {
		vec.AddScaled(column, z.Parameter(k), -row[k]/row[j])
	}
}

// logDensity returns the proposal's log density at u, whose whitened points are z. Its Student-t part,
// of p coordinates, is Γ((ν + p)/2) / (Γ(ν/2)·(νπ)^(p/2)·det L) · (1 + ‖z‖²/ν)^(−(ν + p)/2).
func (q *independent) logDensity(w *work.Space, u, z loss.Points) []float64 {
	nu, p := q.freedom(), float64(q.fitted.Dim()-len(q.free))
	above, _ := math.Lgamma((nu + p) / 2)
	below, _ := math.Lgamma(nu / 2)
	logQ, constant := w.Zeros(z.N), above-below-p/2*math.Log(nu*math.Pi)
	for j := range q.fitted.Dim() {
		if !slices.Contains(q.free, j) {
			vec.AddProduct(logQ, z.Parameter(j), z.Parameter(j))
			constant -= math.Log(q.fitted.Row(j)[j])
		}
	}
	vec.Affine(logQ, logQ, 1/nu, 1)
	vec.Log(logQ, logQ)
	vec.Affine(logQ, logQ, -(nu+p)/2, constant)
	density := w.Take(z.N)
	for _, j := range q.free {
		q.kernel.priors[j].LogDensity(density, u.Parameter(j))
		vec.Add(logQ, logQ, density)
	}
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

// Package conjugate draws exactly from the posterior of a linear regression with normal errors and normal
// priors on its coefficients. Given the sd, the coefficients are normal. The sd's own law is then one
// integral, done on a grid, so that no mode or funnel can hide.
package conjugate

import (
	"errors"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// ErrImproper says that there is no posterior to draw from, as when every row is fitted without error.
var ErrImproper = errors.New("the sd has no proper posterior")

// A Model is a Gaussian loss with normal priors on its coefficients.
type Model struct {
	loss         loss.Gaussian
	coefficients []prior.Prior
	sd           prior.Prior
}

// New returns the model of a loss and its priors, or nil if they are not of that form.
func New(l loss.Loss, priors []prior.Prior) *Model {
	gaussian, ok := l.(loss.Gaussian)
	if !ok || priors == nil {
		return nil
	}
	m := &Model{gaussian, priors[:len(priors)-1], priors[len(priors)-1]}
	for _, p := range m.coefficients {
		if _, _, ok := p.Gaussian(); !ok {
			return nil
		}
	}
	if low, _ := m.sd.Support(); low < 0 {
		return nil
	}
	return m
}

// Draw fills a cloud with equally weighted draws from the α-posterior of a sufficient statistic, and sets
// its LogZ. It leaves the cloud's Potential to the caller.
func (m *Model) Draw(w *work.Space, rng *rand.Rand, c *smc.Cloud, statistic []float64, alpha float64) error {
	defer w.Release(w.Mark())
	r, p := m.diagonalise(w, statistic, alpha), len(m.coefficients)
	g := newGrid(w, func(dst, u []float64) { r.logMarginal(w, dst, u, m.sd) })
	logZ, ok := g.draw(w, rng, c.U.Parameter(p))
	if !ok {
		return ErrImproper
	}
	for i := range c.U.Values[:p*c.U.N] {
		c.U.Values[i] = rng.NormFloat64()
	}
	u, _ := (&funnel{m, r}).Bend(w, c.U)
	copy(c.U.Values, u.Values)
	c.Equalise()
	c.LogZ, c.Unmixed = logZ, false
	return nil
}

// A diagonal form has coordinates γ that make the prior N(0, I), and the summed α·loss
// exponent·log(s·√(2π)) + (rest² + Σ (aⱼ − σⱼ·γⱼ)²)/(2s²), where s is the sd.
type diagonal struct {
	singular, along []float64 // σ and a.
	rest            float64
	exponent        float64     // α times the total weight.
	rotation        loss.Points // Column j is the change in the standardised coefficients per unit of γⱼ.
	leastSD         float64     // An sd below this is rounding error.
}

// diagonalise takes the SVD of the statistic's triangular factor, with the coefficients standardised by their priors.
func (m *Model) diagonalise(w *work.Space, statistic []float64, alpha float64) diagonal {
	p := len(m.coefficients)
	d := p + 1
	factor := w.Zeros(d * d)
	weight := m.loss.Factor(factor, statistic)
	r := diagonal{singular: w.Zeros(p), along: w.Zeros(p), rotation: w.Points(p, p), exponent: alpha * weight}
	root, columns, target := math.Sqrt(alpha), w.Points(2*p, p), w.Take(d)
	for i := range d {
		target[i] = root * factor[i*d+p]
	}
	r.leastSD = 1e-13 * floats.Norm(target, 2) / math.Sqrt(r.exponent)
	for j, law := range m.coefficients {
		mean, sd, _ := law.Gaussian()
		for i := range j + 1 {
			columns.Parameter(j)[i] = root * factor[i*d+j] * sd
			target[i] -= root * factor[i*d+j] * mean
		}
		columns.Parameter(j)[p+j] = 1
	}
	orthogonalise(w, columns, p)
	for j := range p {
		column := columns.Parameter(j)
		copy(r.rotation.Parameter(j), column[p:])
		if r.singular[j] = floats.Norm(column[:p], 2); r.singular[j] > 0 {
			floats.Scale(1/r.singular[j], column[:p])
			r.along[j] = floats.Dot(column[:p], target[:p])
			floats.AddScaled(target[:p], -r.along[j], column[:p])
		}
	}
	r.rest = floats.Norm(target, 2)
	return r
}

// logMarginal sets dst to the log of Z times the posterior density of the sd's coordinate u.
// Integrating out γⱼ leaves the factor exp(−aⱼ²/(2(s² + σⱼ²))) / √(1 + σⱼ²/s²).
func (r *diagonal) logMarginal(w *work.Space, dst, u []float64, law prior.Prior) {
	defer w.Release(w.Mark())
	sd, logs := w.Take(len(u)), w.Take(len(u))
	law.Constrain(sd, u)
	vec.Log(dst, sd)
	for i, s := range sd {
		dst[i] = -r.exponent*(dst[i]+math.Log(2*math.Pi)/2) - num.Square(r.rest/s)/2
		if s < r.leastSD {
			dst[i] = math.Inf(-1)
		}
	}
	for j, singular := range r.singular {
		for i, s := range sd {
			logs[i] = 1 + num.Square(singular/s)
			dst[i] -= num.Square(r.along[j]/s) / logs[i] / 2
		}
		vec.Log(logs, logs)
		vec.AddScaled(dst, logs, -0.5)
	}
	law.LogDensity(logs, u)
	vec.Add(dst, dst, logs)
	num.ReplaceNonFinite(dst, math.Inf(-1))
}

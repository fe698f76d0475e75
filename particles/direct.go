package particles

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/loss"
)

// canDrawDirectly reports whether the coefficients are normal given the sd. Then
// the sd's own law is one integral, and no mode or funnel can hide.
func canDrawDirectly(cfg Config) bool {
	if _, ok := cfg.Loss.(loss.Gaussian); !ok || cfg.Priors == nil {
		return false
	}
	last := len(cfg.Priors) - 1
	for _, p := range cfg.Priors[:last] {
		if _, _, ok := p.Gaussian(); !ok {
			return false
		}
	}
	low, _ := cfg.Priors[last].Support()
	return low >= 0
}

// A regression is a Gaussian loss in coordinates γ that make the prior N(0, I) and
// the summed α·loss, apart from its log sd, (rest² + Σ (along_j − singular_j·γ_j)²) / (2·sd²).
type regression struct {
	singular, along []float64
	rest            float64
	rotation        matrix  // Column j is the change in the standardised coefficients per unit of γ_j.
	exponent        float64 // α times the total weight
	floor           float64 // An sd below this is rounding error.
}

func (w *worker) regression() regression {
	d, p := w.d, w.d-1
	factor := w.floats(d * d)
	weight := w.cfg.Loss.(loss.Gaussian).Factor(factor, w.tally.statistic)
	r := regression{singular: w.floats(p), along: w.floats(p), rotation: w.matrix(p, p), exponent: w.alpha * weight}
	root, columns, target := math.Sqrt(w.alpha), w.matrix(2*p, p), w.take(d)
	for i := range d {
		target[i] = root * factor[i*d+p]
	}
	r.floor = 1e-13 * floats.Norm(target, 2) / math.Sqrt(r.exponent)
	for j := range p {
		mean, sd, _ := w.cfg.Priors[j].Gaussian()
		for i := range j + 1 {
			columns.Parameter(j)[i] = root * factor[i*d+j] * sd
			target[i] -= root * factor[i*d+j] * mean
		}
		columns.Parameter(j)[p+j] = 1
	}
	w.orthogonalise(columns, p)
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

// logMarginal sets dst to the log posterior density of the sd's coordinate, times Z.
func (w *worker) logMarginal(dst, u []float64, r *regression) {
	defer w.release(w.used)
	sd, logs, law := w.take(len(u)), w.take(len(u)), w.cfg.Priors[w.d-1]
	law.Constrain(sd, u)
	vec.Log(dst, sd)
	for i, s := range sd {
		dst[i] = -r.exponent*(dst[i]+math.Log(2*math.Pi)/2) - square(r.rest/s)/2
		if s < r.floor {
			dst[i] = math.Inf(-1)
		}
	}
	for j, singular := range r.singular {
		for i, s := range sd {
			logs[i] = 1 + square(singular/s)
			dst[i] -= square(r.along[j]/s) / logs[i] / 2
		}
		vec.Log(logs, logs)
		vec.AddScaled(dst, logs, -0.5)
	}
	law.LogDensity(logs, u)
	vec.Add(dst, dst, logs)
	replaceNonFinite(dst, math.Inf(-1))
}

// drawDirectly replaces the cloud by exact draws. It returns false if there is no
// proper posterior, as when every row is fitted without error.
func (w *worker) drawDirectly() bool {
	defer w.release(w.used)
	r, c, p := w.regression(), &w.cloud, w.d-1
	g := w.newGrid(func(dst, u []float64) { w.logMarginal(dst, u, &r) })
	logZ, ok := g.draw(w, c.u.Parameter(p))
	if !ok {
		return false
	}
	sd, gamma := w.take(c.u.N), w.take(c.u.N)
	w.cfg.Priors[p].Constrain(sd, c.u.Parameter(p))
	clear(c.u.Values[:p*c.u.N])
	for k, singular := range r.singular {
		for i, s := range sd {
			variance := 1 / (1 + square(singular/s))
			gamma[i] = r.along[k]/s*(singular/s*variance) + math.Sqrt(variance)*w.rng.NormFloat64()
		}
		for j, share := range r.rotation.Parameter(k) {
			vec.AddScaled(c.u.Parameter(j), gamma, share)
		}
	}
	for j := range p {
		mean, scale, _ := w.cfg.Priors[j].Gaussian()
		vec.Affine(c.u.Parameter(j), c.u.Parameter(j), scale, mean)
	}
	c.equalise()
	c.logZ, c.unmixed = logZ, false
	w.evaluate(c.loss, c.u, &w.tally)
	return w.sound()
}

func square(x float64) float64 { return x * x }

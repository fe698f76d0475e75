package particles

import (
	"math"
	"slices"

	"example.com/gibbs/internal/vec"
)

// freedom is that of the Student-t law from which fresh proposals come.
func (m *mover) freedom() float64 { return float64(8 + 2*m.d) }

// proposeAfresh draws from a Student-t law fitted to the cloud, or for free
// coordinates from their priors, and returns the log densities. The second half reuses the first half's normal draws, negated,
// which steadies the mean; and staggered, so that it still adds to what is known
// of the covariance.
func (m *mover) proposeAfresh(u matrix) []float64 {
	half, z := u.N/2, matrix{Values: m.take(len(u.Values)), N: u.N}
	stretch := m.take(u.N)
	m.gammas(stretch[:half], m.freedom()/2)
	for i, g := range stretch[:half] {
		stretch[i] = math.Sqrt(m.freedom() / 2 / g)
		stretch[half+i] = -stretch[i]
	}
	for j := range m.d {
		column := z.Parameter(j)
		for i := range half {
			column[i] = m.rng.NormFloat64()
		}
		copy(column[half+copy(column[half:], column[j:half]):], column[:j])
		vec.Mul(column, column, stretch)
	}
	for _, j := range m.free {
		m.drawFree(z, j)
	}
	m.colour(m.frame, u, z)
	return m.logProposal(u, z)
}

// findFree looks for coordinates that are about as wide as their priors, given those
// before them. The rows leave these free, and no Student-t law fits a heavy-tailed prior.
func (m *mover) findFree() {
	for j, width := range m.priorWidths {
		if m.frame.row(j)[j] > width/4 {
			m.free = append(m.free, j)
		}
	}
}

// drawFree sets whitened coordinate j so that, once coloured, it is a draw from its prior.
func (m *mover) drawFree(z matrix, j int) {
	column, row := z.Parameter(j), m.frame.row(j)
	for i := range column {
		column[i] = (m.cfg.Priors[j].Draw(&m.rng) - m.frame.mean[j]) / row[j]
	}
	for k := range j {
		vec.AddScaled(column, z.Parameter(k), -row[k]/row[j])
	}
}

// logProposal returns the log density of proposeAfresh at u, whose whitened points are z.
func (m *mover) logProposal(u, z matrix) []float64 {
	nu, d := m.freedom(), float64(m.d-len(m.free))
	above, _ := math.Lgamma((nu + d) / 2)
	below, _ := math.Lgamma(nu / 2)
	logQ, constant := m.floats(z.N), above-below-d/2*math.Log(nu*math.Pi)
	for j := range m.d {
		if !slices.Contains(m.free, j) {
			vec.AddProduct(logQ, z.Parameter(j), z.Parameter(j))
			constant -= math.Log(m.frame.row(j)[j])
		}
	}
	vec.Affine(logQ, logQ, 1/nu, 1)
	vec.Log(logQ, logQ)
	vec.Affine(logQ, logQ, -(nu+d)/2, constant)
	density := m.take(z.N)
	for _, j := range m.free {
		m.cfg.Priors[j].LogDensity(density, u.Parameter(j))
		vec.Add(logQ, logQ, density)
	}
	return logQ
}

// gammas fills dst with draws from Gamma(shape, 1), for shape ≥ 1 (Marsaglia and Tsang).
func (w *worker) gammas(dst []float64, shape float64) {
	d := shape - 1.0/3
	c := 1 / math.Sqrt(9*d)
	for i := 0; i < len(dst); {
		x := w.rng.NormFloat64()
		root := 1 + c*x
		v, u := root*root*root, uniform(w.source.Uint64())
		if v > 0 && (u < 1-0.0331*x*x*x*x || math.Log(u) < x*x/2+d*(1-v+math.Log(v))) {
			dst[i] = d * v
			i++
		}
	}
}

// proposeDifferences steps each particle along the difference of two others, as
// they stood at the start (differential evolution). Steps come on many scales; a
// whole difference jumps between modes.
func (m *mover) proposeDifferences(u, start matrix) {
	scale := 1.68 / math.Sqrt(float64(m.d))
	for i := range u.N {
		step := 1.0
		if m.rng.Float64() >= 0.1 {
			v := m.rng.Float64()
			step = scale * math.Exp(-2*math.Ln10*v*v)
		}
		a, b := m.rng.IntN(u.N), m.rng.IntN(u.N)
		for at := 0; at < len(u.Values); at += u.N {
			u.Values[at+i] = m.now.u.Values[at+i] + step*(start.Values[at+a]-start.Values[at+b])
		}
	}
}

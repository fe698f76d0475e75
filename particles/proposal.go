package particles

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/vec"
)

// freedom is that of the Student-t law from which fresh proposals come.
func (m *mover) freedom() float64 { return float64(8 + 2*m.d) }

// proposeAfresh draws from a Student-t law fitted to the cloud, and returns the
// log densities. The second half reuses the first half's normal draws, negated,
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
	m.colour(m.frame, u, z)
	return m.studentLogDensity(z)
}

// studentLogDensity returns the log density of proposeAfresh at whitened points.
func (m *mover) studentLogDensity(z matrix) []float64 {
	nu, d := m.freedom(), float64(m.d)
	above, _ := math.Lgamma((nu + d) / 2)
	below, _ := math.Lgamma(nu / 2)
	logQ := m.take(z.N)
	squaredNorms(logQ, z)
	vec.Affine(logQ, logQ, 1/nu, 1)
	vec.Log(logQ, logQ)
	vec.Affine(logQ, logQ, -(nu+d)/2, above-below-d/2*math.Log(nu*math.Pi)-m.frame.logDeterminant())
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

// proposeFromPrior redraws coordinate j from its prior, and carries the others along
// by their regression on it. This mixes a parameter that the rows leave free, however
// heavy its prior's tails. It returns the log Hastings ratios.
func (m *mover) proposeFromPrior(u matrix, j int) []float64 {
	law, now, drawn := m.path.to.laws[j], m.now.u.Parameter(j), u.Parameter(j)
	for i := range drawn {
		drawn[i] = law.Draw(&m.rng)
	}
	hastings, change := m.take(u.N), m.take(u.N)
	law.LogDensity(hastings, now)
	law.LogDensity(change, drawn)
	vec.Sub(hastings, hastings, change)
	vec.Sub(change, drawn, now)
	for k := range m.d {
		if shared := min(j, k) + 1; k != j {
			covariance := floats.Dot(m.frame.row(j)[:shared], m.frame.row(k)[:shared])
			copy(u.Parameter(k), m.now.u.Parameter(k))
			vec.AddScaled(u.Parameter(k), change, covariance/square(m.frame.sd(j)))
		}
	}
	return hastings
}

package particles

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/vec"
)

const (
	maxSweeps  = 30
	maxRepeats = 10
)

// refresh resamples the cloud and moves it at β, again and again while it is
// still catching up with its target. It returns false if the cloud has collapsed.
func (w *worker) refresh(c *cloud, now walkers, p *path, beta float64) bool {
	for range maxRepeats {
		used := w.used
		m := mover{worker: w, cloud: c, now: now, path: *p, beta: beta, frame: w.frameOf(c)}
		if m.frame.collapsed() {
			return false
		}
		m.resample()
		lagging := m.move()
		p.moves -= 1 + m.sweeps/10
		w.release(used)
		if !lagging {
			return true
		}
	}
	c.unmixed = true
	return true
}

// stir moves the main cloud, whatever its weights.
func (w *worker) stir() bool {
	defer w.release(w.used)
	c, p := &w.cloud, w.stay()
	return w.refresh(c, walkers{c.u, c.loss, w.floats(c.u.N)}, &p, 0)
}

// A mover runs Metropolis sweeps over a cloud, at one point of a path.
type mover struct {
	*worker
	cloud  *cloud
	now    walkers
	path   path
	beta   float64
	frame  frame // taken before resampling, and fixed throughout
	free   []int // Coordinates that fresh proposals draw from their priors.
	sweeps int
}

func (m *mover) resample() {
	defer m.release(m.used)
	n := m.now.u.N
	m.parents = slices.Grow(m.parents[:0], n)[:n]
	systematic(m.weights(m.cloud), n, m.rng.Float64(), func(k, index int) { m.parents[k] = index })
	old := m.take(n)
	for j := range m.d + 2 {
		column := m.now.column(j)
		copy(old, column)
		for k, parent := range m.parents {
			column[k] = old[parent]
		}
	}
	m.cloud.equalise()
}

// move sweeps until the particles have forgotten where they began. It reports
// whether the cloud was lagging: whether its coordinates or its log density shifted.
func (m *mover) move() (lagging bool) {
	n := m.now.u.N
	logT, whitening, z := m.logDensity(m.now), m.whitening(m.frame), matrix{Values: m.take(n * m.d), N: n}
	m.apply(whitening, z, m.now.u)
	density := matrix{Values: logT, N: n}
	startU, startZ, startDensity := m.clone(m.now.u.Values), m.mark(z), m.mark(density)
	next := walkers{m.matrix(n, m.d), m.take(n), m.take(n)}
	noise := max(0.1, 4.5/sqrt(n)) // Chance explains a correlation below this.

	m.cloud.unmixed = true
	taken, correlations := 0, m.take(m.d+1) // Of the last fresh proposals, so many were taken.
	for ; m.sweeps < maxSweeps && m.cloud.unmixed; m.sweeps++ {
		used := m.used
		if taken >= n/4 || m.sweeps%4 == 0 || m.sweeps == 1 && m.free != nil {
			before := taken
			taken = m.sweepAfresh(next, logT, z)
			// If the first sweep fits poorly, the second tries the priors, and the better way stays.
			if m.sweeps == 0 && taken < n/2 {
				m.findFree()
			} else if m.sweeps == 1 && m.free != nil && taken < before {
				m.free, taken = nil, before
			}
		} else {
			m.proposeDifferences(next.u, matrix{Values: startU, N: n})
			m.accept(next, logT, m.assess(next), m.floats(n))
		}
		m.release(used)

		m.apply(whitening, z, m.now.u)
		m.correlate(correlations[:m.d], z, startZ)
		m.correlate(correlations[m.d:], density, startDensity)
		m.cloud.unmixed = floats.Max(correlations) >= noise
	}
	return m.shifted(density, startDensity, noise) || m.shifted(z, startZ, noise)
}

// sweepAfresh offers each particle an independent proposal, and counts those taken.
func (m *mover) sweepAfresh(next walkers, logT []float64, z matrix) int {
	nextLogQ := m.proposeAfresh(next.u)
	nextLogT := m.assess(next)
	if m.sweeps == 0 || m.sweeps == 1 && m.free != nil {
		m.estimateLogZ(nextLogT, nextLogQ)
	}
	hastings := m.logProposal(m.now.u, z)
	vec.Sub(hastings, hastings, nextLogQ)
	return m.accept(next, logT, nextLogT, hastings)
}

// assess evaluates proposals, and returns their log density.
func (m *mover) assess(x walkers) []float64 {
	m.evaluate(x.base, x.u, &m.path.base)
	m.evaluate(x.added, x.u, &m.path.added)
	return m.logDensity(x)
}

// logDensity returns the path's log density at β. It mixes the two ends term by
// term, so that a huge old loss does not round away a small new one.
func (m *mover) logDensity(x walkers) []float64 {
	p, logT := &m.path, m.take(x.u.N)
	vec.Affine(logT, x.base, -(1-m.beta)*p.from.alpha-m.beta*p.to.alpha*p.carry, 0)
	vec.AddScaled(logT, x.added, -m.beta*p.to.alpha)
	if p.from.sharesBase(p.to) {
		m.addLogBase(logT, x.u, p.to, 1)
	} else {
		m.addLogBase(logT, x.u, p.from, 1-m.beta)
		m.addLogBase(logT, x.u, p.to, m.beta)
	}
	replaceNonFinite(logT, math.Inf(-1))
	return logT
}

// accept takes each proposal with the Metropolis–Hastings probability, and counts them.
func (m *mover) accept(next walkers, logT, nextLogT, hastings []float64) (accepted int) {
	taken, ratio := m.take(len(logT)), m.take(len(logT))
	for i := range taken {
		taken[i] = uniform(m.source.Uint64())
	}
	vec.Log(taken, taken)
	vec.Sub(ratio, nextLogT, logT)
	vec.Add(ratio, ratio, hastings)
	vec.AtMost(taken, taken, ratio)
	vec.Select(logT, taken, nextLogT, logT)
	for j := range m.d + 2 {
		vec.Select(m.now.column(j), taken, next.column(j), m.now.column(j))
	}
	return int(vec.Sum(taken))
}

// estimateLogZ reads fresh proposals as an importance sample. A good one replaces
// the running product of mean weights, whose errors would pile up for ever.
func (m *mover) estimateLogZ(logT, logQ []float64) {
	n, logW := float64(len(logT)), m.take(len(logT))
	vec.Sub(logW, logT, logQ)
	if logSum, ess := m.normalise(logW); ess > n/32 {
		m.cloud.logZ = logSum - math.Log(n)
	}
}

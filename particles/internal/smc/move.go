package smc

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

const (
	maxSweeps     = 30 // In one move.
	maxRepeats    = 10 // Moves at one β, while the cloud is still catching up with its target.
	sweepsPerMove = 10 // So many sweeps count as one more move of a path's budget.
)

// ManyCoordinates is the most for which a random walk mixes within the sweeps of one move.
const ManyCoordinates = 16

// The correlations with their starts from which particles that have used all their sweeps count as unmixed.
// Below them a cloud is still a fair sample, only a smaller one. Particles seldom change modes, so a coordinate
// may keep more of its past than the density, which shows how well they move within one.
const (
	stuckCoordinate = 0.85
	stuckDensity    = 0.5
	stuckInLeap     = 0.3 // For a coordinate. A leap starts too narrow if anything, and only moves can widen it.
)

// A Kernel moves particles by Metropolis–Hastings sweeps, with proposals that adapt to the cloud.
type Kernel struct{ priors []prior.Prior }

// NewKernel returns the kernel for parameters with these priors.
func NewKernel(priors []prior.Prior) Kernel { return Kernel{priors} }

// PriorWidth returns a prior's interquartile range, in its coordinate.
func PriorWidth(law prior.Prior) float64 {
	return law.Coordinate(law.Quantile(0.75)) - law.Coordinate(law.Quantile(0.25))
}

// Rejuvenate resamples and moves a cloud at its own target, whatever its weights.
func (k *Kernel) Rejuvenate(w *work.Space, rng *rand.Rand, c *Cloud, t Target, potential Potential, charter Charter) error {
	if c.IsPilot() { // It has no past to forget.
		return nil
	}
	defer w.Release(w.Mark())
	path := Path{From: t, To: t, Base: potential, Added: Zero{}, Carry: 1, Charter: charter}
	_, err := k.resampleMove(w, rng, c, particles{c.U, c.Potential, w.Zeros(c.U.N)}, path, 0)
	return err
}

// resampleMove resamples the cloud and moves it at β (Gilks and Berzuini 2001), again and again while it
// is still catching up with its target. It returns how many moves of the budget that has spent.
func (k *Kernel) resampleMove(w *work.Space, rng *rand.Rand, c *Cloud, now particles, path Path, beta float64) (spent int, err error) {
	defer w.Release(w.Mark())
	used := straighten(w, c, path.Charter)
	spent, err = k.repeatMoves(w, rng, c, now, path, beta, used)
	if used != nil {
		u, _ := used.bend(w, c.U)
		copy(c.U.Values, u.Values)
	}
	return spent, err
}

// repeatMoves is resampleMove on a cloud that is in the coordinates of some charts, which may be none.
func (k *Kernel) repeatMoves(w *work.Space, rng *rand.Rand, c *Cloud, now particles, path Path, beta float64, used charts) (spent int, err error) {
	for range maxRepeats {
		mark := w.Mark()
		fitted := Whiten(w, c)
		if fitted.Collapsed() {
			return spent, ErrCollapsed
		}
		if path.shape.Mean != nil && used == nil {
			fitted = path.shape
		} else if path.shape.Mean != nil && c.Dim() > ManyCoordinates { // The cloud's own covariance is then too noisy.
			if marginals, ok := used[0].(*copula); ok {
				fitted = marginals.shapeOf(w, path.shape)
			}
		}
		resample(w, rng, c, now)
		m := move{w: w, rng: rng, cloud: c, now: now, path: path, beta: beta, charts: used, proposal: independent{fitted: fitted}}
		sweeps, lagging := m.run()
		spent += 1 + sweeps/sweepsPerMove
		w.Release(mark)
		if c.Unmixed && path.shape.Mean != nil {
			return spent, ErrBudget
		} else if !lagging {
			return spent, nil
		}
	}
	c.Unmixed = true
	return spent, nil
}

// resample replaces the particles, whose weights are the cloud's, by equally weighted ones.
func resample(w *work.Space, rng *rand.Rand, c *Cloud, x particles) {
	defer w.Release(w.Mark())
	n := x.u.N
	parents, old := w.Ints(n), w.Take(n)
	Systematic(c.Weights(w), n, rng.Float64(), func(k, index int) { parents[k] = index })
	for j := range x.columns() {
		column := x.column(j)
		copy(old, column)
		for k, parent := range parents {
			column[k] = old[parent]
		}
	}
	c.Equalise()
}

// A move is a run of Metropolis sweeps over an equally weighted cloud, at one point of a path.
type move struct {
	w        *work.Space
	rng      *rand.Rand
	path     Path
	beta     float64
	charts   charts      // The particles are in their coordinates.
	proposal independent // Fitted before resampling, and fixed throughout.

	cloud      *Cloud
	now, next  particles // The cloud's, and room for proposals.
	logDensity []float64 // At now.
	angle      float64   // That of the next nudge.
}

// run sweeps until the particles have forgotten where they began: until no whitened coordinate, nor the
// log density, is correlated with its first value. The cloud was lagging if any of those has shifted.
func (m *move) run() (sweeps int, lagging bool) {
	w, n, d := m.w, m.now.u.N, m.cloud.Dim()
	m.logDensity, m.next = m.densityAt(m.now, false), particles{w.Points(n, d), w.Take(n), w.Take(n)}
	whiten, z := m.proposal.fitted.inverse(w), w.PointsLike(m.now.u)
	whiten.apply(w, z, m.now.u)
	density, startU := loss.Points{Values: m.logDensity, N: n}, loss.Points{Values: w.Clone(m.now.u.Values), N: n}
	startZ, startDensity := newBaseline(w, z), newBaseline(w, density)
	noise := max(0.1, 4.5/num.Sqrt(n)) // Chance explains a correlation below this.

	remembers := true
	accepted := 0 // In the last sweep of independent proposals.
	correlations := w.Take(d + 1)
	for m.angle = 0.7; sweeps < maxSweeps && remembers; sweeps++ {
		mark := w.Mark()
		switch {
		case accepted >= n/4 || sweeps%4 == 0: // Independent proposals go on while a quarter are accepted.
			accepted = m.independentSweep(z, sweeps == 0)
		case sweeps%4 == 2 && d > 2 && m.charts != nil && m.path.Charter == nil:
			m.stretchSweep()
		case m.path.shape.Mean != nil || d > ManyCoordinates:
			m.nudgeSweep(z)
		default:
			proposeDifferences(m.rng, m.next.u, m.now.u, startU)
			m.accept(m.evaluateNext(), w.Zeros(n))
		}
		w.Release(mark)

		whiten.apply(w, z, m.now.u)
		startZ.correlate(w, correlations[:d], z)
		startDensity.correlate(w, correlations[d:], density)
		remembers = floats.Max(correlations) >= noise
	}
	stuck := stuckCoordinate
	if m.path.shape.Mean != nil {
		stuck = stuckInLeap
	}
	m.cloud.Unmixed = remembers && (floats.Max(correlations[:d]) >= stuck || correlations[d] >= stuckDensity)
	return sweeps, startDensity.shifted(w, density, noise) || startZ.shifted(w, z, noise)
}

// independentSweep offers each particle, whitened in z, an independent proposal, and counts those accepted.
func (m *move) independentSweep(z loss.Points, estimateLogZ bool) int {
	nextLogQ := m.proposal.draw(m.w, m.rng, m.next.u)
	nextLogDensity := m.evaluateNext()
	if estimateLogZ {
		m.estimateLogZ(nextLogDensity, nextLogQ)
	}
	logHastings := m.proposal.logDensity(m.w, z)
	vec.Sub(logHastings, logHastings, nextLogQ)
	return m.accept(nextLogDensity, logHastings)
}

// nudgeSweep offers each particle, whitened in z, a place near its own. It tunes the step so that a third are accepted.
func (m *move) nudgeSweep(z loss.Points) {
	logHastings := m.proposal.logDensity(m.w, z)
	vec.Sub(logHastings, logHastings, m.proposal.nudge(m.w, m.rng, m.next.u, z, m.angle))
	share := float64(m.accept(m.evaluateNext(), logHastings)) / float64(z.N)
	m.angle = min(m.angle*math.Exp(2*(share-1.0/3)), math.Pi/2)
}

// stretchSweep offers each particle a place on its own ray from the origin, e^ξ times as far. Labels that are nearly
// separable leave that length free, and it has heavier tails than any other proposal reaches.
func (m *move) stretchSweep() {
	w, d := m.w, m.cloud.Dim()
	u, logHastings := m.charts.bend(w, m.now.u)
	logStretch, stretch := w.Take(u.N), w.Take(u.N)
	for i := range logStretch {
		logStretch[i] = m.rng.NormFloat64() * m.rng.Float64()
	}
	vec.Exp(stretch, logStretch)
	for j := range d {
		vec.Mul(u.Parameter(j), u.Parameter(j), stretch)
	}
	v, logJacobian := m.charts.straighten(w, u)
	copy(m.next.u.Values, v.Values)
	vec.Sub(logHastings, logHastings, logJacobian) // The move is in the target's own coordinates.
	vec.AddScaled(logHastings, logStretch, float64(d))
	m.accept(m.evaluateNext(), logHastings)
}

// evaluateNext evaluates the proposals, and returns their log density.
func (m *move) evaluateNext() []float64 { return m.densityAt(m.next, true) }

// densityAt returns the log density of some particles in the move's coordinates. If they are fresh, it first sets their potentials.
func (m *move) densityAt(x particles, fresh bool) []float64 {
	var logJacobian []float64
	if m.charts != nil {
		x.u, logJacobian = m.charts.bend(m.w, x.u)
	}
	if fresh {
		m.path.Base.Eval(m.w, x.base, x.u)
		m.path.Added.Eval(m.w, x.added, x.u)
	}
	density := m.path.logDensity(m.w, x, m.beta)
	if m.charts != nil {
		vec.Add(density, density, logJacobian)
		num.ReplaceNonFinite(density, math.Inf(-1))
	}
	return density
}

// accept takes each proposal with probability min(1, π(next)/π(now) · q(now)/q(next)), and counts them.
func (m *move) accept(nextLogDensity, logHastings []float64) int {
	n := len(nextLogDensity)
	taken, logRatio := m.w.Take(n), m.w.Take(n)
	for i := range taken {
		taken[i] = num.Uniform(m.rng.Uint64())
	}
	vec.Log(taken, taken)
	vec.Sub(logRatio, nextLogDensity, m.logDensity)
	vec.Add(logRatio, logRatio, logHastings)
	vec.AtMost(taken, taken, logRatio)
	vec.Select(m.logDensity, taken, nextLogDensity, m.logDensity)
	for j := range m.now.columns() {
		vec.Select(m.now.column(j), taken, m.next.column(j), m.now.column(j))
	}
	return int(vec.Sum(taken))
}

// estimateLogZ reads independent proposals as an importance sample, for which Z ≈ mean(π/q). A good
// one replaces the running product of mean weights, whose errors would pile up for ever.
func (m *move) estimateLogZ(logDensity, logQ []float64) {
	n, logW := float64(len(logQ)), m.w.Take(len(logQ))
	vec.Sub(logW, logDensity, logQ)
	if logSum, ess := Normalise(m.w, logW); ess > n/32 {
		m.cloud.LogZ = logSum - math.Log(n)
	}
}

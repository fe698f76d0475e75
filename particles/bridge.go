package particles

import (
	"math"

	"example.com/gibbs/internal/vec"
)

// Moves that one bridge may spend. A move of many sweeps counts as several.
const (
	blockMoves   = 100
	restartMoves = 1000
)

// A path leads from the cloud's target to a new one, whose tally is
// carry·base + added. At β, its log density is (1−β)·old + β·new.
type path struct {
	from, to    terms
	base, added tally
	carry       float64
	moves       int     // The bridge gives up when it has spent these,
	leastStep   float64 // or when it can go no further than this in one.

	expected, spread float64 // Results: the mean and sd of added under the cloud as it was.
}

// stay returns the path from the main cloud's target to itself, for the caller to change.
func (w *worker) stay() path {
	p := path{from: w.terms(), to: w.terms(), base: w.tally, carry: 1, moves: blockMoves}
	if w.direct {
		p.moves = 0 // A fresh draw is cheaper, and exact.
	}
	return p
}

// walkers are points with what a path needs to know of them.
type walkers struct {
	u           matrix
	base, added []float64
}

// column returns base, added, or one of the coordinates, for j from 0 to d+1.
func (x walkers) column(j int) []float64 {
	if j < 2 {
		return [][]float64{x.base, x.added}[j]
	}
	return x.u.Parameter(j - 2)
}

// bridge carries the cloud along a path: it reweights as far as half of the
// particles stay effective, moves them, and repeats. If it gives up, it returns
// false and the cloud is of no further use.
func (w *worker) bridge(c *cloud, p *path) bool {
	defer w.release(w.used)
	n := c.u.N
	now := walkers{c.u, c.loss, w.take(n)}
	w.evaluate(now.added, c.u, &p.added)
	gain, logW, weights := w.take(n), w.take(n), w.weights(c)
	p.expected = expectation(weights, now.added)
	vec.Affine(gain, now.added, 1, -p.expected)
	vec.Mul(gain, gain, gain)
	p.spread = math.Sqrt(expectation(weights, gain))
	for beta := 0.0; ; {
		w.gain(gain, now, p)
		buryDead(gain, c.logW)
		top := vec.Max(gain)
		if !finite(top) {
			return false
		}
		vec.Affine(gain, gain, 1, -top)
		var logMean float64
		holds := func(step float64) bool {
			vec.Affine(logW, gain, step, 0)
			vec.Add(logW, logW, c.logW)
			var ess float64
			logMean, ess = w.normalise(logW)
			return ess >= float64(n)/2
		}
		step := 1 - beta
		arrived := holds(step)
		if !arrived {
			if p.moves <= 0 || countAlive(logW) < max(n/32, 2*w.d) {
				return false
			}
			if step = longestStep(step, holds); step < p.leastStep {
				return false
			}
			holds(step)
		}
		copy(c.logW, logW)
		c.logZ += logMean + step*top
		if arrived {
			break
		}
		beta = min(beta+step, 1-0x1p-53)
		if !w.refresh(c, now, p, beta) {
			return false
		}
	}
	vec.AddScaled(now.added, c.loss, p.carry)
	copy(c.loss, now.added)
	replaceNonFinite(c.loss, math.Inf(1))
	return true
}

// gain sets dst to the new log density minus the old, or to −Inf if either is not finite.
func (w *worker) gain(dst []float64, x walkers, p *path) {
	vec.Affine(dst, x.base, p.from.alpha-p.to.alpha*p.carry, 0)
	vec.AddScaled(dst, x.added, -p.to.alpha)
	if !p.from.sharesBase(p.to) {
		w.addLogBase(dst, x.u, p.to, 1)
		w.addLogBase(dst, x.u, p.from, -1)
	}
	replaceNonFinite(dst, math.Inf(-1))
}

// buryDead denies any gain to a particle whose weight is 0. A gain as huge as its
// old loss would round away those of the living.
func buryDead(gain, logW []float64) {
	for i, v := range logW {
		if v < -745 {
			gain[i] = math.Inf(-1)
		}
	}
}

// longestStep bisects on the log of the step, since a vague prior or a wild row
// may need one as short as 2⁻¹⁰⁰⁰.
func longestStep(rest float64, holds func(step float64) bool) float64 {
	low, high := -1.0, 0.0
	for low > -1000 && !holds(rest*math.Exp2(low)) {
		low, high = max(4*low, -1000), low
	}
	for high-low > 0.05 {
		if middle := (low + high) / 2; holds(rest * math.Exp2(middle)) {
			low = middle
		} else {
			high = middle
		}
	}
	return rest * math.Exp2(low)
}

func countAlive(logW []float64) (alive int) {
	for _, v := range logW {
		if finite(v) {
			alive++
		}
	}
	return alive
}

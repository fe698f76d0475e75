package effects

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/work"
)

const (
	// firstSweeps is how many part the copies that resampling makes.
	firstSweeps = 2
	// exactEnough is the sd of the log of the target over the law of the draws, below which they need no weights.
	// It bounds the error of any mean, in sds.
	exactEnough = 0.1
	// leastEffective is the share of the draws that their weights must leave effective, for resampling to correct them.
	leastEffective = 1.0 / 3
	// surplus is how many times as many are drawn, if that should leave enough. It costs less than a few sweeps.
	surplus = 6

	// From manyCells values of the sds on, those of exact draws only spread out within their strata, which
	// pin a tail far better than chance does.
	manyCells = 64

	// Weights cannot reach a tail that the draws missed. So they are not relied on where a sweep of the
	// whole cloud takes under cheapSweep nanoseconds.
	cheapSweep = 25_000_000
	// ampleSweeps is the fewest if they are cheap, or if the loss is not convex and an effect may have several modes.
	ampleSweeps = 40

	mostSweeps  = 1024
	sweepBudget = 2e10 // In nanoseconds, roughly.
)

// A round gives every strip of a cloud some sweeps, and then finds their losses. One of no sweeps finds their excess.
type round struct {
	ctx          context.Context
	target       *target
	sample       *Sample
	seed         uint64
	first, count int
	sweep        func(c *chain, number int)

	excess []float64 // The log of the target over the law that the sites give, at each particle.
}

func (r *round) Do(strip int) error {
	c, particle := r.target.chains.Get().(*chain), strip*lanes
	defer r.target.chains.Put(c)
	c.rng = newNoise(num.Mix(r.seed+uint64(r.first)), 2+uint64(strip))
	c.load(&r.sample.Cloud, particle)
	if r.count == 0 {
		excess := c.priorExcess()
		if c.total != c.folded {
			exact, sites := c.loss(), c.lossOf(c.total.Sites)
			vec.AddScaled(excess[:], sites[:], c.Alpha)
			vec.AddScaled(excess[:], exact[:], -c.Alpha)
		}
		copy(r.excess[particle:], excess[:])
		return nil
	}
	for number := r.first; number < r.first+r.count; number++ {
		if err := r.ctx.Err(); err != nil {
			return err
		}
		r.sweep(c, number)
	}
	c.store(&r.sample.Cloud, particle)
	losses := c.loss()
	copy(r.sample.Losses[particle:], losses[:])
	return nil
}

// mix makes the cloud the target's: by weights if it is near enough, and else by rounds of sweeps that grow by half.
func (s *Sample) mix(w *work.Space, t *target, spreads *weightedSpreads, rng *rand.Rand, draw func(particles int) Cloud) {
	r, n := &round{ctx: w.Context(), target: t, sample: s, seed: rng.Uint64(), sweep: (*chain).sweep}, s.N
	run := func(count int) {
		r.first, r.count = s.Sweeps, count
		w.Parallel(r, s.N/lanes, s.N*max(count, 1)*t.sweepCost()/4)
		s.Sweeps += count
	}
	weigh := func() []float64 {
		r.excess = make([]float64, s.N)
		run(0)
		return r.excess
	}
	exact := stat.StdDev(weigh(), nil) < exactEnough
	byTarget, logMean := normalised(r.excess)
	s.LogZ += logMean
	cheap := n/lanes*t.sweepCost() < cheapSweep
	if !spreads.cut && spreads.weights.effective() >= min(float64(len(spreads.values))/2, manyCells) && (exact || !cheap) {
		if exact && len(spreads.values) >= manyCells {
			t.cells, r.sweep = cellsOf(s.Spreads), (*chain).redrawSpreads
			run(1)
			return
		}
		enough := leastEffective * float64(n)
		if effective := byTarget.effective(); effective < enough && effective*surplus > 1.5*enough && surplus*n*s.Size <= mostValues {
			s.Cloud = draw(surplus * n)
			byTarget, _ = normalised(weigh())
		}
		if byTarget.effective() >= enough {
			s.resample(rng, byTarget, n)
			run(firstSweeps)
			return
		}
		s.keep(rng.Perm(n))
	}
	r.sweep = (*chain).sweepThoroughly
	run(firstSweeps)
	leastSweeps := 0
	if t.rows.Len() > 0 && (cheap || !t.model.Link.Facts().Convex) {
		leastSweeps = ampleSweeps
	}
	for quietRounds := 1; quietRounds > 0 || s.Sweeps < leastSweeps; {
		before, means := s.named(t), s.mean(0)
		run(max(firstSweeps, s.Sweeps/2))
		after, effectsDrifted := s.named(t), s.effectsDrifted(means)
		v := judgeDrift(before, after)
		if t.slow = nil; !effectsDrifted && leastSweeps == 0 {
			t.slow = t.slowTerms(before[len(s.Coefficients):], after[len(s.Coefficients):])
		}
		if v.drifted || effectsDrifted { // A slow drift may hide behind a fast one.
			quietRounds = 2
		} else if v.settled {
			quietRounds--
		}
		if s.Sweeps >= mostSweeps || 1.5*float64(s.Sweeps)*float64(n/lanes*t.sweepCost()) > sweepBudget {
			s.Unmixed = v.doubtful
			return
		}
	}
}

// cellsOf returns, for each sd, the edges of cells about its distinct values, from 0 to infinity.
func cellsOf(spreads [][]float64) (cells [][]float64) {
	for _, values := range spreads {
		distinct, edges := slices.Compact(slices.Sorted(slices.Values(values))), []float64{0}
		for k, sd := range distinct[1:] {
			edges = append(edges, math.Sqrt(sd*distinct[k]))
		}
		cells = append(cells, append(edges, math.Inf(1)))
	}
	return cells
}

// named returns copies of the coefficients, and the logs of the free sds.
func (s *Sample) named(t *target) (columns [][]float64) {
	for _, values := range s.Coefficients {
		columns = append(columns, append([]float64(nil), values...))
	}
	for k, values := range s.Spreads {
		if t.model.Spreads[k].Free() {
			logs := make([]float64, s.N)
			vec.Log(logs, values)
			columns = append(columns, logs)
		}
	}
	return columns
}

// slowTerms marks the terms whose free sds did not settle in a round. It returns nil if there is none.
func (t *target) slowTerms(before, after [][]float64) []bool {
	slow, k := make([]bool, len(t.Levels)), 0
	for term := range slow {
		if t.model.Spreads[term].Free() {
			v := judgeDrift(before[k:k+1], after[k:k+1])
			slow[term], k = v.drifted || !v.settled, k+1
		}
	}
	if !slices.Contains(slow, true) {
		return nil
	}
	return slow
}

// effectsDrifted reports whether the mean of some effect has moved from these by more than the most that
// chance would give among so many.
func (s *Sample) effectsDrifted(before []float64) bool {
	limit := (math.Sqrt(2*math.Log(float64(s.Size))) + 1) * math.Sqrt(2/float64(s.N))
	for j, mean := range s.mean(0) {
		if s.Named <= j && j < s.Side {
			continue
		}
		var squares float64
		for _, v := range s.Effects[j*s.N:][:s.N] {
			squares += num.Square(float64(v) - mean)
		}
		if math.Abs(mean-before[j]) > limit*math.Sqrt(squares/float64(s.N)) {
			return true
		}
	}
	return false
}

// A verdict is on what a round did to the cloud.
type verdict struct {
	drifted  bool // Some mean moved by far more than chance.
	settled  bool // What is left of every error is small, even after a standard error.
	doubtful bool // Some error is surely not small.
}

// judgeDrift compares the particles before and after a round. If a quantity's correlation across the round
// is ρ, the round left about ρ of its error, so a drift d in its mean leaves d·ρ/(1 − ρ) still to go.
func judgeDrift(before, after [][]float64) verdict {
	v := verdict{settled: true}
	for k, now := range after {
		mean, sd := stat.MeanStdDev(now, nil)
		drift, rho := math.Abs(mean-stat.Mean(before[k], nil))/sd, max(stat.Correlation(before[k], now, nil), 0)
		noise := 1 / num.Sqrt(len(now)) // Of the cloud's mean, in sds.
		standardError, ahead := noise*math.Sqrt(2*(1-rho)), rho/(1-rho)
		v.drifted = v.drifted || drift > 3*standardError+noise
		v.settled = v.settled && (drift+standardError)*ahead < 3*noise
		v.doubtful = v.doubtful || !((drift-2*standardError)*max(ahead, 1) < 0.2 && rho < 0.95)
	}
	return v
}

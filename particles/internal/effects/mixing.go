package effects

import (
	"context"
	"math"

	"gonum.org/v1/gonum/stat"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/work"
)

const (
	// firstSweeps is how many every cloud gets, to give each particle sds of its own.
	firstSweeps = 2
	// exactEnough is the sd of the log of the target over the law of the draws, below which no more are needed.
	// It bounds the error of any mean, in sds.
	exactEnough = 0.1

	mostSweeps  = 1024
	sweepBudget = 4e10 // In nanoseconds, roughly.
)

// A round gives every strip of a cloud some sweeps, and then measures it.
type round struct {
	ctx          context.Context
	target       *target
	sample       *Sample
	seed         uint64
	first, count int
	coefficients bool // Move those too.

	priorExcess, excess []float64 // The log of the target over the sites' normal: the priors' part, and all.
}

func (r *round) Do(strip int) error {
	c, particle := r.target.chains.Get().(*chain), strip*lanes
	defer r.target.chains.Put(c)
	c.rng = newNoise(num.Mix(r.seed+uint64(r.first)), 2+uint64(strip))
	c.load(&r.sample.Cloud, particle)
	if r.first == 0 {
		excess := c.priorExcess()
		copy(r.priorExcess[particle:], excess[:])
		if c.total != c.folded {
			exact, sites := c.loss(), c.lossOf(c.total.Sites)
			vec.AddScaled(excess[:], sites[:], c.Alpha)
			vec.AddScaled(excess[:], exact[:], -c.Alpha)
		}
		copy(r.excess[particle:], excess[:])
	}
	for number := r.first; number < r.first+r.count; number++ {
		if err := r.ctx.Err(); err != nil {
			return err
		}
		c.sweep(number, r.coefficients)
	}
	c.store(&r.sample.Cloud, particle)
	losses := c.loss()
	copy(r.sample.Losses[particle:], losses[:])
	return nil
}

// mix sweeps the cloud, in rounds that double, until it is the target's.
func (s *Sample) mix(w *work.Space, t *target, spreads *weightedSpreads, seed uint64) {
	r := &round{ctx: w.Context(), target: t, sample: s, seed: seed, priorExcess: make([]float64, s.N), excess: make([]float64, s.N)}
	strips := s.N / lanes
	run := func(count int) {
		r.first, r.count = s.Sweeps, count
		w.Parallel(r, strips, 8*strips*count*t.sweepCost())
		s.Sweeps += count
	}
	run(firstSweeps)
	s.LogZ += stat.Mean(r.priorExcess, nil)
	wellWeighted := spreads.effective() >= min(float64(len(spreads.weights))/2, float64(s.N)/4)
	if stat.StdDev(r.excess, nil) < exactEnough && wellWeighted {
		return
	}
	r.coefficients = true
	for {
		before := s.named(t)
		run(s.Sweeps)
		settled, doubtful := judgeDrift(before, s.named(t))
		if settled {
			return
		}
		if s.Sweeps >= mostSweeps || 2*float64(s.Sweeps)*float64(strips*t.sweepCost()) > sweepBudget {
			s.Unmixed = doubtful
			return
		}
	}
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

// judgeDrift compares the particles before and after a round. If a quantity's correlation across the round
// is ρ, the round left about ρ of its error, so a drift d in its mean leaves d·ρ/(1 − ρ) still to go.
// The cloud is settled if that is small even after a standard error, and doubtful if it is surely not small.
func judgeDrift(before, after [][]float64) (settled, doubtful bool) {
	settled = true
	for k, now := range after {
		mean, sd := stat.MeanStdDev(now, nil)
		drift, rho := math.Abs(mean-stat.Mean(before[k], nil))/sd, max(stat.Correlation(before[k], now, nil), 0)
		noise := 1 / num.Sqrt(len(now)) // Of the cloud's mean, in sds.
		standardError, ahead := noise*math.Sqrt(2*(1-rho)), rho/(1-rho)
		settled = settled && (drift+standardError)*ahead < 3*noise && drift < 3*standardError+noise
		doubtful = doubtful || !((drift-2*standardError)*max(ahead, 1) < 0.2 && rho < 0.95)
	}
	return settled, doubtful
}

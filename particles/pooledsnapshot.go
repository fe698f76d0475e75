package particles

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/effects"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/pool"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// Pooled is the mode of a posterior with terms. Each row is folded into a quadratic in its η, or held exactly.
const Pooled Mode = "pooled"

// Approximate says that more rows needed their exact loss than there was room for.
const Approximate Flag = "approximate"

// graveShare is the share of the rows' weight that must have been folded at a cost, to raise [Approximate].
const graveShare = 0.01

func (p *pooled) snapshot(ctx context.Context) (snap *Snapshot, err error) {
	if err := p.settle(ctx); err != nil {
		return nil, err
	}
	defer func(faults past.Faults) { p.faults = faults }(p.faults)
	err = work.Run(ctx, func(w *work.Space) {
		s, result := p.advance(w, true)
		sample := p.draw(w, &s, result)
		if sample == nil { // The last good estimate, or else the prior.
			s = p.state
			for s.failed = true; sample == nil; s.fold, s.coveredCount, s.coveredWeight = (pool.State{}), 0, 0 {
				levels := p.sizes()
				result, err = p.model.Absorb(w, &s.fold, pool.Step{Levels: levels, Alphas: p.alphas(s.Sizes)}, 1, loss.Rows{})
				if sample = p.draw(w, &s, result); sample != nil {
					break
				} else if !s.fold.Started() {
					work.AbortOn(cmp.Or(err, pool.ErrSingular))
				}
			}
		}
		snap = p.describe(&s, result, sample)
	})
	return snap, err
}

// draw returns the particles of a fold, or nil if there are none.
func (p *pooled) draw(w *work.Space, s *pooledState, result *pool.Result) *effects.Sample {
	if result == nil {
		return nil
	}
	particles := cmp.Or(p.cfg.Particles, effects.Particles(&p.model, result))
	sample, _ := effects.Draw(w, &p.model, result, particles, p.cfg.generator(forSampling).Uint64()+uint64(s.Rows))
	return sample
}

func (p *pooled) describe(s *pooledState, result *pool.Result, sample *effects.Sample) *Snapshot {
	n := sample.N
	snap := &Snapshot{
		N: s.coveredCount, Weight: s.coveredWeight, Alpha: result.Alpha, LogZ: sample.LogZ, ESS: float64(n),
		Mode: Pooled, Misfit: p.model.Audit(&result.State),
		Weights: slices.Repeat([]float64{1 / float64(n)}, n), Losses: sample.Losses, MeanLoss: stat.Mean(sample.Losses, nil),
		MinLoss: math.NaN(), ReferenceLoss: math.NaN(), Regret: Regret{math.NaN(), math.NaN()},
		Sample: p.reservoir.Before(s.Rows, s.Clock), Recent: p.log.Recent(past.RecentRows), Config: p.cfg,
		Clock: s.Clock, Record: Record{math.NaN(), math.NaN()},
	}
	snap.Recent.Values = slices.Clone(snap.Recent.Values)
	snap.KL = max(0, -snap.LogZ-snap.Alpha*snap.MeanLoss)
	snap.Theta, snap.Levels = p.parameters(&sample.Cloud), p.levelsOf(&sample.Cloud)
	snap.Config.Particles, snap.Uncalibrated, snap.Calibration = n, snap.Theta, slices.Repeat([]float64{1}, len(snap.Theta))
	snap.Flags = p.flags(s, result, sample, snap)
	return snap
}

// parameters returns the loss's own, and then the sd of each term whose sd is not fixed.
func (p *pooled) parameters(c *effects.Cloud) [][]float64 {
	theta := slices.Clone(c.Coefficients)
	if p.model.Link.Scaled() {
		theta = append(theta, c.Spreads[len(p.levels)])
	}
	for t, term := range p.cfg.Terms {
		if term.SD == 0 {
			theta = append(theta, c.Spreads[t])
		}
	}
	return theta
}

// levelsOf names a cloud's effects. It closes the gaps that forgotten levels leave in it.
func (p *pooled) levelsOf(c *effects.Cloud) (all []*Levels) {
	for t, d := range p.levels {
		l := &Levels{Names: make([]string, 0, len(d.numbers)), Counts: make([]int64, 0, len(d.numbers)), SD: c.Spreads[t]}
		for number, name := range d.names {
			if name != "" {
				copy(c.Effect(t, len(l.Names)), c.Effect(t, number))
				l.Names, l.Counts = append(l.Names, name), append(l.Counts, d.counts[number])
			}
		}
		l.Effects = c.Effects[c.First[t]*c.N:][:len(l.Names)*c.N]
		all = append(all, l)
	}
	return all
}

func (p *pooled) flags(s *pooledState, result *pool.Result, sample *effects.Sample, snap *Snapshot) (flags []Flag) {
	conflict := false
	for j, law := range p.cfg.laws() {
		conflict = conflict || conflicts(law, snap.Theta[j], snap.Weights)
	}
	for _, f := range []struct {
		Flag
		raised bool
	}{
		{PoorMixing, sample.Unmixed || !num.Finite(snap.MeanLoss)},
		{Approximate, result.Grave > graveShare*s.Mass},
		{Moving, snap.Misfit > movingError},
		{Unverified, p.faults.LostUntil > s.First},
		{Failed, s.failed},
		{PriorConflict, conflict},
		{AlphaUnresolved, p.cfg.Alpha == 0 && s.Rows > 0 && p.model.AlphaUnresolved(result, s.Span)},
	} {
		if f.raised {
			flags = append(flags, f.Flag)
		}
	}
	return flags
}

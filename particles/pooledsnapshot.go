package particles

import (
	"cmp"
	"context"
	"errors"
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

// graveShare is the share of the rows' weight that must have been folded at a cost, to raise [Approximate].
const graveShare = 0.01

func (p *pooled) snapshot(ctx context.Context) (snap *Snapshot, err error) {
	if err := p.settle(ctx); err != nil {
		return nil, err
	}
	defer func(faults past.Faults) { p.faults = faults }(p.faults)
	err = work.Run(ctx, func(w *work.Space) {
		s, result := p.advance(w, toPublish)
		sample := p.draw(w, &s, result)
		if sample != nil && p.passedAKink(w, &s, result, sample) {
			step := p.stepTo(&s)
			step.Drawing, step.HoldAll = true, true
			result = p.rebuild(w, &s, step, causeMisfit)
			sample = p.draw(w, &s, result)
		}
		if sample == nil {
			s, result, sample = p.lastGood(w)
		}
		snap = p.describe(w, &s, result, sample)
	})
	return snap, err
}

// passedAKink reports whether particles have strayed past the kinks of rows that were folded as straight lines,
// as they can where the loss is flat between two clumps of rows. It looks only where all rows could be held.
func (p *pooled) passedAKink(w *work.Space, s *pooledState, result *pool.Result, sample *effects.Sample) bool {
	const tolerance = 0.1 // In nats.
	return !p.objective.Facts.LogLikelihood && !result.Folded.Empty() && s.Remembered().Len() <= pool.MaxHeld &&
		sample.Audit(&p.model, result, p.history(w, s).Rows) > tolerance
}

// lastGood returns the particles of the rows that were absorbed before a failure or, failing that too, of the prior.
func (p *pooled) lastGood(w *work.Space) (s pooledState, result *pool.Result, sample *effects.Sample) {
	for _, s = range []pooledState{p.state, {}} {
		s.failed = true
		result, _ = p.model.Absorb(w, &s.fold, p.stepTo(&s), 1, loss.Rows{})
		if sample = p.draw(w, &s, result); sample != nil {
			return s, result, sample
		}
	}
	work.AbortOn(errors.New("the priors are too wide or too narrow to draw from"))
	return s, nil, nil
}

// draw returns the particles of a fold, or nil if there are none.
func (p *pooled) draw(w *work.Space, s *pooledState, result *pool.Result) *effects.Sample {
	if result == nil {
		return nil
	}
	particles := cmp.Or(p.cfg.Particles, effects.Particles(&p.model, result))
	sample, _ := effects.Draw(w, &p.model, result, particles, p.seed(s))
	return sample
}

func (p *pooled) seed(s *pooledState) uint64 {
	return p.cfg.generator(forSampling).Uint64() + uint64(s.Rows)
}

func (p *pooled) describe(w *work.Space, s *pooledState, result *pool.Result, sample *effects.Sample) *Snapshot {
	n := sample.N
	snap := &Snapshot{
		N: s.coveredCount, Weight: s.coveredWeight, Alpha: result.Alpha, LogZ: sample.LogZ, ESS: float64(n),
		KL: max(0, -sample.LogZ-result.Alpha*stat.Mean(sample.Losses, nil)), Mode: Pooled, Misfit: p.model.Audit(&result.State),
		Theta: p.parameters(&sample.Cloud), Weights: slices.Repeat([]float64{1 / float64(n)}, n), Losses: sample.Losses, MeanLoss: sample.MeanLoss,
		MinLoss: math.NaN(), ReferenceLoss: math.NaN(), Regret: Regret{math.NaN(), math.NaN()}, Config: p.cfg,
		Clock: s.Clock, Change: p.lookout.last, Record: Record{math.NaN(), p.lookout.interval.Coverage()},
	}
	snap.Config.Particles, snap.Uncalibrated, snap.Flags = n, snap.Theta, p.flags(s, result, sample, snap)
	snap.OnRows = p.onRows(w, s, *snap, sample)
	if p.cfg.Alpha == 0 && snap.Weight > 0 {
		sample.Stretch(w, result)
		sample.Scatter(p.model.Biases(&result.Estimate, p.stepTo(s).MeanWeight, p.recent(w, s)), p.seed(s))
		snap.Theta = p.parameters(&sample.Cloud)
	}
	for j, values := range snap.Theta {
		snap.Calibration = append(snap.Calibration, stat.StdDev(values, nil)/stat.StdDev(snap.Uncalibrated[j], nil))
	}
	snap.Levels = p.levelsOf(&sample.Cloud, s.First)
	snap.Forecast = p.forecast(w, s, &result.Estimate)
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

// levelsOf names a cloud's effects, of the levels that have a row from the first on. It closes the gaps that the others leave.
func (p *pooled) levelsOf(c *effects.Cloud, first int64) (all []*Levels) {
	for t, d := range p.levels {
		l := &Levels{Names: make([]string, 0, len(d.numbers)), Counts: make([]int64, 0, len(d.numbers)), SD: c.Spreads[t]}
		for number, name := range d.names {
			if name != "" && d.last[number] >= first {
				copy(c.Effect(t, len(l.Names)), c.Effect(t, number))
				l.Names, l.Counts = append(l.Names, name), append(l.Counts, d.counts[number])
			}
		}
		l.Effects = c.Effects[c.First[t]*c.N:][:len(l.Names)*c.N]
		all = append(all, l)
	}
	return all
}

func (p *pooled) flags(s *pooledState, result *pool.Result, sample *effects.Sample, snap *Snapshot) (flags flagList) {
	flags.raise(PoorMixing, sample.Unmixed || !num.Finite(snap.MeanLoss))
	flags.raise(Approximate, result.Grave > graveShare*s.Mass)
	flags.raise(Moving, snap.Misfit > movingError)
	flags.raise(Unverified, p.faults.LostUntil > s.First)
	flags.raise(Failed, s.failed)
	flags.raise(PriorConflict, anyConflicts(p.cfg.laws(), snap.Theta, snap.Weights))
	flags.raise(AlphaUnresolved, p.cfg.Alpha == 0 && s.Rows > 0 && p.model.AlphaUnresolved(result, s.Span))
	return flags
}

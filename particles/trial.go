package particles

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/optimise"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

var (
	errNoFiniteLoss = fmt.Errorf("%w: no value of the parameters gives it a finite loss", ErrImpossible)
	errUnsampleable = fmt.Errorf("%w: with this row the posterior could not be sampled", ErrImpossible)
)

// maxAddedEnergy is the most α·loss that a block on trial may add. It is short of what float64
// resolves, since an outlier's loss keeps growing as other rows pull the cloud away.
const maxAddedEnergy = smc.MaxEnergy / 100

// admitExtreme closes the open block at an extreme row, on trial: if the sampler would fail with the row,
// it is refused and nothing changes.
func (p *Posterior) admitExtreme(ctx context.Context, row loss.Rows) (int, error) {
	if p.log.Room(row) == 0 {
		return 0, errTooMany
	}
	harmless := false
	if err := p.transact(ctx, func(s *step) {
		if harmless = s.harmlessAtFirst(row); !harmless {
			work.AbortOn(s.hopeless(row))
		}
	}); err != nil {
		return 0, err
	} else if harmless {
		return p.append(row)
	}
	before, first := p.log, p.state.Remembered()
	p.log.Append(row)
	if !p.state.failed() && p.log.Len() > before.Len() {
		if err := p.closeBlock(ctx, (*step).absorbOnTrial); err != nil {
			p.log.Rewind(before)
			return 0, err
		}
	}
	if !p.problem.cfg.windowed() || p.state.First == first.From && p.state.Edge == first.Edge { // Otherwise the window has moved, and been sampled afresh.
		p.reservoir.Follow(&p.log, &before)
	}
	return 1, nil
}

// harmlessAtFirst reports whether a row of the first block is extreme only because the cloud is still the prior, or
// because α is not yet set. That is so if some draw explains it and the latest rows, about as well as those alone.
func (s *step) harmlessAtFirst(row loss.Rows) bool {
	if s.finite() || s.Rows > 0 {
		return false
	}
	const recent = 64
	w, o := s.w, s.objective
	draws := s.priorDraws(w)
	if !s.optimisable() { // With many features no draw may do. A formula, though, can be finite at a round number alone.
		for j, law := range s.cfg.Priors {
			draws.Parameter(j)[0] = law.Coordinate(law.Quantile(0.5))
		}
	}
	theta, sums, limit := o.Constrain(w, draws), w.Zeros(loss.Tile), extremeEnergy/s.alpha
	least := func(rows loss.Rows) float64 {
		o.AddRows(w, sums, theta, o.WithOwnWeights(w, rows))
		num.ReplaceNonFinite(sums, math.Inf(1))
		return math.Abs(slices.Min(sums))
	}
	unscaled := s.cfg.Alpha == 0 && s.optimisable() // The best fit will set α.
	if before := least(s.log.Recent(recent)); unscaled && s.log.Len() == 0 {
		limit = math.Inf(1)
	} else if unscaled {
		limit = max(limit, extremeEnergy*before)
	}
	return least(row) < limit
}

// hopeless refuses an extreme row without the cost of a trial, if neither the cloud, the prior nor a search explains it.
func (s *step) hopeless(row loss.Rows) error {
	least := s.leastLoss(s.cloud.U, row)
	if s.alpha*least <= smc.MaxEnergy {
		return nil
	}
	if !s.finite() {
		least = min(least, s.leastLoss(s.priorDraws(s.w), row))
	}
	verdict := func() error {
		switch costly := s.failed() || s.needsHistory() && s.Rows > loss.Tile; {
		case !num.Finite(least):
			return errNoFiniteLoss
		case costly && s.priorAlpha()*least > smc.MaxEnergy:
			return errUnsampleable
		}
		return nil
	}
	if verdict() != nil && s.optimisable() {
		least = min(least, s.bestLossWith(row))
	}
	return verdict()
}

// bestLossWith returns the least loss that a search finds for a row with a few before it, or +Inf. Alone, almost
// any row can be fitted. The search has a generator of its own, so that it changes nothing.
func (s *step) bestLossWith(row loss.Rows) float64 {
	o, recent := s.objective, s.log.Recent(s.warmUp())
	p := optimise.Problem{Loss: o.Loss, Priors: s.cfg.Priors, Rows: loss.Rows{Stride: o.Fields}, Copies: 1, Alpha: s.cfg.Alpha}
	for _, rows := range [...]loss.Rows{recent, row} {
		for i := range rows.Len() {
			p.Rows.Values = append(p.Rows.Values, rows.Row(i)[:o.Fields]...)
			p.Rows.Weights = append(p.Rows.Weights, o.WeightOf(rows.Row(i)))
		}
	}
	if fits := p.Search(s.w, rand.New(s.generator(forSearch))); len(fits) > 0 {
		return fits[0].Loss
	}
	return math.Inf(1)
}

func (s *step) leastLoss(u loss.Points, rows loss.Rows) float64 {
	defer s.w.Release(s.w.Mark())
	losses := s.w.Zeros(u.N)
	s.objective.AddRows(s.w, losses, s.objective.Constrain(s.w, u), s.objective.WithOwnWeights(s.w, rows))
	num.ReplaceNonFinite(losses, math.Inf(1))
	return slices.Min(losses)
}

// absorbOnTrial absorbs a block that ends in an extreme row, or aborts. If the row is extreme at every
// particle, the noise may have grown, and an automatic α gives way at once: as far as the prior's own
// scale, and no further.
func (s *step) absorbOnTrial() {
	alpha, before, least := s.alpha, s.cloud.MeanPotential(s.w), s.leastLoss(s.cloud.U, s.log.Recent(1))
	if s.cfg.Alpha == 0 && alpha*least > extremeEnergy {
		alpha = min(alpha, max(extremeEnergy/1000/least, s.priorAlpha()))
		if s.mayBeLikelihood() && s.Mass > 0 {
			alpha = min(alpha, s.Span/s.Mass)
		}
	}
	if alpha < s.alpha {
		s.schedule.hastened = true
	}
	s.sampler.strict = true
	s.absorb(alpha)
	if s.failed() && (s.sampler.improper() || alpha*least <= maxAddedEnergy && s.sampler.shortAndImproper(s.alpha, 1)) {
		return // Equal rows leave no posterior, with this row or before it. It is not to blame.
	}
	// The first α is set by the rows' scatter, which this row may decide.
	if s.failed() || max(s.alpha, min(alpha, s.priorAlpha()))*(s.cloud.MeanPotential(s.w)-before) > maxAddedEnergy {
		work.AbortOn(errUnsampleable)
	}
}

package particles

import (
	"context"
	"fmt"
	"math"
	"slices"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

var (
	errNoFiniteLoss = fmt.Errorf("%w: no particle has a finite loss", ErrImpossible)
	errUnsampleable = fmt.Errorf("%w: with this row the posterior could not be sampled", ErrImpossible)
)

// maxAddedEnergy is the most α·loss that a block on trial may add. It is well short of what float64
// resolves, since an outlier's loss keeps growing as other rows pull the cloud away.
const maxAddedEnergy = smc.MaxEnergy / 1000

// admitExtreme closes the open block at an extreme row, on trial: if the sampler would fail with the row,
// it is refused and nothing changes.
func (p *Posterior) admitExtreme(ctx context.Context, row loss.Rows) (int, error) {
	if p.log.Room(row) == 0 {
		return 0, errTooMany
	}
	if err := p.transact(ctx, func(s *step) { work.AbortOn(s.hopeless(row)) }); err != nil {
		return 0, err
	}
	before := p.log
	p.log.Append(row)
	if !p.state.failed() {
		if err := p.closeBlock(ctx, (*step).absorbOnTrial); err != nil {
			p.log = before
			return 0, err
		}
	}
	p.reservoir.Offer(p.log.Since(before.Len()), before.Len())
	return 1, nil
}

// hopeless refuses an extreme row without the cost of a trial, if the prior explains it no better than the cloud.
func (s *step) hopeless(row loss.Rows) error {
	least := s.leastLoss(s.cloud.U, row)
	if s.alpha*least <= smc.MaxEnergy {
		return nil
	}
	if !s.finite() {
		least = min(least, s.leastLoss(s.priorDraws(s.w), row))
	}
	switch costly := s.failed() || s.needsHistory() && s.Rows > loss.Tile; {
	case !num.Finite(least):
		return errNoFiniteLoss
	case costly && s.priorAlpha()*least > smc.MaxEnergy:
		return errUnsampleable
	}
	return nil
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
	alpha, before := s.alpha, s.cloud.MeanPotential(s.w)
	if least := s.leastLoss(s.cloud.U, s.log.Recent(1)); s.cfg.Alpha == 0 && alpha*least > extremeEnergy {
		alpha = min(alpha, max(extremeEnergy/1000/least, s.priorAlpha()))
	}
	if alpha < s.alpha {
		s.schedule.hastened = true
	}
	if s.absorb(alpha); s.failed() && s.sampler.improper() {
		return // The row is not to blame.
	}
	if s.failed() || s.alpha*(s.cloud.MeanPotential(s.w)-before) > maxAddedEnergy {
		work.AbortOn(errUnsampleable)
	}
}

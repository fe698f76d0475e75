package particles

import (
	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/modes"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// restart draws a new cloud from the prior, and tempers it to the posterior.
func (s *sampler) restart(why error) error {
	if s.conjugate != nil {
		return s.drawExactly()
	}
	s.events.add(Restart, why)
	if s.forgetOldRows(); s.improper() {
		s.unfold()
		return causeImproper
	}
	if s.drawsFunnel() {
		return s.drawFunnel()
	}
	if s.longPast() && s.restartOnSketch() == nil && (!s.fold.Moving || s.link == nil) { // A leap on every row takes only a few passes.
		return nil
	}
	return s.restartExactly(smc.Laws(s.cfg.Priors))
}

// around returns the normal law about a centre that is widen times as wide as the cloud in each coordinate.
func (s *sampler) around(centre []float64, widen float64) smc.Origin {
	shape, laws := smc.Whiten(s.w, &s.cloud), make(smc.Laws, s.d)
	for j, x := range centre {
		laws[j] = prior.Normal(x, widen*shape.SD(j))
	}
	return laws
}

// restartFrom is restart from an origin that lies near the posterior.
func (s *sampler) restartFrom(origin smc.Origin) error {
	if s.longPast() {
		s.fold.DropRegion()
		origin.Draw(s.w, s.rng, &s.cloud)
		if s.refold(); s.fold.Folded() && s.arrive(origin, s.potential()) == nil && s.settleIn() == nil {
			return nil
		}
	}
	return s.restartExactly(origin)
}

// longPast reports whether the rows could be folded, and are so many that moves on all of them should be few.
func (s *sampler) longPast() bool {
	return s.foldable(s.problem) && s.Remembered().Len() >= 4*past.ReservoirRows
}

// restartExactly tempers draws from an origin to the posterior, on the exact potential.
func (s *sampler) restartExactly(origin smc.Origin) error {
	s.unfold()
	origin.Draw(s.w, s.rng, &s.cloud)
	if err := s.arrive(origin, s.potential()); err != nil || s.charter() == nil {
		return err
	}
	// An origin covers only a short, straight piece of a bent ridge, and has held the cloud there up to the last step.
	return s.spread()
}

// spread moves the cloud at its target. One that may be a bent ridge goes on until no coordinate widens by more than
// chance, since each move may take it only a little further along.
func (s *sampler) spread() error {
	const maxMoves = 16
	defer s.w.Release(s.w.Mark())
	chance := 1 + 1.5/num.Sqrt(s.cloud.U.N)
	for range maxMoves {
		before := smc.Whiten(s.w, &s.cloud)
		err := s.kernel.Rejuvenate(s.w, s.rng, &s.cloud, s.target(), s.potential(), s.charter())
		if err != nil || s.charter() == nil || s.cloud.Unmixed {
			return err
		}
		after, widened := smc.Whiten(s.w, &s.cloud), false
		for j := range s.d {
			widened = widened || after.SD(j) > chance*before.SD(j)
		}
		if !widened {
			return nil
		}
	}
	s.cloud.Unmixed = true
	return nil
}

// sketch returns the potential of a weighted sample that stands for the whole past.
func (s *sampler) sketch() *past.Held {
	o, old := s.objective, s.start
	rows := past.Sketch(&o.Schema, s.Mass, o.WithOwnWeights(s.w, s.reservoir.Before(old.Rows, s.Clock)),
		old.fold.Kept, old.fold.Scale*o.Decay(s.Clock-old.Clock), o.Weigh(s.w, s.log.Since(old.Rows), s.Clock))
	return o.Held(s.w, rows, 1)
}

// restartOnSketch finds its way on a sketch, and folds the past where that leads.
func (s *sampler) restartOnSketch() error {
	sketch := s.sketch()
	s.unfold()
	s.exact = past.Range{}
	s.cloud.Draw(s.rng, s.cfg.Priors)
	if err := s.arrive(smc.Laws(s.cfg.Priors), sketch); err != nil {
		return err
	}
	path := s.stay()
	path.Base, path.Moves = sketch, smc.LongPath
	drafted, err := s.draft(causeRestart, path)
	if !drafted {
		err = s.rebuild(causeRestart, path)
	}
	if err != nil || s.restsOnDraft() {
		return err
	}
	return s.settleIn()
}

// arrive tempers a cloud, just drawn from an origin, to the target with a potential.
func (s *sampler) arrive(origin smc.Origin, potential smc.Potential) error {
	if err := s.temper(smc.PathFrom(s.w, origin, &s.cloud, s.target(), potential)); err != nil {
		return err
	}
	return s.checkPrecision()
}

func (s *sampler) drawExactly() error {
	if err := s.conjugate.Draw(s.w, s.rng, &s.cloud, s.statistic, s.alpha); err != nil {
		return err
	}
	s.potential().Eval(s.w, s.cloud.Potential, s.cloud.U)
	return s.checkPrecision()
}

// improper reports whether so many rows are equal that there is sure to be no posterior.
func (s *sampler) improper() bool {
	defer s.w.Release(s.w.Mark())
	sample := s.objective.Weigh(s.w, s.logged().Last(s.w, past.RecentRows), s.Clock)
	return modes.Improper(s.w, s.cfg.Loss, s.posterior(), sample, s.wholePast())
}

// shortAndImproper is improper at a new α and without the last few rows, where that is cheap enough to ask of every block.
func (s *sampler) shortAndImproper(alpha float64, without int) bool {
	n := s.Remembered().Len()
	if s.objective.Facts.Role(s.d-1) != loss.Scale || n > past.RecentRows {
		return false
	}
	defer s.w.Release(s.w.Mark())
	rows := s.objective.Weigh(s.w, s.logged().Last(s.w, n), s.Clock)
	rows = rows.Slice(0, max(rows.Len()-without, 0))
	return modes.Improper(s.w, s.cfg.Loss, smc.Target{Laws: s.cfg.Priors, Alpha: alpha}, rows, s.objective.Held(s.w, rows, 1))
}

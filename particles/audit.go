package particles

import (
	"math"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/fold"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/quadratic"
	"example.com/gibbs/particles/internal/smc"
)

// The most audits in a row.
const (
	blockAudits   = 8
	restartAudits = 30
)

// keepUp is audit after a block. Until an audit is due, the trust region follows the cloud unchecked, and
// any snapshot audits its own copy.
func (s *sampler) keepUp() error {
	if !s.fold.Folded() || s.auditDue(s.fold.Adrift(s.w)) {
		return s.audit()
	}
	return s.followUnchecked()
}

// followUnchecked moves the trust region up to a cloud that has left it, without an audit.
func (s *sampler) followUnchecked() error {
	if !s.fold.Strayed(s.w, &s.cloud, s.alpha) {
		return nil
	}
	path := s.stay()
	s.fold.Follow(s.w, &s.cloud)
	path.To = s.target()
	return s.temper(path)
}

// audit checks the surrogate against the log, for as long as the cloud keeps leaving the place where it was
// last checked, unless it may rest on a draft. It fails if the cloud is so far from its target that a restart is the shorter way.
func (s *sampler) audit() error {
	if s.publishing {
		if err := s.makeWhole(); err != nil {
			return err
		}
	}
	if err := s.chase(); err != nil {
		return err
	}
	if s.restsOnDraft() {
		return s.followUnchecked()
	}
	if err := s.auditUpTo(blockAudits); err != nil || !s.fold.Moving {
		return err
	}
	return causeMoving
}

// settleIn is audit after a restart, which has no shorter way: the cloud may be left moving.
func (s *sampler) settleIn() error {
	if err := s.auditUpTo(restartAudits); err != nil {
		return err
	}
	return s.checkPrecision()
}

func (s *sampler) auditUpTo(rounds int) error {
	for ; s.fold.Folded(); rounds-- {
		s.fold.Moving = s.fold.Unaudited || s.fold.Strayed(s.w, &s.cloud, s.alpha)
		if !s.fold.Moving || rounds == 0 {
			break
		}
		if err := s.auditOnce(); err != nil {
			return err
		}
	}
	return nil
}

// auditOnce makes one pass over the log. It then either corrects the surrogate and moves the trust region up to the cloud, or rebuilds.
func (s *sampler) auditOnce() error {
	defer s.w.Release(s.w.Mark())
	path, found := s.stay(), fold.Finding{Misfit: math.Inf(1)}
	if !s.fold.Adrift(s.w) {
		var correction quadratic.Form
		found, correction = s.fold.Audit(s.w, s.site(), s.logged())
		// A draft that fails is still corrected, so that the rebuild is made where the cloud will stay.
		if !found.Fails() || s.fold.IsDraft() && num.AllFinite(correction.Terms) {
			if err := s.correct(&correction, path); err != nil || !found.Fails() {
				return err
			}
		}
	}
	if err := s.rebuild(causeMisfit, s.stay()); err != nil || !found.Gross() {
		return err
	}
	return s.kernel.Rejuvenate(s.w, s.rng, &s.cloud, s.target(), s.potential(), s.charter())
}

// correct adds an audit's correction to the surrogate, and carries the cloud there along a path that so far stays.
func (s *sampler) correct(correction *quadratic.Form, path smc.Path) error {
	s.fold.Correct(s.w, correction, s.Rows)
	path.To, path.Added = s.target(), (&fold.Surrogate{Quadratic: *correction}).Potential(s.w, s.objective)
	return s.temper(path)
}

// review rebuilds a potential that is exact, holds rows to forget, or is slowed by its kept rows.
func (s *sampler) review() error {
	why := causeGrowth
	switch {
	case s.forgettingDue(s.problem):
		why = causeForgetting
	case s.fold.Folded() && !s.fold.Review(&s.objective.Schema, s.Remembered()):
		s.fold.ScheduleReview(&s.Totals)
		return nil
	}
	if err := s.rebuild(why, s.stay()); err != nil {
		return err
	}
	return s.audit()
}

// rebuild folds the whole past afresh about the cloud, or makes the potential exact if no quadratic fits.
// It then carries the cloud there, along a path that so far stays at the cloud's target.
func (s *sampler) rebuild(why Cause, path smc.Path) error {
	s.events.add(Rebuild, why)
	s.forgetOldRows()
	before := s.exact
	s.refold()
	s.fold.ScheduleReview(&s.Totals)
	if before.To == s.Rows && s.exact.To == s.Rows && before.From == s.exact.From {
		return nil // It was exact, and still is, on the same rows.
	}
	return s.temperToNewPotential(path)
}

func (s *sampler) temperToNewPotential(path smc.Path) error {
	path.To, path.Added, path.Carry = s.target(), s.potential(), 0
	return s.temper(path)
}

// refold is rebuild without the tempering.
func (s *sampler) refold() {
	s.exact = past.Range{}
	if s.foldingHopeless() {
		s.fold.AuditedAt = s.Rows
	} else {
		s.fold.Rebuild(s.w, s.site(), s.logged())
	}
	if !s.fold.Folded() {
		s.unfold()
	}
}

// foldingHopeless asks a sample whether a long past that is not folded could be. Under a half-life, the sample leans to the new rows.
func (s *sampler) foldingHopeless() bool {
	return !s.fold.Folded() && s.longPast() && !s.objective.Forgets() &&
		fold.Hopeless(s.w, s.site(), s.objective.WithOwnWeights(s.w, s.reservoir.Before(s.Rows, s.Clock)))
}

// forgetOldRows drops the rows that no longer count, if that is due. The caller must then replace the potential.
func (s *sampler) forgetOldRows() {
	if s.forgettingDue(s.problem) {
		s.forgotAt, s.First = s.Clock, s.logged().FirstToRemember(s.w)
	}
}

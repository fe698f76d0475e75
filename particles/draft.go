package particles

import (
	"gonum.org/v1/gonum/stat"

	"example.com/gibbs/particles/internal/fold"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/loss"
)

// A cloud that has come far will soon leave any surrogate behind. So between blocks it follows a draft, which is
// a rough one. A true one is made when the cloud slows down, or for what must be right: a snapshot, an anchor, a new α or a row on trial.

// mayDraft is false for a loss that may have other modes, since the search for those needs the potential's true level.
func (s *sampler) mayDraft() bool { return !s.mayHideModes() && s.foldable(s.problem) }

// draft is rebuild with a draft for its result, if one can be made.
func (s *sampler) draft(why Cause, path smc.Path) (drafted bool, err error) {
	if !s.mayDraft() || !s.fold.Draft(s.w, s.site(), s.logged()) {
		return false, nil
	}
	s.events.add(Rebuild, why)
	s.fold.ScheduleReview(&s.Totals)
	return true, s.temperToNewPotential(path)
}

// chase makes drafts for as long as the cloud is adrift.
func (s *sampler) chase() error {
	for round := 0; round < blockAudits && s.fold.Adrift(s.w); round++ {
		path := s.stay()
		path.Moves = min(path.Moves, s.fewMoves()) // If the way is long and no leap takes it, a restart is shorter.
		if drafted, err := s.draft(causeMisfit, path); !drafted || err != nil {
			return err
		}
	}
	return nil
}

// smoothIfOutrun makes drafts of the surrogate and of a block's, if that is about to pull the cloud away from the kept rows.
// The cloud is near enough to the draft's target to stay as it is.
func (s *sampler) smoothIfOutrun(block *fold.Surrogate) {
	if !s.mayDraft() || s.fold.Kept.Len() == 0 || s.fold.IsDraft() {
		return
	}
	defer s.w.Release(s.w.Mark())
	values := s.w.Take(loss.Lanes)
	block.Potential(s.w, s.objective).Eval(s.w, values, s.cloud.Thin(s.w, loss.Lanes, 0.5))
	if pull := s.alpha * stat.StdDev(values, nil); s.fold.Outrun(s.w, pull) {
		s.fold.Smooth(s.w, s.site(), block)
		s.potential().Eval(s.w, s.cloud.Potential, s.cloud.U)
	}
}

// restsOnDraft reports whether the surrogate was made at this very row, and may stay unaudited.
func (s *sampler) restsOnDraft() bool {
	return !s.strict && s.fold.IsDraft() && s.fold.AuditedAt == s.Rows
}

// refuseDrafts makes the rest of the step strict, and reports whether an audit is then owed.
func (s *sampler) refuseDrafts() (owed bool) {
	owed, s.strict = !s.strict && s.fold.IsDraft(), true
	return owed
}

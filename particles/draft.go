package particles

import (
	"example.com/gibbs/particles/internal/fold"
	"example.com/gibbs/particles/internal/smc"
)

// A cloud that has come far will soon leave any surrogate behind. So between blocks it follows a draft, which is a
// surrogate of a sample of the past. A true one is made when the cloud slows down, or for a snapshot.

// mayDraft reports whether the past is long enough. The search for other modes would need the potential's true level.
func (s *sampler) mayDraft() bool {
	return !s.mayHideModes() && s.foldable(s.problem) && s.Remembered().Len() >= fold.LeastDraftRows
}

// draft is rebuild on a sample of the past, if that can serve.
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

// restsOnDraft reports whether the surrogate was made at this very row, and may stay unaudited.
func (s *sampler) restsOnDraft() bool {
	return !s.publishing && s.fold.Unaudited && s.fold.AuditedAt == s.Rows && s.mayDraft()
}

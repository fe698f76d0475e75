package particles

import (
	"example.com/gibbs/particles/internal/modes"
	"example.com/gibbs/particles/internal/smc"
)

// searchModes replaces the candidate modes by those of a new search. The strongest old one, or else the
// best particle, stands in for a start that fails.
func (s *step) searchModes() {
	brief := !s.thoroughSearchDue()
	if s.scheduleSearch(); s.optimisable() {
		s.refit(brief)
		return
	}
	w, o := s.w, s.objective
	defer w.Release(w.Mark())
	target := s.sampler.posterior()
	fallback, _ := s.candidates.Leader(w, &s.cloud, target)
	if fallback == nil {
		fallback = s.cloud.Best(w, target)
	}
	s.candidates = modes.Candidates{}
	search := modes.Search{
		Kernel: &s.kernel, Rand: &s.rng, Target: target,
		Whole: s.sampler.wholePast(), Size: modes.LargestValue(s.log.Recent(modes.SearchRows), o.Fields),
	}
	if s.guided() && (s.d > smc.ManyCoordinates || s.statistic != nil) { // Tempering is too slow, or finds only the two modes that leaps do.
		search.Guide = &s.sampler
	}
	if s.needsHistory() && s.Remembered().Len() > modes.SearchRows {
		sample, later := modes.Thin(&s.rng, o.WithOwnWeights(w, s.reservoir.Before(s.Rows, s.Clock))), s.sampler.logged()
		later.From = max(later.From, s.Rows-s.Rows/2)
		modes.AppendWorst(w, &sample, o, later, s.cloud.Best(w, target))
		search.Whole = o.Held(w, sample, s.Mass/s.Span*min(1, s.Span/modes.SearchRows))
	}
	if latest := min(modes.SearchRows, int64(s.Span/4)); s.needsHistory() && latest >= s.warmUp() {
		search.Latest = o.Held(w, o.WithOwnWeights(w, s.sampler.logged().Last(w, latest)), 1)
	}
	s.candidates.Follow(w, search.Run(w, fallback), s.sampler.wholePast())
	s.reviewCandidates()
}

// reviewCandidates restarts the cloud about a candidate that has overtaken it, and keeps whichever mode has
// more mass. The other becomes the candidate.
func (s *step) reviewCandidates() {
	w := s.w
	defer w.Release(w.Mark())
	leader, lead := s.candidates.Leader(w, &s.cloud, s.sampler.posterior())
	if lead <= 0 || s.candidates.Contested {
		return
	}
	before, old := s.backUp(w), s.cloud.Best(w, s.sampler.posterior())
	origin := s.sampler.around(leader, 1)
	if s.optimisable() {
		sample := s.sampler.sample(s.alpha)
		origin = s.origin(&sample, sample.Laplace(w, s.valuesAt(leader)))
	}
	s.sampler.events.add(Restart, causeMode)
	arrived := s.sampler.restartFrom(origin) == nil
	gain := s.cloud.LogZ - before.cloud.LogZ
	if arrived && gain > 0 {
		s.candidates.Follow(w, w.Repeat(old), s.sampler.wholePast())
		return
	}
	spike := false // Whether the candidate is dense, but of little mass.
	if arrived && gain < -modes.NearTie {
		shape := smc.Whiten(w, &s.cloud)
		spike = shape.Distance(w, leader) <= shape.Reach()
	}
	if s.rollBack(&before); spike {
		s.candidates = modes.Candidates{}
	} else {
		s.candidates.Contested = true
	}
}

// recallOldMode follows a restart from the prior, which may have landed in a worse mode. The place where
// the cloud was becomes the candidate.
func (s *step) recallOldMode() {
	if w := s.w; s.mayHideModes() && s.start.Rows > 0 {
		defer w.Release(w.Mark())
		old := s.start.oldCloud()
		s.candidates.Follow(w, w.Repeat(old.Best(w, s.sampler.posterior())), s.sampler.wholePast())
		s.reviewCandidates()
	}
}

// mendTails restarts the cloud from a wider law if it misses mass in a tail. If it still does after that,
// it counts as unmixed.
func (s *step) mendTails() {
	w := s.w
	defer w.Release(w.Mark())
	sds := s.missedTail()
	if sds == 0 {
		return
	}
	before := s.backUp(w)
	s.sampler.events.add(Restart, causeTail)
	if s.sampler.restartFrom(s.sampler.around(smc.Whiten(w, &s.cloud).Mean, sds)) != nil || s.cloud.LogZ < before.cloud.LogZ-1 {
		s.rollBack(&before)
	}
	s.cloud.Unmixed = s.cloud.Unmixed || s.missedTail() > 0
}

// missedTail is [modes.MissedTail]. A surrogate is a guess so far out, so the rows must confirm what it shows.
func (s *step) missedTail() (sds float64) {
	sds = modes.MissedTail(s.w, &s.cloud, s.sampler.posterior(), s.sampler.potential())
	if sds > 0 && s.fold.Folded() {
		return modes.MissedTail(s.w, &s.cloud, s.sampler.posterior(), s.sampler.wholePast())
	}
	return sds
}

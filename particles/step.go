package particles

import (
	"context"
	"math"
	"math/rand/v2"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// A step is one transaction on a posterior's state. It decides: it asks the schedule what is due, has the
// sampler and the other parts do it, and answers their failures with a restart. There are three kinds:
// absorb for a block, upkeep between blocks, and catchUp for a snapshot.
type step struct {
	*problem
	*state
	w        *work.Space
	rng      rand.Rand
	sampler  integrator
	start    backup  // The state when the step began.
	overhang float64 // The share of a window by which its edge may stay behind.

	// It only reads these.
	log       *past.Log
	reservoir *past.Reservoir // A window that moves replaces it.
	lookout   *lookout
}

// transact runs a step. If that is aborted, the state is as it was.
func (p *Posterior) transact(ctx context.Context, do func(*step)) error {
	return work.Run(ctx, func(w *work.Space) {
		s := p.newStep(w)
		done := false
		defer func() {
			if !done {
				s.rollBack(&s.start)
			}
			*s = step{}
		}()
		do(s)
		done = true
	})
}

func (p *Posterior) newStep(w *work.Space) *step {
	s := work.New(w, step{
		problem: &p.problem, state: &p.state, w: w, rng: *rand.New(&p.state.source), start: p.state.backUp(w),
		log: &p.log, reservoir: &p.reservoir, lookout: &p.lookout, overhang: overhang,
	})
	s.sampler.sampler = sampler{
		problem: s.problem, core: &s.core, w: w, rng: &s.rng, events: &p.events,
		log: s.log, reservoir: s.reservoir, start: &s.start.core,
	}
	return s
}

// absorb brings the cloud up to the last row in the log, and to a new α.
func (s *step) absorb(alpha float64) {
	s.keepRecord()
	if to, moves := s.nextWindow(); moves {
		s.slide(to, alpha)
		return
	}
	b := s.enter()
	faded := s.start.Weight > 0 && b.carry*alpha < s.alpha/16 // After a long silence, or a great fall in α.
	if s.cfg.Alpha == 0 && s.Rows <= s.firstMeasurement() {
		alpha = s.warmUpAlpha(b.rows)
	}
	var info smc.Info
	switch {
	case s.finite():
		info = s.absorbIntoHypotheses(&b)
	case s.failed():
		if s.sampler.skip(&b, alpha); s.Rows >= s.schedule.retryAt && s.log.Varies() {
			s.restart(causeRetry)
		}
	case s.startsAtBestFit() && s.start.Rows < s.firstMeasurement():
		info = s.absorbFirst(&b, alpha)
	default:
		var err error
		if info, err = s.sampler.absorb(&b, alpha, faded); err != nil {
			s.restart(err)
		} else {
			s.hastenSearch(s.problem, &b, s.alpha*info.SD)
			s.reviewCandidates()
		}
	}
	s.recordRegret(&b, info.Mean)
	s.noteBlock(s.problem, &b, s.alpha*info.SD)
	s.cover()
	s.scheduleBlock(s.problem)
}

// upkeep does the scheduled work between blocks.
func (s *step) upkeep() {
	if s.reviewDue(s.problem) {
		if err := s.sampler.review(); err != nil {
			s.restart(err)
		}
	}
	if !s.failed() && s.searchDue(s.problem) {
		s.searchModes()
	}
	if !s.failed() && s.measurementDue(s.problem) {
		s.retune()
	}
	s.scheduleBlock(s.problem)
}

// catchUp absorbs the open rows, and makes the checks that matter only to a cloud that is published.
func (s *step) catchUp() {
	s.overhang, s.sampler.publishing, s.sampler.strict = 0, true, true
	if _, moves := s.nextWindow(); moves || s.Rows < s.log.Len() {
		s.absorb(s.alpha)
	}
	s.Count = s.log.Count // With any rows that came too late.
	switch {
	case s.finite() || s.Weight == 0 || s.condensed() && !s.failed():
	case s.failed():
		if cheap := s.statistic != nil || s.Rows <= past.RecentRows; cheap && s.log.Varies() {
			s.restart(causeRetry)
		}
	case s.conjugate != nil:
		s.restart(nil) // Exact draws are better than reweighted ones.
	default:
		if err := s.sampler.audit(); err != nil {
			s.restart(err)
		} else if s.searchDue(s.problem) {
			s.searchModes()
		}
		if !s.failed() {
			s.mendTails()
		}
	}
	s.cover()
}

// audit has the sampler audit its surrogate, and restarts if that fails.
func (s *step) audit() {
	if err := s.sampler.audit(); err != nil {
		s.restart(err)
	}
}

// restart starts again, from the best fit if the loss can be optimised, and otherwise from the prior.
func (s *step) restart(why error) {
	if !s.optimisable() {
		if s.settleRestart(s.sampler.restart(why)); !s.failed() {
			s.recallOldMode()
		}
		return
	}
	defer s.w.Release(s.w.Mark())
	old := s.start.oldCloud()
	best := old.Best(s.w, s.sampler.posterior())
	f := s.findBestFit(s.alpha, best, false)
	if f.shareable() && s.sampler.restart(why) == nil {
		s.settleRestart(nil)
	} else {
		s.settleRestart(s.recover(why, &f))
	}
	if !s.failed() && s.mayHideModes() {
		s.scheduleSearch()
		s.weigh(&f, [][]float64{best})
	}
}

// settleRestart takes a restart's result. If it has failed, the last good cloud stays, flagged, until a retry.
func (s *step) settleRestart(err error) {
	if s.schedule.retryAt = 0; err != nil {
		s.sampler.events.add(Failure, err)
		s.rollBackCloud(&s.start)
		s.scheduleRetry(s.problem)
	}
}

// cover notes that the cloud covers every row absorbed, unless the sampler has failed.
func (s *state) cover() {
	if !s.failed() {
		s.coveredCount, s.coveredWeight = s.Count, s.Weight
	}
}

// enter adds the open rows to the totals and to the sums that are followed exactly, and returns them.
func (s *step) enter() block {
	o := s.objective
	b := s.addUp(o.Weigh(s.w, s.log.Since(s.Rows), s.log.Clock), o.Decay(s.log.Clock-s.Clock))
	b.count = s.log.Count - s.Count
	s.Rows, s.Count, s.Clock = s.log.Len(), s.log.Count, s.log.Clock
	if s.candidates.Add(s.w, b.potential, b.carry); s.measured() {
		s.batches.Add(s.w, b.rows, s.Span)
	}
	return b
}

// addUp makes a block of weighted rows, and adds it to the sizes and the sums, after those have faded by carry.
func (s *step) addUp(rows loss.Rows, carry float64) block {
	o := s.objective
	b := block{rows: rows, carry: carry, Sizes: o.Sizes(rows)}
	s.Extend(carry, b.Sizes)
	if b.potential = o.Held(s.w, b.rows, 1); o.Sufficient != nil {
		b.statistic = o.Summarise(s.w, b.rows)
		b.potential = o.Statistic(s.w, b.statistic)
	}
	if offsetter, ok := s.cfg.Loss.(loss.Offsetter); ok {
		work.AbortOn(past.Guard(func() { s.offset = b.carry*s.offset + offsetter.Offset(b.rows) }))
	}
	if s.cfg.Reference != nil {
		b.referenceLoss = past.At(s.w, b.potential, s.cfg.Reference)
		s.referenceLoss = b.carry*s.referenceLoss + b.referenceLoss
	}
	return b
}

// recordRegret adds a block's mean loss under the cloud that had not yet seen it. It leaves out the
// warm-up and extreme rows, whose losses would swamp all later ones.
func (s *step) recordRegret(b *block, meanLoss float64) {
	if s.start.Rows < s.warmUp() || s.start.failed() || b.Weight == 0 || !(math.Abs(s.alpha*meanLoss) < extremeEnergy*b.Exposure) {
		return
	}
	unforgotten := float64(b.count) / b.Weight
	s.regret.Posterior += unforgotten * meanLoss
	if num.Finite(b.referenceLoss) {
		s.regret.Reference += unforgotten * b.referenceLoss
	}
}

package particles

import (
	"math"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/calibrate"
	"example.com/gibbs/particles/internal/modes"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/loss"
)

// AutoWindowRows is the most rows that an automatic window is sure to keep, so that its history levels off.
// It drops the rest when it has half as many again.
const AutoWindowRows = 1 << 20

// overhang is how far a window's edge may fall behind between blocks, as a share of the window. To move the edge
// takes a few passes over the window, so this bounds the cost per row. A snapshot moves its own copy's edge exactly.
const overhang = 0.5

// windowed reports whether rows count in full until they are dropped.
func (c Config) windowed() bool { return c.Window > 0 || c.AutoWindow }

// Forgets reports whether old rows count for less, or not at all.
func (c Config) Forgets() bool { return c.HalfLife > 0 || c.windowed() }

// nextWindow returns the window after the open rows, and whether its start is due to move.
func (s *step) nextWindow() (next past.Range, moves bool) {
	next = past.Range{From: s.First, To: s.log.Len(), Clock: s.log.Clock, Edge: s.Edge}
	switch width := s.cfg.Window; {
	case s.cfg.AutoWindow:
		if float64(next.Len()) > (1+overhang)*AutoWindowRows {
			next.From = next.To - AutoWindowRows
		}
		next.From = max(next.From, s.lookout.changes.Start)
		return next, next.From > s.First
	case width > 0:
		next.Edge = next.Clock - width
		s.noteOldest(s.log.Since(s.Rows))
		return next, next.Edge-s.oldest >= s.overhang*width
	}
	return next, false
}

// slide absorbs the open rows, and drops those that have left the window.
func (s *step) slide(to past.Range, alpha float64) {
	w := s.w
	defer w.Release(w.Mark())
	path := s.sampler.stay()
	if s.statistic != nil {
		path.Base = s.objective.Statistic(w, w.Clone(s.statistic))
	}
	cut, before, few := s.cfg.AutoWindow && s.lookout.changes.Start > s.First, s.Span, s.cloud.Thin(w, loss.Lanes, 0.5)
	b := s.enter()
	losses := w.Take(few.N)
	b.potential.Eval(w, losses, few)
	s.recordRegret(&b, vec.Sum(losses)/loss.Lanes)
	if s.cfg.Alpha == 0 && s.Rows <= s.firstMeasurement() {
		alpha = s.warmUpAlpha(b.rows)
	}
	s.recount(to)
	s.alpha, path.To.Alpha = alpha, alpha
	renewed := cut || s.Span-b.Span < before/16 // Little of what the cloud has seen is left.
	s.schedule.unmeasured += b.Span
	s.schedule.hastened = s.schedule.hastened || renewed && s.measured()

	switch {
	case s.finite():
		s.reweighHypotheses()
	case renewed || s.failed():
		s.candidates = modes.Candidates{}
		if s.sampler.unfold(); renewed || s.Rows >= s.schedule.retryAt {
			s.restart(causeFaded)
		}
		s.fold.ScheduleReview(&s.Totals)
	default:
		if s.candidates.U.N > 0 {
			s.candidates.Follow(w, s.candidates.U, s.sampler.wholePast())
		}
		if err := s.sampler.followWindow(path); err != nil {
			s.restart(err)
		} else {
			s.reviewCandidates()
		}
	}
	s.cover()
	s.scheduleBlock(s.problem)
}

// recount sets all that is summed over the rows from those in a new window.
func (s *step) recount(to past.Range) {
	w, o := s.w, s.objective
	sample, first := o.Logged(w, s.log, to).Resample(w, s.reservoir)
	s.First, s.reservoir, s.sampler.reservoir = first, &sample, &sample
	s.Edge, s.oldest, s.Sizes, s.offset, s.referenceLoss = to.Edge, math.Inf(1), past.Sizes{}, 0, 0
	s.batches = calibrate.NewState(o, s.link)
	clear(s.statistic)
	s.sampler.logged().Scan(w, func(_ int64, rows loss.Rows) bool {
		s.noteOldest(rows)
		if b := s.addUp(rows, 1); s.statistic != nil {
			o.Sufficient.Merge(s.statistic, b.statistic)
		}
		return true
	})
	if s.statistic != nil && s.measured() { // Other losses' batches are made at the next measurement.
		s.sampler.logged().Scan(w, func(_ int64, rows loss.Rows) bool {
			s.batches.Add(w, rows, s.Span)
			return true
		})
	}
}

// noteOldest follows the least clock among the rows in a fixed window.
func (s *step) noteOldest(rows loss.Rows) {
	for i := 0; s.cfg.Window > 0 && i < rows.Len(); i++ {
		if clock := s.objective.ClockOf(rows, i); clock < s.oldest {
			s.oldest = clock
		}
	}
}

// followWindow carries the cloud to a window that has moved, along a path that so far stays at the old one.
func (s *sampler) followWindow(path smc.Path) error {
	switch {
	case s.conjugate != nil:
		return s.drawExactly()
	case s.statistic == nil:
		if s.foldable(s.problem) {
			s.events.add(Rebuild, causeForgetting)
		}
		s.refold()
		s.fold.ScheduleReview(&s.Totals)
	}
	path.To, path.Added, path.Carry = s.target(), s.potential(), 0
	if err := s.temper(path); err != nil {
		return err
	}
	if err := s.checkPrecision(); err != nil {
		return err
	}
	return s.audit()
}

// reweighHypotheses weighs a finite set by the rows in the window. Those that ruled one out may have left it.
func (s *step) reweighHypotheses() {
	s.sampler.wholePast().Eval(s.w, s.cloud.Potential, s.cloud.U)
	s.schedule.retryAt = 0
	s.weighOrFail()
}

// refuseEarlierRows makes an automatic window take no row that is dated before the rows with which it began.
func (p *Posterior) refuseEarlierRows() {
	rows := p.log.Recent(min(past.RecentRows, p.state.Remembered().Len()))
	p.log.Floor = math.Inf(1)
	for i := range rows.Len() {
		p.log.Floor = min(p.log.Floor, p.problem.objective.ClockOf(rows, i))
	}
}

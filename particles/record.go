package particles

import (
	"math"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// A Record says how well a posterior has done on recent rows, each scored before it was learnt. NaN is not known.
type Record struct {
	Loss     float64 // The mean loss of the posterior's centre, over about the last 1,024 rows.
	Coverage float64 // The share of targets between Score.Q05 and Score.Q95.
}

// A Contest compares the posterior's centre with Config.Reference, on the rows since the last change was found.
// A row's gain is the reference's loss less that of the centre, which had not yet learnt the row.
type Contest struct {
	Rows, Gain, SquaredGains float64
}

// A record is the part of a state that keeps those, and the weight of the rows from before the last change.
type record struct {
	loss, rows float64 // A mean, and the rows behind it.
	contest    Contest
	changes    int64   // Those that the next field and the contest know of.
	outdated   float64 // The span of the rows before the last.
}

// keepRecord scores the open rows, before they are absorbed.
func (s *step) keepRecord() {
	defer s.w.Release(s.w.Mark())
	r, l, o, open := &s.record, s.lookout, s.objective, s.log.Since(s.Rows)
	if r.changes != l.changes.Count {
		before := open.Slice(0, int(max(0, l.changes.Start-s.Rows)))
		r.changes, r.contest = l.changes.Count, Contest{}
		r.outdated = max(0, s.Span-float64(max(0, s.Rows-l.changes.Start)))*o.Decay(s.log.Clock-s.Clock) + o.Sizes(o.Weigh(s.w, before, s.log.Clock)).Span
	} else {
		r.outdated *= o.Decay(s.log.Clock - s.Clock)
	}
	if s.Rows < s.warmUp() || s.failed() || open.Len() == 0 {
		return
	}
	s.recordLoss(open.Slice(max(0, open.Len()-past.RecentRows), open.Len()))
	if s.cfg.Reference != nil && r.changes > 0 {
		s.recordContest(s.log.Since(max(s.Rows, l.foundAt)))
	}
}

// recordLoss keeps to the later half of a short past, since the first rows meet a cloud that is still the prior.
func (s *step) recordLoss(rows loss.Rows) {
	r, o, n := &s.record, s.objective, float64(rows.Len())
	rows = o.WithOwnWeights(s.w, rows)
	var potential past.Potential = o.Held(s.w, rows, 1)
	if o.Sufficient != nil {
		potential = o.Statistic(s.w, o.Summarise(s.w, rows))
	}
	if mean := past.At(s.w, potential, s.lookout.centre) / o.Sizes(rows).Exposure; math.Abs(s.alpha*mean) < extremeEnergy {
		kept := min(r.rows, max(0, min(past.RecentRows, float64(s.log.Len())/2)-n))
		r.loss, r.rows = (kept*r.loss+n*mean)/(kept+n), kept+n
	}
}

func (s *step) recordContest(rows loss.Rows) {
	c, pair := &s.record.contest, s.w.Repeat(s.lookout.centre)
	work.CopyPoint(pair, 1, loss.Points{Values: s.cfg.Reference, N: 1}, 0)
	for from := 0; from < rows.Len(); from += lookoutRows {
		mark, part := s.w.Mark(), rows.Slice(from, min(from+lookoutRows, rows.Len()))
		losses := s.objective.Each(s.w, past.Tiles(pair), part)
		for i := range part.Len() {
			if gain := s.objective.WeightOf(part.Row(i)) * (losses[i*pair.N+1] - losses[i*pair.N]); num.Finite(gain * gain) {
				c.Rows, c.Gain, c.SquaredGains = c.Rows+1, c.Gain+gain, c.SquaredGains+gain*gain
			}
		}
		s.w.Release(mark)
	}
}

// mixesChange reports whether rows from before the last change still count. One in a hundred can hold a p99 up.
func (s *step) mixesChange() bool {
	if s.cfg.windowed() {
		return s.lookout.changes.Start > s.First
	}
	return s.record.outdated > 0.01*s.Span
}

// shareSinceChange returns the share of the span that follows the last change, or 0 if no earlier row counts.
func (s *step) shareSinceChange() float64 {
	switch {
	case !s.mixesChange():
		return 0
	case s.cfg.windowed():
		return float64(s.Rows-s.lookout.changes.Start) / s.Span
	}
	return 1 - s.record.outdated/s.Span
}

func (s *step) describeRecord() Record {
	r := Record{s.record.loss, s.lookout.interval.Coverage()}
	if s.record.rows == 0 {
		r.Loss = math.NaN()
	}
	return r
}

// codeLookout codes what format 2 added for streams that change. A posterior of format 1 starts to look from here.
func (p *Posterior) codeLookout(c *codec) {
	l, r := &p.lookout, &p.state.record
	d, v := &l.changes, &l.interval
	if c.version == 1 {
		l.startAt(p.log.Len())
		return
	}
	c.integers(&d.Count, &d.Start, &d.Seen, &d.Cells, &d.RefitAt, &l.last.Count, &l.last.Row, &l.foundAt, &l.centreAt, &r.changes)
	c.floats(&d.Clock, &l.last.Time, &v.Low, &v.Mid, &v.High, &v.Scale, &v.Covered, &v.Scored)
	c.floats(&r.loss, &r.rows, &r.outdated, &r.contest.Rows, &r.contest.Gain, &r.contest.SquaredGains, &p.state.Edge, &p.state.oldest)
	c.slice(&d.Fit, &d.Values, &d.Blocks, &l.centre)
	c.integers(&v.Group.Rows, &v.Group.Below, &v.Group.Above, &v.Group.Lean)
	c.floats(&v.Group.Distance)
	c.booleans(&v.Ready)
}

func (p *Posterior) lookoutConsistent() bool {
	l, d, fit := &p.lookout, p.problem.d, p.problem.d
	if p.problem.fitter == nil {
		fit *= loss.Lanes
	}
	return l.changes.Consistent(p.log.Len()) && l.interval.Consistent() && (l.changes.Cells == 0 || len(l.changes.Fit) == fit) &&
		(len(l.centre) == d || l.centre == nil && !l.interval.Ready) && 0 <= l.foundAt && l.foundAt <= p.log.Len()
}

package particles

import (
	"math"

	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/pool"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// slide drops the rows that have left a window, if that is due, and reports whether it did. The state has counted a
// block that it has not folded yet. An exact one is for an answer, whose edge may not fall behind.
func (p *pooled) slide(w *work.Space, s *pooledState, block loss.Rows, exact bool) bool {
	to, width := s.Remembered(), p.cfg.Window
	switch {
	case p.cfg.AutoWindow:
		if float64(to.Len()) > (1+overhang)*AutoWindowRows {
			to.From = to.To - AutoWindowRows
		}
		if start := p.lookout.start; start > to.From { // The old estimate is no guide.
			to.From, s.fold = start, pool.State{}
		}
		if to.From == s.First {
			return false
		}
	case width > 0:
		p.noteOldest(s, block)
		if to.Edge = s.Clock - width; to.Edge < s.oldest || !exact && to.Edge < s.oldest+overhang*width {
			return false
		}
	default:
		return false
	}
	sample, first := p.objective.Logged(w, &p.log, to).Resample(w, p.sampleOf(s))
	s.First, s.Edge, s.sample, s.Sizes, s.oldest = first, to.Edge, &sample, past.Sizes{}, math.Inf(1)
	p.history(w, s).Rows(func(rows loss.Rows) {
		p.noteOldest(s, rows)
		s.Extend(1, p.objective.Sizes(rows))
	})
	return true
}

func (p *pooled) noteOldest(s *pooledState, rows loss.Rows) {
	for i := range rows.Len() {
		s.oldest = min(s.oldest, p.objective.ClockOf(rows, i))
	}
}

// sampleOf returns the reservoir of a state's rows.
func (p *pooled) sampleOf(s *pooledState) *past.Reservoir {
	if s.sample != nil {
		return s.sample
	}
	return &p.reservoir
}

// refuseEarlierRows makes an automatic window take no row that is dated before the rows with which it began.
func (p *pooled) refuseEarlierRows() {
	began := pooledState{oldest: math.Inf(1)}
	p.noteOldest(&began, p.log.Recent(min(past.RecentRows, p.log.Len()-p.lookout.start)))
	p.log.Floor = began.oldest
}

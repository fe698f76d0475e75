package particles

import (
	"context"

	"example.com/gibbs/particles/internal/change"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// A Change says how often a stream has stopped being as it was, and where it last did.
type Change struct {
	Count int64
	Row   int64   // The first row after the last change, counted from 1. It is an estimate, and errs late.
	Time  float64 // That row's, if the rows are timed.
}

// A Notice tells of one row, at the moment that it is taken. It depends on the config and the rows alone.
type Notice struct {
	Index  int     // Of the row, among those of one call to Observe.
	N      int64   // Observations up to it, and with it.
	Change *Change // Set if a change was found at this row.
	Score  *Score  // Set if its surprise is below Config.Surprise.
}

// Notices returns those of the last call to Observe, in the order of the rows. They last until the next call.
func (p *Posterior) Notices() []Notice {
	if p.pooled != nil {
		return p.pooled.lookout.notices
	}
	return p.notices
}

// lookoutRows is the most rows that a lookout takes at once. An automatic window closes its block at the
// first multiple of it after a change, so that later rows are scored against the new fit.
const lookoutRows = 256

// A lookout meets each row before it is learnt. It scores the row against the cloud of the last closed block,
// and watches for a change. It follows the log, and takes no part in a step.
type lookout struct {
	changes change.Detector
	last    Change
	foundAt int64 // The rows logged when it was found.
	scorer
	centreAt int64 // The rows absorbed by the cloud whose centre the scorer has.
}

// startAt has a new lookout begin after so many rows, which it never saw.
func (l *lookout) startAt(rows int64) {
	l.changes.Start, l.changes.Seen = rows, rows-rows%change.CellRows
}

// refreshLookout gives it the centre of a cloud that has learnt more.
func (p *Posterior) refreshLookout() {
	if l := &p.lookout; l.centre == nil || l.centreAt != p.state.Rows {
		p.withScratch(func(w *work.Space) {
			l.recentre(w, &p.problem, p.problem.centre(w, &p.state.core), p.sinceChange(p.log.Len()))
		})
		l.centreAt = p.state.Rows
	}
}

// withScratch runs work that calls no store and guards its own calls of the loss, and so cannot be aborted.
func (p *Posterior) withScratch(do func(*work.Space)) { _ = work.Run(context.Background(), do) }

// sinceChange returns the rows since the last change and before end, as far back as the log's tail reaches.
func (p *Posterior) sinceChange(end int64) loss.Rows {
	from := min(end, max(p.lookout.changes.Start, end-change.ReferenceRows))
	return p.log.Since(from).Slice(0, int(end-from))
}

// A tally says what the log held before some rows, and where they are in the call to Observe.
type tally struct {
	rows, count, late int64
	index             int
}

func (p *Posterior) tally(index int) tally { return tally{p.log.Len(), p.log.Count, p.log.Late, index} }

// look shows the lookout the rows that have been logged since a tally.
func (p *Posterior) look(before tally) {
	l, end := &p.lookout, p.log.Len()
	counted, count := before.rows, before.count
	notice := func(row int64) *Notice {
		for ; counted <= row; counted++ {
			count += int64(p.problem.objective.Observations(p.log.Since(counted).Values))
		}
		p.notices = append(p.notices, Notice{Index: before.index + int(row-before.rows), N: count})
		return &p.notices[len(p.notices)-1]
	}
	p.withScratch(func(w *work.Space) {
		for from := before.rows; from < end; {
			start, to := l.changes.Start, end
			changed := l.changes.Advance(w, signals{p}, end)
			if changed {
				to = l.changes.Seen
			}
			p.scoreRows(w, start, from, to, notice)
			if from = to; changed {
				l.last, l.foundAt = Change{l.changes.Count, l.changes.Start + before.late + 1, l.changes.Clock}, to
				notice(to - 1).Change = new(l.last)
				l.restart(w, &p.problem, p.sinceChange(to))
			}
		}
	})
	if due := &p.state.schedule; p.problem.cfg.AutoWindow && l.changes.Start > p.state.First {
		due.blockEnd = max(min(due.blockEnd, (l.foundAt+lookoutRows-1)/lookoutRows*lookoutRows), end, p.state.Rows+1)
	}
}

package particles

import (
	"math"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/calibrate"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/pool"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

const (
	// longestBlock is the most rows in a block of a pooled posterior. Shorter ones double the rows so far.
	longestBlock = 16 * past.SegmentRows
	// shortPast is as many rows as may be read again whenever that would help.
	shortPast = 1 << 19
	// rebuildEvery is the number of half-lives after which the sites are set afresh, and old rows dropped.
	rebuildEvery = 2

	// What an audit may find, in posterior sds, before the sites are set afresh, and before they are flagged.
	rebuildError, movingError = 0.15, 0.5
)

// pooledState is all that closing a block changes. A step makes a new one, and shares with the old only what never changes.
type pooledState struct {
	past.Totals
	fold pool.State

	rebuiltRows               int64 // When every site was last set.
	rebuiltSpan, rebuiltClock float64

	squaredSpan float64         // Σ decay², under a half-life.
	oldest      float64         // The least clock in a fixed window.
	sample      *past.Reservoir // Of a window that has just moved. Nil once the state is the posterior's.

	// While the fold has failed it stays as it was, and covers only so many observations, of this weight.
	failed        bool
	coveredCount  int64
	coveredWeight float64
}

// blockEnd returns the number of rows at which the open block closes. It ends a segment of the log.
func (s *pooledState) blockEnd() int64 {
	return s.Rows + min(max(int64(s.Span)/past.SegmentRows, 1)*past.SegmentRows, longestBlock)
}

// A use is what a state is made for.
type use int

const (
	toKeep use = iota
	toPredict
	toPublish
)

// advance returns the state after the open rows, and its fold, which is nil if that has failed. A state that
// will be thrown away does no upkeep that it can do without.
func (p *pooled) advance(w *work.Space, use use) (pooledState, *pool.Result) {
	s, o, passing := p.state, p.objective, use != toKeep
	block, carry := o.Weigh(w, p.log.Since(s.Rows), p.log.Clock), 1.0
	if s.Rows > 0 {
		carry = o.Decay(p.log.Clock - s.Clock)
	}
	s.Rows, s.Count, s.Clock = p.log.Len(), p.log.Count, p.log.Clock
	s.Extend(carry, o.Sizes(block))
	s.squaredSpan *= carry * carry
	for i := 0; i < block.Len() && o.Forgets(); i++ {
		s.squaredSpan += num.Square(block.Weight(i) / o.WeightOf(block.Row(i)))
	}
	slid := p.slide(w, &s, block, passing)
	step := p.stepTo(&s)
	step.Drawing = use == toPublish

	var result *pool.Result
	var why error
	switch {
	case slid:
		why = causeForgetting
	case s.failed:
		if why = causeRetry; !s.short() && !s.doubled() {
			return s, nil
		}
	case s.fold.Outgrown(step.Levels):
		why = causeGrowth
	default:
		if result, why = p.model.Absorb(w, &s.fold, step, carry, block); why == nil {
			if !s.fold.Started() && !p.faded(&s) {
				s.rebuiltRows, s.rebuiltSpan, s.rebuiltClock = s.Rows, s.Span, s.Clock
			}
			s.fold = result.State
			why = p.rebuildDue(&s, passing)
		}
	}
	if why != nil {
		result = p.rebuild(w, &s, step, why)
	}
	if p.cfg.Alpha == 0 && use != toPredict && (s.rebuiltRows == s.Rows || passing && p.dependenceStale(&s)) {
		result = p.allowForDependence(w, &s, step, result)
	}
	if s.failed = result == nil; !s.failed {
		s.fold, s.coveredCount, s.coveredWeight = result.State, s.Count, s.Weight
	}
	return s, result
}

func (s *pooledState) short() bool   { return s.Remembered().Len() <= shortPast }
func (s *pooledState) doubled() bool { return float64(s.Rows-s.rebuiltRows) >= s.rebuiltSpan }

// dependenceStale reports whether an answer should measure the rows' dependence, which was last done at a rebuild.
func (p *pooled) dependenceStale(s *pooledState) bool {
	return s.short() && (p.cfg.Clustered || s.Remembered().Len() <= longestBlock || float64(s.Rows-s.rebuiltRows) > s.rebuiltSpan/2)
}

// faded reports whether the weights have fallen so far that rows may need holding, or forgetting.
func (p *pooled) faded(s *pooledState) bool {
	return p.objective.Forgets() && s.Rows > 0 && (s.rebuiltRows == 0 || math.Abs(s.Clock-s.rebuiltClock) >= rebuildEvery*p.cfg.HalfLife)
}

// rebuildDue returns why every site should be set afresh, or nil. On a long stream that drifts, it waits
// for an eighth more rows, which bounds the cost of a row.
func (p *pooled) rebuildDue(s *pooledState, passing bool) error {
	switch {
	case p.faded(s) && (!passing || s.short()):
		return causeForgetting
	case s.rebuiltRows == s.Rows || p.model.Exact():
		return nil
	case s.doubled() && !passing:
		return causeGrowth
	case !s.short() && (passing || float64(s.Rows-s.rebuiltRows) < s.Span/8):
		return nil
	case p.model.Audit(&s.fold) > rebuildError:
		return causeMisfit
	case p.cfg.Alpha == 0 && p.cfg.Clustered && !passing: // Clusters grow, and with them what they cost.
		return causeGrowth
	}
	return nil
}

// rebuild sets every site from the log: starting from the state's estimate and, failing that, from none.
func (p *pooled) rebuild(w *work.Space, s *pooledState, step pool.Step, why error) *pool.Result {
	if p.objective.Forgets() {
		s.First = p.objective.Logged(w, &p.log, s.Remembered()).FirstToRemember(w)
	}
	s.rebuiltRows, s.rebuiltSpan, s.rebuiltClock = s.Rows, s.Span, s.Clock
	p.events.add(Rebuild, why)
	result, err := p.model.Rebuild(w, &s.fold, step, p.history(w, s))
	if err != nil && s.fold.Started() {
		p.events.add(Restart, err)
		result, err = p.model.Rebuild(w, new(pool.State), step, p.history(w, s))
	}
	if err != nil {
		p.events.add(Failure, err)
	}
	return result
}

// history returns the rows that a state remembers.
func (p *pooled) history(w *work.Space, s *pooledState) pool.History {
	logged := p.objective.Logged(w, &p.log, s.Remembered())
	return pool.History{Len: logged.Len(), Recent: p.recent(w, s), Rows: func(visit func(loss.Rows)) {
		logged.Scan(w, func(_ int64, rows loss.Rows) bool {
			visit(rows)
			return true
		})
	}}
}

// recent returns the last rows that count in a state that has absorbed them all.
func (p *pooled) recent(w *work.Space, s *pooledState) loss.Rows {
	return p.objective.Logged(w, &p.log, s.Remembered()).Last(w, past.RecentRows)
}

// stepTo describes the rows of a state.
//
// Fading rows scatter less than their weights say, by a half on a steady stream. Unless α makes up for that, the
// levels seem more alike than chance would leave them, and their term's sd falls to 0.
func (p *pooled) stepTo(s *pooledState) pool.Step {
	step := pool.Step{Levels: p.sizes(), Alphas: calibrate.RangeOf(p.objective.Facts, s.Sizes), MeanWeight: 1}
	if s.Span > 0 {
		step.MeanWeight = s.Mass / s.Span
	}
	if s.squaredSpan > 0 {
		factor := min(s.Span/s.squaredSpan, 2)
		step.Alphas.Neutral, step.Alphas.Most = factor*step.Alphas.Neutral, factor*step.Alphas.Most
	}
	return step
}

// allowForDependence measures how far rows are from independent, and sets α and the sites again if that has changed.
func (p *pooled) allowForDependence(w *work.Space, s *pooledState, step pool.Step, result *pool.Result) *pool.Result {
	const refits, tolerance = 2, 1.15
	const sitesHold = 1.5 // A factor on α over which the folded sites need not be set again.
	for refit := 0; result != nil; refit++ {
		result.Dependence = p.model.MeasureDependence(w, result, step, p.history(w, s), p.objective.Cluster)
		was, now := result.Dependence.Typical, result.Dependence.Ratios[result.Largest]
		if refit == refits || now < was*tolerance && was < now*tolerance {
			break
		}
		s.fold = result.State
		s.fold.Dependence.Typical, s.fold.Alpha = now, s.fold.Alpha*was/now
		if now < was*sitesHold && was < now*sitesHold {
			if retuned, err := p.model.Absorb(w, &s.fold, step, 1, loss.Rows{}); err == nil && p.model.Audit(&retuned.State) <= rebuildError {
				return retuned
			}
		}
		result = p.rebuild(w, s, step, causeMisfit)
	}
	return result
}

package particles

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/change"
	"example.com/gibbs/particles/internal/forecast"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/pool"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// Rows between the estimates of a pooled lookout: at first, and at least once the window is no longer young.
const firstEstimate, leastBetweenEstimates = 2 * change.CellRows, 512

// While levels are being learnt, the shape of the residuals' law goes from that of the effects to that of the noise.
// That is no change. So the detector starts again with each young estimate, or when the rows' leverage has moved by a
// step. And random errors keep those of the fit from falling below a share of the noise's sd.
const leverageStep, blurShare = 0.03, 0.7

// A pooledLookout meets each row of a pooled posterior before it is learnt, if the config asks for surprises or an
// automatic window. Blocks are long and levels arrive at any time, so it predicts by a filter.
type pooledLookout struct {
	lookout
	filter     pool.Filter // The zero one before the first estimate since start.
	start      int64       // The first row after the last change.
	estimateAt int64       // The number of rows at which the filter next starts afresh.

	ranked, unranked []float64 // Residuals, less the fit's own errors: those behind the ranks, and those since.
	signals          []float64 // The detector's, for the last rows.
	blur             float64   // The least sd of the errors in them, for a target that is no count.
	notices          []Notice
}

// given is the [loss.Forecaster] of rows that hold a target, its fitted value, and any trials or exposure.
type given struct{ outcome loss.Outcome }

func (g given) Outcome() loss.Outcome { return g.outcome }

func (given) Fit(dst, _ []float64, rows loss.Rows) {
	for r := range rows.Len() {
		dst[r] = rows.Row(r)[1]
	}
}

// scoring returns as much of a problem as a scorer reads, for rows whose fitted values are given.
func scoring(m *pool.Model) *problem {
	f := &fitter{Forecaster: given{m.Outcome}, Outcome: m.Outcome, fields: 2}
	if m.Outcome.Sized {
		f.fields++
	}
	return &problem{fitter: f, objective: &past.Objective{Facts: m.Link.Facts()}}
}

func (p *pooled) looksOut() bool { return p.cfg.Surprise > 0 || p.cfg.AutoWindow }

// outcomeOf returns a logged row in the form that [given] reads.
func (p *pooled) outcomeOf(row []float64, fitted float64) [3]float64 {
	return [...]float64{row[0], fitted, row[p.model.Link.Facts().Fields-1]}
}

// residual returns that of a row in its unit, with the spread that it would have if the fit were exact.
func (p *pooled) residual(f *pool.Filter, row []float64, predicted pool.Prediction) float64 {
	outcome := p.outcomeOf(row, predicted.Fitted)
	mean, unit := p.scoring.fitter.expect(predicted.Fitted, outcome[:])
	return f.Centre + ((row[0]-mean)/unit-f.Centre)*predicted.Shrink
}

// recall returns the filter of a state, and the residuals of its recent rows, sorted.
func (p *pooled) recall(w *work.Space, s *pooledState, e *pool.Estimate) (f pool.Filter, residuals []float64) {
	rows := p.recent(w, s)
	f = p.model.NewFilter(e, p.stepTo(s).MeanWeight, rows)
	for r := range rows.Len() {
		if x := p.residual(&f, rows.Row(r), p.model.Recall(&f, rows.Row(r))); num.Finite(x) {
			residuals = append(residuals, x)
		}
	}
	slices.Sort(residuals)
	return f, residuals
}

// forecast says what to expect of the row after a state.
func (p *pooled) forecast(w *work.Space, s *pooledState, e *pool.Estimate) *Forecast {
	if s.Weight == 0 {
		return nil
	}
	f := &Forecast{problem: p.scoring}
	if p.scoring.hasInterval() {
		_, residuals := p.recall(w, s, e)
		f.scorer.interval.Reset(residuals, 1)
		f.scorer.ranks = forecast.NewRanks(residuals)
	}
	return f
}

// refreshLookout starts the filter afresh, if that is due: at the end of a block, and within one as often as the
// rows that count have doubled, or have been renewed.
func (p *pooled) refreshLookout(ctx context.Context) error {
	l, rows := &p.lookout, p.log.Len()
	if !p.looksOut() || rows < max(l.estimateAt, firstEstimate) {
		return nil
	}
	defer func(faults past.Faults) { p.faults = faults }(p.faults)
	return work.Run(ctx, func(w *work.Space) {
		s := p.state
		if s.Rows < rows {
			s, _ = p.advance(w, toPredict)
		}
		age := rows - l.start
		l.estimateAt = min(rows+min(age, max(int64(s.Span), leastBetweenEstimates)), p.state.blockEnd())
		if s.failed {
			l.filter = pool.Filter{}
			return
		}
		began, leverage := l.filter.Means == nil, l.filter.Leverage
		var residuals []float64
		if l.filter, residuals = p.recall(w, &s, &s.fold.Estimate); began || age <= past.RecentRows {
			l.interval.Reset(residuals, 1)
			l.ranked, l.unranked = residuals, nil
			l.rank()
		}
		if began || age <= past.RecentRows || math.Abs(l.filter.Leverage-leverage) > leverageStep {
			l.blur = blurShare / math.Sqrt(l.filter.Precision)
			l.startAt(rows)
			l.changes.Cells, l.changes.RefitAt, l.changes.Blocks, l.signals = 0, 0, nil, nil
		}
	})
}

func (l *pooledLookout) rank() { l.ranks = forecast.NewRanks(slices.Sorted(slices.Values(l.ranked))) }

// look shows the lookout the row that was logged last, which has this index in the call to Observe.
func (p *pooled) look(index int) {
	l, row := &p.lookout, p.log.Recent(1).Values
	score := Score{row[0], math.NaN(), math.NaN(), math.NaN(), math.NaN(), math.NaN()}
	if f := &l.filter; f.Means != nil {
		predicted := p.model.Predict(f, row)
		outcome, residual := p.outcomeOf(row, predicted.Fitted), p.residual(f, row, predicted)
		score = l.score(p.scoring, outcome[:], predicted.Fitted, predicted.Doubt)
		p.model.Learn(f, row, predicted)
		if l.track(residual); p.cfg.AutoWindow {
			l.signals = append(l.signals, p.signal(outcome[:], residual-f.Centre, predicted.Shrink))
		}
	}
	if limit := p.cfg.Surprise; score.Surprise < limit || limit >= 1 {
		l.notices = append(l.notices, Notice{Index: index, N: p.log.Count, Score: new(score)})
	}
	if p.cfg.AutoWindow && l.filter.Means != nil && p.log.Len()%change.CellRows == 0 && p.detect() {
		l.notices = append(l.notices, Notice{Index: index, N: p.log.Count, Change: new(l.last)})
	}
}

func (l *pooledLookout) track(residual float64) {
	if !num.Finite(residual) {
		return
	}
	l.unranked = append(l.unranked, residual)
	if l.interval.Add(l.unranked[len(l.unranked)-1:]); len(l.unranked) >= past.RecentRows {
		l.ranked, l.unranked = l.unranked, nil
		l.rank()
	}
}

// signal returns what the detector ranks. The residual of a small count tells as much of its level as of its luck,
// so it gives way to the randomised quantile residual (Dunn and Smyth 1996), which has one law for all levels.
func (p *pooled) signal(outcome []float64, residual, shrink float64) float64 {
	const largeVariance, farthest = 100, 1e-12
	f, fitted := p.scoring.fitter, outcome[1]
	mean, unit := f.expect(fitted, outcome)
	share := num.Uniform(num.Mix(num.Mix(p.cfg.Seed) + uint64(p.log.Len())))
	if l := &p.lookout; !f.Count {
		own := (1/(shrink*shrink) - 1) / l.filter.Precision
		added := max(l.blur*l.blur-own, 0)
		blurred := residual/shrink + math.Sqrt(added)*distuv.UnitNormal.Quantile(share)
		return blurred / math.Sqrt(1+(own+added)*num.Square(blurShare/l.blur))
	}
	if !p.objective.Facts.LogLikelihood || !(unit*unit < largeVariance && mean > 0) {
		return residual
	}
	cdf := distuv.Poisson{Lambda: mean}.CDF
	if f.Success {
		cdf = distuv.Binomial{N: f.size(outcome), P: fitted}.CDF
	}
	rank := share*cdf(outcome[0]) + (1-share)*cdf(outcome[0]-1)
	return shrink * distuv.UnitNormal.Quantile(min(max(rank, farthest), 1-farthest))
}

// detect judges the last cell of rows, and reports whether the stream has changed. The lookout then waits for an
// estimate from the rows since.
func (p *pooled) detect() (changed bool) {
	l, rows := &p.lookout, p.log.Len()
	_ = work.Run(context.Background(), func(w *work.Space) { changed = l.changes.Advance(w, pooledSignals{p}, rows) }) // It calls no store.
	if extra := len(l.signals) - change.ReferenceRows; extra >= change.ReferenceRows {
		l.signals = slices.Delete(l.signals, 0, extra)
	}
	if changed {
		l.start, l.filter = l.changes.Start, pool.Filter{}
		l.last, l.estimateAt = Change{l.changes.Count, l.start + p.log.Late + 1, l.changes.Clock}, max(rows, l.start+firstEstimate)
		if p.cfg.Timed {
			p.refuseEarlierRows()
		}
	}
	return changed
}

// pooledSignals is the [change.Source] of a pooled posterior. Its rows are measured as they come, so it needs no fit.
type pooledSignals struct{ *pooled }

func (pooledSignals) Fit(*work.Space) []float64 { return nil }

func (s pooledSignals) Read(_ *work.Space, _ []float64, from, to int64) change.Reading {
	rows, signals := s.log.Since(from), s.lookout.signals
	return change.Reading{Main: signals[len(signals)-rows.Len():][:to-from], Sides: rows.Values[1:], Stride: rows.Stride}
}

func (s pooledSignals) Clock(row int64) float64 { return s.objective.ClockOf(s.log.Since(row), 0) }

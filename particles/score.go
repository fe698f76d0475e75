package particles

import (
	"math"
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/forecast"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// A Score sets a row beside what was expected of it. What is not known is NaN, as before the first few rows.
type Score struct {
	Target, Fitted float64
	Q05, Q50, Q95  float64 // Of the target. A label has none: Fitted is its probability.
	Surprise       float64 // The probability of a target at least this far out, on either side.
}

// youngRows is the age since a change up to which an interval is set afresh whenever the fit moves. Tracking alone
// would be slow to shed the errors of the first fits.
const youngRows = 256

// A scorer follows the residuals at a centre.
type scorer struct {
	centre   []float64
	interval forecast.Interval

	// These are not saved, since the log can give them again.
	ranks    forecast.Ranks
	rankedAt [2]int64 // The rows from and before which the ranks were taken.
}

// hasInterval reports whether the target is more than a label.
func (p *problem) hasInterval() bool {
	return p.fitter != nil && (!p.fitter.Success || p.fitter.Sized)
}

// recentre moves to a new centre, given the recent rows since the last change.
func (s *scorer) recentre(w *work.Space, p *problem, centre []float64, recent loss.Rows) {
	const shiftRows = 32
	shift := math.NaN()
	if n := recent.Len(); p.hasInterval() && s.interval.Ready && n >= youngRows {
		last := recent.Slice(n-shiftRows, n)
		moves := p.fitter.residuals(w, centre, last)
		floats.Sub(moves, p.fitter.residuals(w, s.centre, last))
		slices.Sort(moves)
		shift = moves[shiftRows/2]
	}
	s.centre, s.rankedAt = append(s.centre[:0], centre...), [2]int64{-1, -1}
	if math.Abs(shift) <= s.interval.High-s.interval.Low {
		s.interval.Shift(shift)
	} else {
		s.restart(w, p, recent)
	}
}

// restart sets the interval from some rows alone. A fit to n rows has smaller residuals on them than on the next.
func (s *scorer) restart(w *work.Space, p *problem, recent loss.Rows) {
	if p.hasInterval() {
		n, d := float64(recent.Len()), float64(p.d)
		s.interval.Reset(s.sortedResiduals(w, p, recent), math.Sqrt((n+d)/max(n-d, 1)))
	}
}

func (s *scorer) sortedResiduals(w *work.Space, p *problem, rows loss.Rows) []float64 {
	x := slices.DeleteFunc(p.fitter.residuals(w, s.centre, rows), func(v float64) bool { return !num.Finite(v) })
	num.Sort(x)
	return x
}

// score compares a row with its fitted value, which is itself uncertain by doubt.
func (s *scorer) score(p *problem, row []float64, fitted, doubt float64) Score {
	f, nan := p.fitter, math.NaN()
	score := Score{row[0], fitted, nan, nan, nan, nan}
	if !p.hasInterval() {
		if chance := 1 - math.Abs(row[0]-fitted); p.objective.Facts.LogLikelihood {
			if score.Surprise = chance; chance >= 0.5 {
				score.Surprise = 1
			}
		}
		return score
	}
	v := &s.interval
	if !v.Ready {
		return score
	}
	const z95 = 1.645
	mean, unit := f.expect(fitted, row)
	extra, residual := z95*doubt*f.size(row)/unit, (row[0]-mean)/unit
	below, above := math.Hypot(v.Mid-v.Low, extra), math.Hypot(v.High-v.Mid, extra)
	score.Q05, score.Q50, score.Q95 = mean+unit*(v.Mid-below), mean+unit*v.Mid, mean+unit*(v.Mid+above)
	if extra > 0 {
		residual = v.Mid + (residual-v.Mid)*(v.High-v.Low)/(below+above)
	}
	if score.Surprise = s.ranks.Surprise(residual); f.Count { // The same whole numbers lie inside.
		most := math.Inf(1)
		if f.Success {
			most = f.size(row)
		}
		score.Q50 = min(max(math.Round(score.Q50), 0), most)
		score.Q05, score.Q95 = min(max(math.Ceil(score.Q05), 0), score.Q50), max(min(math.Floor(score.Q95), most), score.Q50)
	}
	return score
}

// scoreRows takes the logged rows [from, to), which follow a change at start, and gives notice of the surprising ones.
func (p *Posterior) scoreRows(w *work.Space, start, from, to int64, notice func(row int64) *Notice) {
	s, problem, limit := &p.lookout.scorer, &p.problem, p.problem.cfg.Surprise
	if problem.fitter == nil || limit == 0 && !problem.hasInterval() {
		return
	}
	defer w.Release(w.Mark())
	rows := p.log.Since(from).Slice(0, int(to-from))
	residuals := problem.fitter.residuals(w, s.centre, rows)
	if limit == 0 {
		s.interval.Add(residuals)
		return
	}
	for i, fitted := range problem.fitter.fitted(w, s.centre, rows) {
		p.rank(w, start, from+int64(i))
		if score := s.score(problem, rows.Row(i), fitted, 0); score.Surprise < limit || limit >= 1 {
			notice(from + int64(i)).Score = new(score)
		}
		s.interval.Add(residuals[i : i+1])
	}
}

// rank brings the ranks up to date for a row. To spread the cost of sorting, they are taken only at round row numbers.
func (p *Posterior) rank(w *work.Space, start, row int64) {
	every := min(int64(1)<<bits.Len64(uint64(row-start)/8), past.RecentRows)
	end := row &^ (every - 1)
	from := min(end, max(start, end-past.RecentRows))
	if s := &p.lookout.scorer; s.rankedAt != [2]int64{from, end} && p.problem.hasInterval() {
		defer w.Release(w.Mark())
		s.ranks, s.rankedAt = forecast.NewRanks(s.sortedResiduals(w, &p.problem, p.log.Since(from).Slice(0, int(end-from)))), [2]int64{from, end}
	}
}

// A Forecast says what to expect of the row after a snapshot. It is safe to share between goroutines.
type Forecast struct {
	Typical []float64 // The mean of each field over the recent rows.
	problem *problem
	scorer  scorer
}

// forecast returns nil if the loss has no fitted values, or there is no row.
func (p *Posterior) forecast(w *work.Space) *Forecast {
	recent := p.sinceChange(p.log.Len())
	if p.problem.fitter == nil || recent.Len() == 0 {
		return nil
	}
	// The copy holds only what scoring reads, so that a forecast keeps no posterior alive.
	problem := &problem{d: p.problem.d, fitter: p.problem.fitter, objective: &past.Objective{Facts: p.problem.objective.Facts}}
	f := &Forecast{make([]float64, problem.fitter.fields), problem, scorer{centre: slices.Clone(p.lookout.centre), interval: p.lookout.interval}}
	if f.scorer.recentre(w, problem, p.problem.centre(w, &p.state.core), recent); problem.hasInterval() {
		f.scorer.ranks = forecast.NewRanks(f.scorer.sortedResiduals(w, problem, recent))
	}
	for i := range recent.Len() {
		floats.AddScaled(f.Typical, 1/float64(recent.Len()), recent.Row(i)[:len(f.Typical)])
	}
	return f
}

// Score scores a row of the loss's fields, whose target may be NaN. The recent residuals already hold the error of the
// fit at a Typical row. Doubt is the posterior sd of this row's fitted value less that one's, and widens the interval.
//
// With terms there is no Typical row. The fitted value then takes the place of the features, and doubt is its own sd.
func (f *Forecast) Score(row []float64, doubt float64) Score {
	fitted := make([]float64, loss.Lanes)
	f.problem.fitter.Fit(fitted, f.scorer.centre, loss.Rows{Values: row, Stride: len(row)})
	return f.scorer.score(f.problem, row, fitted[0], doubt)
}

package past

import (
	"math"
	"math/rand/v2"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// A Potential is an exact summed loss: of [Held] rows, [Logged] rows, or a [Statistic].
type Potential interface {
	// Eval sets dst to the potential at each point of u, or to +Inf where it is not finite.
	Eval(w *work.Space, dst []float64, u loss.Points)
	// Sum sets dst, which holds zeros, to the potential at each value of the parameters.
	Sum(w *work.Space, dst []float64, theta Tiles)
}

// At returns a potential at one vector of parameter values.
func At(w *work.Space, p Potential, theta []float64) float64 {
	defer w.Release(w.Mark())
	sums := w.Zeros(loss.Lanes)
	p.Sum(w, sums, Tiles(w.Repeat(theta)))
	return sums[0]
}

func (o *Objective) eval(w *work.Space, p Potential, dst []float64, u loss.Points) {
	defer w.Release(w.Mark())
	clear(dst)
	p.Sum(w, dst, o.Constrain(w, u))
	o.RuleOutUndefined(dst)
}

// Held is the potential of rows in memory.
type Held struct {
	objective *Objective
	rows      loss.Rows
	scale     float64
}

// Held returns scale times the weighted loss of rows.
func (o *Objective) Held(w *work.Space, rows loss.Rows, scale float64) *Held {
	return work.New(w, Held{o, rows, scale})
}

// Rows returns the rows, and the factor on their loss.
func (h *Held) Rows() (_ loss.Rows, scale float64) { return h.rows, h.scale }

// Eval implements [Potential].
func (h *Held) Eval(w *work.Space, dst []float64, u loss.Points) { h.objective.eval(w, h, dst, u) }

// Sum implements [Potential].
func (h *Held) Sum(w *work.Space, dst []float64, theta Tiles) {
	h.objective.AddRows(w, dst, theta, h.rows)
	vec.Affine(dst, dst, h.scale, 0)
}

// Statistic is the potential of the rows behind a sufficient statistic.
type Statistic struct {
	objective *Objective
	values    []float64
}

// Statistic returns the potential of a sufficient statistic, which it does not copy.
func (o *Objective) Statistic(w *work.Space, values []float64) *Statistic {
	return work.New(w, Statistic{o, values})
}

// Gaussian returns what [loss.Gaussian] does. It returns nil unless the loss is one, and the coordinates are its coefficients and log sd.
func (s *Statistic) Gaussian(w *work.Space) (r []float64, weight float64) {
	l, ok := s.objective.Loss.(loss.Gaussian)
	priors := s.objective.Priors
	for j, law := range priors {
		low, high := law.Support()
		ok = ok && math.IsInf(high, 1) && (j < len(priors)-1 && math.IsInf(low, -1) || j == len(priors)-1 && low == 0)
	}
	if !ok || priors == nil {
		return nil, 0
	}
	r = w.Take(len(priors) * len(priors))
	return r, l.Factor(r, s.values)
}

// Eval implements [Potential].
func (s *Statistic) Eval(w *work.Space, dst []float64, u loss.Points) { s.objective.eval(w, s, dst, u) }

// Sum implements [Potential].
func (s *Statistic) Sum(_ *work.Space, dst []float64, theta Tiles) {
	s.objective.AddStatistic(dst, theta, s.values)
}

// Logged is the potential of a range of a log. Each evaluation reads all of it.
type Logged struct {
	Range
	objective *Objective
	log       *Log

	every int // If not 0, it is only a sample, drawn afresh at each scan.
	rng   *rand.Rand
}

// Logged returns the potential of a range of a log.
func (o *Objective) Logged(w *work.Space, log *Log, r Range) *Logged {
	return work.New(w, Logged{Range: r, objective: o, log: log})
}

// Sampled returns a potential whose every scan is of a new [Stratified] sample of the rows.
func (l *Logged) Sampled(w *work.Space, rng *rand.Rand, every int) *Logged {
	return work.New(w, Logged{l.Range, l.objective, l.log, every, rng})
}

// Eval implements [Potential].
func (l *Logged) Eval(w *work.Space, dst []float64, u loss.Points) { l.objective.eval(w, l, dst, u) }

// Sum implements [Potential].
func (l *Logged) Sum(w *work.Space, dst []float64, theta Tiles) {
	l.Scan(w, func(_ int64, rows loss.Rows) bool {
		l.objective.AddRows(w, dst, theta, rows)
		return true
	})
}

// Scan visits the weighted rows in order, a segment at a time, for as long as visit returns true. It
// gives the number at which each segment's rows begin. It passes over a lost segment, and records that.
func (l *Logged) Scan(w *work.Space, visit func(first int64, rows loss.Rows) bool) {
	l.scanAll(w, func(first int64, rows loss.Rows) bool {
		if rows = l.objective.Within(w, rows, l.Edge); rows.Len() == 0 {
			return true
		}
		if rows = l.objective.Weigh(w, rows, l.Clock); l.every > 0 {
			rows = Stratified(w, l.rng, rows, l.every)
		}
		return visit(first, rows)
	})
}

// scanAll is Scan without the weights, and with any rows that have left a window.
func (l *Logged) scanAll(w *work.Space, visit func(first int64, rows loss.Rows) bool) {
	for from, more := l.From, true; more && from < l.To; {
		mark, end := w.Mark(), min(l.To, (from/SegmentRows+1)*SegmentRows)
		if rows, ok := l.log.read(w, from, end); ok {
			more = visit(from, rows)
		} else {
			l.objective.Faults.LostUntil = max(l.objective.Faults.LostUntil, end)
		}
		w.Release(mark)
		from = end
	}
}

// FirstToRemember returns the number of the first row that is too young to be forgotten.
func (l *Logged) FirstToRemember(w *work.Space) int64 {
	found, schema := l.To, &l.objective.Schema
	l.Scan(w, func(first int64, rows loss.Rows) bool {
		for i := range rows.Len() {
			if l.Clock-schema.ClockOf(rows, i) <= ForgetAfter*schema.HalfLife {
				found = first + int64(i)
				return false
			}
		}
		return true
	})
	return found
}

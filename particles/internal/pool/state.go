package pool

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/arrow"
	"example.com/gibbs/particles/internal/calibrate"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// A State is what is kept of the rows so far. Its zero value has seen none. It never changes: a step
// returns a new one, so a step that is given up leaves no trace.
type State struct {
	Estimate
	Folded Sites
	Held   loss.Rows // Weighted.

	// Drift says, for each entry of θ, how far the η of its folded rows has moved on average since their
	// sites were set, in the entry's own units. For a loss with kinks it is in the sds of that time, since
	// sites then hold only over the range that they were set on.
	Drift []float64
	Sited []float64 // The spreads when every site was last set.
	Grave float64   // The weight of the rows that should be held, and were folded for want of room.
}

// A Result is a state, with what is needed to draw from it.
type Result struct {
	State
	Total   Sites     // Of all rows, folded or held.
	Widths  []float64 // Roughly, the posterior sd of the log of each spread.
	Margins []float64 // How much too small each term's variance may be, as a factor.
}

// Started reports whether the state has an estimate.
func (s *State) Started() bool { return s.Mean != nil }

// Bytes returns roughly how much memory the state holds.
func (s *State) Bytes() int {
	return s.Curvature.Bytes() + s.Folded.A.Bytes() + s.Folded.Scores.Bytes() + 8*(5*s.Size+cap(s.Held.Values)+cap(s.Held.Weights))
}

// Consistent reports whether a state that was read from storage fits the model.
func (m *Model) Consistent(s *State) bool {
	for _, x := range [][]float64{s.Mean, s.Counts, s.Drift, s.Folded.B, s.Folded.Counts} {
		if len(x) != s.Size {
			return false
		}
	}
	for _, a := range []*arrow.Matrix{&s.Curvature, &s.Folded.A, &s.Folded.Scores} {
		if !a.Consistent(s.Side, s.Size) {
			return false
		}
	}
	return len(s.Dependence.Ratios) == m.Terms()+len(m.Coefficients) && len(s.Dependence.Shares) == len(m.Coefficients) &&
		len(s.Sited) == len(m.Spreads) && len(s.Spreads) == len(m.Spreads) && len(s.Centres) == len(m.Coefficients) && len(s.Precisions) == len(m.Coefficients) &&
		len(s.Held.Values) == len(s.Held.Weights)*s.Held.Stride && m.Fits(s.Held, s.Levels)
}

// Fits reports whether rows name only levels that exist.
func (m *Model) Fits(rows loss.Rows, levels []int) bool {
	for r := range rows.Len() {
		for t, n := range levels {
			if k := m.Level(rows.Row(r), t); k < 0 || k >= n {
				return false
			}
		}
	}
	return true
}

// largestMargin is the ratio by which a term must outgrow the largest to take its place, which costs a rebuild.
const largestMargin = 1.2

// Outgrown reports whether so many levels call for another order of θ, and so for [Model.Rebuild] in place of [Model.Absorb].
func (s *State) Outgrown(levels []int) bool {
	return s.Started() && float64(slices.Max(levels)) > largestMargin*float64(levels[s.Largest])
}

// A Step says how things stand after the rows that are being folded.
type Step struct {
	Levels     []int // Of each term: at least one.
	Alphas     calibrate.Range
	MeanWeight float64 // Of a row, but for its decay.
	Drawing    bool    // Particles will be drawn from the result, so the held rows' sites should be good too.
	HoldAll    bool    // A rebuild holds every row that there is room for.
}

// A History is all rows that count.
type History struct {
	Rows   Source
	Len    int64
	Recent loss.Rows // The last few.
}

// Absorb multiplies the weights of the rows so far by carry, and adds a block.
func (m *Model) Absorb(w *work.Space, old *State, step Step, carry float64, block loss.Rows) (*Result, error) {
	f, levels := fit{Model: m, w: w, given: step}, step.Levels
	var base Sites
	var drift []float64
	if old.Started() {
		f.Estimate = old.carried(m.Arrange(levels, old.Largest), carry)
		places := old.placesIn(&f.Layout)
		base, drift = old.Folded.carried(&f.Layout, places, carry), scattered(old.Drift, f.Size, places, 1)
	} else {
		f.Estimate = m.guess(m.arrangeAfresh(levels), step.Alphas, block)
		base, drift = noSites(&f.Layout), make([]float64, f.Size)
	}
	before, held := f.Estimate, old.Held
	held.Weights = floats.ScaleTo(make([]float64, held.Len()), carry, held.Weights)
	f.base, f.rows = &base, func(visit func(loss.Rows)) { visit(held); visit(block) }
	f.holdAll = old.Folded.Empty() && held.Len()+block.Len() <= fewRows
	const smallShare = 0.25 // A block that adds less than this changes the variances no more than they go stale anyway.
	added := float64(block.Len()) * step.MeanWeight
	if err := f.run(!(added < smallShare*base.Counts[f.Named])); err != nil {
		return nil, err
	}
	result := f.result()
	if old.Started() && !base.Empty() {
		result.Sited = old.Sited
	}
	if result.Grave += carry * old.Grave; old.Started() && !m.Link.Gaussian() {
		moved := m.movement(&before, floats.SubTo(make([]float64, f.Size), f.Mean, before.Mean))
		if !m.smooth() {
			addWidening(moved, drift, &before, &f.Estimate)
		}
		for j, count := range f.folded.Counts {
			if count > 0 {
				earlier := base.Counts[j] / count
				result.Drift[j] = earlier*(drift[j]+moved[j]) + (1-earlier)*result.Drift[j]
			}
		}
	}
	return result, nil
}

// Rebuild sets the site of every row afresh, from an estimate. It visits the rows once or more.
func (m *Model) Rebuild(w *work.Space, old *State, step Step, history History) (*Result, error) {
	f := fit{Model: m, w: w, given: step, Estimate: old.Estimate, rows: history.Rows, holdAll: step.HoldAll || history.Len <= fewRows}
	fresh := !slices.Equal(step.Levels, old.Levels)
	if !old.Started() {
		f.Estimate = m.guess(m.arrangeAfresh(step.Levels), step.Alphas, history.Recent)
	} else if fresh {
		f.Estimate = old.carried(m.arrangeAfresh(step.Levels), 1)
	}
	f.base = new(noSites(&f.Layout))
	if err := f.run(fresh); err != nil {
		return nil, err
	}
	return f.result(), nil
}

func (m *Model) arrangeAfresh(levels []int) Layout {
	return m.Arrange(levels, slices.Index(levels, slices.Max(levels)))
}

func (f *fit) result() *Result {
	s := State{Estimate: f.Estimate, Folded: f.folded, Held: f.held, Drift: make([]float64, f.Size), Sited: f.Estimate.Spreads, Grave: f.grave}
	if !f.Link.Gaussian() {
		s.Drift = f.movement(&f.Estimate, f.step)
	}
	if f.held.Len() == 0 {
		f.total = f.folded
	}
	return &Result{s, f.total, f.widths, f.spreadMargins(&f.Estimate, f.given.MeanWeight)}
}

// carried returns the estimate in a layout with no fewer levels, after the rows' weights were multiplied by
// carry. If another term is now the largest, it keeps only the diagonal of the curvature.
func (e Estimate) carried(l Layout, carry float64) Estimate {
	places := e.placesIn(&l)
	if l.Largest == e.Largest {
		e.Curvature = e.Curvature.Spread(l.Side, l.Size, places, carry)
	} else {
		diagonal := scattered(e.Curvature.Diagonal, l.Size, places, carry)
		e.Curvature = arrow.Zero(l.Side, l.Size)
		e.Curvature.Diagonal = diagonal
	}
	e.Layout, e.Mean, e.Counts = l, scattered(e.Mean, l.Size, places, 1), scattered(e.Counts, l.Size, places, carry)
	return e
}

// precisions returns the diagonal of the posterior's precision, and the factor on the curvature in it.
func (e *Estimate) precisions() (diagonal []float64, scale float64) {
	diagonal, scale = e.Ridge(e.Spreads), e.Alpha/num.Square(e.Noise())
	for j, curvature := range e.Curvature.Diagonal {
		diagonal[j] += scale * max(curvature, 0)
	}
	return diagonal, scale
}

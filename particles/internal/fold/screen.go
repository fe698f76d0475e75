package fold

import (
	"math"
	"math/rand/v2"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/quadratic"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

const (
	maxScore  = 0.01 // A row that scores above this is always kept.
	groupRows = 256  // Rows that are first scored as one.
	lines     = loss.Lanes / 4
)

// A Screening says which rows are kept out of the quadratic.
type Screening struct {
	Threshold float64 // Every row that scores above this.
	// If not 0, also one in this many of the others, to stand for them all. Under a small α no single row
	// matters, yet their sum need not be quadratic. The quadratic then fits only what the sample gets wrong.
	Every int64
}

// A screen folds rows into a quadratic, and sets aside those that no quadratic fits. It also sums the folded rows
// exactly at some probes.
//
// At the design's points, a row's score is the root mean square of f(−3) − 3f(−1) + 3f(1) − f(3), over √20, where f is its
// α·loss along a few random lines through the cloud, in sds. That third difference is zero for a quadratic.
// By rows, its score is a share of its misfit.
type screen struct {
	Site
	Screening
	form   quadratic.Form // Of the rows that passed, if they are folded by rows.
	design int            // Otherwise, so many of the points are the design's.
	points past.Tiles
	sums   []float64 // Of the rows that passed, at the points.
	lines  past.Tiles
	top    float64 // The highest score that passed.
}

// misfitShare turns a row's misfit, which is taken across twice the cloud's width, into a score.
const misfitShare = 0.25

func newScreen(w *work.Space, at Site, basis smc.Whitening, probes loss.Points, by Screening) screen {
	s, u := screen{Site: at, Screening: by, form: quadratic.Zero(w, basis)}, probes
	if UsesDesign(at.Link, basis.Dim()) {
		u, s.lines = w.Join(quadratic.Design(w, basis), probes), at.Objective.Constrain(w, randomLines(w, at.Rand, basis))
	}
	s.design, s.points, s.sums = u.N-probes.N, at.Objective.Constrain(w, u), w.Zeros(u.N)
	return s
}

func randomLines(w *work.Space, rng *rand.Rand, basis smc.Whitening) loss.Points {
	z := w.Points(loss.Lanes, basis.Dim())
	for j := range basis.Dim() {
		for line := range lines {
			base, direction := rng.NormFloat64(), rng.NormFloat64()
			for k := range 4 {
				z.Parameter(j)[k*lines+line] = base + float64(2*k-3)*direction
			}
		}
	}
	return basis.Colour(w, z)
}

// result returns the quadratic of the rows that passed, and their exact sums at the probes.
func (s *screen) result(w *work.Space) (quadratic.Form, []float64) {
	if s.design == 0 {
		return s.form, s.sums
	}
	return quadratic.Fit(w, s.form.Basis, s.sums[:s.design]), s.sums[s.design:]
}

// add folds the rows that pass, and hands the others to keep.
func (s *screen) add(w *work.Space, rows loss.Rows, keep func(row []float64, weight float64)) {
	defer w.Release(w.Mark())
	passed, copied := past.RoomFor(w, rows), 0 // Rows before copied are kept, or are in passed.
	copyUpTo := func(end int) {
		run := rows.Slice(copied, end)
		passed.Values, passed.Weights = append(passed.Values, run.Values...), append(passed.Weights, run.Weights...)
	}
	judge := func(i int, passes bool) {
		if !passes {
			keep(rows.Row(i), rows.Weight(i))
			copyUpTo(i)
			copied = i + 1
		}
	}
	if s.design > 0 {
		s.scoreOnLines(w, rows, judge)
	} else {
		limit := s.Threshold / (misfitShare * s.Alpha)
		for i, misfit := range s.form.AddRows(w, s.Link, rows, 1, limit) {
			if judge(i, misfit <= limit); misfit <= limit {
				s.top = max(s.top, misfitShare*s.Alpha*misfit)
			}
		}
	}
	if copied > 0 {
		copyUpTo(rows.Len())
		rows = passed
	}
	s.Objective.AddRows(w, s.sums, s.points, rows)
	if s.Every > 0 {
		s.keepSample(w, rows, keep)
	}
}

// scoreOnLines judges the rows in order. A group of rows whose sum passes needs no scores for single rows.
func (s *screen) scoreOnLines(w *work.Space, rows loss.Rows, judge func(i int, passes bool)) {
	for from := 0; from < rows.Len(); from += groupRows {
		mark, group := w.Mark(), rows.Slice(from, min(from+groupRows, rows.Len()))
		sum := w.Zeros(loss.Lanes)
		if s.Objective.AddRows(w, sum, s.lines, group); !s.passes(sum, s.Alpha) {
			losses := s.Objective.Each(w, s.lines, group)
			for i := range group.Len() {
				judge(from+i, s.passes(losses[i*loss.Lanes:], s.Alpha*group.Weight(i)))
			}
		}
		w.Release(mark)
	}
}

// passes scores weighted losses on the lines. One that is not finite does not pass.
func (s *screen) passes(losses []float64, weight float64) bool {
	f, sum := (*[loss.Lanes]float64)(losses), 0.0
	for i := range lines {
		third := f[i] - f[3*lines+i] + 3*(f[2*lines+i]-f[lines+i])
		sum += third * third
	}
	score := weight * math.Sqrt(sum/(20*lines))
	if score <= s.Threshold {
		s.top = max(s.top, score)
	}
	return score <= s.Threshold
}

// keepSample keeps one random row of each stratum of s.Every, weighted as the whole stratum, and takes
// its loss off the sums.
func (s *screen) keepSample(w *work.Space, rows loss.Rows, keep func(row []float64, weight float64)) {
	sample := past.Stratified(w, s.Rand, rows, int(s.Every))
	for i := range sample.Len() {
		keep(sample.Row(i), sample.Weight(i))
	}
	sums := w.Zeros(len(s.sums))
	s.Objective.AddRows(w, sums, s.points, sample)
	if vec.Sub(s.sums, s.sums, sums); s.design == 0 {
		s.form.AddRows(w, s.Link, sample, -1, math.Inf(1))
	}
}

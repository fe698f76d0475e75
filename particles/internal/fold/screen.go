package fold

import (
	"math"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/past"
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

// A screen sums rows at some points, and sets aside those that no quadratic fits.
//
// A row's score is the root mean square of f(−3) − 3f(−1) + 3f(1) − f(3), over √20, where f is its α·loss
// along a few random lines through the cloud, in sds. That third difference is zero for a quadratic.
type screen struct {
	Site
	Screening
	points past.Tiles
	sums   []float64 // Of the rows that passed, at the points.
	lines  past.Tiles
	top    float64 // The highest score that passed.
}

func newScreen(w *work.Space, at Site, basis smc.Whitening, u loss.Points, by Screening) screen {
	z := w.Points(loss.Lanes, basis.Dim())
	for j := range basis.Dim() {
		for line := range lines {
			base, direction := at.Rand.NormFloat64(), at.Rand.NormFloat64()
			for k := range 4 {
				z.Parameter(j)[k*lines+line] = base + float64(2*k-3)*direction
			}
		}
	}
	o := at.Objective
	return screen{Site: at, Screening: by, points: o.Constrain(w, u), sums: w.Zeros(u.N), lines: o.Constrain(w, basis.Colour(w, z))}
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

// add adds the rows that pass to the sums, and hands the others to keep.
// A group of rows whose sum passes needs no scores for single rows.
func (s *screen) add(w *work.Space, rows loss.Rows, keep func(row []float64, weight float64)) {
	defer w.Release(w.Mark())
	passed, copied := roomFor(w, rows), 0 // Rows before copied are kept, or are in passed.
	copyUpTo := func(end int) {
		run := rows.Slice(copied, end)
		passed.Values, passed.Weights = append(passed.Values, run.Values...), append(passed.Weights, run.Weights...)
	}
	for from := 0; from < rows.Len(); from += groupRows {
		mark, group := w.Mark(), rows.Slice(from, min(from+groupRows, rows.Len()))
		sum := w.Zeros(loss.Lanes)
		if s.Objective.AddRows(w, sum, s.lines, group); !s.passes(sum, s.Alpha) {
			losses := s.Objective.Each(w, s.lines, group)
			for i := range group.Len() {
				if !s.passes(losses[i*loss.Lanes:], s.Alpha*group.Weight(i)) {
					keep(group.Row(i), group.Weight(i))
					copyUpTo(from + i)
					copied = from + i + 1
				}
			}
		}
		w.Release(mark)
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

// keepSample keeps one random row of each stratum of s.Every, weighted as the whole stratum, and takes
// its loss off the sums.
func (s *screen) keepSample(w *work.Space, rows loss.Rows, keep func(row []float64, weight float64)) {
	every := int(s.Every)
	strata := (rows.Len() + every - 1) / every
	sample := loss.Rows{Values: w.Take(strata * rows.Stride)[:0], Stride: rows.Stride, Weights: w.Take(strata)[:0]}
	for from := 0; from < rows.Len(); from += every {
		if i := from + s.Rand.IntN(every); i < rows.Len() {
			past.AppendRow(&sample, rows.Row(i), float64(every)*rows.Weight(i))
			keep(rows.Row(i), float64(every)*rows.Weight(i))
		}
	}
	sums := w.Zeros(len(s.sums))
	s.Objective.AddRows(w, sums, s.points, sample)
	vec.Sub(s.sums, s.sums, sums)
}

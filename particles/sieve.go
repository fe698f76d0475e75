package particles

import (
	"math"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/loss"
)

const (
	maxScore = 0.01 // A row that scores above this is always kept.
	siftRows = 256  // Rows that are first scored as one.
	lines    = loss.Lanes / 4
)

// A mesh says which rows are kept out of the quadratic.
type mesh struct {
	threshold float64 // Every row that scores above this.
	// If not 0, also one in this many of the others, to stand for them all. Under a
	// small α no single row matters, yet their sum need not be quadratic; the
	// quadratic then fits only what the sample gets wrong.
	every int64
}

// A sieve sums rows at some points, and sets aside those that no quadratic fits.
//
// A row's score is the typical third difference of its α·loss along a few random
// lines through the cloud, at −3, −1, 1 and 3 sds. It is zero for a quadratic.
type sieve struct {
	points tiles
	sums   []float64 // of the rows that passed, at the points
	lines  tiles
	mesh
	top float64 // The highest score that passed.
}

func (w *worker) newSieve(f frame, u matrix, m mesh) sieve {
	z := w.matrix(loss.Lanes, w.d)
	for j := range w.d {
		for line := range lines {
			base, direction := w.rng.NormFloat64(), w.rng.NormFloat64()
			for k := range 4 {
				z.Parameter(j)[k*lines+line] = base + float64(2*k-3)*direction
			}
		}
	}
	return sieve{points: w.constrain(u), sums: w.floats(u.N), lines: w.constrain(w.coloured(f, z)), mesh: m}
}

// passes scores weighted losses on the lines. One that is not finite does not pass.
func (s *sieve) passes(losses []float64, weight float64) bool {
	f, sum := (*[loss.Lanes]float64)(losses), 0.0
	for i := range lines {
		third := f[i] - f[3*lines+i] + 3*(f[2*lines+i]-f[lines+i])
		sum += third * third
	}
	score := weight * math.Sqrt(sum/(20*lines))
	if score <= s.threshold {
		s.top = max(s.top, score)
	}
	return score <= s.threshold
}

// sift adds the rows that pass to the sieve's sums, and hands the others to keep.
// A run of rows whose sum passes needs no scores for single rows.
func (w *worker) sift(s *sieve, rows loss.Rows, keep func(row []float64, weight float64)) {
	defer w.release(w.used)
	passed := loss.Rows{Values: w.take(len(rows.Values))[:0], Stride: rows.Stride}
	if rows.Weights != nil {
		passed.Weights = w.take(rows.Len())[:0]
	}
	copied := 0 // Rows before this are kept, or copied to passed.
	copyUpTo := func(end int) {
		run := rows.Slice(copied, end)
		passed.Values, passed.Weights = append(passed.Values, run.Values...), append(passed.Weights, run.Weights...)
	}
	for from := 0; from < rows.Len(); from += siftRows {
		used, run := w.used, rows.Slice(from, min(from+siftRows, rows.Len()))
		sum := w.floats(loss.Lanes)
		if w.sumRows(sum, s.lines, run); !s.passes(sum, w.alpha) {
			losses := w.each(s.lines, run)
			for i := range run.Len() {
				if !s.passes(losses[i*loss.Lanes:], w.alpha*run.Weight(i)) {
					keep(run.Row(i), run.Weight(i))
					copyUpTo(from + i)
					copied = from + i + 1
				}
			}
		}
		w.release(used)
	}
	if copied > 0 {
		copyUpTo(rows.Len())
		rows = passed
	}
	w.sumRows(s.sums, s.points, rows)
	if s.every > 0 {
		w.keepSample(s, rows, keep)
	}
}

// keepSample keeps one random row of each run, weighted as the whole run, and takes
// its loss off the sieve's sums.
func (w *worker) keepSample(s *sieve, rows loss.Rows, keep func(row []float64, weight float64)) {
	every := int(s.every)
	runs := (rows.Len() + every - 1) / every
	sample := loss.Rows{Values: w.take(runs * rows.Stride)[:0], Stride: rows.Stride, Weights: w.take(runs)[:0]}
	for from := 0; from < rows.Len(); from += every {
		if i := from + w.rng.IntN(every); i < rows.Len() {
			appendRow(&sample, rows.Row(i), float64(every)*rows.Weight(i))
			keep(rows.Row(i), float64(every)*rows.Weight(i))
		}
	}
	sums := w.floats(len(s.sums))
	w.sumRows(sums, s.points, sample)
	vec.Sub(s.sums, s.sums, sums)
}

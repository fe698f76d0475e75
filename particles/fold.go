package particles

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/loss"
)

const (
	foldFrom       = 512  // Rows before the first attempt to fold,
	foldFromFading = 4096 // or under forgetting, where the past never grows calmer.
	maxScore       = 0.01 // A row that scores above this is always kept.
	siftRows       = 256  // Rows that are first scored as one.
	lines          = loss.Lanes / 4
)

// folding is the bookkeeping of folded mode.
type folding struct {
	fence     fence   // The cloud at the last audit or rebuild, and its leash.
	lookAhead float64 // How many sds ahead to probe next.
	threshold float64 // Rows that score above this are kept.
	outposts  outposts
	keptThen  int64   // Rows kept by the last rebuild.
	misfit    float64 // Found by the last audit or rebuild.
	moving    bool    // The audits did not settle.
	unchecked bool    // The fence has been moved without an audit.
	checkedAt int64   // The row number of the last audit or rebuild.
	next      int64   // The row number of the next scheduled review.
	forgotAt  float64 // The clock when old rows were last dropped.
}

func (f *folding) unfold() {
	f.fence, f.outposts, f.misfit, f.moving, f.unchecked = fence{}, outposts{}, 0, false, false
}

func (p *Posterior) foldable() bool {
	rows := p.rows - p.first
	return p.needsHistory() && p.d <= maxFolded && rows >= foldFrom && (!p.forgets() || rows > foldFromFading)
}

// fold returns a block's tally: a quadratic for the rows that are quadratic across
// the cloud, and the other rows as they are. The past is about to shrink by carry.
func (w *worker) fold(rows loss.Rows, carry float64) tally {
	f, z, o := w.frameOf(&w.cloud), designFor(w.d).z, &w.folding.outposts
	s := w.newSieve(f, w.joined(w.coloured(f, z), o.u), w.folding.threshold)
	kept := loss.Rows{Values: w.take(len(rows.Values))[:0], Stride: w.stride}
	if rows.Weights != nil {
		kept.Weights = w.take(rows.Len())[:0]
	}
	w.sift(&s, rows, func(row []float64, weight float64) { appendRow(&kept, row, weight) })
	if !finite(vec.Sum(s.sums[:z.N])) {
		kept = rows
		clear(s.sums)
	}
	q, fitted := quadratic{f, w.fit(s.sums[:z.N])}, w.floats(o.u.N)
	w.addQuadratic(fitted, o.u, q)
	replaceNonFinite(s.sums[z.N:], math.Inf(1))
	for i, exact := range s.sums[z.N:] {
		o.residuals[i] = carry*o.residuals[i] + exact - fitted[i]
	}
	return tally{quadratic: q, rows: kept, scale: 1}
}

// mergeFolded sets the tally to carry·tally + added. The old quadratic changes to
// the new coordinates by being fitted there, which is exact.
func (w *worker) mergeFolded(carry float64, added *tally) {
	defer w.release(w.used)
	t, q := &w.tally, &w.tally.quadratic
	if f := added.quadratic.frame; f.mean != nil {
		z, level := designFor(w.d).z, q.terms[0]
		values := w.floats(z.N)
		q.terms[0] = 0
		w.addQuadratic(values, w.coloured(f, z), *q)
		floats.AddScaledTo(q.terms, added.quadratic.terms, carry, w.fit(values))
		q.terms[0] += carry * level
		copy(q.frame.mean, f.mean)
		copy(q.frame.factor, f.factor)
	}
	t.scale *= carry
	for i := range added.rows.Len() {
		appendRow(&t.rows, added.rows.Row(i), added.rows.Weight(i)/t.scale)
	}
}

// A sieve sums rows at some points, and sets aside those that no quadratic fits.
//
// A row's score is the typical third difference of its α·loss along a few random
// lines through the cloud, at −3, −1, 1 and 3 sds. It is zero for a quadratic.
type sieve struct {
	points    tiles
	sums      []float64 // of the rows that passed, at the points
	lines     tiles
	threshold float64
	top       float64 // The highest score that passed.
}

func (w *worker) newSieve(f frame, u matrix, threshold float64) sieve {
	z := w.matrix(loss.Lanes, w.d)
	for j := range w.d {
		for line := range lines {
			base, direction := w.rng.NormFloat64(), w.rng.NormFloat64()
			for k := range 4 {
				z.Parameter(j)[k*lines+line] = base + float64(2*k-3)*direction
			}
		}
	}
	return sieve{points: w.constrain(u), sums: w.floats(u.N), lines: w.constrain(w.coloured(f, z)), threshold: threshold}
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
}

package particles

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/loss"
)

// foldFrom is the number of rows before the first attempt to fold.
const foldFrom = 512

// folding is the bookkeeping of folded mode.
type folding struct {
	fence     fence   // The cloud at the last audit or rebuild, and its leash.
	lookAhead float64 // How many sds ahead to probe next.
	mesh      mesh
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
	return p.needsHistory() && p.d <= maxFolded && p.rows-p.first >= foldFrom
}

// fold returns a block's tally: a quadratic for the rows that are quadratic across
// the cloud, and the other rows as they are. The past is about to shrink by carry.
func (w *worker) fold(rows loss.Rows, carry float64) tally {
	f, z, o := w.frameOf(&w.cloud), designFor(w.d).z, &w.folding.outposts
	s := w.newSieve(f, w.joined(w.coloured(f, z), o.u), w.folding.mesh)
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

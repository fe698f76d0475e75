package particles

import (
	"math"
	"slices"

	"example.com/gibbs/particles/loss"
)

const (
	maxKept   = 1 << 16
	maxPasses = 5
)

// rebuild folds the whole log afresh where the cloud now is. If no quadratic fits,
// the tally becomes exact. It returns false if the bridge gives up.
func (w *worker) rebuild(moves int) bool {
	w.forgetOldRows()
	p := w.stay()
	w.tally, _ = w.refold()
	p.added, p.to.fence, p.carry, p.moves = w.tally, w.folding.fence, 0, moves
	unchanged := p.base.to == w.rows && p.added.to == w.rows && p.base.from == p.added.from
	w.scheduleReview()
	return unchanged || w.bridge(&w.cloud, &p)
}

// refold returns the whole past folded about the cloud, and sets the fence to go
// with it. If no quadratic fits, it returns the exact tally and false.
func (w *worker) refold() (tally, bool) {
	defer w.release(w.used)
	f := w.frameOf(&w.cloud)
	best := w.foldPast(f)
	if w.checked(); best.misfit > maxMisfit {
		w.folding.unfold()
		return w.wholePast(), false
	}
	w.folding.fence = w.adopt(best.verdict, f)
	w.folding.mesh, w.folding.keptThen = best.mesh, int64(best.tally.rows.Len())
	return best.tally, true
}

// An attempt is the whole log folded with one mesh.
type attempt struct {
	verdict
	tally tally
	mesh  mesh
	top   float64 // The highest score that was folded.
}

// foldPast tries meshes, a pass each, until the rows that one folds fit a quadratic:
// lower and lower thresholds, then ever larger samples. It returns the best attempt.
func (w *worker) foldPast(f frame) attempt {
	best := attempt{verdict: verdict{misfit: math.Inf(1)}}
	if !w.foldable() || f.collapsed() {
		return best
	}
	probes, far := w.newProbes(f)
	try := func(m mesh) (top float64, ok bool) {
		a, ok := w.foldPastAt(f, probes, far, m)
		if ok && a.misfit < best.misfit {
			best = a
		}
		return a.top, ok
	}
	// Where a sample was needed last time, one pass is enough to see that it still is.
	passes := maxPasses
	if w.folded() && w.folding.mesh.every > 0 {
		passes = 1
	}
	for threshold, ok := maxScore, true; ok && passes > 0 && best.misfit > aimMisfit; passes-- {
		threshold, ok = try(mesh{threshold: threshold})
		threshold /= 10
	}
	for size := int64(1024); size <= min(maxKept/4, (w.rows-w.first)/8) && best.misfit > aimMisfit; size *= 4 {
		try(mesh{maxScore, (w.rows - w.first) / size})
	}
	return best
}

// foldPastAt makes one pass. It fails if it would keep too many rows to save any work.
func (w *worker) foldPastAt(f frame, probes matrix, far float64, m mesh) (a attempt, ok bool) {
	defer w.release(w.used)
	z := designFor(w.d).z
	s := w.newSieve(f, w.joined(w.coloured(f, z), probes), m)
	kept, limit := newDistinct(w.facts.Fields, w.stride), int(min(maxKept, (w.rows-w.first)/2))
	if m.threshold < maxScore { // Past this, a sample is the cheaper way.
		limit = min(limit, maxKept/8)
	}
	for from := w.first; from < w.rows; from = (from/segmentRows + 1) * segmentRows {
		w.scan(from, min(w.rows, (from/segmentRows+1)*segmentRows), w.clock, func(_ int64, rows loss.Rows) { w.sift(&s, rows, kept.add) })
		if kept.rows.Len() > limit {
			return a, false
		}
	}
	q, fitted := quadratic{f.kept(), slices.Clone(w.fit(s.sums[:z.N]))}, w.floats(probes.N)
	w.addQuadratic(fitted, probes, q)
	v, ok := w.judge(probes, far, s.sums[z.N:], fitted), finite(q.terms[0])
	q.terms[0] += v.bias
	return attempt{v, tally{quadratic: q, rows: kept.rows, scale: 1}, m, s.top}, ok
}

package fold

import (
	"math"
	"slices"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

const (
	maxKept     = 1 << 16 // With more rows kept, a surrogate saves too little.
	maxPasses   = 5       // Thresholds tried in one rebuild.
	leastSample = 1024    // Rows in the first sample that a rebuild tries.
)

// Rebuild folds the whole past afresh about the cloud, and sets the trust region there.
// If no quadratic fits, it leaves nothing folded. Screening is random, so a later try may succeed.
func (f *State) Rebuild(w *work.Space, at Site, exact *past.Logged) {
	defer w.Release(w.Mark())
	basis := smc.Whiten(w, at.Cloud)
	best := f.bestAttempt(w, at, basis, exact)
	f.Unaudited, f.AuditedAt = false, exact.To
	if best.Fails() {
		f.Surrogate = Surrogate{}
		f.DropRegion()
		return
	}
	f.trust(w, at, basis, best.Finding)
	f.Surrogate, f.Screening, f.KeptThen = best.surrogate, best.screening, int64(best.surrogate.Kept.Len())
}

// Hopeless reports whether a rebuild would keep nearly every row of a random sample, and find hardly two that are equal.
// It would then keep too many of the whole past too.
func Hopeless(w *work.Space, at Site, sample loss.Rows) bool {
	defer w.Release(w.Mark())
	basis, kept := smc.Whiten(w, at.Cloud), past.NewDistinct(&at.Objective.Schema)
	s := newScreen(w, at, basis, w.Repeat(basis.Mean), Screening{Threshold: maxScore})
	s.add(w, sample, kept.Add)
	return 100*kept.Rows.Len() > 99*sample.Len()
}

// An attempt is the whole past folded with one screening.
type attempt struct {
	Finding
	surrogate Surrogate
	screening Screening
	top       float64 // The highest score that was folded.
}

// bestAttempt tries screenings, a pass each, until the rows that one folds fit a quadratic: lower and
// lower thresholds, then ever larger samples.
func (f *State) bestAttempt(w *work.Space, at Site, basis smc.Whitening, exact *past.Logged) attempt {
	best := attempt{Finding: Finding{Misfit: math.Inf(1)}}
	if !Possible(at.Link, basis.Dim(), exact.Len()) || basis.Collapsed() {
		return best
	}
	p := f.newProbes(w, at, basis)
	try := func(by Screening) (top float64, ok bool) {
		a, ok := foldAll(w, at, basis, exact, p, by)
		if ok && a.Misfit < best.Misfit {
			best = a
		}
		return a.top, ok
	}
	passes := maxPasses
	if f.Folded() && f.Screening.Every > 0 { // One pass is enough to see that a sample is still needed.
		passes = 1
	}
	for threshold, ok := maxScore, true; ok && passes > 0 && best.Misfit > aimMisfit; passes-- {
		threshold, ok = try(Screening{Threshold: threshold})
		threshold /= 10
	}
	if math.IsInf(best.Misfit, 1) { // Too many rows score high, and a sample would keep those too.
		return best
	}
	for size := int64(leastSample); size <= min(maxKept/4, exact.Len()/8) && best.Misfit > aimMisfit; size *= 4 {
		try(Screening{maxScore, exact.Len() / size})
	}
	return best
}

// foldAll makes one pass. It fails if it would keep too many rows to save any work.
func foldAll(w *work.Space, at Site, basis smc.Whitening, exact *past.Logged, p probes, by Screening) (a attempt, ok bool) {
	defer w.Release(w.Mark())
	s := newScreen(w, at, basis, p.u, by)
	kept, limit := past.NewDistinct(&at.Objective.Schema), int(min(maxKept, exact.Len()/2))
	if by.Threshold < maxScore { // Past this, a sample is the cheaper way.
		limit = min(limit, max(maxKept/8, int(exact.Len()/32)))
	}
	exact.Scan(w, func(_ int64, rows loss.Rows) bool {
		s.add(w, rows, kept.Add)
		return kept.Rows.Len() <= limit
	})
	if kept.Rows.Len() > limit {
		return a, false
	}
	q, sums := s.result(w)
	q.Basis, q.Terms = basis.Clone(), slices.Clone(q.Terms)
	fitted := w.Zeros(p.u.N)
	q.AddTo(w, fitted, p.u)
	found, ok := p.compare(sums, fitted, at.Alpha), num.Finite(q.Terms[0])
	q.Terms[0] += found.Bias
	return attempt{found, Surrogate{q, kept.Rows, 1}, by, s.top}, ok
}

// Overfull reports whether so many more rows are kept than after the last rebuild that another should pay.
func (f *State) Overfull() bool {
	return f.Folded() && int64(f.Kept.Len()) > 2*f.KeptThen+past.SegmentRows
}

// Review merges the kept rows that are equal, and reports whether the rest are still worth a rebuild.
func (f *State) Review(schema *past.Schema, remembered past.Range) (slow bool) {
	distinct := past.NewDistinct(schema)
	distinct.AddAll(f.Kept, 1)
	f.Kept = distinct.Rows
	// A pass costs about as much as moving the cloud over 1/(20·d) of the rows until the next review.
	costly := int64(20*f.Quadratic.Basis.Dim()*f.Kept.Len()) > remembered.Len()
	return remembered.To >= f.ReviewAt && costly || f.Overfull()
}

// ScheduleReview sets the next review for when new rows have matched the past's weight, or sooner if
// nothing is folded, which has much to gain.
func (f *State) ScheduleReview(t *past.Totals) {
	wait := t.Span
	if !f.Folded() {
		wait /= 4
	}
	f.ReviewAt = t.Rows + max(1, int64(wait))
}

package fold

import (
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
)

const (
	draftEvery  = 8 // A draft folds one row in so many.
	draftMisfit = 1 // Its sampling error is several sds, so it need fit no better than this.

	// LeastDraftRows is the fewest of which a draft is worth making.
	LeastDraftRows = draftEvery * past.SegmentRows
)

// Draft is a cheap rebuild. It folds a sample of the past, which is good enough to show a cloud the way, and leaves
// the surrogate unaudited. If no quadratic fits the sample, it reports false and changes nothing.
func (f *State) Draft(w *work.Space, at Site, exact *past.Logged) bool {
	defer w.Release(w.Mark())
	basis := smc.Whiten(w, at.Cloud)
	if basis.Collapsed() {
		return false
	}
	a, ok := foldAll(w, at, basis, exact.Sampled(w, at.Rand, draftEvery), f.newProbes(w, at, basis), Screening{Threshold: maxScore})
	if !ok || !(a.Misfit <= draftMisfit) {
		return false
	}
	f.adopt(w, at, basis, a)
	f.Unaudited, f.AuditedAt = true, exact.To
	return true
}

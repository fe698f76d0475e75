package fold

import (
	"math"
	"slices"

	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
)

// A draft is a rough surrogate, for a cloud on the move. It keeps only the rows that matter one by one. A true surrogate also keeps
// those with a kink in the cloud, and has no curvature beyond them. A draft folds those, and so shows the way from further off.

const draftEvery = 8 // A draft of a long, smooth past folds one row in so many.

var drafting = Screening{Threshold: 20 * maxScore}

// IsDraft reports whether the surrogate is one.
func (f *State) IsDraft() bool { return f.Folded() && f.Screening == drafting }

// Draft is a rebuild in one pass, which leaves a draft. It reports false, and changes nothing, if that keeps too many rows.
func (f *State) Draft(w *work.Space, at Site, exact *past.Logged) bool {
	defer w.Release(w.Mark())
	basis := smc.Whiten(w, at.Cloud)
	if basis.Collapsed() {
		return false
	}
	var a attempt
	p, ok := f.newProbes(w, at, basis), false
	if exact.Len() >= draftEvery*past.SegmentRows && f.Kept.Len() == 0 {
		const leastCurvature = 0.05 // Of the cloud's. With less, the sample has missed the few rows that decide some parameter.
		a, ok = foldAll(w, at, basis, exact.Sampled(w, at.Rand, draftEvery), p, drafting)
		ok = ok && a.Misfit < grossMisfit && a.surrogate.Kept.Len() == 0 && a.surrogate.Quadratic.CurvesBy(w, leastCurvature/at.Alpha)
	}
	if !ok {
		a, ok = foldAll(w, at, basis, exact, p, drafting)
	}
	if ok = ok && !math.IsInf(a.Misfit, 1); ok {
		f.Surrogate, f.Checks, f.AuditedAt = a.surrogate, a.checks, exact.To
		f.markDraft(w, at.Cloud, basis)
	}
	return ok
}

func (f *State) markDraft(w *work.Space, c *smc.Cloud, basis smc.Whitening) {
	f.Screening, f.KeptThen, f.Unaudited = drafting, int64(f.Kept.Len()), true
	f.Region = newRegion(w, c, basis, maxRadius)
}

// Outrun reports whether a cloud that is pulled so many sds further will have left the kinks of the kept rows behind.
func (f *State) Outrun(w *work.Space, pull float64) bool {
	return f.travel(w)+pull > f.Region.Anchor.Reach()+2*f.far()
}

// Smooth makes a draft of the surrogate and of a block's, with no pass.
func (f *State) Smooth(w *work.Space, at Site, block *Surrogate) {
	basis := smc.Whiten(w, at.Cloud)
	block.smooth(w, at, basis)
	f.smooth(w, at, basis)
	f.markDraft(w, at.Cloud, basis)
}

// smooth screens the kept rows again, as a draft would. It leaves the old arrays as they are.
func (s *Surrogate) smooth(w *work.Space, at Site, basis smc.Whitening) {
	defer w.Release(w.Mark())
	at.Alpha *= s.Scale
	screen, kept := newScreen(w, at, basis, w.Repeat(basis.Mean), drafting), past.NewDistinct(&at.Objective.Schema)
	screen.add(w, s.Kept, kept.Add)
	added, _ := screen.result(w)
	s.Kept, s.Quadratic.Terms = kept.Rows, slices.Clone(s.Quadratic.Terms)
	s.Quadratic.Add(w, &added, s.Scale)
}

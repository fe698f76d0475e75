package fold

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/quadratic"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// A draft is a rough surrogate, for a cloud on the move. It keeps only the rows that matter one by one. A true surrogate also keeps
// those with a kink in the cloud, and has no curvature beyond them. A draft folds those, and so shows the way from further off.

const draftEvery = 8 // A draft of a long, smooth past folds one row in so many.

var drafting = Screening{Threshold: 20 * maxScore}

// IsDraft reports whether the surrogate is one.
func (f *State) IsDraft() bool { return f.Folded() && f.Screening == drafting }

// Draft is a cheap rebuild, which leaves a draft. It reports false, and changes nothing, if it cannot make one.
func (f *State) Draft(w *work.Space, at Site, exact *past.Logged) bool {
	defer w.Release(w.Mark())
	basis := smc.Whiten(w, at.Cloud)
	if basis.Collapsed() {
		return false
	}
	var a attempt
	p, ok := f.newProbes(w, at, basis), false
	if exact.Len() >= draftEvery*past.SegmentRows && f.Kept.Len() == 0 && canMendSlope(basis.Dim()) {
		a, ok = foldSample(w, at, basis, exact, p)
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

// foldSample takes the curvature from a sample of the rows, and the level and slope from all of them at a few particles.
// It fails if that leaves much of a misfit, as when the sample lacks the few rows that decide some parameter.
func foldSample(w *work.Space, at Site, basis smc.Whitening, exact *past.Logged, p probes) (attempt, bool) {
	a, ok := foldAll(w, at, basis, exact.Sampled(w, at.Rand, draftEvery), p, drafting)
	if !ok || a.surrogate.Kept.Len() > 0 {
		return a, false
	}
	q, correction := &a.surrogate.Quadratic, quadratic.Zero(w, basis)
	truth, fitted := w.Take(loss.Lanes), w.Zeros(loss.Lanes)
	exact.Eval(w, truth, p.particles)
	q.AddTo(w, fitted, p.particles)
	mendSlope(w, &correction, p.particles, truth, fitted)
	bias, sd := meanAndSD(floats.SubTo(truth, truth, fitted))
	correction.Terms[0] = bias
	floats.Add(q.Terms, correction.Terms)
	return a, at.Alpha*sd < grossMisfit && num.AllFinite(q.Terms)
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
	if !num.AllFinite(added.Terms) {
		return
	}
	s.Kept, s.Quadratic.Terms = kept.Rows, slices.Clone(s.Quadratic.Terms)
	s.Quadratic.Add(w, &added, s.Scale)
}

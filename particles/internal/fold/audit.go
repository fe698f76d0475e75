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

// The misfit is the sd of α·(exact potential − surrogate) across the cloud. To first order, an error e in
// the log density shifts the mean of any f by Cov(f, e), so the misfit bounds that shift, in sds of f.
const (
	aimMisfit   = 0.09          // A rebuild keeps rows until it is below this.
	maxMisfit   = 0.12          // An audit that finds more, and cannot mend it, calls for a rebuild.
	grossMisfit = 3 * maxMisfit // This much may have emptied a tail of the cloud.
)

// A Finding is what one pass over the log showed of a surrogate.
type Finding struct {
	Bias   float64 // The mean of the exact potential less the surrogate, across the cloud.
	Misfit float64 // At the particles or at the near check points, whichever is worse.
	checks CheckPoints
}

// Fails reports whether the surrogate must be rebuilt.
func (f *Finding) Fails() bool { return f.Misfit > maxMisfit }

// Gross reports whether the surrogate was so wrong that reweighting may not mend the cloud.
func (f *Finding) Gross() bool { return !(f.Misfit < grossMisfit) }

// Audit compares the surrogate with the exact potential, in one pass over the log. Unless the finding
// fails, it moves the trust region up to the cloud. The caller then adds the returned form to the surrogate, with [State.Correct].
//
// A cloud that travels makes the surrogate's slope wrong long before its curvature. The same pass mends that.
func (f *State) Audit(w *work.Space, at Site, exact *past.Logged) (Finding, quadratic.Form) {
	basis := smc.Whiten(w, at.Cloud)
	correction := quadratic.Zero(w, basis)
	defer w.Release(w.Mark())
	p := f.newProbes(w, at, basis)
	truth, folded := w.Take(p.u.N), w.Take(p.u.N)
	exact.Eval(w, truth, p.u)
	f.Potential(w, at.Objective).Eval(w, folded, p.u)
	finding := p.compare(truth, folded, at.Alpha)
	if finding.Fails() && canMendSlope(basis.Dim()) {
		if tilted := p.tilt(w, &correction, truth, folded, at.Alpha); tilted.Misfit <= aimMisfit && num.AllFinite(correction.Terms) {
			finding = tilted
		}
	}
	if correction.Terms[0] = finding.Bias; !finding.Fails() {
		f.trust(w, at, basis, finding)
		f.Screening.Threshold = min(f.Screening.Threshold, maxScore) // A draft that passes is one no longer.
	}
	return finding, correction
}

// canMendSlope reports whether an audit has enough particles to fit a slope in d coordinates, and still to see a misfit.
func canMendSlope(d int) bool { return 2*(d+1) <= loss.Lanes }

// Correct adds an audit's form to the surrogate, in a new array, and notes that it is audited up to this row.
func (f *State) Correct(w *work.Space, correction *quadratic.Form, rows int64) {
	f.Quadratic.Terms = slices.Clone(f.Quadratic.Terms)
	f.Quadratic.Add(w, correction, 1)
	f.Unaudited, f.AuditedAt = false, rows
}

// trust sets the check points and the trust region from a finding.
func (f *State) trust(w *work.Space, at Site, basis smc.Whitening, found Finding) {
	f.Misfit, f.Checks, f.LookAhead = found.Misfit, found.checks, found.checks.nextFar(at.Alpha)
	f.Region = newRegion(w, at.Cloud, basis, found.checks.radius(at.Alpha))
}

// probes are the points of one pass: 32 particles, then new check points.
type probes struct {
	u, particles loss.Points
	far          float64
}

// far returns how many sds out the next far check points go.
func (f *State) far() float64 { return max(f.LookAhead, 2*minRadius) }

// newProbes shifts the check points along the way that the cloud has come, or a random way if it has not moved.
func (f *State) newProbes(w *work.Space, at Site, basis smc.Whitening) probes {
	here, heading := at.Cloud.Thin(w, loss.Lanes, at.Rand.Float64()), w.Zeros(basis.Dim())
	if f.Region != nil {
		basis.Solve(floats.SubTo(heading, basis.Mean, f.Region.Anchor.Mean))
	}
	if floats.Norm(heading, 2) == 0 {
		for j := range heading {
			heading[j] = at.Rand.NormFloat64()
		}
	}
	floats.Scale(1/floats.Norm(heading, 2), heading)
	p := probes{w.Join(here, here), here, f.far()}
	shifts := [...]float64{minRadius, -minRadius, p.far, -p.far}
	for j := range basis.Dim() {
		step, shifted := floats.Dot(basis.Row(j), heading[:j+1]), p.u.Parameter(j)[loss.Lanes:]
		for i, x := range here.Parameter(j) { // Deal them out in turn, since a cloud may be in order.
			shifted[i%4*groupPoints+i/4] = x + step*shifts[i%4]
		}
	}
	return p
}

// tilt fits a form's slope to the surrogate's error at the particles, and returns the finding of the two together.
func (p probes) tilt(w *work.Space, form *quadratic.Form, exact, folded []float64, alpha float64) Finding {
	mendSlope(w, form, p.u, exact, folded)
	found := p.compare(exact, folded, alpha)
	// A fit of d slopes to n points leaves √(1 − d/n) of the misfit at those points, and the inverse of that at others.
	found.Misfit /= 1 - float64(form.Basis.Dim())/(loss.Lanes-1)
	return found
}

// mendSlope fits a form's slope to a surrogate's error at the particles, which are the first of the points u.
// It adds that slope to the surrogate's values at all of them.
func mendSlope(w *work.Space, form *quadratic.Form, u loss.Points, exact, folded []float64) {
	errors := floats.SubTo(w.Take(loss.Lanes), exact[:loss.Lanes], folded[:loss.Lanes])
	form.FitSlope(w, form.Basis.Whiten(w, u), errors)
	form.AddTo(w, folded, u)
}

// compare makes a finding from the exact potential and the surrogate at the probes.
func (p probes) compare(exact, folded []float64, alpha float64) Finding {
	residuals := make([]float64, p.u.N)
	for i := range residuals {
		if residuals[i] = exact[i] - folded[i]; num.Finite(exact[i]) != num.Finite(folded[i]) {
			residuals[i] = math.Inf(1)
		}
	}
	checks := CheckPoints{loss.Points{N: loss.Lanes}, p.far, residuals[loss.Lanes:]}
	for j := range work.Dim(p.u) {
		checks.U.Values = append(checks.U.Values, p.u.Parameter(j)[loss.Lanes:]...)
	}
	bias, sd := meanAndSD(residuals[:loss.Lanes])
	near, _ := checks.misfits(alpha)
	return Finding{Bias: bias, Misfit: max(alpha*sd, near), checks: checks}
}

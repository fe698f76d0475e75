package particles

import (
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/stat"

	"example.com/gibbs/particles/loss"
)

// The misfit is the sd of α·(exact − approximate loss) across the cloud. To first
// order it bounds the error of any posterior mean, in posterior sds.
const (
	aimMisfit = 0.1  // A rebuild keeps rows until it is below this.
	maxMisfit = 0.15 // An audit that finds more calls for a rebuild.
	minLeash  = 1.5
	maxAudits = 30
)

// audit checks the folded loss against the log for as long as the cloud keeps
// leaving the place where it was last checked. It returns false if a bridge gives up.
func (w *worker) audit() bool {
	for round := 0; w.folded(); round++ {
		w.folding.moving = w.strayed()
		if !w.folding.moving || round == maxAudits {
			break
		}
		if !w.auditOnce() {
			return false
		}
	}
	return true
}

// strayed reports whether the cloud has slipped its leash, or changed its size by
// a half in any direction.
func (w *worker) strayed() bool {
	defer w.release(w.used)
	f, anchor := w.frameOf(&w.cloud), w.folding.fence
	if !(w.distance(f, anchor.mean) <= anchor.leash) {
		return true
	}
	ratio := w.matrix(w.d, w.d) // L_anchor⁻¹·L
	for k := range w.d {
		column := ratio.Parameter(k)
		for j := k; j < w.d; j++ {
			column[j] = f.row(j)[k]
		}
		anchor.solve(column)
	}
	// Both bounds on its singular values hold if RᵀR − 0.5² and 1.5² − RᵀR are positive definite.
	low, high := w.take(w.d*w.d), w.take(w.d*w.d)
	for j := range w.d {
		for k := range j + 1 {
			product := floats.Dot(ratio.Parameter(j)[j:], ratio.Parameter(k)[j:])
			low[j*w.d+k], high[j*w.d+k] = product, -product
		}
		low[j*w.d+j] -= 0.5 * 0.5
		high[j*w.d+j] += 1.5 * 1.5
	}
	return !positiveDefinite(low, w.d) || !positiveDefinite(high, w.d)
}

// positiveDefinite attempts the Cholesky factorisation of a lower triangle, in place.
func positiveDefinite(a []float64, d int) bool {
	_, ok := lapack64.Potrf(blas64.Symmetric{Uplo: blas.Lower, N: d, Stride: d, Data: a})
	return ok
}

// auditOnce makes one pass over the log. It then either rebuilds, or moves the
// fence up to the cloud.
func (w *worker) auditOnce() bool {
	defer w.release(w.used)
	f := w.frameOf(&w.cloud)
	leash := max(minLeash, w.distance(f, w.folding.origin)/2)
	probes, past := w.probes(f, leash), w.wholePast()
	exact, approximate := w.take(probes.N), w.take(probes.N)
	w.evaluate(exact, probes, &past)
	w.evaluate(approximate, probes, &w.tally)
	bias, misfit := w.compare(exact, approximate)
	if !(misfit <= maxMisfit) {
		return w.rebuild(blockMoves)
	}
	w.folding.misfit = misfit
	w.scheduleReview()
	p := w.stay()
	p.to.fence = fence{f.kept(), leash}
	w.folding.fence = p.to.fence
	if !w.bridge(&w.cloud, &p) {
		return false
	}
	w.tally.quadratic.terms[0] += bias
	floats.AddConst(bias, w.cloud.loss)
	w.cloud.logZ -= w.alpha * bias
	return true
}

// probes returns 32 particles, then the same again moved ahead by leash sds in the
// direction in which the cloud is travelling.
func (w *worker) probes(f frame, leash float64) matrix {
	here := w.thin(loss.Lanes, w.rng.Float64())
	heading := w.floats(w.d)
	if anchor := w.folding.fence.mean; anchor != nil {
		f.solve(floats.SubTo(heading, f.mean, anchor))
	}
	if floats.Norm(heading, 2) == 0 {
		for j := range heading {
			heading[j] = w.rng.NormFloat64()
		}
	}
	floats.Scale(leash/floats.Norm(heading, 2), heading)
	both := w.joined(here, here)
	for j := range w.d {
		floats.AddConst(floats.Dot(f.row(j), heading[:j+1]), both.Parameter(j)[loss.Lanes:])
	}
	return both
}

// compare returns the mean of exact − approximate at the particles, and the misfit
// of the worse group of probes. It overwrites exact.
func (w *worker) compare(exact, approximate []float64) (bias, misfit float64) {
	for group := range 2 {
		residuals := exact[group*loss.Lanes:][:0]
		for i := group * loss.Lanes; i < (group+1)*loss.Lanes; i++ {
			if finite(exact[i]) || finite(approximate[i]) { // They agree where both rule the probe out.
				residuals = append(residuals, exact[i]-approximate[i])
			}
		}
		if len(residuals) < 2 {
			continue
		}
		mean, sd := stat.MeanStdDev(residuals, nil)
		if !finite(sd) {
			return 0, math.Inf(1)
		}
		if misfit = max(misfit, w.alpha*sd); group == 0 {
			bias = mean
		}
	}
	return bias, misfit
}

// reviewDue reports whether the tally is due a look although the cloud has not strayed.
func (p *Posterior) reviewDue() bool {
	return p.forgettingDue() || p.foldable() && p.rows >= p.folding.next || p.overfull()
}

// overfull reports whether so many rows are kept that a rebuild should pay.
func (p *Posterior) overfull() bool {
	return p.folded() && int64(p.tally.rows.Len()) > 2*p.folding.keptThen+segmentRows
}

// review audits a folded tally, or rebuilds one that is exact, old or full of kept rows.
func (w *worker) review() bool {
	if w.overfull() {
		w.tally.rows = w.mergeDuplicates(w.tally.rows)
	}
	if w.folded() && !w.forgettingDue() && !w.overfull() && w.tally.rows.Len() <= siftRows {
		return w.auditOnce() && w.audit()
	}
	return w.rebuild(blockMoves) && w.audit()
}

// scheduleReview sets the next one for when the past's weight has been matched by
// new rows. Exact mode tries sooner, since it has more to gain.
func (w *worker) scheduleReview() {
	wait := w.span
	if !w.folded() {
		wait /= 4
	}
	w.folding.next = w.rows + max(1, int64(wait))
}

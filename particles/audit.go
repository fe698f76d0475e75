package particles

import (
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"
)

// Audits in a row.
const (
	blockAudits   = 8
	restartAudits = 30
)

// keepUp is audit after a block. On a stream that keeps drifting it waits for the
// past to grow by an eighth between passes, which bounds the cost per row. Until
// then the fence follows the cloud unchecked, and any snapshot audits its own copy.
func (w *worker) keepUp() bool {
	if !w.folded() || float64(w.rows-w.folding.checkedAt) >= w.span/8 {
		return w.audit()
	}
	if !w.strayed() {
		return true
	}
	defer w.release(w.used)
	w.folding.unchecked = true
	return w.moveFence(w.newFence(w.frameOf(&w.cloud), min(2*w.folding.fence.leash, maxLeash)))
}

func (w *worker) moveFence(to fence) bool {
	p := w.stay()
	p.to.fence, w.folding.fence = to, to
	return w.bridge(&w.cloud, &p)
}

// audit checks the folded loss against the log for as long as the cloud keeps
// leaving the place where it was last checked. It returns false if a bridge gives
// up, or if the cloud is so far from home that a restart is the shorter way.
func (w *worker) audit() bool { return w.auditUpTo(blockAudits) && !w.folding.moving }

// settleIn is audit after a restart, which has no shorter way: the cloud may end up moving.
func (w *worker) settleIn() bool { return w.auditUpTo(restartAudits) && w.sound() }

func (w *worker) auditUpTo(rounds int) bool {
	for ; w.folded(); rounds-- {
		w.folding.moving = w.folding.unchecked || w.strayed()
		if !w.folding.moving || rounds == 0 {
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
	ratio, growth := w.matrix(w.d, w.d), 0.0 // L_anchor⁻¹·L
	for k := range w.d {
		column := ratio.Parameter(k)
		for j := k; j < w.d; j++ {
			column[j] = f.row(j)[k]
		}
		anchor.solve(column)
		growth = max(growth, floats.Norm(column, 2)-1)
	}
	// A cloud that has grown reaches further with its tail, at 2 sds, than its mean has gone.
	travel := max(w.distance(f, anchor.mean), w.distance(anchor.frame, f.mean)) + 2*growth
	if !(travel < min(anchor.leash, w.folding.outposts.leash(w.alpha))) {
		return true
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
	probes, far := w.newProbes(f)
	exact, folded, past := w.take(probes.N), w.take(probes.N), w.wholePast()
	w.evaluate(exact, probes, &past)
	w.evaluate(folded, probes, &w.tally)
	v := w.judge(probes, far, exact, folded)
	if v.misfit > maxMisfit {
		// A gross error may have emptied a tail, and weights cannot refill it.
		return w.rebuild(blockMoves) && (v.misfit < 3*maxMisfit || w.stir())
	}
	if !w.moveFence(w.adopt(v, f)) {
		return false
	}
	w.checked()
	w.tally.quadratic.terms[0] += v.bias
	floats.AddConst(v.bias, w.cloud.loss)
	w.cloud.logZ -= w.alpha * v.bias
	return true
}

// reviewDue reports whether the tally is due a look although the cloud has not strayed.
func (p *Posterior) reviewDue() bool {
	return p.forgettingDue() || p.foldable() && p.rows >= p.folding.next || p.overfull()
}

// overfull reports whether so many rows are kept that a rebuild should pay.
func (p *Posterior) overfull() bool {
	return p.folded() && int64(p.tally.rows.Len()) > 2*p.folding.keptThen+segmentRows
}

// review rebuilds a tally that is exact, old, or slowed by its kept rows.
func (w *worker) review() bool {
	if w.folded() && !w.forgettingDue() {
		w.tally.rows = w.mergeDuplicates(w.tally.rows)
		// A pass costs about as much as moving the cloud over 1/(20·d) of the rows until the next review.
		slowed := w.rows >= w.folding.next && int64(20*w.d*w.tally.rows.Len()) > w.rows-w.first
		if !slowed && !w.overfull() {
			w.scheduleReview()
			return true
		}
	}
	return w.rebuild(blockMoves) && w.audit()
}

// checked notes a pass over the log.
func (w *worker) checked() { w.folding.unchecked, w.folding.checkedAt = false, w.rows }

// scheduleReview sets the next one for when new rows have matched the past's
// weight, or sooner in exact mode, which has much to gain.
func (w *worker) scheduleReview() {
	wait := w.span
	if !w.folded() {
		wait /= 4
	}
	w.folding.next = w.rows + max(1, int64(wait))
}

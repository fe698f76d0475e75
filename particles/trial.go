package particles

import (
	"context"
	"math"
	"slices"

	"example.com/gibbs/particles/loss"
)

// maxBlow is the most α·loss that a block on trial may add. It is well short of
// maxEnergy, since an outlier's loss keeps growing as other rows pull the cloud away.
const maxBlow = maxEnergy / 1000

// admitWild closes the open block at a wild row, on trial, unless the row is
// plainly hopeless.
func (p *Posterior) admitWild(ctx context.Context, row loss.Rows) (int, error) {
	if err := p.inspect(ctx, func(w *worker) { must(w.hopeless(row)) }); err != nil {
		return 0, err
	}
	before := p.log
	p.log.append(&p.setup, row)
	if !p.failed() {
		if err := p.closeBlock(ctx, true); err != nil {
			p.log = before
			return 0, err
		}
	}
	p.reservoir.offer(p.log.open(before.rows()), before.rows())
	return 1, nil
}

// hopeless refuses a wild row without the cost of a trial, if the prior can explain
// it no better than the cloud.
func (w *worker) hopeless(row loss.Rows) error {
	underCloud := w.leastLoss(w.cloud.u, row)
	if w.alpha*underCloud <= maxEnergy {
		return nil
	}
	underPrior := underCloud
	if w.cfg.Hypotheses == nil {
		underPrior = min(underCloud, w.leastLoss(w.priorDraws(), row))
	}
	switch costly := w.failed() || w.needsHistory() && w.rows > loss.Tile; {
	case !finite(underPrior):
		return errNoFiniteLoss
	case costly && w.priorAlpha()*underPrior > maxEnergy:
		return errUnsampleable
	}
	return nil
}

func (w *worker) leastLoss(u matrix, rows loss.Rows) float64 {
	defer w.release(w.used)
	losses := w.floats(u.N)
	w.sumRows(losses, w.constrain(u), rows)
	replaceNonFinite(losses, math.Inf(1))
	return slices.Min(losses)
}

// absorbOnTrial absorbs a block that ends in a wild row, or aborts. If the row is
// wild at every particle, the noise may have grown, and an automatic α gives way
// at once: as far as the prior's own scale, and no further.
func (w *worker) absorbOnTrial() {
	alpha, before := w.alpha, w.meanLoss(&w.cloud)
	if least := w.leastLoss(w.cloud.u, w.log.recent(1)); w.cfg.Alpha == 0 && alpha*least > wildEnergy {
		alpha = min(alpha, max(wildEnergy/1000/least, w.priorAlpha()))
	}
	if alpha < w.alpha {
		w.tuning.next, w.tuning.surprised = w.log.rows(), true
	}
	if w.absorb(alpha); w.failed() && w.pastImproper() {
		return // The row is not to blame.
	}
	if w.failed() || w.alpha*(w.meanLoss(&w.cloud)-before) > maxBlow {
		must(errUnsampleable)
	}
}

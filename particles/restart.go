package particles

import (
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// maxEnergy is the largest α·loss at which float64 still resolves a hundredth of a nat.
const maxEnergy = 1e14

// sketchFrom is the number of rows from which a restart begins on a sample of them.
const sketchFrom = 4 * reservoirRows

// restartOrFail rebuilds the cloud from the prior. If that fails too, the last good
// cloud stays, flagged, until the log has grown by a tenth.
func (w *worker) restartOrFail() {
	if w.restart(w.cfg.Priors) {
		w.retryAt = 0
		return
	}
	w.rollBackCloud(&w.start)
	w.retryAt = w.rows + 1
	if !w.direct {
		w.retryAt += int64(w.span / 10)
	}
}

// restart draws a new cloud from the laws given, and bridges it to the posterior.
func (w *worker) restart(start []prior.Prior) bool {
	if w.direct {
		return w.drawDirectly()
	}
	w.forgetOldRows()
	if w.foldable() && w.rows-w.first >= sketchFrom {
		if w.bridgeFrom(start, w.sketch()) && w.rebuild(restartMoves) && w.audit() && w.sound() {
			return true
		}
	}
	return w.bridgeFrom(start, w.wholePast()) && w.sound()
}

// bridgeFrom draws the main cloud from start, and bridges it to the prior and t.
func (w *worker) bridgeFrom(start []prior.Prior, t tally) bool {
	w.tally = t
	w.folding.unfold()
	w.drawFrom(&w.cloud, start)
	return w.bridge(&w.cloud, &path{from: terms{laws: start}, to: w.terms(), added: t, moves: restartMoves})
}

// sketch returns a cheap stand-in for the whole past, good enough to find where to
// fold it: the reservoir scaled up, with the latest block and the kept rows, which
// hold any row that outweighs the rest.
func (w *worker) sketch() tally {
	latest := w.start.state.rows
	sketch := loss.Rows{Stride: w.stride}
	add := func(rows loss.Rows, scale float64) {
		for i := range rows.Len() {
			appendRow(&sketch, rows.Row(i), scale*rows.Weight(i))
		}
	}
	block, sample := w.weighted(w.log.open(latest), w.clock), w.reservoir.before(latest, w.clock)
	_, blockSpan := w.sumWeights(block)
	_, sampleSpan := w.sumWeights(sample)
	add(block, 1)
	add(sample, max(w.span-blockSpan, 1)/sampleSpan)
	if w.tally.rows.Len() <= reservoirRows {
		add(w.tally.rows, w.tally.scale)
	}
	return tally{rows: sketch, scale: 1}
}

// restartNear restarts from a normal law about centre, widen times as wide as the cloud.
func (w *worker) restartNear(centre []float64, widen float64) bool {
	f, start := w.frameOf(&w.cloud), make([]prior.Prior, w.d)
	for j, x := range centre {
		start[j] = prior.Normal(x, widen*f.sd(j))
	}
	return w.restart(start)
}

package particles

import (
	"slices"

	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// maxEnergy is the largest α·loss at which float64 still resolves a hundredth of a nat.
const maxEnergy = 1e14

// restartOrFail rebuilds the cloud from the prior. If that fails too, the last good
// cloud stays, flagged, for as long again as it has been stale: from a tenth to a half of the past.
func (w *worker) restartOrFail() {
	if w.restart() {
		w.retryAt = 0
		w.rememberHome()
		return
	}
	w.rollBackCloud(&w.start)
	w.retryAt = w.rows + 1
	if !w.direct {
		w.retryAt += min(max(w.count-w.cloud.count, int64(w.span/10)), int64(w.span/2))
	}
}

// rowsVary reports whether the latest rows differ. Rows that are all equal leave
// a scale without a posterior, and a restart takes long to find that out.
func (w *worker) rowsVary() bool {
	rows, fields := w.log.recent(recentRows), w.facts.Fields
	for i := 1; i < rows.Len(); i++ {
		if !slices.Equal(rows.Row(i)[:fields], rows.Row(0)[:fields]) {
			return true
		}
	}
	return false
}

// restart draws a new cloud from the prior, and bridges it to the posterior.
func (w *worker) restart() bool {
	if w.direct {
		return w.drawDirectly()
	}
	if w.forgetOldRows(); w.pastImproper() {
		w.folding.unfold()
		w.tally = w.wholePast()
		return false
	}
	if w.foldsFirst() {
		sketch := w.sketch()
		w.startFrom(w.cfg.Priors)
		if w.arriveAt(w.cfg.Priors, sketch) && w.rebuild(restartMoves) && w.settleIn() {
			return true
		}
	}
	w.startFrom(w.cfg.Priors)
	return w.arriveAt(w.cfg.Priors, w.wholePast())
}

// restartNear is restart from a normal law about centre, widen times as wide as the cloud.
func (w *worker) restartNear(centre []float64, widen float64) bool {
	f, start := w.frameOf(&w.cloud), make([]prior.Prior, w.d)
	for j, x := range centre {
		start[j] = prior.Normal(x, widen*f.sd(j))
	}
	if w.startFrom(start); w.foldsFirst() {
		if t, ok := w.refold(); ok && w.arriveAt(start, t) && w.settleIn() {
			return true
		}
		w.startFrom(start)
	}
	return w.arriveAt(start, w.wholePast())
}

// foldsFirst reports whether the past is so long that a restart should avoid moving on all of it.
func (w *worker) foldsFirst() bool { return w.foldable() && w.rows-w.first >= 4*reservoirRows }

func (w *worker) startFrom(laws []prior.Prior) {
	w.folding.unfold()
	w.drawFrom(&w.cloud, laws)
}

// arriveAt bridges a cloud just drawn from start to the prior and t.
func (w *worker) arriveAt(start []prior.Prior, t tally) bool {
	w.tally = t
	return w.bridge(&w.cloud, &path{from: terms{laws: start}, to: w.terms(), added: t, moves: restartMoves}) && w.sound()
}

// sketch returns a cheap stand-in for the whole past, good enough to find where to
// fold it. The latest block and the kept rows, which hold any row that outweighs the
// rest, count as they are; the reservoir is scaled up to stand for the others.
func (w *worker) sketch() tally {
	latest, sketch := w.start.state.rows, newDistinct(w.facts.Fields, w.stride)
	rest := w.span
	add := func(rows loss.Rows, scale float64) {
		for i := range rows.Len() {
			sketch.add(rows.Row(i), scale*rows.Weight(i))
			rest -= scale * rows.Weight(i)
		}
	}
	others, sample := loss.Rows{Stride: w.stride}, w.reservoir.before(latest, w.clock)
	if kept := &w.start.state.tally; kept.rows.Len() <= 2*reservoirRows {
		add(kept.rows, kept.scale*w.decay(w.clock-w.start.state.clock))
	}
	for i := range sample.Len() {
		if !sketch.has(sample.Row(i)) {
			appendRow(&others, sample.Row(i), sample.Weight(i))
		}
	}
	add(w.weighted(w.log.open(latest), w.clock), 1)
	_, span := w.sumWeights(others)
	add(others, max(rest, 1)/span)
	return tally{rows: sketch.rows, scale: 1}
}

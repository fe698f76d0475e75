package particles

import (
	"context"
	"math"

	"example.com/gibbs/particles/loss"
)

// closeBlock absorbs the open rows. On trial, it refuses rows that would leave
// the sampler failed, and then changes nothing.
func (p *Posterior) closeBlock(ctx context.Context, onTrial bool) error {
	from := p.rows
	err := p.transact(ctx, func(w *worker) {
		if onTrial {
			w.absorbOnTrial()
		} else {
			w.absorb(w.alpha)
		}
		if w.chunked() {
			w.addChunks(w.log.open(from))
		}
	})
	if err == nil {
		p.settled, p.gate.fresh = false, false
	}
	return err
}

// absorb brings the cloud up to the last row in the log, and to a new α.
func (w *worker) absorb(alpha float64) {
	p := w.stay()
	p.to.alpha = alpha
	block := w.enter(&p)
	switch {
	case w.cfg.Hypotheses != nil:
		w.absorbIntoHypotheses(&p)
	case w.failed():
		w.extend(&p)
		if w.rows >= w.retryAt && w.rowsVary() {
			w.restartOrFail()
		}
	default:
		if w.folded() {
			p.added = w.fold(block.rows, p.carry)
		} else if w.foldsFirst() { // Every move reads a long past, and a restart needs few such moves.
			p.moves, p.leastStep = 4+w.d/2, 0.01
		}
		// After a long silence or a great fall in α, the past is all but gone, and the prior is the nearer start.
		faded := w.start.state.weight > 0 && p.carry*alpha < w.alpha/16
		ok := !faded && !w.shortAndImproper(p.to.alpha) && w.bridge(&w.cloud, &p)
		w.extend(&p)
		if !ok || !w.sound() || w.cloud.unmixed && w.pastImproper() || !w.keepUp() {
			w.restartOrFail()
		} else {
			w.reviewRivals()
		}
	}
	w.recordRegret(&block, p.expected)
	w.noteSurprise(&block, p.spread)
	w.noteSilence(p.carry)
	if !w.failed() {
		w.cloud.count, w.cloud.weight = w.count, w.weight
	}
	w.scheduleBlock(w.rows)
}

// A block is the rows that one step absorbs.
type block struct {
	rows          loss.Rows
	count         int64   // observations
	weight        float64 // their summed weight
	referenceLoss float64
}

// enter books the open rows in the ledger, and makes p the path that adds them exactly.
func (w *worker) enter(p *path) block {
	rows := w.log.open(w.rows)
	if w.forgets() {
		p.carry, w.clock = w.decay(w.log.clock-w.clock), w.log.clock
		rows = w.weighted(rows, w.clock)
	}
	b := block{rows: rows, count: w.log.count - w.count}
	var span float64
	b.weight, span = w.sumWeights(rows)
	w.rows, w.count = w.log.rows(), w.log.count
	w.weight, w.span = p.carry*w.weight+b.weight, p.carry*w.span+span

	p.added = tally{rows: rows, scale: 1}
	if w.sufficient != nil {
		p.added = tally{statistic: w.floats(len(w.tally.statistic))}
		must(guarded(func() { w.sufficient.Accumulate(p.added.statistic, rows) }))
	}
	if offsetter, ok := w.cfg.Loss.(loss.Offsetter); ok {
		w.offset = p.carry*w.offset + offsetter.Offset(rows)
	}
	if w.cfg.Reference != nil {
		b.referenceLoss = w.exactlyAt(w.cfg.Reference, &p.added)
		w.referenceLoss = p.carry*w.referenceLoss + b.referenceLoss
	}
	w.followRivals(p)
	if w.warmingUp() {
		p.to.alpha = w.warmUpAlpha(rows)
	}
	return b
}

// sumWeights returns the summed weight of the observations in rows, and of the rows themselves.
func (s *setup) sumWeights(rows loss.Rows) (weight, span float64) {
	if rows.Weights == nil && s.bundler == nil {
		return float64(rows.Len()), float64(rows.Len())
	}
	for i := range rows.Len() {
		weight += rows.Weight(i) * s.observations(rows.Row(i))
		span += rows.Weight(i)
	}
	return weight, span
}

func (s *setup) observations(row []float64) float64 {
	if s.bundler == nil {
		return 1
	}
	return s.bundler.Count(row)
}

// extend makes the state's target the far end of a block's path.
func (w *worker) extend(p *path) {
	w.alpha = p.to.alpha
	switch {
	case w.sufficient != nil:
		w.sufficient.Discount(w.tally.statistic, p.carry)
		w.sufficient.Merge(w.tally.statistic, p.added.statistic)
	case w.folded():
		w.mergeFolded(p.carry, &p.added)
	default:
		w.tally = w.wholePast()
	}
}

// meanLoss returns the cloud's mean of the summed loss.
func (w *worker) meanLoss(c *cloud) float64 {
	defer w.release(w.used)
	return expectation(w.weights(c), c.loss)
}

// sound reports whether float64 can still tell the particles' losses apart.
func (w *worker) sound() bool { return math.Abs(w.alpha*w.meanLoss(&w.cloud)) <= maxEnergy }

// recordRegret adds a block's loss under the cloud that had not yet seen it. It
// leaves out the warm-up and wild rows, whose losses would swamp all later ones.
func (w *worker) recordRegret(b *block, expected float64) {
	before := &w.start.state
	if before.rows < w.warmUp() || before.failed() || b.weight == 0 || !(math.Abs(w.alpha*expected) < wildEnergy*b.weight) {
		return
	}
	unforgotten := float64(b.count) / b.weight
	w.regret.Posterior += unforgotten * expected
	if finite(b.referenceLoss) {
		w.regret.Reference += unforgotten * b.referenceLoss
	}
}

// scheduleBlock sets where the next block ends: by row number alone, so that
// batching never matters. One long bridge needs far fewer moves than many short
// ones, but a fold is only good near the cloud at which it is made; under forgetting
// it is soon made afresh. No block crosses a segment's end, or a row at which α is
// due to be measured.
func (w *worker) scheduleBlock(from int64) {
	share := 2.0
	if w.folded() && !w.forgets() || w.failed() || w.sufficient != nil || w.cfg.Hypotheses != nil {
		share = 8
	}
	size := max(2*w.warmUp()-from, int64(w.span/share), 1)
	w.blockEnd = min(from+size, (from/segmentRows+1)*segmentRows)
	if w.cfg.Alpha == 0 && w.tuning.next > from {
		w.blockEnd = min(w.blockEnd, w.tuning.next)
	}
}

func (p *Posterior) upkeepDue() bool {
	return !p.failed() && (p.reviewDue() || p.scoutDue() || p.tuningDue())
}

// upkeep does the scheduled work between blocks. A snapshot's open rows skip it.
func (w *worker) upkeep() {
	if w.reviewDue() && !w.review() {
		w.restartOrFail()
	}
	if !w.failed() && w.scoutDue() {
		w.scout()
	}
	if !w.failed() && w.tuningDue() {
		w.tune()
	}
	w.scheduleBlock(w.rows)
}

package particles

import (
	"slices"

	"example.com/gibbs/particles/loss"
)

// code writes or reads every field of the posterior. This order is the stored
// format: to change it, raise formatVersion and keep reading the old one.
func (p *Posterior) code(c *codec) {
	c.integers(&p.rows, &p.first, &p.count, &p.blockEnd, &p.retryAt, &p.lostUntil, &p.undefined)
	c.floats(&p.weight, &p.span, &p.clock, &p.offset, &p.referenceLoss, &p.regret.Posterior, &p.regret.Reference, &p.alpha)
	generator, _ := p.source.MarshalBinary()
	if c.bytes(&generator); c.reading && p.source.UnmarshalBinary(generator) != nil {
		c.damaged = true
	}

	c.array(p.cloud.u.Values)
	c.array(p.cloud.logW)
	c.array(p.cloud.loss)
	c.floats(&p.cloud.logZ, &p.cloud.weight)
	c.integers(&p.cloud.count)
	c.booleans(&p.cloud.unmixed)

	t := &p.tally
	c.slice(&t.quadratic.frame.mean, &t.quadratic.frame.factor, &t.quadratic.terms, &t.rows.Values, &t.rows.Weights)
	c.array(t.statistic)
	c.floats(&t.scale, &t.clock)
	c.integers(&t.from, &t.to)

	f := &p.folding
	c.slice(&f.fence.mean, &f.fence.factor, &f.outposts.u.Values, &f.outposts.residuals)
	c.floats(&f.fence.leash, &f.fence.radius, &f.lookAhead, &f.mesh.threshold, &f.outposts.far, &f.misfit, &f.forgotAt, &p.tuning.spreads)
	c.integers(&f.mesh.every, &f.keptThen, &f.checkedAt, &f.next, &p.tuning.next, &p.tuning.falseAlarms, &p.tuning.changedAt, &p.scouting.next)
	c.booleans(&f.moving, &f.unchecked, &p.tuning.surprised, &p.tuning.unresolved, &p.scouting.contested)
	c.slice(&p.scouting.rivals.Values, &p.scouting.loss)

	c.slice(&p.gate.reach, &p.chunks.values, &p.reservoir.rows.Values, &p.log.tail)
	c.integers(&p.chunks.length, &p.log.sealed, &p.log.tailFrom, &p.log.count)
	c.floats(&p.reservoir.threshold, &p.log.clock)
	codeIntegers(c, &p.reservoir.numbers)
	codeIntegers(c, &p.log.checksums)
	for index := p.log.oldest(); p.log.memory != nil && index < p.log.sealed; index++ {
		segment := p.log.memory[index]
		c.bytes(&segment)
		p.log.memory[index] = segment
	}
	p.log.tailTo = p.log.tailFrom + int64(len(p.log.tail)/p.stride)
	t.rows.Stride, f.outposts.u.N, p.scouting.rivals.N = p.stride, len(f.outposts.residuals), len(p.scouting.loss)
}

// consistent reports whether what was read has the shapes that the code relies on.
func (p *Posterior) consistent() bool {
	return p.logConsistent() && p.tallyConsistent() && p.samplesConsistent() &&
		p.alpha > 0 && 0 <= p.span && p.span <= float64(p.rows) &&
		finite(p.clock) && finite(p.log.clock) && len(p.gate.reach) == p.facts.Fields
}

func (p *Posterior) logConsistent() bool {
	h, sealedRows := &p.log, p.log.sealed*segmentRows
	return 0 <= h.oldest() && h.sealed < 1<<40 && h.tailFrom == max(0, sealedRows-recentRows) && len(h.tail)%p.stride == 0 && isVector(h.tail, len(h.tail)) &&
		(!p.forgets() || p.clock <= h.clock || p.rows == 0) &&
		slices.IsSorted([]int64{sealedRows, p.rows, h.rows(), p.blockEnd, sealedRows + 2*segmentRows}) && p.rows < p.blockEnd &&
		0 <= p.first && p.first <= p.rows && (!p.needsHistory() || h.oldest() <= p.first/segmentRows) &&
		(p.needsHistory() || len(h.checksums) == 0)
}

func (p *Posterior) tallyConsistent() bool {
	t, f, d := &p.tally, &p.folding, p.d
	isFrame := func(f frame) bool { return len(f.mean) == d && len(f.factor) == d*d }
	exact := t.quadratic.terms == nil && f.fence.mean == nil
	folded := d <= maxFolded && p.needsHistory() && isFrame(t.quadratic.frame) && isFrame(f.fence.frame) &&
		len(t.quadratic.terms) == evenTerms(d)+d && f.outposts.u.N == loss.Lanes && len(f.outposts.u.Values) == d*loss.Lanes
	return (exact || folded) && f.mesh.every <= p.rows && t.to <= p.rows && (t.from >= t.to || p.needsHistory() && t.from >= p.first) &&
		len(t.rows.Values)%p.stride == 0 && (t.rows.Weights == nil || len(t.rows.Weights) == t.rows.Len())
}

func (p *Posterior) samplesConsistent() bool {
	r, s := &p.reservoir, &p.scouting
	for k := range p.chunks.len() {
		if rows := p.chunks.at(k)[chunkRows]; !(1 <= rows && rows <= float64(p.rows)) {
			return false
		}
	}
	return len(p.chunks.values)%p.chunks.size == 0 &&
		len(r.numbers) < reservoirRows && len(r.rows.Values) == len(r.numbers)*p.stride &&
		len(s.rivals.Values) == p.d*len(s.loss) && (s.loss == nil || len(s.loss) == loss.Lanes && p.cfg.Priors != nil)
}

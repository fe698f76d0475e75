package particles

import (
	"slices"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/fold"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/quadratic"
	"example.com/gibbs/particles/internal/quadrature"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/loss"
)

// code writes or reads every field of the posterior. This order is the stored
// format: to change it, raise formatVersion and keep reading the old one.
func (p *Posterior) code(c *codec) {
	if p.pooled != nil {
		p.pooled.code(c)
		return
	}
	s, f, due := &p.state, &p.state.fold, &p.state.schedule
	c.integers(&s.Rows, &s.First, &s.Count, &due.blockEnd, &due.retryAt, &s.faults.LostUntil, &s.faults.Undefined)
	c.floats(&s.Weight, &s.Span, &s.Clock, &s.offset, &s.referenceLoss, &s.regret.Posterior, &s.regret.Reference, &s.alpha)
	generator, _ := s.source.MarshalBinary()
	if c.bytes(&generator); c.reading && s.source.UnmarshalBinary(generator) != nil {
		c.damaged = true
	}

	p.codeCloud(c)
	c.floats(&s.cloud.LogZ, &s.coveredWeight)
	c.integers(&s.coveredCount)
	c.booleans(&s.cloud.Unmixed)

	c.slice(&f.Quadratic.Basis.Mean, &f.Quadratic.Basis.Factor, &f.Quadratic.Terms, &f.Kept.Values, &f.Kept.Weights)
	c.array(s.statistic)
	c.floats(&f.Scale, &s.exact.Clock)
	c.integers(&s.exact.From, &s.exact.To)

	var region fold.TrustRegion
	if f.Region != nil {
		region = *f.Region
	}
	c.slice(&region.Anchor.Mean, &region.Anchor.Factor, &f.Checks.U.Values, &f.Checks.Residuals)
	c.floats(&region.Radius, &region.Boundary, &f.LookAhead, &f.Screening.Threshold, &f.Checks.Far, &f.Misfit, &s.forgotAt, &s.tuning.spreads)
	c.integers(&f.Screening.Every, &f.KeptThen, &f.AuditedAt, &f.ReviewAt)
	if c.version == 1 { // Its schedule for α.
		c.integers(new(int64), new(int64), new(int64))
	}
	c.integers(&due.searchAt)
	c.booleans(&f.Moving, &f.Unaudited, &due.hastened)
	if c.version == 1 { // Whether its α was resolved.
		c.booleans(new(bool))
	}
	c.booleans(&s.candidates.Contested)
	c.slice(&s.candidates.U.Values, &s.candidates.Potential)

	c.slice(&p.gate.ordinary, &s.batches.Batches.Values)
	p.codeRows(c)
	c.integers(&s.batches.Batches.Length, &p.log.Sealed, &p.log.TailFrom, &p.log.Count)
	codeHistory(c, &p.log, &p.reservoir, p.memory)

	if c.version == 1 { // Rows had no weights of their own, and an automatic α followed the worst parameter.
		s.Mass, s.Exposure, s.SquaredWeights, s.LeastWeight = s.Span, s.Weight, s.Weight, min(float64(s.Rows), 1)
		due.hastened = p.problem.measured()
	} else {
		probes := &s.batches.Probes
		c.floats(&s.Mass, &s.Exposure, &s.SquaredWeights, &s.LeastWeight, &due.unmeasured, &due.surprise, &s.tuning.atom)
		c.slice(&probes.U.Values, &probes.Basis.Mean, &probes.Basis.Factor)
		probes.U.N = len(probes.U.Values) / p.problem.d
		codeAnchors(c, &s.anchors, p.problem.d)
	}

	p.codeLookout(c)
	s.exact.Edge = s.Edge

	if c.reading && region.Anchor.Mean != nil {
		f.Region = &region
	}
	f.Kept.Stride, f.Checks.U.N, s.candidates.U.N = p.problem.objective.Stride, len(f.Checks.Residuals), len(s.candidates.Potential)
}

func codeCloudSize(c *codec, cloud *smc.Cloud) {
	n := int64(cloud.U.N)
	if c.integers(&n); n < 1 || n > int64(cloud.Room()) || n%loss.Lanes != 0 {
		c.damaged = true
	} else {
		cloud.Resize(int(n))
	}
}

// codeRows codes those of the reservoir and of the log's tail. At first they are the same.
func (p *Posterior) codeRows(c *codec) {
	sample := &p.reservoir.Rows.Values
	same := c.version > 1 && slices.Equal(*sample, p.log.Tail)
	if c.version > 1 {
		c.booleans(&same)
	}
	if !same {
		c.slice(sample)
	}
	if c.slice(&p.log.Tail); same && c.reading {
		*sample = slices.Clone(p.log.Tail)
	}
}

// codeCloud codes the particles, unless they can be made again from what is in memory.
func (p *Posterior) codeCloud(c *codec) {
	s, n, remade := &p.state, p.problem.cfg.Particles, p.remakeable()
	if c.version > 1 {
		c.floats(&s.guess.Centre, &s.guess.Scale)
		c.booleans(&remade)
	}
	if remade {
		return
	}
	if s.condensed() {
		n = quadrature.Nodes
	}
	if c.reading {
		s.cloud = smc.NewCloud(n, p.problem.d)
	}
	if c.version > 1 && !s.condensed() {
		codeCloudSize(c, &s.cloud)
	}
	c.array(s.cloud.U.Values)
	c.array(s.cloud.LogW)
	c.array(s.cloud.Potential)
}

// remakeable reports whether the cloud follows from the rest of the state, with no rows from the store.
func (p *Posterior) remakeable() bool {
	s := &p.state
	return s.condensed() && !s.failed() && (s.statistic != nil || s.First >= p.log.TailFrom)
}

// codeHistory codes what is left of a log and its reservoir after their rows and counts, and the segments if they are in memory.
func codeHistory(c *codec, log *past.Log, reservoir *past.Reservoir, memory past.MemoryStore) {
	c.floats(&reservoir.Threshold, &log.Clock)
	if c.version > 1 {
		c.floats(&log.Floor, &log.Ahead, &log.Step)
		c.integers(&log.Late)
		c.booleans(&log.Doubted)
	}
	codeIntegers(c, &reservoir.Numbers)
	codeIntegers(c, &log.Checksums)
	for index := log.Oldest(); memory != nil && index < log.Sealed; index++ {
		segment := memory[index]
		c.bytes(&segment)
		memory[index] = segment
	}
}

func codeAnchors(c *codec, anchors *[]Anchor, d int) {
	if n := c.length(len(*anchors), 8*d*d); c.reading && n > 0 {
		*anchors = make([]Anchor, n)
	}
	for k := range *anchors {
		a := (*anchors)[k] // A copy, since snapshots share the anchors.
		if c.reading {
			a.Mean, a.Cov = make([]float64, d), make([]float64, d*d)
		}
		index := int64(a.Index)
		c.integers(&index)
		c.floats(&a.Weight, &a.Alpha)
		c.array(a.Mean)
		c.array(a.Cov)
		if a.Index = int(index); c.reading {
			(*anchors)[k] = a
		}
	}
}

// consistent reports whether what was read has the shapes that the code relies on.
func (p *Posterior) consistent() bool {
	if p.pooled != nil {
		return p.pooled.consistent()
	}
	s := &p.state
	return p.logConsistent() && p.potentialConsistent() && p.samplesConsistent() && p.lookoutConsistent() &&
		(s.cloud.U.N > 0 || p.remakeable()) && (!s.condensed() || p.problem.integrable() && !s.fold.Folded()) &&
		s.alpha > 0 && 0 <= s.Span && s.Span <= float64(s.Rows) &&
		num.Finite(s.Clock) && num.Finite(p.log.Clock) && len(p.gate.ordinary) == len(newGate(p.problem.objective).ordinary)
}

func (p *Posterior) logConsistent() bool {
	s, o, l, sealedRows := &p.state, p.problem.objective, &p.log, p.log.Sealed*past.SegmentRows
	kept := len(l.Checksums) == 0
	if p.problem.keepsHistory() {
		kept = l.Oldest() <= s.First/past.SegmentRows
	}
	return kept && (!l.Doubted || l.Len() > s.Rows) && 0 <= l.Oldest() && l.Sealed < 1<<40 && l.TailFrom == max(0, sealedRows-past.RecentRows) &&
		len(l.Tail)%o.Stride == 0 && num.AllFinite(l.Tail) && (!o.Forgets() || s.Clock <= l.Clock || s.Rows == 0) &&
		slices.IsSorted([]int64{sealedRows, s.Rows, l.Len(), s.schedule.blockEnd, sealedRows + 2*past.SegmentRows}) &&
		s.Rows < s.schedule.blockEnd && 0 <= s.First && s.First <= s.Rows
}

func (p *Posterior) potentialConsistent() bool {
	s, f, d, needsHistory := &p.state, &p.state.fold, p.problem.d, p.problem.needsHistory()
	whole := func(w smc.Whitening) bool { return len(w.Mean) == d && len(w.Factor) == d*d }
	unfolded := !f.Folded() && f.Region == nil
	folded := p.problem.mayFold() && whole(f.Quadratic.Basis) && f.Region != nil && whole(f.Region.Anchor) &&
		len(f.Quadratic.Terms) == quadratic.TermCount(d) && f.Checks.U.N == loss.Lanes && len(f.Checks.U.Values) == d*loss.Lanes
	return (unfolded || folded) && f.Screening.Every <= s.Rows &&
		s.exact.To <= s.Rows && (s.exact.Len() <= 0 || needsHistory && s.exact.From >= s.First) &&
		len(f.Kept.Values)%f.Kept.Stride == 0 && (f.Kept.Weights == nil || len(f.Kept.Weights) == f.Kept.Len())
}

func (p *Posterior) samplesConsistent() bool {
	r, c := &p.reservoir, &p.state.candidates
	return p.state.batches.Consistent(p.state.Rows) &&
		len(r.Numbers) < past.ReservoirRows && len(r.Rows.Values) == len(r.Numbers)*r.Rows.Stride &&
		len(c.U.Values) == p.problem.d*c.U.N && (c.U.N == 0 || c.U.N == loss.Lanes && !p.problem.finite())
}

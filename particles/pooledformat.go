package particles

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/arrow"
	"example.com/gibbs/particles/internal/change"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/pool"
	"example.com/gibbs/particles/loss"
)

// shape describes the terms and the rows, for the settings that must not change between Save and Restore.
func (p *pooled) shape() string {
	var terms []string
	for _, t := range p.cfg.Terms {
		law := t.Prior.String()
		if t.SD != 0 {
			law = fmt.Sprint(t.SD)
		}
		terms = append(terms, fmt.Sprintf("%s on feature %d", law, t.Slope))
	}
	return fmt.Sprintf("%d fields and terms with sds %s", p.cfg.Loss.Facts().Fields, strings.Join(terms, ", "))
}

// witness evaluates the loss on the last few rows, and the priors, at fixed points.
func (p *pooled) witness() (found witness) {
	var points, values [loss.Lanes]float64
	for i := range points {
		points[i] = math.Sinh(float64(i-loss.Lanes/2) / 4)
	}
	noise, recent := p.model.Link.Noise(slices.Repeat([]float64{1}, loss.Lanes)), p.log.Recent(loss.Lanes)
	for r := range recent.Len() {
		p.model.Link.Each(values[:], points[:], recent.Slice(r, r+1), &noise)
		found.loss += sizeOf(values[:])
	}
	for j, law := range p.cfg.laws() {
		law.LogDensity(values[:], points[:])
		found.priors += float64(j+1) * sizeOf(values[:])
	}
	return found
}

// code writes or reads every field of the posterior. This order is the stored format.
func (p *pooled) code(c *codec) {
	s := &p.state
	c.integers(&s.Rows, &s.First, &s.Count, &s.rebuiltRows, &s.coveredCount, &p.faults.LostUntil)
	c.floats(&s.Span, &s.Weight, &s.Mass, &s.Exposure, &s.SquaredWeights, &s.LeastWeight, &s.Clock, &s.rebuiltSpan, &s.rebuiltClock, &s.coveredWeight, &s.Edge, &s.oldest, &s.squaredSpan)
	started := s.fold.Started()
	if c.booleans(&s.failed, &started); started {
		p.codeFold(c, &s.fold)
	}
	for t := range p.levels {
		d := &p.levels[t]
		codeIntegers(c, &d.counts)
		codeIntegers(c, &d.last)
		if c.reading {
			d.names = make([]string, len(d.counts))
		}
		for k := range d.names {
			c.text(&d.names[k])
		}
		if c.damaged = c.damaged || len(d.last) != len(d.names); c.reading && !c.damaged {
			d.forget(0)
		}
	}
	c.slice(&p.reservoir.Rows.Values, &p.log.Tail)
	c.integers(&p.log.Sealed, &p.log.TailFrom, &p.log.Count)
	codeHistory(c, &p.log, &p.reservoir, p.memory)
	p.codeLookout(c)
}

func (p *pooled) codeLookout(c *codec) {
	l, f := &p.lookout, &p.lookout.filter
	d, v, filtering := &l.changes, &l.interval, f.Means != nil
	c.integers(&d.Count, &d.Start, &d.Seen, &d.Cells, &d.RefitAt, &l.last.Count, &l.last.Row, &l.start, &l.estimateAt)
	c.integers(&v.Group.Rows, &v.Group.Below, &v.Group.Above, &v.Group.Lean)
	c.floats(&d.Clock, &l.last.Time, &v.Low, &v.Mid, &v.High, &v.Scale, &v.Covered, &v.Scored, &v.Group.Distance, &f.Centre, &f.Precision, &f.Information, &f.Leverage, &l.blur)
	c.slice(&d.Values, &d.Blocks, &l.ranked, &l.unranked, &l.signals, &f.Coefficients, &f.Spreads)
	if c.booleans(&v.Ready, &filtering); c.reading && filtering {
		f.Means, f.Variances = make([][]float64, len(p.levels)), make([][]float64, len(p.levels))
	}
	for t := range f.Means {
		c.slice(&f.Means[t], &f.Variances[t])
	}
	if !c.reading {
		return
	}
	if l.rank(); !p.looksOut() { // Surprises may have been asked for until now.
		*l = pooledLookout{}
	}
}

func (p *pooled) lookoutConsistent() bool {
	l, rows := &p.lookout, p.log.Len()
	if l.filter.Means != nil && p.cfg.AutoWindow {
		readable := int64(len(l.signals)) >= min(rows-l.changes.Start, change.ReferenceRows+rows-l.changes.Seen)
		if !readable || !l.changes.Consistent(rows) {
			return false
		}
	}
	return l.interval.Consistent() && 0 <= l.start && l.start <= rows && (l.filter.Means == nil || p.model.FilterConsistent(&l.filter))
}

func (p *pooled) codeFold(c *codec, f *pool.State) {
	largest := int64(f.Largest)
	c.integers(&largest)
	levels := f.Levels
	if codeIntegers(c, &levels); c.reading {
		if c.damaged = c.damaged || len(levels) != len(p.levels) || largest < 0 || int(largest) >= len(levels) ||
			slices.Min(levels) < 1 || slices.Max(levels) > MaxLevels; c.damaged {
			return
		}
		f.Layout, f.Held.Stride = p.model.Arrange(levels, int(largest)), p.objective.Stride
	}
	sites, b := &f.Folded, &f.Folded.Balance
	c.floats(&f.Origin, &f.Alpha, &f.Grave, &sites.C, &sites.Power, &sites.Constant, &b.Curvature, &b.Scatter, &b.Noise, &b.LogLoss, &b.Weight)
	c.slice(&f.Mean, &f.Spreads, &f.Centres, &f.Precisions, &f.Counts, &f.Drift, &f.Sited, &sites.B, &sites.Counts, &f.Held.Values, &f.Held.Weights)
	c.floats(&f.Dependence.Typical, &f.Dependence.Units)
	c.slice(&f.Dependence.Ratios, &f.Dependence.Shares)
	for _, m := range []*arrow.Matrix{&f.Curvature, &sites.A, &sites.Scores} {
		m.Side = f.Side
		c.slice(&m.Diagonal, &m.Lower.Values)
		codeIntegers(c, &m.Lower.Start)
		codeIntegers(c, &m.Lower.Columns)
	}
}

// consistent reports whether what was read has the shapes that the code relies on.
func (p *pooled) consistent() bool {
	s, l, r, sizes := &p.state, &p.log, &p.reservoir, p.sizes()
	for t, n := range s.fold.Levels {
		if n > sizes[t] {
			return false
		}
	}
	sealedRows := l.Sealed * past.SegmentRows
	return (!s.fold.Started() || p.model.Consistent(&s.fold)) && p.lookoutConsistent() &&
		0 <= l.Oldest() && l.Oldest() <= s.First/past.SegmentRows && l.Sealed < 1<<40 && l.TailFrom == max(0, sealedRows-past.RecentRows) &&
		len(l.Tail)%p.objective.Stride == 0 && num.AllFinite(l.Tail) && 0 <= s.Span && s.Span <= float64(s.Rows) && s.Rows%past.SegmentRows == 0 &&
		slices.IsSorted([]int64{0, s.First, s.Rows}) && slices.IsSorted([]int64{sealedRows, s.Rows, l.Len(), s.blockEnd()}) &&
		len(r.Numbers) < past.ReservoirRows && len(r.Rows.Values) == len(r.Numbers)*r.Rows.Stride &&
		p.model.Fits(l.Since(l.TailFrom), sizes) && p.model.Fits(r.Rows, sizes)
}

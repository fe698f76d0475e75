package particles

import (
	"encoding/binary"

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
	c.floats(&f.fence.leash, &f.fence.radius, &f.lookAhead, &f.threshold, &f.outposts.far, &f.misfit, &f.forgotAt, &p.tuning.spreads)
	c.integers(&f.keptThen, &f.checkedAt, &f.next, &p.tuning.next, &p.scouting.next)
	c.booleans(&f.moving, &f.unchecked, &p.tuning.unresolved, &p.scouting.contested)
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
	t.rows.Stride, f.outposts.u.N, p.scouting.rivals.N = p.stride, len(f.outposts.residuals), len(p.scouting.loss)
}

// consistent reports whether what was read has the shapes that the code relies on.
func (p *Posterior) consistent() bool {
	t, f, h, d := &p.tally, &p.folding, &p.log, p.d
	isFrame := func(f frame) bool { return len(f.mean) == d && len(f.factor) == d*d }
	whole := func(values []float64, size int) bool { return len(values)%size == 0 }
	folded := d <= maxFolded && p.needsHistory() && isFrame(t.quadratic.frame) && isFrame(f.fence.frame) &&
		len(t.quadratic.terms) == evenTerms(d)+d && f.outposts.u.N == loss.Lanes && len(f.outposts.u.Values) == d*loss.Lanes
	sealedRows := h.sealed * segmentRows
	logged := 0 <= h.oldest() && h.sealed < 1<<40 && h.tailFrom == max(0, sealedRows-recentRows) &&
		sealedRows <= p.rows && p.rows <= h.rows() && h.rows() <= p.blockEnd && p.rows < p.blockEnd && p.blockEnd <= sealedRows+2*segmentRows
	readable := 0 <= p.first && p.first <= p.rows && t.to <= p.rows &&
		(t.from >= t.to || p.needsHistory() && t.from >= p.first) && (!p.needsHistory() || h.oldest() <= p.first/segmentRows)
	return logged && readable && p.alpha > 0 && 0 <= p.span && p.span <= float64(p.rows) &&
		(folded || t.quadratic.terms == nil && f.fence.mean == nil) &&
		whole(h.tail, p.stride) && whole(t.rows.Values, p.stride) && whole(p.chunks.values, p.chunks.size) &&
		(t.rows.Weights == nil || len(t.rows.Weights) == t.rows.Len()) &&
		len(p.gate.reach) == p.facts.Fields && len(p.reservoir.numbers) < reservoirRows &&
		len(p.reservoir.rows.Values) == len(p.reservoir.numbers)*p.stride &&
		len(p.scouting.rivals.Values) == d*len(p.scouting.loss) && (p.scouting.loss == nil || len(p.scouting.loss) == loss.Lanes && p.cfg.Priors != nil)
}

// A codec appends fields to data or, when reading, consumes them from it. After
// damage it reads nothing more.
type codec struct {
	data             []byte
	reading, damaged bool
}

func (c *codec) consume(n int) []byte {
	if c.damaged = c.damaged || n > len(c.data); c.damaged {
		return nil
	}
	head := c.data[:n:n]
	c.data = c.data[n:]
	return head
}

// integers are zigzag varints.
func (c *codec) integers(fields ...*int64) {
	for _, field := range fields {
		if !c.reading {
			c.data = binary.AppendVarint(c.data, *field)
			continue
		}
		v, size := binary.Varint(c.data)
		c.damaged = c.damaged || size <= 0
		if c.consume(size) != nil {
			*field = v
		}
	}
}

func (c *codec) booleans(fields ...*bool) {
	for _, field := range fields {
		var v int64
		if *field {
			v = 1
		}
		c.integers(&v)
		*field = v != 0
	}
}

// length codes a count of items, each of which takes at least size bytes.
func (c *codec) length(n, size int) int {
	v := int64(n)
	c.integers(&v)
	if c.reading && (c.damaged || v < 0 || v > int64(len(c.data)/size)) {
		c.damaged = true
		return 0
	}
	return int(v)
}

// array codes float64s whose number is known.
func (c *codec) array(values []float64) {
	if !c.reading {
		c.data = appendFloats(c.data, values)
	} else if data := c.consume(8 * len(values)); !c.damaged {
		decodeFloats(values, data)
	}
}

func (c *codec) floats(fields ...*float64) {
	for _, field := range fields {
		v := [1]float64{*field}
		c.array(v[:])
		*field = v[0]
	}
}

// slice codes a length and then float64s. An empty slice reads back as nil.
func (c *codec) slice(fields ...*[]float64) {
	for _, field := range fields {
		if n := c.length(len(*field), 8); c.reading {
			*field = append([]float64(nil), make([]float64, n)...)
		}
		c.array(*field)
	}
}

func (c *codec) bytes(field *[]byte) {
	if n := c.length(len(*field), 1); c.reading {
		*field = append([]byte(nil), c.consume(n)...)
	} else {
		c.data = append(c.data, *field...)
	}
}

func (c *codec) text(field *string) {
	data := []byte(*field)
	c.bytes(&data)
	*field = string(data)
}

// codeIntegers codes a length, and then each value's difference from the one before.
func codeIntegers[T int64 | uint32](c *codec, field *[]T) {
	if n := c.length(len(*field), 1); c.reading {
		*field = make([]T, n)
	}
	var previous int64
	for i := range *field {
		step := int64((*field)[i]) - previous
		c.integers(&step)
		previous += step
		(*field)[i] = T(previous)
	}
}

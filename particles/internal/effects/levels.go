package effects

import (
	"example.com/gibbs/internal/vec"
)

// walkScale is the best step of a random walk in one dimension, in sds (Gelman, Roberts and Gilks 1996).
const walkScale = 2.4

// termSums are sums over a term's effects x, from which the moves of its sd follow.
type termSums struct {
	plain, squares row // Σx and Σx².
	pull           row // Σ x·(minus the folded energy's slope in x, at x = 0).
	curvature      row // Σ x²·(its curvature).
	guide          row // The same under the total sites.
}

// A proposal is a way to move an effect.
type proposal int

const (
	bySites proposal = iota // From its conditional under the sites, which is exact if none of its rows is held.
	byStep                  // A random walk on the scale of that conditional, to reach tails that the sites lack.
	byLeap                  // A random walk on any scale from that up to the term's sd, to cross a plateau or reach another mode.
)

// moveLevels moves every effect of a term, which are independent given the rest.
func (c *chain) moveLevels(term int, by proposal) (sums termSums) {
	walk := by != bySites
	var ridge row
	for i, sd := range c.spreads[term] {
		ridge[i] = 1 / (sd * sd)
	}
	first, end := c.Effects(term)
	for from := first; from < end; from += chunk {
		n := min(chunk, end-from)
		x := c.entries(from, from+n)
		take := func(k int) []float64 { return c.room[k][:len(x)] }
		pull, curvature, guidePull, guide, step, logRatio, spare, held := take(4), take(5), take(6), take(7), take(8), take(9), take(10), take(11)
		c.conditional(pull, curvature, c.folded, from)
		if c.total == c.folded {
			guidePull, guide = pull, curvature
		} else {
			c.conditional(guidePull, guide, c.total, from)
		}

		vec.Add(spare, guide, ridge[:])
		if by == byLeap { // The precision is multiplied by a uniform power of the prior's share in it.
			c.rng.logUniforms(step)
			vec.Exp(step, step)
			vec.Div(logRatio, ridge[:], spare)
			vec.Pow(logRatio, logRatio, step)
			vec.Mul(spare, spare, logRatio)
		}
		vec.Sqrt(spare, spare)
		c.rng.normals(step)
		if walk {
			vec.Affine(step, step, walkScale, 0)
			vec.Div(step, step, spare)
		} else { // The new value is (z + pull/√precision)/√precision.
			vec.Div(logRatio, guidePull, spare)
			vec.Add(step, step, logRatio)
			vec.Div(step, step, spare)
			vec.Sub(step, step, x)
		}

		// The log ratio is step·(p − q·(x + step/2)), for the pull p and the precision q that the proposal leaves out.
		if walk {
			vec.Add(spare, curvature, ridge[:])
		} else {
			vec.Sub(spare, curvature, guide)
		}
		vec.Affine(logRatio, step, -0.5, 0)
		vec.Sub(logRatio, logRatio, x)
		vec.MulAdd(logRatio, logRatio, spare, pull)
		if !walk {
			vec.Sub(logRatio, logRatio, guidePull)
		}
		vec.Mul(logRatio, logRatio, step)
		c.heldChange(held, term, from-first, step)
		vec.AddScaled(logRatio, held, -c.Alpha)

		c.rng.logUniforms(spare)
		vec.Less(spare, spare, logRatio)
		vec.Select(step, spare, step, zeros[:])
		vec.Add(x, x, step)
		vec.Select(held, spare, held, zeros[:])
		vec.AddRows(c.held[:], n, held, vec.Ones)

		vec.AddRows(sums.plain[:], n, x, vec.Ones)
		addProducts(&sums.pull, spare, x, pull)
		addProducts(&sums.squares, step, x, x)
		addProducts(&sums.curvature, spare, step, curvature)
		addProducts(&sums.guide, spare, step, guide)
	}
	return sums
}

var zeros row

// addProducts sets products to a·b, and adds its rows to sum.
func addProducts(sum *row, products, a, b []float64) {
	vec.Mul(products, a, b)
	vec.AddRows(sum[:], len(products)/lanes, products, vec.Ones)
}

// conditional gives α times the sites as a function of each entry x from this one on: curvature·x²/2 − pull·x.
func (c *chain) conditional(pull, curvature []float64, q *quadratic, from int) {
	offDiagonal := q.offDiagonal()
	offDiagonal.Times(curvature, from, c.theta)
	vec.Broadcast(pull, vec.Column{Values: q.B[from:], Stride: 1})
	vec.Sub(pull, pull, curvature)
	vec.Mul(pull, pull, c.scale[:])
	vec.Broadcast(curvature, vec.Column{Values: q.A.Diagonal[from:], Stride: 1})
	vec.Mul(curvature, curvature, c.scale[:])
}

// heldChange sets each row of dst to what a step in one effect, from this level on, adds to the loss of its held rows.
func (c *chain) heldChange(dst []float64, term, level int, steps []float64) {
	clear(dst)
	by := c.byLevel[term]
	var at [chunk]int // Where each row's level lies in dst.
	for rest := by.order[by.start[level]:by.start[level+len(dst)/lanes]]; len(rest) > 0; {
		n := min(chunk, len(rest))
		eta, before, after := c.room[0][:n*lanes], c.room[1][:n*lanes], c.room[2][:n*lanes]
		c.picked.Values = c.picked.Values[:0]
		for r, i := range rest[:n] {
			c.picked.Values = append(c.picked.Values, c.rows.Row(int(i))...)
			c.design.RowTimes(eta[r*lanes:], int(i), c.theta)
		}
		vec.Affine(eta, eta, 1, c.Origin)
		c.model.Link.Each(before, eta, c.picked, &c.noise)
		for r := range n {
			values := c.picked.Row(r)
			at[r] = (c.model.Level(values, term) - level) * lanes
			vec.AddScaled(eta[r*lanes:][:lanes], steps[at[r]:][:lanes], c.model.Multiplier(values, term))
		}
		c.model.Link.Each(after, eta, c.picked, &c.noise)
		vec.Sub(after, after, before)
		for r, i := range rest[:n] {
			vec.AddScaled(dst[at[r]:][:lanes], after[r*lanes:][:lanes], c.rows.Weight(int(i)))
		}
		rest = rest[n:]
	}
}

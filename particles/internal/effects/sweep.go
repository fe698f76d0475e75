package effects

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
)

// sweep moves every effect and every sd.
func (c *chain) sweep(int) {
	for term := range c.Levels {
		c.moveSpread(term, c.moveLevels(term, bySites))
	}
	c.moveNoise()
}

// Once some terms are known to be slow, their sds take slowRescales steps a sweep, and the other terms move only
// once in restingSweeps. That is odd, so that they still get every kind of walk.
const slowRescales, restingSweeps = 3, 3

// sweepThoroughly is for a target that the sites only approximate. It also walks, and moves the coefficients.
func (c *chain) sweepThoroughly(number int) {
	for term := range c.Levels {
		slow := c.slow == nil || c.slow[term]
		if !slow && number%restingSweeps != 0 {
			continue
		}
		sums := c.moveLevels(term, bySites)
		if c.rows.Len() > 0 {
			sums = c.moveLevels(term, c.walks[number%len(c.walks)])
		}
		for k := 1; k < slowRescales && c.slow != nil && slow && c.model.Spreads[term].Free(); k++ {
			c.rescale(term, &sums)
		}
		c.moveSpread(term, sums)
	}
	for k := number % 2; k < len(c.directions); k += 2 { // They mix sooner than the sds, and cost as much.
		c.moveAlong(&c.directions[k])
	}
	c.moveNoise()
}

// redrawSpreads moves only the sds, each given its effects.
func (c *chain) redrawSpreads(int) {
	for term := range c.Levels {
		var squares row
		for j, to := c.Effects(term); j < to; j++ {
			vec.AddProduct(squares[:], c.entries(j, j+1), c.entries(j, j+1))
		}
		c.redrawTerm(term, squares)
	}
	c.moveNoise()
}

// moveSpread moves a term's sd both with its effects and given them, since one of the two mixes well wherever
// the other does not (Yu and Meng 2011).
func (c *chain) moveSpread(term int, sums termSums) {
	if c.model.Spreads[term].Free() {
		c.rescale(term, &sums)
	}
	c.shift(term, &sums)
	c.redrawTerm(term, sums.squares)
}

func (c *chain) redrawTerm(term int, squares row) {
	for i := 0; i < lanes && c.model.Spreads[term].Free(); i++ {
		c.spreads[term][i] = c.redraw(term, c.spreads[term][i], float64(c.Levels[term]), squares[i])
	}
}

// rescale multiplies a term's sd and its effects by one factor. It is a random walk in the sd, reflected at 0
// with the effects' signs, whose step depends only on what stays the same: the effects over the sd.
func (c *chain) rescale(term int, sums *termSums) {
	law := c.model.Spreads[term].Prior
	priorWidth := (law.Quantile(0.84) - law.Quantile(0.16)) / 2
	var factor, logRatio row
	c.rng.normals(factor[:])
	for i, sd := range c.spreads[term] {
		f := 1 + factor[i]*walkScale/math.Sqrt(max(sums.guide[i], 0)+num.Square(sd/priorWidth))
		factor[i] = f
		logRatio[i] = (f-1)*sums.pull[i] - (f*f-1)*sums.curvature[i]/2 + law.LogProb(math.Abs(f)*sd) - law.LogProb(sd)
		if !(math.Abs(f) > 1e-6 && logRatio[i] > math.Inf(-1)) { // Too small a factor could not be undone.
			factor[i], logRatio[i] = 1, math.Inf(-1)
		}
	}
	x := c.entries(c.Effects(term))
	vec.Mul(x, x, factor[:])
	for i, accepted := range c.judge(logRatio) {
		f := factor[i]
		if factor[i] = 1 / f; accepted != 0 {
			factor[i] = 1
			c.spreads[term][i] *= math.Abs(f)
			sums.plain[i], sums.pull[i] = f*sums.plain[i], f*sums.pull[i]
			sums.squares[i], sums.curvature[i], sums.guide[i] = f*f*sums.squares[i], f*f*sums.curvature[i], f*f*sums.guide[i]
		}
	}
	vec.Mul(x, x, factor[:])
}

// shift takes the same amount from every effect of a term, and adds it to the coefficient that they vary
// about. No η changes, so only the priors judge it.
func (c *chain) shift(term int, sums *termSums) {
	j, levels := c.model.Slopes[term], float64(c.Levels[term])
	coefficient := c.entries(c.Named+j, c.Named+j+1)
	var amount row
	c.rng.normals(amount[:])
	for i, sd := range c.spreads[term] {
		precision := levels/(sd*sd) + c.Precisions[j]
		amount[i] = amount[i]/math.Sqrt(precision) + (sums.plain[i]/(sd*sd)+c.Precisions[j]*(c.Centres[j]-coefficient[i]))/precision
	}
	logRatio, before := c.logPrior(j, amount), c.logPrior(j, row{})
	for i, a := range amount {
		logRatio[i] += c.Precisions[j]*a*(coefficient[i]+a/2-c.Centres[j]) - before[i]
	}
	mask := c.accepted(logRatio)
	vec.Select(amount[:], mask[:], amount[:], zeros[:])
	x := c.entries(c.Effects(term))
	vec.Sub(x, x, amount[:])
	vec.Add(coefficient, coefficient, amount[:])
	for i, a := range amount {
		sums.squares[i] = max(0, sums.squares[i]+a*(levels*a-2*sums.plain[i]))
	}
}

// redraw moves an sd, given the summed squares of so many centred normals.
func (c *chain) redraw(spread int, sd, count, squares float64) float64 {
	logPrior := c.logPriorWithin(spread, sd)
	return math.Exp(c.rng.slice(func(logSD float64) float64 {
		sd := math.Exp(logSD)
		return logPrior(sd) + (1-count)*logSD - squares/(2*sd*sd)
	}, math.Log(sd), 3/math.Sqrt(1+2*max(count, 0))))
}

// moveAlong is a random walk in one direction.
func (c *chain) moveAlong(d *direction) {
	// dot returns the product of some entries of a vector and of θ.
	dot := func(v []float64, from, to int) (sum row) {
		vec.AddRows(sum[:], to-from, c.entries(from, to), vec.Column{Values: v[from:], Stride: 1})
		return sum
	}
	// But for the coefficients' priors and the held rows, the energy changes by t·slope + t²·curvature/2.
	var curvature, guide, t, logRatio row
	slope, pull, standIn := dot(d.pull, 0, c.Size), floats.Dot(c.Folded.B, d.step), 0.0
	for j, precision := range c.Precisions {
		standIn += precision * num.Square(d.step[c.Named+j])
	}
	for i, scale := range c.scale {
		slope[i], curvature[i], guide[i] = scale*(slope[i]-pull), scale*d.curvature, scale*d.guide+standIn
	}
	for term, squares := range d.termSquares {
		from, to := c.Effects(term)
		for i, product := range dot(d.step, from, to) {
			ridge := 1 / num.Square(c.spreads[term][i])
			slope[i], curvature[i], guide[i] = slope[i]+ridge*product, curvature[i]+ridge*squares, guide[i]+ridge*squares
		}
	}
	c.rng.normals(t[:])
	for i := range t {
		t[i] *= walkScale / math.Sqrt(guide[i])
		logRatio[i] = -t[i] * (slope[i] + t[i]*curvature[i]/2)
	}
	for j := range c.Precisions {
		var step row
		vec.Affine(step[:], t[:], d.step[c.Named+j], 0)
		before, after := c.logPrior(j, row{}), c.logPrior(j, step)
		vec.Add(logRatio[:], logRatio[:], after[:])
		vec.Sub(logRatio[:], logRatio[:], before[:])
	}
	c.addOuter(d.step, t)
	mask := c.judge(logRatio)
	vec.Affine(t[:], t[:], -1, 0)
	vec.Select(t[:], mask[:], zeros[:], t[:])
	c.addOuter(d.step, t)
}

// addOuter adds t[i] times a vector to θ in each lane i.
func (c *chain) addOuter(v []float64, t row) {
	for from := 0; from < c.Size; from += chunk {
		x := c.entries(from, min(from+chunk, c.Size))
		column := c.room[0][:len(x)]
		vec.Broadcast(column, vec.Column{Values: v[from:], Stride: 1})
		vec.AddProduct(x, column, t[:])
	}
}

// moveNoise moves the noise's sd: by its conditional if no row is held, and else by a random walk in its log.
func (c *chain) moveNoise() {
	if !c.model.Spreads[c.model.Terms()].Free() {
		return
	}
	law, before := c.model.Spreads[c.model.Terms()].Prior, c.spreads[c.model.Terms()]
	quadratic, count := c.quadraticOf(c.folded.Sites), c.Alpha*c.Folded.Power
	var after, logRatio row
	if c.rows.Len() == 0 {
		for i, sd := range before {
			after[i] = c.redraw(c.model.Terms(), sd, count, 2*c.Alpha*max(quadratic[i], 0))
		}
		c.setNoise(after)
		return
	}
	c.rng.normals(after[:])
	for i, sd := range before {
		step := after[i] * walkScale / math.Sqrt(1+1.5*c.Alpha*c.Counts[c.Named])
		after[i] = sd * math.Exp(step)
		logRatio[i] = c.logPriorWithin(c.model.Terms(), sd)(after[i]) - law.LogProb(sd) + (1-count)*step - c.Alpha*quadratic[i]*(1/num.Square(after[i])-1/(sd*sd))
	}
	c.setNoise(after)
	mask := c.judge(logRatio)
	vec.Select(after[:], mask[:], after[:], before[:])
	c.setNoise(after)
}

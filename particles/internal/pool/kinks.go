package pool

import (
	"math"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/loss"
)

// TailOdds returns the odds that a row lies on the steeper side of its kink: 1/9 for a p90. A level learns from
// those rows. A hinge has no such odds of its own, and is taken as that.
func TailOdds(link *loss.Link) float64 {
	below, above := lossesAt(link, 1)
	if odds := min(below, above) / max(below, above); odds > 0 {
		return odds
	}
	return 1.0 / 9
}

// lossesAt returns those of a target of 0, when η lies so far below it and above it. The loss must have no noise.
func lossesAt(link *loss.Link, distance float64) (below, above float64) {
	var losses [lanes]float64
	row := loss.Rows{Values: make([]float64, link.Facts().Fields), Stride: link.Facts().Fields}
	link.Each(losses[:], (&[lanes]float64{-distance, distance})[:], row, new(loss.Noise))
	return losses[0], losses[1]
}

// kinkMargin returns the factor on a variance that rests on a level of so many rows, under a loss with kinks. With t
// of them in the tail, about √t lie near the kink and give its curvature. The figure is from simulations of quantiles.
func (m *Model) kinkMargin(rows float64) float64 { return 1 + 0.65/math.Sqrt(m.TailOdds*(1+rows)) }

// spreadMargins returns the factor on each term's variance. A loss with kinks is a likelihood only for many rows,
// and levels with few make their term's sd too small. A level's say in that is its shrinkage factor, squared.
func (m *Model) spreadMargins(e *Estimate, meanWeight float64) (margins []float64) {
	precisions, _ := e.precisions()
	for t := range e.Levels {
		var say, sum float64
		for j, to := e.Effects(t); j < to && !m.smooth() && m.Spreads[t].Free(); j++ {
			own := num.Square(1 - 1/(precisions[j]*num.Square(e.Spreads[t])))
			say, sum = say+own, sum+own*(m.kinkMargin(e.Counts[j]/meanWeight)-1)
		}
		margins = append(margins, 1+sum/max(say, math.SmallestNonzeroFloat64))
	}
	return margins
}

// tooThin reports whether some term's levels have too few of a span of rows to tell its sd from their scatter, for
// a loss with units. They need a few each on average, and about one in the tail.
func (m *Model) tooThin(e *Estimate, span float64) bool {
	const leastRows, leastTail = 3.5, 0.75
	for t := range e.Levels {
		levels := 0.0
		for j, to := e.Effects(t); j < to; j++ {
			levels += min(1, span*e.Counts[j]/e.Counts[e.Named])
		}
		if m.Spreads[t].Free() && span < levels*max(leastRows, leastTail/m.TailOdds) {
			return true
		}
	}
	return false
}

// Biases returns, for each term, a step in θ of the size of the bias that its thin levels cause. It needs some rows.
//
// Under lopsided noise, a quantile of t rows in the tail is off by a share of its sd that falls as 1/√t. That is
// little for one level, but it has one sign for all, and so the intercept does not average it out (Neyman and Scott
// 1948). A level with more rows than its term's usual keeps its η. The share is from simulations of quantiles.
func (m *Model) Biases(e *Estimate, meanWeight float64, rows loss.Rows) (steps [][]float64) {
	if m.smooth() || m.Link.Facts().Unitless {
		return nil
	}
	share, tail := 0.6*m.lopsidedness(e, rows), m.TailOdds/(1+m.TailOdds)
	precisions, _ := e.precisions()
	for t, slope := range m.Slopes {
		if slope != 0 {
			continue
		}
		own := func(j int) (say, bias float64) {
			return 1 - 1/(precisions[j]*num.Square(e.Spreads[t])), share / math.Sqrt(precisions[j]*tail*(1+e.Counts[j]/meanWeight))
		}
		var says, sum float64
		for j, to := e.Effects(t); j < to; j++ {
			say, bias := own(j)
			says, sum = says+say, sum+say*bias
		}
		step := make([]float64, e.Size)
		step[e.Named] = sum / says
		for j, to := e.Effects(t); j < to; j++ {
			say, bias := own(j)
			step[j] = say * min(bias-step[e.Named], 0)
		}
		if step[e.Named] > 0 && num.AllFinite(step) {
			steps = append(steps, step)
		}
	}
	return steps
}

// lopsidedness returns the size of the rows' mean residual over its mean size.
func (m *Model) lopsidedness(e *Estimate, rows loss.Rows) float64 {
	var x vec.Sparse
	var sum, sizes float64
	m.Design(&x, &e.Layout, rows)
	for r := range rows.Len() {
		residual := rows.Row(r)[0] - e.Origin - x.Dot(r, e.Mean)
		sum, sizes = sum+residual, sizes+math.Abs(residual)
	}
	return math.Abs(sum) / sizes
}

// Package pool folds the rows of a regression with categories into a normal law of its coefficients.
//
//	η = intercept + Σ coefficient·feature + Σ one effect of each term,   effects ~ normal(0, the term's sd)
//
// The loss sees θ only through η, so each row is replaced by its site: the quadratic in η that is nearest
// to its loss under the present posterior. The fixed point is the variational Gaussian (Opper and Archambeau
// 2009), reached by natural-gradient steps (Khan and Lin 2017). A row whose site is too coarse is also held
// as it is, for package effects to correct by.
package pool

import (
	"math"
	"slices"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

const lanes = vec.Lanes

// A Model is a regression with categories. Its rows hold the loss's fields, and then the number of a level
// for each term. It never changes.
type Model struct {
	Link         *loss.Link
	Outcome      loss.Outcome
	TailOdds     float64       // Of the link.
	Coefficients []prior.Prior // Of the intercept, then of each feature. They cover the whole line.
	Slopes       []int         // For each term, the field that its effect multiplies, or 0 for none.
	Spreads      []Spread      // Each term's sd, and last the noise's, which is fixed at 1 if the loss has none.
	Alpha        float64       // Zero chooses it from the rows.
}

// Terms returns the number of terms, which is also the place of the noise among the spreads.
func (m *Model) Terms() int { return len(m.Slopes) }

// Level returns the number of a row's level in a term.
func (m *Model) Level(row []float64, term int) int { return int(row[m.Link.Facts().Fields+term]) }

// Multiplier returns what a term's effect is multiplied by in a row.
func (m *Model) Multiplier(row []float64, term int) float64 {
	if m.Slopes[term] == 0 {
		return 1
	}
	return row[m.Slopes[term]]
}

// smooth reports whether the loss's curvature changes gradually, over a distance in η of about the noise's
// sd, which is 1 for a logit or a log rate. The other losses are in pieces that meet at kinks.
func (m *Model) smooth() bool { return m.Link.Facts().LogLikelihood }

// Exact reports whether the sites are the loss itself, wherever they were set.
func (m *Model) Exact() bool { return m.Link.Gaussian() && m.Alpha != 0 }

// A Spread is an sd: a parameter with a prior, or else a fixed number.
type Spread struct {
	Prior prior.Prior
	Fixed float64
}

// Free reports whether the sd is a parameter.
func (s *Spread) Free() bool { return s.Fixed == 0 }

// At returns the sd at a coordinate of its prior, and the coordinate's log density.
func (s *Spread) At(u float64) (sd, logDensity float64) {
	var coordinates, values [lanes]float64
	num.Fill(coordinates[:], u)
	s.Prior.Constrain(values[:], coordinates[:])
	sd = values[0]
	s.Prior.LogDensity(values[:], coordinates[:])
	return sd, values[0]
}

// plausible returns the value nearest to sd that the prior does not find extreme.
func (s *Spread) plausible(sd float64) float64 {
	if !s.Free() {
		return s.Fixed
	}
	return min(max(sd, s.Prior.Quantile(1e-6)), s.Prior.Quantile(1-1e-6))
}

// A Layout orders θ: the effects of each smaller term, the coefficients, and then the effects of the
// largest term. All but the last make the corner of an arrowhead matrix.
type Layout struct {
	Levels  []int // Of each term.
	Largest int

	First []int // The place of each term's first effect.
	Named int   // The place of the intercept, which the features follow.
	Side  int   // The place of the largest term's first effect.
	Size  int
}

// Arrange returns the layout for so many levels.
func (m *Model) Arrange(levels []int, largest int) Layout {
	l := Layout{Levels: slices.Clone(levels), Largest: largest, First: make([]int, len(levels))}
	for t, n := range levels {
		if t != largest {
			l.First[t], l.Named = l.Named, l.Named+n
		}
	}
	l.Side = l.Named + len(m.Coefficients)
	l.First[largest], l.Size = l.Side, l.Side+levels[largest]
	return l
}

// Effects returns the places [from, to) of a term's effects.
func (l *Layout) Effects(term int) (from, to int) {
	return l.First[term], l.First[term] + l.Levels[term]
}

// placesIn returns where each entry of θ lies in a layout with no fewer levels.
func (l *Layout) placesIn(wider *Layout) []int32 {
	places := make([]int32, l.Size)
	for t, n := range l.Levels {
		for k := range n {
			places[l.First[t]+k] = int32(wider.First[t] + k)
		}
	}
	for j := range l.Side - l.Named {
		places[l.Named+j] = int32(wider.Named + j)
	}
	return places
}

// scattered returns scale·x in a vector of this size, with x[i] at places[i].
func scattered(x []float64, size int, places []int32, scale float64) []float64 {
	wide := make([]float64, size)
	for i, v := range x {
		wide[places[i]] = scale * v
	}
	return wide
}

// Design sets x to the matrix with η = x·θ for these rows. It reuses x's memory.
func (m *Model) Design(x *vec.Sparse, l *Layout, rows loss.Rows) {
	n, named, fields := rows.Len(), len(m.Coefficients), m.Link.Facts().Fields
	width := named + m.Terms()
	x.Start = append(x.Start[:0], 0)
	x.Columns, x.Values = slices.Grow(x.Columns[:0], n*width)[:n*width], slices.Grow(x.Values[:0], n*width)[:n*width]
	for r := range n {
		x.Start = append(x.Start, int32((r+1)*width))
	}
	// set fills one place of every row, from a field that has a level's number and one that has a factor. 0 is none.
	set := func(at, first, level, factor int) {
		columns, values, in := x.Columns, x.Values, rows.Values
		for from := 0; at < len(columns); at, from = at+width, from+rows.Stride {
			column, value := first, 1.0
			if level > 0 {
				column += int(in[from+level])
			}
			if factor > 0 {
				value = in[from+factor]
			}
			columns[at], values[at] = int32(column), value
		}
	}
	k := 0
	for t, first := range l.First {
		at := width - 1
		if t != l.Largest {
			at, k = k, k+1
		}
		set(at, first, fields+t, m.Slopes[t])
	}
	for j := range named {
		set(k+j, l.Named+j, 0, j)
	}
}

// normalNear returns the centre and precision of a normal that stands in for a prior, given the
// posterior's mean and variance. It falls as far as the prior does between its median and the posterior,
// so that a heavy tail still lets far-away rows win.
func normalNear(p prior.Prior, mean, variance float64) (centre, precision float64) {
	if centre, sd, ok := p.Gaussian(); ok {
		return centre, 1 / (sd * sd)
	}
	centre, quartile := p.Quantile(0.5), (p.Quantile(0.75)-p.Quantile(0.25))/2
	distance := math.Sqrt(num.Square(mean-centre) + min(variance, num.Square(2*quartile)) + num.Square(quartile))
	fall := p.LogProb(centre) - p.LogProb(centre+math.Copysign(distance, mean-centre))
	const leastFall = 0.1 // Keeps the normal proper where the prior is flat.
	return centre, 2 * max(fall, leastFall) / num.Square(distance)
}

// Package past keeps the rows that a posterior has seen, and sums the loss over them exactly.
//
// A [Log] holds every row that still counts, and a [Reservoir] a random sample of them. An [Objective]
// turns rows, or their sufficient statistic, into a potential for the sampler.
package past

import (
	"math"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// Ages, in half-lives.
const (
	ForgetAfter = 16  // A row this old, at a weight of 1.5e-5, may be dropped.
	oldestAge   = 900 // Weights stop falling here, short of zero.
)

// None stands for a column that a Schema does not have.
const None = -1

// A Schema lays out a row, and says what it weighs. A row begins with the fields that the loss reads.
type Schema struct {
	Fields int // Values that the loss reads.
	Width  int // Values in a row as it is observed.
	Stride int // Values in a row as it is logged.

	Weight  int // The column of the factor on a row's loss, or None.
	Cluster int // The column that names a row's cluster, or None.
	Time    int // The column of an observed row's time, or None.
	Clock   int // The column of a logged row's clock: its time, or else its number. None if nothing needs it.

	Fading
	Bundler loss.Bundler // Nil if each row is one observation.
}

// Fading says how rows lose their weight, by their age on the clock. The zero Fading keeps it whole.
type Fading struct {
	HalfLife   float64
	Window     float64 // The age at which a row stops counting.
	TrustTimes bool    // Any one row may move the clock any distance.
}

// Extras say which values follow an observed row's fields, in this order.
type Extras struct{ Weight, Cluster, Time bool }

// NewSchema returns the schema of a loss's rows.
func NewSchema(l loss.Loss, fading Fading, extras Extras) Schema {
	s := Schema{Fields: l.Facts().Fields, Fading: fading}
	s.Bundler, _ = l.(loss.Bundler)
	column := func(present bool, size *int) int {
		if !present {
			return None
		}
		*size++
		return *size - 1
	}
	s.Width = s.Fields
	s.Weight, s.Cluster = column(extras.Weight, &s.Width), column(extras.Cluster, &s.Width)
	s.Stride = s.Width
	s.Time, s.Clock = column(extras.Time, &s.Width), column(extras.Time || s.Forgets() || s.Window > 0, &s.Stride)
	return s
}

// Forgets reports whether there is a half-life.
func (s *Schema) Forgets() bool { return s.HalfLife > 0 }

// Decay returns the weight of a row of this age, 2^(−age/HalfLife).
func (s *Schema) Decay(age float64) float64 {
	if !s.Forgets() {
		return 1
	}
	return math.Exp2(-min(max(age, 0)/s.HalfLife, oldestAge))
}

// rate returns how fast the log of a weight falls with age.
func (s *Schema) rate() float64 {
	if !s.Forgets() {
		return 0
	}
	return math.Ln2 / s.HalfLife
}

// bundleAge returns the age a at which a bundle of n observations weighs as much as they would have,
// had they come one by one: n·exp(−rate·a) = Σₖ exp(−rate·k), for k from 0 to n − 1.
func (s *Schema) bundleAge(n float64) float64 {
	if n <= 1 || !s.Forgets() {
		return 0
	}
	rate := s.rate()
	return -math.Log(math.Expm1(-rate*n)/(n*math.Expm1(-rate))) / rate
}

// ClockOf returns the clock of a logged row, or 0 if it has none.
func (s *Schema) ClockOf(rows loss.Rows, i int) float64 {
	if s.Clock == None {
		return 0
	}
	return rows.Values[i*rows.Stride+s.Clock]
}

// WeightOf returns the factor on a row's loss, before any forgetting.
func (s *Schema) WeightOf(row []float64) float64 {
	if s.Weight == None {
		return 1
	}
	return row[s.Weight]
}

// Weigh gives logged rows their weights as at a clock: each one's own, times its decay.
func (s *Schema) Weigh(w *work.Space, rows loss.Rows, clock float64) loss.Rows {
	if rows.Weights = nil; s.Forgets() {
		weights, rate := w.Zeros(num.Pad(rows.Len())), s.rate()
		for i := range rows.Len() {
			weights[i] = rows.Values[i*rows.Stride+s.Clock] - clock
		}
		var limit [vec.Lanes]float64
		vec.Affine(weights, weights, rate, 0)
		vec.Smaller(weights, weights, limit[:])
		vec.Fill(limit[:], -oldestAge*math.Ln2)
		vec.Larger(weights, weights, limit[:])
		vec.Exp(weights, weights)
		rows.Weights = weights[:rows.Len()]
	}
	return s.WithOwnWeights(w, rows)
}

// WithOwnWeights multiplies the weights of rows by those in their weight column.
func (s *Schema) WithOwnWeights(w *work.Space, rows loss.Rows) loss.Rows {
	if s.Weight == None {
		return rows
	}
	weights := w.Take(rows.Len())
	for i := range weights {
		weights[i] = rows.Weight(i) * rows.Row(i)[s.Weight]
	}
	rows.Weights = weights
	return rows
}

// Observations returns the number of observations in a row.
func (s *Schema) Observations(row []float64) float64 {
	if s.Bundler == nil {
		return 1
	}
	return s.Bundler.Count(row)
}

// Sizes say how much some rows amount to. Without forgetting, weights or bundles, each is their number.
type Sizes struct {
	Span     float64 // Σ decay.
	Weight   float64 // Σ decay·observations.
	Mass     float64 // Σ decay·own weight.
	Exposure float64 // Σ decay·own weight·observations, to which the summed loss is proportional.

	SquaredWeights float64 // Σ decay·own weight²·observations.
	LeastWeight    float64 // The least own weight, or 0 for no rows.
}

// Sizes returns those of rows that Weigh has weighted.
func (s *Schema) Sizes(rows loss.Rows) Sizes {
	if rows.Weights == nil && s.Bundler == nil {
		n := float64(rows.Len())
		return Sizes{n, n, n, n, n, min(n, 1)}
	}
	var sizes Sizes
	for i := range rows.Len() {
		mass, own, observations := rows.Weight(i), s.WeightOf(rows.Row(i)), s.Observations(rows.Row(i))
		decay := mass / own
		sizes.Extend(1, Sizes{decay, decay * observations, mass, mass * observations, mass * own * observations, own})
	}
	return sizes
}

// Extend sets the sizes to carry times themselves, plus those of a block.
func (s *Sizes) Extend(carry float64, block Sizes) {
	s.Span, s.Weight, s.Mass = carry*s.Span+block.Span, carry*s.Weight+block.Weight, carry*s.Mass+block.Mass
	s.Exposure, s.SquaredWeights = carry*s.Exposure+block.Exposure, carry*s.SquaredWeights+block.SquaredWeights
	if s.LeastWeight == 0 || 0 < block.LeastWeight && block.LeastWeight < s.LeastWeight {
		s.LeastWeight = block.LeastWeight
	}
}

// Totals count the rows that a posterior has absorbed.
type Totals struct {
	Sizes
	Rows  int64   // Rows absorbed.
	First int64   // Rows before this one are forgotten.
	Count int64   // Observations in the rows absorbed.
	Clock float64 // The log's, at which a decay is 1.
	Edge  float64 // In a window, only rows whose clock is above this count.
}

// Remembered returns the rows that are absorbed and not forgotten.
func (t *Totals) Remembered() Range { return Range{t.First, t.Rows, t.Clock, t.Edge} }

// A Range is the logged rows [From, To), weighted as at Clock, and in a window only those above its Edge.
type Range struct {
	From, To    int64
	Clock, Edge float64
}

// Len returns the number of rows.
func (r Range) Len() int64 { return r.To - r.From }

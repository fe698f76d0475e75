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

	Time  int // The column of an observed row's time, or None.
	Clock int // The column of a logged row's clock: its time, or else its number. None without a half-life.

	HalfLife float64      // On that clock. Zero never forgets.
	Bundler  loss.Bundler // Nil if each row is one observation.
}

// NewSchema returns the schema of a loss's rows.
func NewSchema(l loss.Loss, halfLife float64, timed bool) Schema {
	fields := l.Facts().Fields
	s := Schema{Fields: fields, Width: fields, Stride: fields, Time: None, Clock: None, HalfLife: halfLife}
	if timed {
		s.Time, s.Width = s.Width, s.Width+1
	}
	if s.Forgets() {
		s.Clock, s.Stride = s.Stride, s.Stride+1
	}
	s.Bundler, _ = l.(loss.Bundler)
	return s
}

// Forgets reports whether old rows count for less.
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
	if n <= 1 {
		return 0
	}
	rate := s.rate()
	return -math.Log(math.Expm1(-rate*n)/(n*math.Expm1(-rate))) / rate
}

func (s *Schema) clockOf(rows loss.Rows, i int) float64 { return rows.Values[i*rows.Stride+s.Clock] }

// Weigh gives logged rows their weights as at a clock.
func (s *Schema) Weigh(w *work.Space, rows loss.Rows, clock float64) loss.Rows {
	if !s.Forgets() {
		return rows
	}
	weights, rate := w.Zeros(num.Pad(rows.Len())), s.rate()
	for i := range rows.Len() {
		weights[i] = min(max((s.clockOf(rows, i)-clock)*rate, -oldestAge*math.Ln2), 0)
	}
	vec.Exp(weights, weights)
	rows.Weights = weights[:rows.Len()]
	return rows
}

// Observations returns the number of observations in a row.
func (s *Schema) Observations(row []float64) float64 {
	if s.Bundler == nil {
		return 1
	}
	return s.Bundler.Count(row)
}

// SumWeights returns the summed weight of the observations in rows, and of the rows themselves.
func (s *Schema) SumWeights(rows loss.Rows) (weight, span float64) {
	if rows.Weights == nil && s.Bundler == nil {
		return float64(rows.Len()), float64(rows.Len())
	}
	for i := range rows.Len() {
		weight += rows.Weight(i) * s.Observations(rows.Row(i))
		span += rows.Weight(i)
	}
	return weight, span
}

// Totals count the rows that a posterior has absorbed.
type Totals struct {
	Rows   int64   // Rows absorbed.
	First  int64   // Rows before this one are forgotten.
	Count  int64   // Observations in the rows absorbed.
	Weight float64 // Σ weights of those observations.
	Span   float64 // Σ weights of those rows.
	Clock  float64 // The latest row's clock, at which a weight is 1.
}

// Remembered returns the rows that are absorbed and not forgotten.
func (t *Totals) Remembered() Range { return Range{t.First, t.Rows, t.Clock} }

// A Range is the logged rows [From, To), weighted as at Clock.
type Range struct {
	From, To int64
	Clock    float64
}

// Len returns the number of rows.
func (r Range) Len() int64 { return r.To - r.From }

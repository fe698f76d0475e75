// Package prior holds the priors of single parameters.
//
// The sampler moves each parameter in an unconstrained coordinate u: the value
// itself on the whole line, its log on a half-line, and its logit on an interval.
package prior

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"example.com/gibbs/internal/vec"
)

// A Distribution is a law on the real line. Those of gonum's distuv fit.
type Distribution interface {
	LogProb(x float64) float64
	CDF(x float64) float64
	Quantile(p float64) float64
}

// A Prior is the law of one parameter. It is immutable. A constructor given bad
// arguments returns a Prior whose Err says so.
type Prior struct {
	Distribution
	name       string
	low, high  float64
	draw       func(*rand.Rand) float64 // of u
	logDensity func(dst, u []float64)   // of u, Jacobian included
	landmarks  func() [3]float64        // Nil for a law that is not one of the families.
	err        error
}

// New returns the prior with the given law, whose support runs from low to
// high. Either end may be infinite.
func New(law Distribution, low, high float64) Prior {
	p := Prior{Distribution: law, name: fmt.Sprintf("%T(%v, %v)", law, low, high), low: low, high: high}
	if law == nil || !(low < high) {
		p.err = fmt.Errorf("prior %s: want a law, and a support with low < high", p.name)
	}
	p.draw = func(rng *rand.Rand) float64 { return p.Coordinate(law.Quantile(openUniform(rng))) }
	p.logDensity = func(dst, u []float64) {
		for i, v := range u {
			x, logJacobian := p.value(v)
			dst[i] = law.LogProb(x) + logJacobian
		}
	}
	return p
}

// Err says why the prior cannot be used, or returns nil.
func (p Prior) Err() error {
	if p.err == nil && p.Distribution == nil {
		return errors.New("prior is not set")
	}
	return p.err
}

// String returns the prior as [Parse] reads it, unless it came from [New].
func (p Prior) String() string { return p.name }

// Support returns the least and greatest possible values.
func (p Prior) Support() (low, high float64) { return p.low, p.high }

// Landmarks returns the coordinates of the median and, were the law normal, of one sd to each side, in order.
// They are known only for the families of this package, whose coordinates have a single peak.
func (p Prior) Landmarks() (coordinates [3]float64, known bool) {
	if p.landmarks == nil {
		return coordinates, false
	}
	coordinates = p.landmarks()
	return coordinates, coordinates[0] < coordinates[2] && coordinates[2]-coordinates[0] < inf
}

// Draw returns the coordinate of a random value.
func (p Prior) Draw(rng *rand.Rand) float64 { return p.draw(rng) }

// LogDensity sets dst to the log density of each coordinate in u. Their length is
// a multiple of 32, and they do not overlap.
func (p Prior) LogDensity(dst, u []float64) { p.logDensity(dst, u) }

// LogProbs sets dst to the log density of each value in x. Their length is a multiple of 32, and they do not overlap.
func (p Prior) LogProbs(dst, x []float64) {
	s := vec.Borrow()
	defer s.Release()
	u, logGap, logJacobian := s.Take(len(x)), s.Take(len(x)), s.Take(len(x))
	hasLow, hasHigh := p.ends()
	copy(u, x)
	clear(logJacobian)
	if hasLow {
		vec.Affine(u, x, 1, -p.low)
		vec.Log(u, u)
		copy(logJacobian, u)
	}
	if hasHigh {
		vec.Affine(logGap, x, -1, p.high)
		vec.Log(logGap, logGap)
		if vec.Add(logJacobian, logJacobian, logGap); hasLow {
			vec.Sub(u, u, logGap)
			vec.Affine(logJacobian, logJacobian, 1, -math.Log(p.high-p.low))
		} else {
			copy(u, logGap)
		}
	}
	p.LogDensity(dst, u)
	vec.Sub(dst, dst, logJacobian)
	for i, v := range dst {
		if x[i] < p.low || x[i] > p.high {
			dst[i] = -inf
		} else if !(math.Abs(v) < inf) { // At an end, which has no coordinate.
			dst[i] = p.LogProb(x[i])
		}
	}
}

// Coordinate returns the coordinate of the value x.
func (p Prior) Coordinate(x float64) float64 {
	switch hasLow, hasHigh := p.ends(); {
	case hasLow && hasHigh:
		return math.Log((x - p.low) / (p.high - x))
	case hasLow:
		return math.Log(x - p.low)
	case hasHigh:
		return math.Log(p.high - x)
	}
	return x
}

// Constrain sets x to the values of the coordinates u. Lengths are a multiple of 32.
func (p Prior) Constrain(x, u []float64) {
	switch hasLow, hasHigh := p.ends(); {
	case hasLow && hasHigh: // low + (high − low)/(1 + exp(−u))
		s := vec.Borrow()
		defer s.Release()
		width := s.Take(len(u))
		vec.Fill(width, p.high-p.low)
		vec.Affine(x, u, -1, 0)
		vec.Exp(x, x)
		vec.Affine(x, x, 1, 1)
		vec.Div(x, width, x)
		vec.Affine(x, x, 1, p.low)
	case hasLow:
		vec.Exp(x, u)
		vec.Affine(x, x, 1, p.low)
	case hasHigh:
		vec.Exp(x, u)
		vec.Affine(x, x, -1, p.high)
	default:
		copy(x, u)
	}
}

// value is Constrain for one coordinate, with log|dx/du|.
func (p Prior) value(u float64) (x, logJacobian float64) {
	switch hasLow, hasHigh := p.ends(); {
	case hasLow && hasHigh:
		width := p.high - p.low
		return p.low + width/(1+math.Exp(-u)), math.Log(width) - math.Abs(u) - 2*math.Log1p(math.Exp(-math.Abs(u)))
	case hasLow:
		return p.low + math.Exp(u), u
	case hasHigh:
		return p.high - math.Exp(u), u
	}
	return u, 0
}

func (p Prior) ends() (hasLow, hasHigh bool) { return !math.IsInf(p.low, 0), !math.IsInf(p.high, 0) }

// openUniform is uniform on (0, 1), without either end.
func openUniform(rng *rand.Rand) float64 { return (float64(rng.Uint64()>>12) + 0.5) / (1 << 52) }

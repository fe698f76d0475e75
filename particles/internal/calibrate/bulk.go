package calibrate

import (
	"math"
	"slices"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// A bulk is the part of a cloud that a mean and a covariance describe: one mode, without its far tails.
type bulk struct {
	smc.Cloud
	weights []float64
	share   float64 // Of the whole cloud's weight.
	split   bool    // Another mode was cut off.
}

// leastShare is the least of a cloud that a bulk keeps.
const leastShare = 0.2

// bulkOf cuts a cloud down to its bulk. Of two modes it prefers the one at near, if that is not nil.
func bulkOf(w *work.Space, c *smc.Cloud, near []float64) bulk {
	const tail = 6 / 1.349 // Six sds of a normal law, in interquartile ranges.
	b := bulk{Cloud: *c, weights: c.Weights(w), share: 1}
	b.LogW = w.Clone(c.LogW)
	few := c.Thin(w, 2*loss.Lanes, 0.5)
	for j := range c.Dim() {
		x := few.Parameter(j)
		slices.Sort(x)
		median, reach := x[few.N/2], tail*(x[few.N*3/4]-x[few.N/4])
		b.keep(w, j, median-reach, median+reach)
	}
	for j := range c.Dim() {
		s := shapeOf(w, b.weights, c.U.Parameter(j))
		if !s.bimodal() {
			continue
		}
		below := s.skewness > 0 // The heavier side.
		if near != nil {
			below = near[j] < s.mean
		}
		for _, below := range [...]bool{below, !below} {
			if below && b.keep(w, j, math.Inf(-1), s.mean) || !below && b.keep(w, j, s.mean, math.Inf(1)) {
				b.split = true
				break
			}
		}
	}
	return b
}

// keep drops the particles whose coordinate j is outside an interval, unless too little would be left.
func (b *bulk) keep(w *work.Space, j int, low, high float64) bool {
	x, inside := b.U.Parameter(j), 0.0
	if low <= slices.Min(x) && vec.Max(x) <= high {
		return true
	}
	for i, v := range x {
		if low <= v && v <= high {
			inside += b.weights[i]
		}
	}
	if b.share*inside < leastShare {
		return false
	}
	for i, v := range x {
		if v < low || v > high {
			b.LogW[i] = math.Inf(-1)
		}
	}
	smc.Normalise(w, b.LogW)
	vec.Exp(b.weights, b.LogW)
	b.share *= inside
	return true
}

// basis returns the bulk's whitening, with each scale made uncorrelated with the rest. A scale's slopes have
// heavy tails, and the cloud's chance correlations would spread them over every parameter.
func (b *bulk) basis(w *work.Space, facts loss.Facts) smc.Whitening {
	basis := smc.Whiten(w, &b.Cloud)
	if !slices.Contains(facts.Roles, loss.Scale) {
		return basis
	}
	defer w.Release(w.Mark())
	d := basis.Dim()
	rows := w.Points(num.Pad(2*d), d) // The Gram matrix of L's rows is the covariance.
	for j := range d {
		if facts.Role(j) == loss.Scale {
			rows.Parameter(j)[d+j] = basis.SD(j)
		} else {
			copy(rows.Parameter(j), basis.Row(j))
		}
	}
	num.Orthonormalise(rows.Values, d, basis.Factor)
	return basis
}

// A shape holds the mean and the standardised third and fourth moments of a weighted sample.
type shape struct{ mean, skewness, kurtosis float64 }

func shapeOf(w *work.Space, weights, x []float64) shape {
	defer w.Release(w.Mark())
	mean, centred, power := num.Expectation(weights, x), w.Take(len(x)), w.Take(len(x))
	vec.Affine(centred, x, 1, -mean)
	vec.Mul(power, centred, centred)
	vec.Affine(centred, centred, 1/math.Sqrt(num.Expectation(weights, power)), 0)
	vec.Mul(power, centred, centred)
	vec.Mul(power, power, centred)
	skewness := num.Expectation(weights, power)
	vec.Mul(power, power, centred)
	return shape{mean, skewness, num.Expectation(weights, power)}
}

// normal rules out the laws that a kink, a wall or a flat stretch of the loss gives: the Laplace law
// (kurtosis 6), the exponential (skewness 2) and the uniform (kurtosis 1.8).
func (s shape) normal() bool {
	return math.Abs(s.skewness) < 0.7 && 2.2 < s.kurtosis && s.kurtosis < 4.2
}

// bimodal uses Pearson's inequality, kurtosis − skewness² ≥ 1, which is tight for two points. One mode
// needs 1.5 or more (Klaassen, Mokveld and van Es 2000).
func (s shape) bimodal() bool { return s.kurtosis-s.skewness*s.skewness < 1.5 }

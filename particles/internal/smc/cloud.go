// Package smc is sequential Monte Carlo with adaptive tempering: a weighted [Cloud] is carried along a
// [Path] of targets by reweighting, resampling and Metropolis moves (Del Moral, Doucet and Jasra 2006).
//
// It knows nothing of rows or losses. It changes only the cloud that it is handed.
package smc

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// A Cloud is a weighted sample from a target. Its size is a multiple of [loss.Lanes].
type Cloud struct {
	U         loss.Points // The particles, in unconstrained coordinates.
	LogW      []float64   // Normalised: Σ exp(LogW) = 1.
	Potential []float64   // The target's potential at each particle.
	LogZ      float64     // The log of the target's normalising constant.
	Unmixed   bool        // The last move did not mix.
}

// NewCloud returns room for n particles of d coordinates.
func NewCloud(n, d int) Cloud {
	return Cloud{U: loss.Points{Values: vec.Make(n * d), N: n}, LogW: vec.Make(n), Potential: vec.Make(n)}
}

// ScratchCloud is NewCloud in scratch memory.
func ScratchCloud(w *work.Space, n, d int) Cloud {
	return Cloud{U: w.Points(n, d), LogW: w.Take(n), Potential: w.Take(n)}
}

// Dim returns the number of coordinates.
func (c *Cloud) Dim() int { return work.Dim(c.U) }

// Room returns the most particles that the cloud can hold.
func (c *Cloud) Room() int { return cap(c.LogW) }

// Resize sets the number of particles, and leaves their values undefined.
func (c *Cloud) Resize(n int) {
	c.U, c.LogW, c.Potential = loss.Points{Values: c.U.Values[:n*c.Dim()], N: n}, c.LogW[:n], c.Potential[:n]
}

// Keep adds the cloud's arrays to the undo log.
func (c *Cloud) Keep(w *work.Space) { w.Keep(c.U.Values, c.LogW, c.Potential) }

// AsKept returns the cloud with the arrays that an undo log holds for it.
func (c Cloud) AsKept(undo work.Undo) Cloud {
	c.U.Values, c.LogW, c.Potential = undo.Was(c.U.Values), undo.Was(c.LogW), undo.Was(c.Potential)
	return c
}

// CopyFrom makes c equal to another cloud, for which it has room.
func (c *Cloud) CopyFrom(other *Cloud) {
	c.Resize(other.U.N)
	copy(c.U.Values, other.U.Values)
	copy(c.LogW, other.LogW)
	copy(c.Potential, other.Potential)
	c.LogZ, c.Unmixed = other.LogZ, other.Unmixed
}

// Draw fills the cloud with independent draws, one law for each coordinate. Its potential is then zero.
func (c *Cloud) Draw(rng *rand.Rand, laws []prior.Prior) {
	c.Resize(c.Room())
	for j, law := range laws {
		u := c.U.Parameter(j)
		for i := range u {
			u[i] = law.Draw(rng)
		}
	}
	c.Equalise()
	clear(c.Potential)
	c.LogZ, c.Unmixed = 0, false
}

// Equalise gives every particle the same weight.
func (c *Cloud) Equalise() { num.Fill(c.LogW, -math.Log(float64(c.U.N))) }

// Weights returns exp(LogW).
func (c *Cloud) Weights(w *work.Space) []float64 {
	weights := w.Take(c.U.N)
	vec.Exp(weights, c.LogW)
	return weights
}

// MeanPotential returns the weighted mean of the potential.
func (c *Cloud) MeanPotential(w *work.Space) float64 {
	defer w.Release(w.Mark())
	return num.Expectation(c.Weights(w), c.Potential)
}

// Best returns the particle at which a target with the cloud's potential is densest.
func (c *Cloud) Best(w *work.Space, t Target) []float64 {
	return w.Point(c.U, floats.MaxIdx(t.LogDensity(w, c.U, c.Potential)))
}

// Thin returns n equally weighted particles, by systematic resampling from a shift in [0, 1).
func (c *Cloud) Thin(w *work.Space, n int, shift float64) loss.Points {
	picked := w.Points(n, c.Dim())
	defer w.Release(w.Mark())
	Systematic(c.Weights(w), n, shift, func(k, index int) { work.CopyPoint(picked, k, c.U, index) })
	return picked
}

// Normalise makes Σ exp(logW) = 1. It returns the log of the old sum, and the effective sample size
// (Σw)²/Σw², which is 0 if no weight is positive.
func Normalise(w *work.Space, logW []float64) (logSum, ess float64) {
	defer w.Release(w.Mark())
	top := vec.Max(logW)
	if !num.Finite(top) {
		return top, 0
	}
	weights := w.Take(len(logW))
	vec.Affine(logW, logW, 1, -top)
	vec.Exp(weights, logW)
	sum := vec.Sum(weights)
	vec.Affine(logW, logW, 1, -math.Log(sum))
	return top + math.Log(sum), sum * sum / vec.Dot(weights, weights)
}

// Systematic is systematic resampling (Kitagawa 1996). It takes n evenly spaced points on the weights'
// running sum, starting from a shift in [0, 1), and passes the index of each to pick. It never picks
// a weight of zero, however the sum rounds.
func Systematic(weights []float64, n int, shift float64, pick func(k, index int)) {
	last, total := 0, 0.0
	for i, weight := range weights {
		if weight > 0 {
			last, total = i, total+weight
		}
	}
	index, reached, gap := 0, weights[0], total/float64(n)
	for k := range n {
		for at := (float64(k) + shift) * gap; reached <= at && index < last; {
			index++
			reached += weights[index]
		}
		pick(k, index)
	}
}

package particles

import (
	"math"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// A matrix holds any multiple of 32 points, one parameter after another.
type matrix = loss.Points

// A cloud is a weighted sample from a target.
type cloud struct {
	u    matrix    // unconstrained coordinates
	logW []float64 // normalised: Σ exp(logW) = 1
	loss []float64 // the target's tally at each particle
	logZ float64

	count   int64   // observations that the target covers
	weight  float64 // their summed weight
	unmixed bool    // The last move did not mix.
}

// drawFrom fills a cloud with independent draws, one law per coordinate.
func (w *worker) drawFrom(c *cloud, laws []prior.Prior) {
	for j, law := range laws {
		u := c.u.Parameter(j)
		for i := range u {
			u[i] = law.Draw(&w.rng)
		}
	}
	c.equalise()
	clear(c.loss)
	c.logZ, c.unmixed = 0, false
}

func (c *cloud) equalise() { fill(c.logW, -math.Log(float64(c.u.N))) }

func (w *worker) weights(c *cloud) []float64 {
	weights := w.take(c.u.N)
	vec.Exp(weights, c.logW)
	return weights
}

// normalise makes Σ exp(logW) = 1. It returns the log of the old sum, and the
// effective sample size, which is 0 if no weight is positive.
func (w *worker) normalise(logW []float64) (logSum, ess float64) {
	defer w.release(w.used)
	top := vec.Max(logW)
	if !finite(top) {
		return top, 0
	}
	weights := w.take(len(logW))
	vec.Affine(logW, logW, 1, -top)
	vec.Exp(weights, logW)
	sum := vec.Sum(weights)
	vec.Affine(logW, logW, 1, -math.Log(sum))
	return top + math.Log(sum), sum * sum / vec.Dot(weights, weights)
}

// systematic picks n evenly spaced points on the weights' running sum, starting
// from shift in [0, 1), and passes each one's index to pick. It never picks a
// weight of zero, however the sum rounds.
func systematic(weights []float64, n int, shift float64, pick func(k, index int)) {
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

// thin returns n equally weighted particles of the main cloud.
func (w *worker) thin(n int, shift float64) matrix {
	picked := w.matrix(n, w.d)
	defer w.release(w.used)
	systematic(w.weights(&w.cloud), n, shift, func(k, index int) { copyPoint(picked, k, w.cloud.u, index) })
	return picked
}

func copyPoint(dst matrix, to int, src matrix, from int) {
	for ; to < len(dst.Values); to, from = to+dst.N, from+src.N {
		dst.Values[to] = src.Values[from]
	}
}

// point returns the coordinates of point i.
func (w *worker) point(u matrix, i int) []float64 {
	x := matrix{Values: w.take(w.d), N: 1}
	copyPoint(x, 0, u, i)
	return x.Values
}

// repeated returns the smallest matrix whose every point is x.
func (w *worker) repeated(x []float64) matrix {
	m := w.matrix(loss.Lanes, len(x))
	for j, v := range x {
		fill(m.Parameter(j), v)
	}
	return m
}

// joined returns the points of a, then those of b.
func (w *worker) joined(a, b matrix) matrix {
	m := w.matrix(a.N+b.N, w.d)
	for j := range w.d {
		copy(m.Parameter(j), a.Parameter(j))
		copy(m.Parameter(j)[a.N:], b.Parameter(j))
	}
	return m
}

// expectation returns Σ weights·x, in which a weight of zero hides any value.
func expectation(weights, x []float64) float64 {
	if sum := vec.Dot(weights, x); finite(sum) {
		return sum
	}
	sum := 0.0
	for i, weight := range weights {
		if weight > 0 {
			sum += weight * x[i]
		}
	}
	return sum
}

// replaceNonFinite sets every NaN or infinity in x to v, and counts the NaNs.
func replaceNonFinite(x []float64, v float64) (nans int64) {
	if finite(vec.Sum(x)) {
		return 0
	}
	for i := range x {
		if math.IsNaN(x[i]) {
			nans++
		}
		if !finite(x[i]) {
			x[i] = v
		}
	}
	return nans
}

func fill(x []float64, v float64) {
	for i := range x {
		x[i] = v
	}
}

package smc

import (
	"math"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// A baseline describes some quantities, each with one value for each particle, as they were when a move began.
type baseline struct {
	means, deviations []float64
	clipped           loss.Points
}

func newBaseline(w *work.Space, quantities loss.Points) baseline {
	count := work.Dim(quantities)
	b := baseline{w.Take(count), w.Take(count), w.PointsLike(quantities)}
	for j := range count {
		b.means[j], b.deviations[j] = clip(w, b.clipped.Parameter(j), quantities.Parameter(j))
	}
	return b
}

// correlate sets dst to the correlation of each quantity with what it was.
func (b baseline) correlate(w *work.Space, dst []float64, quantities loss.Points) {
	defer w.Release(w.Mark())
	now := w.Take(quantities.N)
	for j := range dst {
		clip(w, now, quantities.Parameter(j))
		dst[j] = vec.Dot(now, b.clipped.Parameter(j))
	}
}

// shifted reports whether any quantity's mean has moved, or its spread has grown, by more than √2·noise of that spread.
func (b baseline) shifted(w *work.Space, quantities loss.Points, noise float64) bool {
	defer w.Release(w.Mark())
	n, centred := float64(quantities.N), w.Take(quantities.N)
	for j, before := range b.means {
		after := centre(centred, quantities.Parameter(j))
		moved := math.Abs(after-before) > math.Sqrt2*noise*math.Sqrt(vec.Dot(centred, centred)/n)
		if moved || meanDeviation(w, centred) > (1+math.Sqrt2*noise)*b.deviations[j] {
			return true
		}
	}
	return false
}

// centre sets dst to x less its mean, which it returns.
func centre(dst, x []float64) (mean float64) {
	mean = vec.Sum(x) / float64(len(x))
	vec.Affine(dst, x, 1, -mean)
	return mean
}

func meanDeviation(w *work.Space, centred []float64) float64 {
	defer w.Release(w.Mark())
	sizes := w.Take(len(centred))
	vec.Abs(sizes, centred)
	return vec.Sum(sizes) / float64(len(sizes))
}

// clip sets dst to x about its mean, clipped at three times its mean deviation: under a heavy tail, a
// few far particles would otherwise decide every correlation. The result has length 1, or is 0 if x
// is constant. It returns the mean and the mean deviation of x.
func clip(w *work.Space, dst, x []float64) (mean, deviation float64) {
	defer w.Release(w.Mark())
	mean = centre(dst, x)
	deviation = meanDeviation(w, dst)
	limit := w.Take(vec.Lanes)
	num.Fill(limit, 3*deviation)
	vec.Smaller(dst, dst, limit)
	num.Fill(limit, -3*deviation)
	vec.Larger(dst, dst, limit)
	centre(dst, dst)
	if length := math.Sqrt(vec.Dot(dst, dst)); length > 0 && num.Finite(length) {
		vec.Affine(dst, dst, 1/length, 0)
	} else {
		clear(dst)
	}
	return mean, deviation
}

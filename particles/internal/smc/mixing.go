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
	centres, limits   []float64 // How each was clipped.
	means, deviations []float64 // Of each, once clipped.
	tails             []float64 // The share of each that was clipped.
	clipped           loss.Points
}

func newBaseline(w *work.Space, quantities loss.Points) baseline {
	count := work.Dim(quantities)
	b := baseline{w.Take(count), w.Take(count), w.Take(count), w.Take(count), w.Take(count), w.PointsLike(quantities)}
	for j := range count {
		dst := b.clipped.Parameter(j)
		b.centres[j], b.limits[j] = clip(w, dst, quantities.Parameter(j))
		b.tails[j] = shareAt(w, dst, b.limits[j])
		b.means[j] = centre(dst, dst)
		b.deviations[j] = meanDeviation(w, dst)
		toUnitLength(dst)
	}
	return b
}

// correlate sets dst to the correlation of each quantity with what it was.
func (b baseline) correlate(w *work.Space, dst []float64, quantities loss.Points) {
	defer w.Release(w.Mark())
	now := w.Take(quantities.N)
	for j := range dst {
		clip(w, now, quantities.Parameter(j))
		centre(now, now)
		toUnitLength(now)
		dst[j] = vec.Dot(now, b.clipped.Parameter(j))
	}
}

// shifted reports whether any quantity's mean has moved, or its spread has grown, by more than √2·noise of that
// spread, or its tails have filled. It clips each as it was clipped at the start.
func (b baseline) shifted(w *work.Space, quantities loss.Points, noise float64) bool {
	defer w.Release(w.Mark())
	n, x := float64(quantities.N), w.Take(quantities.N)
	for j := range work.Dim(quantities) {
		vec.Affine(x, quantities.Parameter(j), 1, -b.centres[j])
		limit(w, x, b.limits[j])
		filling := shareAt(w, x, b.limits[j]) > b.tails[j]+noise/7
		moved := math.Abs(centre(x, x)-b.means[j]) > math.Sqrt2*noise*math.Sqrt(vec.Dot(x, x)/n)
		if moved || filling || meanDeviation(w, x) > (1+math.Sqrt2*noise)*b.deviations[j] {
			return true
		}
	}
	return false
}

// shareAt returns the share of x that is at least this far from 0.
func shareAt(w *work.Space, x []float64, size float64) float64 {
	defer w.Release(w.Mark())
	far, end := w.Take(len(x)), w.Take(vec.Lanes)
	vec.Abs(far, x)
	vec.Fill(end, size)
	vec.AtMost(far, end, far)
	return vec.Sum(far) / float64(len(x))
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

// clip sets dst to x less its mean, limited to three times its mean deviation: under a heavy tail, a few far
// particles would otherwise decide every statistic. It returns the mean and the limit.
func clip(w *work.Space, dst, x []float64) (mean, halfWidth float64) {
	mean = centre(dst, x)
	halfWidth = 3 * meanDeviation(w, dst)
	limit(w, dst, halfWidth)
	return mean, halfWidth
}

// limit brings x within ±size.
func limit(w *work.Space, x []float64, size float64) {
	defer w.Release(w.Mark())
	end := w.Take(vec.Lanes)
	num.Fill(end, size)
	vec.Smaller(x, x, end)
	num.Fill(end, -size)
	vec.Larger(x, x, end)
}

// toUnitLength scales x to length 1, or to 0 if it has no finite length.
func toUnitLength(x []float64) {
	if length := math.Sqrt(vec.Dot(x, x)); length > 0 && num.Finite(length) {
		vec.Affine(x, x, 1/length, 0)
	} else {
		clear(x)
	}
}

package particles

import (
	"math"

	"example.com/gibbs/internal/vec"
)

// marks hold what is needed of some samples, as they were when a move began.
type marks struct {
	means, deviations []float64
	clipped           matrix
}

func (w *worker) mark(samples matrix) marks {
	count := len(samples.Values) / samples.N
	m := marks{w.take(count), w.take(count), matrix{Values: w.take(len(samples.Values)), N: samples.N}}
	for j := range count {
		m.means[j], m.deviations[j] = w.clip(m.clipped.Parameter(j), samples.Parameter(j))
	}
	return m
}

// correlate sets dst to the correlation of each clipped sample with its mark.
func (w *worker) correlate(dst []float64, samples matrix, m marks) {
	defer w.release(w.used)
	now := w.take(samples.N)
	for j := range dst {
		w.clip(now, samples.Parameter(j))
		dst[j] = vec.Dot(now, m.clipped.Parameter(j))
	}
}

// shifted reports whether any sample's mean has moved, or its spread has grown, by more than chance allows.
func (w *worker) shifted(samples matrix, m marks, noise float64) bool {
	defer w.release(w.used)
	n, centred := float64(samples.N), w.take(samples.N)
	for j, before := range m.means {
		after := centre(centred, samples.Parameter(j))
		moved := math.Abs(after-before) > math.Sqrt2*noise*math.Sqrt(vec.Dot(centred, centred)/n)
		if moved || w.meanDeviation(centred) > (1+math.Sqrt2*noise)*m.deviations[j] {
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

func (w *worker) meanDeviation(centred []float64) float64 {
	defer w.release(w.used)
	sizes := w.take(len(centred))
	vec.Abs(sizes, centred)
	return vec.Sum(sizes) / float64(len(sizes))
}

// clip sets dst to x about its mean, clipped at three times its mean deviation: under a heavy
// tail, a few far particles would otherwise decide every correlation. The result has length 1,
// or is 0 if x is constant. It returns the mean and the mean deviation of x.
func (w *worker) clip(dst, x []float64) (mean, deviation float64) {
	defer w.release(w.used)
	mean = centre(dst, x)
	deviation = w.meanDeviation(dst)
	limit := w.take(vec.Lanes)
	fill(limit, 3*deviation)
	vec.Smaller(dst, dst, limit)
	fill(limit, -3*deviation)
	vec.Larger(dst, dst, limit)
	centre(dst, dst)
	if length := math.Sqrt(vec.Dot(dst, dst)); length > 0 && finite(length) {
		vec.Affine(dst, dst, 1/length, 0)
	} else {
		clear(dst)
	}
	return mean, deviation
}

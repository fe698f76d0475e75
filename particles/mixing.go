package particles

import (
	"math"

	"example.com/gibbs/internal/vec"
)

// shifted reports whether a sample's mean has moved by more than chance allows.
func (w *worker) shifted(now, start []float64, noise float64) bool {
	before, _ := w.centre(start)
	after, sd := w.centre(now)
	return math.Abs(after-before) > math.Sqrt2*noise*sd
}

// centre returns the mean and sd of x.
func (w *worker) centre(x []float64) (mean, sd float64) {
	defer w.release(w.used)
	n, centred := float64(len(x)), w.take(len(x))
	mean = vec.Sum(x) / n
	vec.Affine(centred, x, 1, -mean)
	return mean, math.Sqrt(vec.Dot(centred, centred) / n)
}

// clipped returns x about its mean, clipped at three times its mean deviation. Under
// a heavy tail, a few far particles would otherwise decide every correlation.
func (w *worker) clipped(x []float64) []float64 {
	n, centred := float64(len(x)), w.take(len(x))
	defer w.release(w.used)
	limit := w.take(len(x))
	vec.Affine(centred, x, 1, -vec.Sum(x)/n)
	vec.Abs(limit, centred)
	deviation := vec.Sum(limit) / n
	fill(limit[:vec.Lanes], 3*deviation)
	vec.Smaller(centred, centred, limit[:vec.Lanes])
	fill(limit[:vec.Lanes], -3*deviation)
	vec.Larger(centred, centred, limit[:vec.Lanes])
	vec.Affine(centred, centred, 1, -vec.Sum(centred)/n)
	return centred
}

// correlation is that of two clipped samples, or 0 if either is constant.
func (w *worker) correlation(x, y []float64) float64 {
	defer w.release(w.used)
	a, b := w.clipped(x), w.clipped(y)
	if r := vec.Dot(a, b) / math.Sqrt(vec.Dot(a, a)) / math.Sqrt(vec.Dot(b, b)); finite(r) {
		return r
	}
	return 0
}

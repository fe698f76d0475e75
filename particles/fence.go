package particles

import (
	"math"

	"example.com/gibbs/internal/vec"
)

// A fence keeps the cloud near its anchor, where the quadratic was checked. The
// zero fence is no fence.
type fence struct {
	frame
	leash  float64 // How many sds the cloud's mean may travel before an audit.
	radius float64 // In sds: where the fence begins.
}

// newFence leaves room for the cloud, heavy tails included, to go twice its leash.
func (w *worker) newFence(f frame, leash float64) fence {
	defer w.release(w.used)
	norms := w.squaredDistances(f, w.cloud.u)
	for i, logW := range w.cloud.logW {
		if logW < -20 {
			norms[i] = 0
		}
	}
	return fence{f.kept(), leash, max(sqrt(w.d)+4, math.Sqrt(vec.Max(norms))) + 2*leash}
}

// subtractFence subtracts e²/2 + e⁴/200, where e is how far a point lies beyond the radius.
func (w *worker) subtractFence(dst []float64, u matrix, f fence) {
	if f.mean == nil {
		return
	}
	defer w.release(w.used)
	for i, norm := range w.squaredDistances(f.frame, u) {
		if norm > f.radius*f.radius {
			e := math.Sqrt(norm) - f.radius
			dst[i] -= e * e * (0.5 + e*e/200)
		}
	}
}

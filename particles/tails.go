package particles

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// Reweighting cannot see mass that grows beyond the last particle, as when a
// quantile nears a gap in the data and its loss turns flat. So before a cloud is
// published, the target is probed far out along each parameter.
var tailRadii = [...]float64{4.5, 7, 11, 17, 26, 40, 62, 96}

// maxLeak is how far, in sds, mass outside the cloud may shift a mean.
const maxLeak = 0.05

// mendTails restarts the cloud from a wider law if it misses mass in a tail. If it
// still does after that, it counts as unmixed.
func (w *worker) mendTails() {
	defer w.release(w.used)
	reach := w.leakReach()
	if reach == 0 {
		return
	}
	before := w.backup()
	if !w.restartNear(w.frameOf(&w.cloud).mean, reach) {
		w.rollBack(&before)
	}
	w.cloud.unmixed = w.cloud.unmixed || w.leakReach() > 0
}

// leakReach returns how many sds out the missed mass lies, or 0 if it is negligible.
// The density along a line through the mean stands in for a parameter's marginal.
func (w *worker) leakReach() (reach float64) {
	defer w.release(w.used)
	const perSide = len(tailRadii)
	f, z := w.frameOf(&w.cloud), w.matrix(padded(2*perSide*w.d+1), w.d) // The last point is the mean.
	for side := range 2 * w.d {
		for k, radius := range tailRadii {
			f.setAlong(z, side*perSide+k, side/2, radius*float64(1-side%2*2))
		}
	}
	u, losses, bare := w.coloured(f, z), w.take(z.N), terms{laws: w.cfg.Priors, alpha: w.alpha}
	w.evaluate(losses, u, &w.tally)
	logT := w.logTarget(u, losses, bare)
	peak := max(floats.Max(logT), floats.Max(w.logTarget(w.cloud.u, w.cloud.loss, bare)))
	for side := range 2 * w.d {
		j, leak, moment := side/2, 0.0, 0.0
		edge := []func([]float64) float64{floats.Max, floats.Min}[side%2](w.cloud.u.Parameter(j))
		for k, radius := range tailRadii {
			if radius > math.Abs(edge-f.mean[j])/f.sd(j) {
				mass := math.Exp(logT[side*perSide+k]-peak) * 0.45 * radius / math.Sqrt(2*math.Pi) // Radii are 45% apart.
				leak, moment = leak+mass*radius, moment+mass*radius*radius
			}
		}
		if leak > maxLeak {
			reach = max(reach, moment/leak)
		}
	}
	return reach
}

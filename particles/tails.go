package particles

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// Reweighting cannot see mass that grows beyond the last particle, as when a
// quantile nears a gap in the data and its loss turns flat. So before a cloud is
// published, the target is probed this many sds past its edges.
var tailSteps = [...]float64{0.5, 1, 2, 4, 8, 16, 32, 64}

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
	if !w.restartNear(w.frameOf(&w.cloud).mean, reach) || w.cloud.logZ < before.state.cloud.logZ-1 {
		w.rollBack(&before)
	}
	w.cloud.unmixed = w.cloud.unmixed || w.leakReach() > 0
}

// leakReach returns how many sds out the missed mass lies, or 0 if it is negligible.
// A folded loss is a guess so far out, so the rows must confirm what it shows.
func (w *worker) leakReach() float64 {
	reach := w.leakUnder(w.tally)
	if reach > 0 && w.folded() {
		return w.leakUnder(w.wholePast())
	}
	return reach
}

// leakUnder lets the density along a line through the mean stand in for a parameter's marginal.
func (w *worker) leakUnder(t tally) (reach float64) {
	defer w.release(w.used)
	const perSide = len(tailSteps)
	f, edges := w.frameOf(&w.cloud), w.take(2*w.d)
	z := w.matrix(padded(len(edges)*perSide+1), w.d) // The last point is the mean.
	for j := range w.d {
		edges[2*j] = (floats.Max(w.cloud.u.Parameter(j)) - f.mean[j]) / f.sd(j)
		edges[2*j+1] = (floats.Min(w.cloud.u.Parameter(j)) - f.mean[j]) / f.sd(j)
	}
	for side, edge := range edges {
		for k, step := range tailSteps {
			f.setAlong(z, side*perSide+k, side/2, edge+math.Copysign(step, edge))
		}
	}
	u, losses, bare := w.coloured(f, z), w.take(z.N), terms{laws: w.cfg.Priors, alpha: w.alpha}
	w.evaluate(losses, u, &t)
	logT := w.logTarget(u, losses, bare)
	peak := max(floats.Max(logT), floats.Max(w.logTarget(w.cloud.u, w.cloud.loss, bare)))
	for side, edge := range edges {
		leak, moment := 0.0, 0.0
		for k, step := range tailSteps { // Each probe stands for a stretch of 3/4 of its step.
			mass, radius := math.Exp(logT[side*perSide+k]-peak)*0.75*step/math.Sqrt(2*math.Pi), math.Abs(edge)+step
			leak, moment = leak+mass*radius, moment+mass*radius*radius
		}
		if leak > maxLeak {
			reach = max(reach, moment/leak)
		}
	}
	return reach
}

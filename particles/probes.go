package particles

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/particles/loss"
)

// The misfit is the sd of α·(exact − folded loss) across the cloud. To first order
// it bounds the error of any posterior mean, in posterior sds.
const (
	aimMisfit = 0.09 // A rebuild keeps rows until it is below this.
	maxMisfit = 0.12 // An audit that finds more calls for a rebuild.

	minLeash = 1.5
	maxLeash = 32
)

// outposts are where a folded loss is known to be right or wrong: four groups of 8
// particles, moved along the cloud's line of travel to near and far, ahead and
// behind. A pass over the log sets their residuals and every folded block adds its
// own, so they speak for the newest rows too.
type outposts struct {
	u         matrix
	far       float64   // in sds; near is minLeash
	residuals []float64 // exact − folded loss
}

const outpostGroup = loss.Lanes / 4

// newProbes returns the points for a pass: 32 particles, then new outposts.
func (w *worker) newProbes(f frame) (u matrix, far float64) {
	here, heading := w.thin(loss.Lanes, w.rng.Float64()), w.floats(w.d)
	if last := w.folding.fence.mean; last != nil {
		f.solve(floats.SubTo(heading, f.mean, last))
	}
	if floats.Norm(heading, 2) == 0 {
		for j := range heading {
			heading[j] = w.rng.NormFloat64()
		}
	}
	floats.Scale(1/floats.Norm(heading, 2), heading)
	u, far = w.joined(here, here), max(w.folding.lookAhead, 2*minLeash)
	for j := range w.d {
		step, moved := floats.Dot(f.row(j), heading[:j+1]), u.Parameter(j)[loss.Lanes:]
		for i, x := range here.Parameter(j) { // Deal them out in turn, since a cloud may be in order.
			moved[i%4*outpostGroup+i/4] = x + step*[]float64{minLeash, -minLeash, far, -far}[i%4]
		}
	}
	return u, far
}

// A verdict is what a pass found at the probes.
type verdict struct {
	bias     float64 // The mean residual at the particles.
	misfit   float64 // At the particles or the near outposts, whichever is worse.
	outposts outposts
}

// judge compares the exact and the folded loss at the probes.
func (w *worker) judge(probes matrix, far float64, exact, folded []float64) verdict {
	residuals := make([]float64, probes.N)
	for i := range residuals {
		if residuals[i] = exact[i] - folded[i]; finite(exact[i]) != finite(folded[i]) {
			residuals[i] = math.Inf(1)
		}
	}
	o := outposts{matrix{N: loss.Lanes}, far, residuals[loss.Lanes:]}
	for j := range w.d {
		o.u.Values = append(o.u.Values, probes.Parameter(j)[loss.Lanes:]...)
	}
	bias, here := spread(residuals[:loss.Lanes])
	near, _ := o.misfits(w.alpha)
	return verdict{bias, max(w.alpha*here, near), o}
}

// misfits returns the worst slope of the residuals, in nats per sd: within the near
// groups, and within or on the way to the far ones.
func (o *outposts) misfits(alpha float64) (near, far float64) {
	var means, sds [4]float64
	for k := range sds {
		means[k], sds[k] = spread(o.residuals[k*outpostGroup:][:outpostGroup])
	}
	onTheWay := max(math.Abs(means[2]-means[0]), math.Abs(means[3]-means[1])) / (o.far - minLeash)
	near, far = alpha*max(sds[0], sds[1]), alpha*max(sds[2], sds[3], onTheWay)
	if o.far <= 2*minLeash { // These lie in the cloud's own tails, where a gross error hides mass.
		near = max(near, far/3)
	}
	return near, far
}

// leash returns how many sds the cloud may travel from where the outposts were set.
func (o *outposts) leash(alpha float64) float64 {
	switch near, far := o.misfits(alpha); {
	case near > maxMisfit:
		return 0
	case far > maxMisfit:
		return minLeash
	}
	return o.far
}

// nextFar returns how far out to set the next outposts. A quadratic's error grows
// as the square of the distance.
func (o *outposts) nextFar(alpha float64) float64 {
	_, far := o.misfits(alpha)
	return min(o.far*min(max(math.Sqrt(aimMisfit/2/far), 0.4), 2.5), maxLeash)
}

// spread returns the mean and sd of up to 32 residuals. It skips a NaN: there the
// two losses agree that the point is impossible.
func spread(residuals []float64) (mean, sd float64) {
	var room [loss.Lanes]float64
	known := slices.DeleteFunc(append(room[:0], residuals...), math.IsNaN)
	if len(known) < 2 {
		return 0, 0
	}
	for _, r := range known {
		mean += r / float64(len(known))
	}
	for _, r := range known {
		sd += square(r - mean)
	}
	if !finite(sd) {
		return 0, math.Inf(1)
	}
	return mean, math.Sqrt(sd / float64(len(known)-1))
}

// adopt makes a verdict the folded loss's warrant, and returns the fence to go with it.
func (w *worker) adopt(v verdict, f frame) fence {
	w.folding.misfit, w.folding.outposts, w.folding.lookAhead = v.misfit, v.outposts, v.outposts.nextFar(w.alpha)
	return w.newFence(f, v.outposts.leash(w.alpha))
}

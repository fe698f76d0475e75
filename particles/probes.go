package particles

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// The misfit is the sd of α·(exact − approximate loss) across the cloud. To first
// order it bounds the error of any posterior mean, in posterior sds.
const (
	aimMisfit = 0.1  // A rebuild keeps rows until it is below this.
	maxMisfit = 0.15 // An audit that finds more calls for a rebuild.

	minLeash = 1.5
	maxLeash = 32

	probeCount = 64
	probeGroup = 8
)

// probes are the points at which a folded loss is compared with the exact one: 32
// particles, then four groups of 8 moved along the cloud's line of travel, near and
// far, ahead and behind. The leash is as far out as the two losses still agree.
type probes struct {
	u   matrix
	far float64
}

func (w *worker) newProbes(f frame) probes {
	here, last := w.thin(probeCount/2, w.rng.Float64()), w.folding.fence
	p := probes{u: w.joined(here, here), far: max(w.folding.lookAhead, 2*minLeash)}
	heading := w.floats(w.d)
	if last.mean != nil {
		f.solve(floats.SubTo(heading, f.mean, last.mean))
	}
	if floats.Norm(heading, 2) == 0 {
		for j := range heading {
			heading[j] = w.rng.NormFloat64()
		}
	}
	floats.Scale(1/floats.Norm(heading, 2), heading)
	for j := range w.d {
		step, moved := floats.Dot(f.row(j), heading[:j+1]), p.u.Parameter(j)[probeCount/2:]
		for i, x := range here.Parameter(j) { // Deal them out in turn, since a cloud may be in order.
			moved[i%4*probeGroup+i/4] = x + step*[]float64{minLeash, -minLeash, p.far, -p.far}[i%4]
		}
	}
	return p
}

// A verdict is what the probes found.
type verdict struct {
	bias      float64 // The mean of exact − approximate at the particles.
	misfit    float64 // At the particles or near them, whichever is worse.
	leash     float64
	lookAhead float64 // How far the next probes should go.
}

// judge compares the two losses at the probes. It overwrites exact.
func (p probes) judge(exact, approximate []float64, alpha float64) verdict {
	compare := func(from, to int) (mean, misfit float64) {
		residuals := exact[from:from]
		for i := from; i < to; i++ {
			if finite(exact[i]) || finite(approximate[i]) { // They agree where both rule the probe out.
				residuals = append(residuals, exact[i]-approximate[i])
			}
		}
		if len(residuals) < 2 {
			return 0, 0
		}
		if mean, sd := stat.MeanStdDev(residuals, nil); finite(sd) {
			return mean, alpha * sd
		}
		return 0, math.Inf(1)
	}
	bias, here := compare(0, probeCount/2)
	var out [4]float64
	for k := range out {
		_, out[k] = compare(probeCount/2+k*probeGroup, probeCount/2+(k+1)*probeGroup)
	}
	near, far := max(out[0], out[1]), max(out[2], out[3])
	// A quadratic's error grows as the square of the distance; aim a little short of the limit.
	v := verdict{bias, max(here, near), minLeash, p.far * min(max(math.Sqrt(aimMisfit/far), 0.4), 2.5)}
	v.lookAhead = min(v.lookAhead, maxLeash)
	if far <= maxMisfit {
		v.leash = p.far
	}
	return v
}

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
)

// probes are the points at which a folded loss is compared with the exact one: 32
// particles, then 16 of them a little way ahead in the cloud's direction of travel,
// and the other 16 far ahead. The leash is as far ahead as the two still agree.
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
		step, ahead := floats.Dot(f.row(j), heading[:j+1]), p.u.Parameter(j)[probeCount/2:]
		for i, x := range here.Parameter(j) { // Alternate, since a cloud may be in order.
			ahead[i/2+i%2*len(ahead)/2] = x + step*[]float64{minLeash, p.far}[i%2]
		}
	}
	return p
}

// A verdict is what the probes found.
type verdict struct {
	bias      float64 // The mean of exact − approximate at the particles.
	misfit    float64 // At the particles or a little way ahead, whichever is worse.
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
	_, near := compare(probeCount/2, probeCount*3/4)
	_, far := compare(probeCount*3/4, probeCount)
	// A quadratic's error grows as the square of the distance; aim a little short of the limit.
	v := verdict{bias, max(here, near), minLeash, p.far * min(max(math.Sqrt(aimMisfit/far), 0.4), 2.5)}
	v.lookAhead = min(v.lookAhead, maxLeash)
	if far <= maxMisfit {
		v.leash = p.far
	}
	return v
}

package rank

import "math"

const (
	// errorRate is the chance that a comparison's intervals ever miss, shared among its keys.
	errorRate = 0.05

	// relativeScale stands in for a margin, as a share of the larger of the two values.
	// The baseline's alone would give an endless interval where the baseline is near 0.
	relativeScale = 1.0 / 20

	// maxSkewness is the most that the difference may be skewed and still be taken as normal.
	// A rate's posterior after k events has skewness 2/√k, so this asks for about ten.
	maxSkewness = 0.63
)

// An Arm is one side of a comparison.
type Arm struct {
	*Atoms
	Rows float64 // How many observations it rests on, which is positive.
}

// Always returns a confidence sequence for a − baseline: an interval that holds at all times
// together, however often it is read. With mean D, sd σ, a scale s and r = s²/σ², it is
//
//	D ± σ·√((1 + 1/r)·(log(1 + r) + 2·log(1/δ)))
//
// This is the normal mixture of Robbins (1970), in the asymptotic form of Waudby-Smith et al.
// (2021). It is tightest for differences of about s, which is margin unless that is 0.
// δ is errorRate over the number of keys that are set against the baseline.
//
// It is not ok while the difference is too far from normal for that.
func Always(a, baseline Arm, margin float64, keys int) (low, high float64, ok bool) {
	varianceA, thirdA := a.moments()
	varianceB, thirdB := baseline.moments()
	variance := borrow(varianceA, a.Rows, varianceB, baseline.Rows) + borrow(varianceB, baseline.Rows, varianceA, a.Rows)
	if skewness := (thirdA - thirdB) / math.Pow(variance, 1.5); !(math.Abs(skewness) <= maxSkewness) {
		return 0, 0, false
	}
	scale := margin
	if margin == 0 {
		scale = relativeScale * max(math.Abs(a.mean), math.Abs(baseline.mean))
	}
	return sequence(a.mean-baseline.mean, variance, scale, keys)
}

func sequence(difference, variance, scale float64, keys int) (low, high float64, ok bool) {
	r, delta := scale*scale/variance, errorRate/float64(keys)
	radius := math.Sqrt(variance * (1 + 1/r) * (math.Log1p(r) - 2*math.Log(delta)))
	return difference - radius, difference + radius, radius < math.Inf(1)
}

// borrow returns the variance of an arm's estimate, raised towards what the other arm's rows
// imply if this one has fewer. A few skewed rows, such as a canary's revenue, have usually
// missed the large values, and so give a low mean and a low variance at once. Between arms
// of one size those errors cancel; otherwise the rows that this arm lacks are taken to be
// spread as the other's are, as they would be if there were no difference (a score test).
func borrow(variance, rows, otherVariance, otherRows float64) float64 {
	share := rows / otherRows
	if share >= 1 {
		return variance
	}
	return max(variance, share*variance+(1-share)*otherVariance/share)
}

// moments returns the second and third central moments.
func (a *Atoms) moments() (second, third float64) {
	for _, x := range a.values {
		d := x - a.mean
		second, third = second+d*d, third+d*d*d
	}
	return second / atomCount, third / atomCount
}

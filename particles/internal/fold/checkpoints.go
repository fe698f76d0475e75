package fold

import (
	"math"
	"slices"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/loss"
)

// CheckPoints are where a surrogate's error is known exactly. They are four groups of 8 particles, shifted
// along the cloud's line of travel: near ahead, near behind, far ahead and far behind. A pass over the log
// sets their residuals and every folded block adds its own, so they speak for the newest rows too.
type CheckPoints struct {
	U         loss.Points
	Far       float64   // The far groups' shift, in sds. That of the near ones is minRadius.
	Residuals []float64 // The exact potential less the surrogate.
}

const groupPoints = loss.Lanes / 4

// misfits returns the worst slope of α·residual, in nats per sd: within the near groups, and within or on
// the way to the far ones.
func (c *CheckPoints) misfits(alpha float64) (near, far float64) {
	var means, sds [4]float64
	for k := range sds {
		means[k], sds[k] = meanAndSD(c.Residuals[k*groupPoints:][:groupPoints])
	}
	onTheWay := max(math.Abs(means[2]-means[0]), math.Abs(means[3]-means[1])) / (c.Far - minRadius)
	near, far = alpha*max(sds[0], sds[1]), alpha*max(sds[2], sds[3], onTheWay)
	if c.Far <= 2*minRadius { // These lie in the cloud's own tails, where a gross error hides mass.
		near = max(near, far/3)
	}
	return near, far
}

// radius returns how many sds the cloud may travel from where the points were set.
func (c *CheckPoints) radius(alpha float64) float64 {
	switch near, far := c.misfits(alpha); {
	case near > maxMisfit:
		return 0
	case far > maxMisfit:
		return minRadius
	}
	return c.Far
}

// nextFar returns how far out the misfit should be half of aimMisfit. It grows as the square of the distance.
func (c *CheckPoints) nextFar(alpha float64) float64 {
	_, far := c.misfits(alpha)
	return min(c.Far*min(max(math.Sqrt(aimMisfit/2/far), 0.4), 2.5), maxRadius)
}

// meanAndSD describes up to 32 residuals. It skips a NaN: there the two potentials agree that the point is impossible.
func meanAndSD(residuals []float64) (mean, sd float64) {
	var room [loss.Lanes]float64
	known := slices.DeleteFunc(append(room[:0], residuals...), math.IsNaN)
	if len(known) < 2 {
		return 0, 0
	}
	for _, r := range known {
		mean += r / float64(len(known))
	}
	for _, r := range known {
		sd += num.Square(r - mean)
	}
	if !num.Finite(sd) {
		return 0, math.Inf(1)
	}
	return mean, math.Sqrt(sd / float64(len(known)-1))
}

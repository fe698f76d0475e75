package rank

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// JointChances is [Chances] for quantities that are not independent, from equally weighted joint draws:
// draws[k][i] is quantity k at particle i.
func JointChances(draws [][]float32, leastIsBest bool) []Chance {
	if len(draws) == 0 {
		return nil
	}
	best, winners := slices.Clone(draws[0]), make([]int, len(draws[0]))
	for k, values := range draws {
		for i, x := range values {
			if x != best[i] && x < best[i] == leastIsBest {
				best[i], winners[i] = x, k
			}
		}
	}
	chances, share := make([]Chance, len(draws)), 1/float64(len(best))
	for _, k := range winners {
		chances[k].ProbabilityBest += share
	}
	for k, values := range draws {
		for i, x := range values {
			chances[k].ExpectedRegret += share * math.Abs(float64(best[i]-x))
		}
	}
	return chances
}

// AlwaysJoint is [Always] from equally weighted draws of a difference, with the scale s given.
func AlwaysJoint(difference []float64, scale float64, levels int) (low, high float64, ok bool) {
	mean, variance := stat.MeanVariance(difference, nil)
	if !(math.Abs(stat.Skew(difference, nil)) <= maxSkewness) {
		return 0, 0, false
	}
	return sequence(mean, variance, scale, levels)
}

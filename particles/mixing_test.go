package particles_test

import (
	"maps"
	"math"
	"slices"
	"testing"

	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// cdfError returns the largest error of a snapshot's marginal distribution functions, at five quantiles of the truth.
func cdfError(s *particles.Snapshot, truth [][]float64, weights []float64) (worst float64) {
	levels := []float64{0.05, 0.25, 0.5, 0.75, 0.95}
	below := func(values, weights []float64, limit float64) (mass float64) {
		for i, v := range values {
			if v <= limit {
				mass += weights[i]
			}
		}
		return mass
	}
	for j, values := range truth {
		for _, q := range particles.Quantiles(values, weights, levels...) {
			worst = max(worst, math.Abs(below(s.Theta[j], s.Weights, q)-below(values, weights, q)))
		}
	}
	return worst
}

// grid returns the exact posterior of one or two unbounded parameters, on a fine grid over ±reach.
func (p problem) grid(reach float64) (theta [][]float64, weights []float64) {
	side := []int{0, 1 << 15, 1024}[len(p.Priors)]
	n := int(math.Pow(float64(side), float64(len(p.Priors))))
	theta = make([][]float64, len(p.Priors))
	for j := range theta {
		for i := range n {
			theta[j] = append(theta[j], reach*(2*(float64([]int{i % side, i / side}[j])+0.5)/float64(side)-1))
		}
	}
	_, weights = p.weigh(theta, make([]float64, n))
	return theta, weights
}

// An answer is right if every marginal probability is within 0.08, which is what 0.2 sd shifts the middle of a
// normal law by. The long form logs the rates that docs/flags.md gives.
func TestPoorMixingIsRaisedOnWrongAnswersAndSeldomOnRightOnes(t *testing.T) {
	pairs := func(f func(i int, noise float64) []float64) (rows []float64) {
		for i, noise := range normals(40, 0, 1) {
			rows = append(rows, f(i, noise)...)
		}
		return rows
	}
	near, runs := prior.Normal(0, 2), uint64(1)
	if *long {
		runs = 20
	}
	cases := map[string]problem{
		"a sign": {config(formula(t, "(y - a^2)^2", "a"), 0.5, near), normals(40, 4, 1)},
		"a mixture": {
			config(formula(t, "-log(exp(-(y-a)^2/2) + exp(-(y-b)^2/2))", "a", "b"), 1, near, near),
			pairs(func(i int, noise float64) []float64 { return []float64{noise + float64(4*(i%2)-2)} }),
		},
		"a phase": {
			config(formula(t, "(y - a*sin(x + b))^2", "a", "b"), 2, near, near),
			pairs(func(i int, noise float64) []float64 { return []float64{math.Sin(float64(i)+1) + noise/2, float64(i)} }),
		},
		"a product":      {config(formula(t, "(y - a*b)^2", "a", "b"), 0.5, near, near), normals(40, 4, 1)},
		"a thin product": {config(formula(t, "(y - a*b)^2", "a", "b"), 10, near, near), normals(40, 4, 1)},
		"a ring":         {config(formula(t, "(y - a^2 - b^2)^2", "a", "b"), 1, near, near), normals(40, 4, 1)},
		"a thin ring":    {config(formula(t, "(y - a^2 - b^2)^2", "a", "b"), 30, near, near), normals(40, 4, 1)},
		"a thin wave":    {config(formula(t, "(y - a - 3*sin(3*b))^2", "a", "b"), 30, near, near), normals(40, 0, 1)},
		"many dips":      {config(formula(t, "(y - sin(5*a)*sin(5*b))^2", "a", "b"), 10, near, near), normals(40, 2, 1)},
		"a wire ring":    {config(formula(t, "(y - a^2 - b^2)^2", "a", "b"), 1e5, near, near), normals(40, 4, 1)},
		"a wire wave":    {config(formula(t, "(y - sin(a) - 3*sin(3*b))^2", "a", "b"), 1e4, near, near), normals(40, 0, 1)},
		"0-1 loss":       {config(loss.ZeroOne(1), 1, near, near), regression(40, 1, label, steady)},
	}
	var right, rightFlagged, wrong, wrongMissed int
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		p := cases[name]
		resolved := p // The marginals of a thinner ridge are the same, and the grid would miss it.
		resolved.Alpha = min(p.Alpha, 30)
		truth, weights := resolved.grid(8)
		for p.Seed = range runs {
			s := p.sample(t)
			miss, flagged := cdfError(s, truth, weights), !s.Trusted()
			switch {
			case miss <= 0.08 && flagged:
				right, rightFlagged = right+1, rightFlagged+1
			case miss <= 0.08:
				right++
			case flagged:
				wrong++
			default:
				wrong, wrongMissed = wrong+1, wrongMissed+1
				t.Logf("%s, seed %d: off by %.2f, with no flag", name, p.Seed, miss)
			}
		}
		t.Logf("after %s: %d of %d right answers flagged, %d of %d wrong ones missed", name, rightFlagged, right, wrongMissed, wrong)
	}
	if 3*rightFlagged > right || wrong == 0 || 10*wrongMissed > wrong {
		t.Error("want at most a third of the right answers flagged, and nine in ten of the wrong ones")
	}
}

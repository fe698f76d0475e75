package rank_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"example.com/gibbs/model/internal/rank"
)

// atomsOf reduces a fine grid of a law's quantiles.
func atomsOf(law distuv.Quantiler) *rank.Atoms {
	values := make([]float64, 4096)
	for i := range values {
		values[i] = law.Quantile((float64(i) + 0.5) / float64(len(values)))
	}
	return rank.NewAtoms(values, slices.Repeat([]float64{1.0 / 4096}, len(values)))
}

func normal(mean, sd float64) *rank.Atoms { return atomsOf(distuv.Normal{Mu: mean, Sigma: sd}) }

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s = %v, want %v ± %g", what, got, want, tolerance)
	}
}

func TestTwoNormalsMatchTheClosedForm(t *testing.T) {
	const offset, gap, sd = 1e9, 4, 5 // sd is that of the difference: √(3² + 4²).
	pair := []*rank.Atoms{normal(offset+gap, 3), normal(offset, 4)}
	behind := distuv.UnitNormal.Survival(float64(gap) / sd)
	regret := sd*distuv.UnitNormal.Prob(float64(gap)/sd) - gap*behind
	for leader, lowestWins := range []bool{false, true} {
		got := rank.Chances(pair, lowestWins)
		near(t, "P(the leader is best)", got[leader].ProbabilityBest, 1-behind, 0.001)
		near(t, "the leader's regret", got[leader].ExpectedRegret, regret, 0.003)
		near(t, "the other's regret", got[1-leader].ExpectedRegret, regret+gap, 0.003)
	}
	difference, _ := rank.Contrast(pair[0], pair[1])
	near(t, "mean difference", difference.Mean, gap, 0.02)
	near(t, "its sd", difference.SD, sd, 0.05)
	near(t, "its q95", difference.Q95, gap+1.645*sd, 0.15)
}

func TestTheLeastOfExponentialsGoesByRate(t *testing.T) {
	var all []*rank.Atoms
	for rate := range 4 {
		all = append(all, atomsOf(distuv.Exponential{Rate: float64(rate + 1)}))
	}
	for i, got := range rank.Chances(all, true) {
		rate := float64(i + 1)
		near(t, "P(least)", got.ProbabilityBest, rate/10, 0.003)
		near(t, "regret", got.ExpectedRegret, 1/rate-0.1, 0.001)
	}
}

func TestChancesSumToOneWithTiesAndUnevenWeights(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 50 {
		all := make([]*rank.Atoms, 1+rng.IntN(30))
		for i := range all {
			w := rng.Float64()
			all[i] = rank.NewAtoms([]float64{float64(rng.IntN(3)), math.Inf(1), float64(rng.IntN(3))}, []float64{w, 0, 1 - w})
		}
		total := 0.0
		for _, c := range rank.Chances(all, rng.IntN(2) == 0) {
			total += c.ProbabilityBest
		}
		near(t, "total", total, 1, 1e-9)
	}
}

func TestLiftOfLognormalsIsLognormal(t *testing.T) {
	_, lift := rank.Contrast(atomsOf(distuv.LogNormal{Mu: 0.2, Sigma: 0.03}), atomsOf(distuv.LogNormal{Sigma: 0.04}))
	near(t, "q05", lift.Q05, math.Expm1(0.2-1.645*0.05), 0.003)
	near(t, "q50", lift.Q50, math.Expm1(0.2), 0.003)
	if _, lift := rank.Contrast(normal(-9, 0.1), normal(-10, 0.1)); lift.Q05 <= 0 {
		t.Errorf("a rise from a negative baseline has the lift %+v", lift)
	}
	if _, lift := rank.Contrast(normal(1, 1), normal(1, 1)); lift != nil {
		t.Errorf("a baseline that may be 0 gave the lift %+v", lift)
	}
}

func TestAtomsSurviveText(t *testing.T) {
	sent, got := normal(1, 2), new(rank.Atoms)
	text, _ := sent.MarshalText()
	if err := got.UnmarshalText(text); err != nil || *got != *sent {
		t.Errorf("got %v, %v", got, err)
	}
	if got.UnmarshalText(text[:100]) == nil {
		t.Error("text that is cut short was read")
	}
}

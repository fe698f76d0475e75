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

func TestAlwaysIsWhereTheNormalMixtureReachesOneOverDelta(t *testing.T) {
	const gap, sd = 4, 5
	for _, c := range []struct {
		margin, scale float64
		keys          int
	}{{2, 2, 1}, {30, 30, 4}, {0, 104.0 / 20, 1}} {
		low, high, ok := rank.Always(rank.Arm{Atoms: normal(100+gap, 3), Rows: 1}, rank.Arm{Atoms: normal(100, 4), Rows: 1}, c.margin, c.keys)
		near(t, "centre", (low+high)/2, gap, 1e-9)
		// The estimate's density if the difference is drawn from normal(low, scale), over that if it is low.
		logRatio := distuv.Normal{Mu: low, Sigma: math.Hypot(sd, c.scale)}.LogProb(gap) - distuv.Normal{Mu: low, Sigma: sd}.LogProb(gap)
		if near(t, "log of the ratio", logRatio, math.Log(float64(c.keys)/0.05), 0.02); !ok {
			t.Errorf("%+v has no interval", c)
		}
	}
}

func TestAlwaysWaitsForMoreThanAHandfulOfEvents(t *testing.T) {
	rate := func(events, trials float64) rank.Arm {
		return rank.Arm{Atoms: atomsOf(distuv.Gamma{Alpha: events + 1, Beta: trials}), Rows: trials}
	}
	arm := func(mean, sd float64) rank.Arm { return rank.Arm{Atoms: normal(mean, sd), Rows: 1} }
	point := rank.Arm{Atoms: rank.NewAtoms([]float64{1}, []float64{1}), Rows: 1}
	for name, c := range map[string]struct {
		a, baseline rank.Arm
		want        bool
	}{
		"3 events against many":     {rate(3, 100), rate(1000, 1e6), false},
		"many against 3":            {rate(1000, 1e6), rate(3, 100), false},
		"30 against many":           {rate(30, 1000), rate(1000, 1e6), true},
		"many against none in many": {rate(500, 1e4), rate(0, 1e5), true},
		"none where 20 were due":    {rate(0, 2000), rate(1e4, 1e6), true},
		"two points":                {point, point, false},
		"overflow":                  {arm(0, 1e200), arm(0, 1e200), false},
	} {
		if _, _, ok := rank.Always(c.a, c.baseline, 0, 1); ok != c.want {
			t.Errorf("%s: ok is %v", name, ok)
		}
	}
	if low, _, _ := rank.Always(arm(1, 0.05), arm(0, 0.05), 0, 1); low <= 0 {
		t.Errorf("14 sd from a baseline of 0, the interval starts at %v", low)
	}
}

func TestASmallArmIsNoSurerOfItsSpreadThanALargeOne(t *testing.T) {
	// The baseline's rows have sd 10. The canary's 100 happen to have sd 1, and a mean one true standard error lower.
	canary, baseline := rank.Arm{Atoms: normal(4, 0.1), Rows: 100}, rank.Arm{Atoms: normal(5, 0.1), Rows: 10_000}
	if low, high, ok := rank.Always(canary, baseline, 1, 1); !ok || low > -3 || high < 1 {
		t.Errorf("got %v to %v, %v", low, high, ok)
	}
}

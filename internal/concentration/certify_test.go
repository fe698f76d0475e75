package concentration

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/wire"
	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

func TestAProvedFloorLiesBelowTheMinimum(t *testing.T) {
	proved := 0
	for _, p := range []prior.Prior{prior.Cauchy(0, 10), prior.Normal(0, 3), prior.Normal(-3, 0.1), prior.Laplace(0, 0.05), prior.Uniform(0, 9)} {
		for _, n := range []int{1, 5, 51, 1001} {
			rows := draw(4, n, func(rng *rand.Rand, _ int) []float64 { return []float64{2 + rng.ExpFloat64()} })
			cfg := median(1)
			cfg.Priors[0] = p
			a := newAssessment(snapshot(t, cfg, rows), Config{})
			a.takeSample()
			a.locate()
			slices.Sort(rows)
			least := (floats.Sum(rows[n/2+1:]) - floats.Sum(rows[:n/2])) / 2
			low := a.floor()
			if low.Certified && !(least-1.5 < low.Value && low.Value < least+a.margin()) {
				t.Errorf("%v, n = %d: the floor is %v, and the minimum %v", p, n, low.Value, least)
			}
			proved += int(indicator(low.Certified))
		}
	}
	if proved < 10 {
		t.Errorf("only %d floors were proved, want those of the three wide priors", proved)
	}
}

// The summed loss of a median is known exactly from the sorted rows.
func TestFoldedBoundsAreNoLowerThanExactOnes(t *testing.T) {
	const n, step = 40_000, 1e-4
	for seed := range uint64(3) {
		rows := draw(seed, n, gaussian(1))
		pinned, free := snapshot(t, median(1, 0), rows), snapshot(t, median(1), rows)
		if pinned.Mode != particles.Folded {
			t.Fatalf("mode %s, want folded", pinned.Mode)
		}
		slices.Sort(rows)
		sums := floats.CumSum(make([]float64, n), rows)
		summed := func(theta float64) float64 {
			below, _ := slices.BinarySearch(rows, theta)
			return (theta*float64(2*below-n) + sums[n-1] - 2*sums[below-1]) / 2
		}
		var logs []float64
		for theta := -0.1; theta < 0.1; theta += step {
			logs = append(logs, pinned.Config.Priors[0].LogProb(theta)+math.Log(step)-summed(theta))
		}
		for s, centre := range map[*particles.Snapshot]float64{pinned: 0, free: rows[n/2]} {
			exact := math.Log(40) - floats.LogSumExp(logs) - summed(centre)
			b := assess(t, Config{}, edited(s, func(s *particles.Snapshot) { s.Anchors = nil })).Bounds[wire.MeanDivergence]
			if spare := b.Value*n - exact; !b.Certified || spare < 0 || spare > 2.5 {
				t.Errorf("seed %d, centre %v: %+v is %v nats above the exact bound", seed, centre, b, spare)
			}
		}
	}
}

func TestTheOrder(t *testing.T) {
	rows := draw(5, 1000, gaussian(4))
	fixed, auto := snapshot(t, squared(2), rows), snapshot(t, squared(0), rows)
	rate := snapshot(t, particles.Config{Loss: loss.Bernoulli(), Priors: priors(prior.Beta(1, 1), 1), Alpha: 1}, draw(5, 100, coin(0.3)))
	near(t, "default", assess(t, Config{}, snapshot(t, squared(0.05), rows)).Rho, 0.05, 0)
	near(t, "halved to well within the critical order, 1/16", assess(t, Config{}, fixed).Rho, 1.0/32, 0)
	near(t, "for a likelihood", assess(t, Config{}, rate).Rho, 0.5, 0)
	near(t, "above a fixed α", assess(t, Config{Rho: 3}, fixed).Rho, 2, 0)

	// penalty is what a report pays over the same one with α and ρ fixed in advance.
	penalty := func(r wire.Report) float64 {
		asFixed := edited(auto, func(s *particles.Snapshot) { s.Config.Alpha = s.Alpha })
		return float64(r.Balls[0].LogMassBound - assess(t, Config{Rho: r.Rho}, asFixed).Balls[0].LogMassBound)
	}
	r := assess(t, Config{}, auto)
	j := -math.Log2(r.Rho)
	if j != 5 && j != 6 {
		t.Errorf("ρ = %v, want a power of 2 somewhat under the critical order, 1/16", r.Rho)
	}
	near(t, "the grid's penalty", penalty(r), math.Log(1.5*(j+1)*(j+2)), 1e-9)

	r = assess(t, Config{Rho: 3}, auto)
	if j = math.Log2(3 / r.Rho); r.Rho > auto.Alpha || 2*r.Rho <= auto.Alpha || j != math.Round(j) {
		t.Errorf("ρ = %v, want 3 halved until it is below α = %v", r.Rho, auto.Alpha)
	}
	near(t, "the halvings' penalty", penalty(r), math.Log((j+1)*(j+2)), 1e-9)
}

func TestTheOrdersThatTheDataCanChooseShareOneFailureProbability(t *testing.T) {
	for _, facts := range []loss.Facts{{}, {LogLikelihood: true}} {
		for _, fixedAlpha := range []float64{0, 1} {
			a := &assessment{Snapshot: &particles.Snapshot{Alpha: 1, Config: particles.Config{Alpha: fixedAlpha}}, facts: facts}
			shares, total := map[float64]float64{}, 0.0
			for critical := 1e-100; critical < 1e100; critical *= 1.1 {
				if a.auto() {
					a.Alpha = critical
				}
				rho, penalty := a.order(critical)
				if rho > min(critical, a.Alpha) {
					t.Fatalf("ρ = %v, with α = %v and a critical order of %v", rho, a.Alpha, critical)
				}
				shares[rho] = max(shares[rho], math.Exp(-penalty))
			}
			for _, share := range shares {
				total += share
			}
			near(t, "the shares' sum", total, 0.99, 0.01)
		}
	}
}

func TestAllowances(t *testing.T) {
	s := snapshot(t, median(1, 0), draw(6, 300, gaussian(1)))
	bound := func(cfg Config, edit func(*particles.Snapshot)) float64 {
		return float64(assess(t, cfg, edited(s, edit)).Balls[0].LogMassBound)
	}
	same := func(*particles.Snapshot) {}
	base := bound(Config{}, same)
	near(t, "margin", bound(Config{Margin: 2}, same)-base, 2-1.0/6, 1e-9)
	near(t, "confidence", bound(Config{Confidence: 0.99}, same)-base, math.Log(5), 1e-9)
	near(t, "folding", bound(Config{}, func(s *particles.Snapshot) { s.Mode = particles.Folded })-base, 1, 1e-9)
	near(t, "forgetting", bound(Config{}, func(s *particles.Snapshot) { s.Config.HalfLife = 1e9 })-base, math.Log(300*301/2), 1e-9) // It has no anchors to share with.
}

// statuses lists the bounds by name, with a ! after each certificate.
func statuses(r wire.Report) string {
	var names []string
	for _, bounds := range []map[string]wire.Bound{r.Bounds, r.Balls[0].LogBounds} {
		for name, b := range bounds {
			names = append(names, name+strings.Repeat("!", int(indicator(b.Certified))))
		}
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func TestWhichBoundsAreCertificates(t *testing.T) {
	rows := draw(7, 400, gaussian(1))
	opaque := func(reference ...float64) particles.Config {
		cfg := median(1, reference...)
		cfg.Loss = loss.Func(1, 1, func(theta, x []float64) float64 { return math.Abs(x[0]-theta[0]) / 2 })
		return cfg
	}
	tight, forgetful := squared(1), median(1)
	tight.Priors[0], forgetful.HalfLife = prior.Normal(1, 0.02), 100
	rate := particles.Config{Loss: loss.Bernoulli(), Priors: priors(prior.Beta(1, 1), 1), Alpha: 1}
	labels := particles.Config{Loss: loss.ZeroOne(1), Alpha: 1, Hypotheses: []particles.Hypothesis{
		{Theta: []float64{0, 1}, Prior: 1}, {Theta: []float64{1, 1}, Prior: 1}, {Theta: []float64{0, -1}, Prior: 1},
	}}
	const (
		main     = "exponential! mean_divergence! prior_factor radius!"
		mainOnly = "exponential mean_divergence prior_factor radius"
	)
	for name, c := range map[string]struct {
		cfg  Config
		snap *particles.Snapshot
		want string
	}{
		"convex":          {Config{}, snapshot(t, median(1), rows), main + " separation! separation_prior"},
		"auto":            {Config{}, snapshot(t, median(0), rows), main},
		"forgetting":      {Config{}, snapshot(t, forgetful, rows), main + " separation separation_prior"},
		"lower order":     {Config{Rho: 0.5}, snapshot(t, squared(1), rows), main},
		"Lipschitz":       {Config{Rho: 0.5, Lipschitz: 1000}, snapshot(t, squared(1), rows), main + " separation! separation_prior"},
		"prior in charge": {Config{Rho: 0.5}, snapshot(t, tight, rows), mainOnly},
		"no floor":        {Config{}, snapshot(t, opaque(), rows), mainOnly + " separation separation_prior"},
		"no floor needed": {Config{}, snapshot(t, opaque(0), rows), main + " separation! separation_prior"},
		"no floor, ρ < α": {Config{Rho: 0.5}, snapshot(t, opaque(0), rows), "exponential mean_divergence! prior_factor radius"},
		"law": {
			Config{Law: squaredLaw(1)}, snapshot(t, squared(0.5, 0), rows),
			"exponential! mean_divergence! prior_factor! radius! separation! separation_prior!",
		},
		"law, no truth": {Config{Law: squaredLaw(1)}, snapshot(t, squared(0.5), rows), main + " separation! separation_prior"},
		"likelihood": {
			Config{}, snapshot(t, rate, draw(7, 400, coin(0.3))),
			main + " separation separation_prior zhang_divergence zhang_mass zhang_rate",
		},
		"bounded": {
			Config{Rho: 0.5}, snapshot(t, labels, draw(7, 400, labelled(1))),
			main + " risk_hoeffding! risk_relative! risk_variance risk_worst_case! separation! separation_prior",
		},
	} {
		if got := statuses(assess(t, c.cfg, c.snap)); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
		for _, flag := range []particles.Flag{particles.PoorMixing, particles.Moving, particles.Unverified, particles.Failed} {
			flagged := edited(c.snap, func(s *particles.Snapshot) { s.Flags = []particles.Flag{flag} })
			if got := statuses(assess(t, c.cfg, flagged)); strings.Contains(got, "!") {
				t.Errorf("%s with %s: %s", name, flag, got)
			}
		}
	}
}

func TestNoCertificateComesBeforeDependenceCouldBeSeen(t *testing.T) {
	opaque := median(1)
	opaque.Loss = loss.Func(1, 1, func(theta, x []float64) float64 { return math.Abs(x[0] - theta[0]) })
	enough := snapshot(t, median(1, 0), draw(1, testableRows, gaussian(1)))
	for want, s := range map[string]*particles.Snapshot{
		"":                 enough,
		wire.FewRows:       snapshot(t, median(1, 0), draw(1, testableRows-1, gaussian(1))),
		wire.DependentRows: snapshot(t, median(1, 0), draw(1, testableRows, correlated(0.9))),
		wire.SamplerDoubt:  edited(enough, func(s *particles.Snapshot) { s.Flags = []particles.Flag{particles.Moving} }),
		wire.NoFloor:       snapshot(t, opaque, draw(1, testableRows, gaussian(1))),
	} {
		if r := assess(t, Config{}, s); r.Withheld != want || strings.Contains(statuses(r), "!") != (want == "") {
			t.Errorf("withheld for %q, want %q; the bounds are %s", r.Withheld, want, statuses(r))
		}
	}

	normal := particles.Config{Loss: loss.Normal(), Priors: []prior.Prior{prior.Normal(0, 10), prior.HalfCauchy(10)}, Alpha: 1, Particles: 256}
	const streams = 200
	var missed int
	for seed := range uint64(streams) {
		missed += int(indicator(assess(t, Config{}, snapshot(t, normal, draw(seed, testableRows, correlated(0.5)))).Withheld == ""))
	}
	if missed > streams/50 {
		t.Errorf("%d of %d streams with a correlation of 1/2 were certified", missed, streams)
	}
}

package concentration

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"example.com/gibbs/internal/wire"
	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// users returns rows (x, user) of variance 1, half of it between users. Each user has ten
// rows, so the design effect is 5.5. They come together, or are scattered through the stream.
func users(seed uint64, n int, scattered bool) []float64 {
	var level float64
	rows := slices.Collect(slices.Chunk(draw(seed, n, func(rng *rand.Rand, i int) []float64 {
		if i%10 == 0 {
			level = rng.NormFloat64()
		}
		return []float64{(level + rng.NormFloat64()) / math.Sqrt2, float64(i / 10)}
	}), 2))
	if scattered {
		rand.New(rand.NewPCG(seed, 8)).Shuffle(n, func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	}
	return slices.Concat(rows...)
}

func clustered(cfg particles.Config) particles.Config {
	cfg.Clustered = true
	return cfg
}

// For the loss (x − θ)²/2, the clusters' divergence over the rows is θ²·(1 − ρ·5.5)/2.
func TestClustersAreTheIndependentUnits(t *testing.T) {
	const effect, rho = 5.5, 0.1
	for _, n := range []int{5000, 500_000} {
		for _, scattered := range []bool{false, true} {
			s := snapshot(t, clustered(squared(0.15)), users(1, n, scattered))
			r := assess(t, Config{Rho: rho}, s)
			near(t, "critical order × design effect", float64(r.CriticalRho)*effect, 1, 0.25)
			want := (1 - rho*effect) / (2 * 0.15 * float64(n))
			near(t, "mean divergence", float64(r.Divergence.Mean), want, 0.3*want)
			if r.Withheld != "" || len(r.Flags) > 0 {
				t.Errorf("%d rows, scattered %v: withheld for %q, with flags %v", n, scattered, r.Withheld, r.Flags)
			}
			asRows := assess(t, Config{Rho: rho}, edited(s, func(s *particles.Snapshot) { s.Config.Clustered = false }))
			near(t, "the price of open clusters", float64(r.Balls[0].LogMassBound-asRows.Balls[0].LogMassBound), math.Log(float64(n)*float64(n+1)/2), 1e-6)
		}
	}
}

func TestTheDesignEffectOfAFiniteSetComesFromTheSample(t *testing.T) {
	cfg := clustered(squared(0.1))
	cfg.Priors, cfg.Hypotheses = nil, []particles.Hypothesis{{Theta: []float64{0}, Prior: 1}, {Theta: []float64{0.5}, Prior: 1}}
	a := newAssessment(snapshot(t, cfg, users(1, 10_000, true)), Config{})
	a.takeSample()
	secants, onSample := a.locate()
	_, sample := a.stretches(secants, onSample)
	near(t, "design effect", a.designEffect(sample, onSample).mean, 5.5, 1)
}

func TestFlagsAndCertificatesUnderClusters(t *testing.T) {
	drifting := users(2, 5000, false)
	for i := 5000; i < len(drifting); i += 2 {
		drifting[i] += 2
	}
	for name, c := range map[string]struct {
		cfg             particles.Config
		rows            []float64
		withheld, flags string
	}{
		"many rows, few clusters": {squared(0.1), users(2, 2000, true), wire.FewRows, ""},
		"α as for single rows":    {squared(1), users(2, 5000, true), "", wire.CentralCondition},
		"drift between clusters":  {squared(0.05), drifting, wire.DependentRows, wire.DependentRows},
		"a true reference":        {squared(0.1, 0), users(2, 5000, true), "", ""},
		"a wrong reference":       {squared(0.1, 0.5), users(2, 5000, true), "", wire.ReferenceBeaten},
	} {
		r := assess(t, Config{}, snapshot(t, clustered(c.cfg), c.rows))
		if r.Withheld != c.withheld || strings.Join(r.Flags, " ") != c.flags {
			t.Errorf("%s: withheld for %q, with flags %v", name, r.Withheld, r.Flags)
		}
	}
}

// A weight is part of its row's loss, so a loss that applies the weight itself must give the same report.
func TestAWeightIsPartOfTheLoss(t *testing.T) {
	rows := draw(1, 1000, func(rng *rand.Rand, _ int) []float64 { return []float64{rng.NormFloat64(), 1 + 9*rng.Float64()} })
	weighted := squared(0.1, 0.2)
	weighted.Weighted = true
	s := snapshot(t, weighted, rows)
	got, want := assess(t, Config{}, s), assess(t, Config{}, edited(s, func(s *particles.Snapshot) {
		s.Config.Weighted = false
		s.Config.Loss = loss.FuncWithFacts(loss.Facts{Parameters: 1, Fields: 2, Convex: true},
			func(theta, row []float64) float64 { return row[1] * (row[0] - theta[0]) * (row[0] - theta[0]) / 2 })
	}))
	near(t, "critical order", float64(got.CriticalRho), 5.5/37, 0.025) // E w over E w².
	for name, pair := range map[string][2]wire.Number{
		"critical order": {got.CriticalRho, want.CriticalRho}, "log e-value": {got.LogEValue, want.LogEValue},
		"mean divergence": {got.Divergence.Mean, want.Divergence.Mean}, "noise": {got.Divergence.Noise, want.Divergence.Noise},
	} {
		near(t, name, float64(pair[0]/pair[1]), 1, 1e-6)
	}
	if statuses(got) != statuses(want) || got.Withheld != "" {
		t.Errorf("the bounds are %s, want %s", statuses(got), statuses(want))
	}
}

func TestWeightsMayFollowAPatternButVoidTheBoundsForLikelihoodsAndBoundedLosses(t *testing.T) {
	weigh := func(row func(*rand.Rand, int) []float64) []float64 {
		return draw(1, 1000, func(rng *rand.Rand, i int) []float64 { return append(row(rng, i), float64(1+i/250)) })
	}
	binomial := particles.Config{Loss: loss.Binomial(), Priors: priors(prior.Beta(1, 1), 1), Alpha: 0.2, Weighted: true}
	labels := particles.Config{Loss: loss.ZeroOne(1), Alpha: 0.2, Weighted: true, Hypotheses: []particles.Hypothesis{
		{Theta: []float64{0, 1}, Prior: 1}, {Theta: []float64{0, -1}, Prior: 1},
	}}
	rates := assess(t, Config{}, snapshot(t, binomial, weigh(batches(func(*rand.Rand) float64 { return 0.2 }))))
	near(t, "critical order", float64(rates.CriticalRho), 2.5/7.5, 0.05)
	for _, r := range []wire.Report{rates, assess(t, Config{}, snapshot(t, labels, weigh(labelled(1))))} {
		if got := statuses(r); r.Withheld != "" || strings.Contains(got, "risk") || strings.Contains(got, "zhang") {
			t.Errorf("withheld for %q, with the bounds %s", r.Withheld, got)
		}
	}
}

package model

import (
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"example.com/gibbs/model/internal/rank"
	"example.com/gibbs/particles"
)

var watchedTests = flag.Int("watched", 0, "simulate this many watched experiments of every kind, with the default particles")

// An experiment has two arms, and is looked at after every 200 rows.
type experiment struct {
	name            string
	spec            Spec
	baseline, other func(*rand.Rand) float64
	share           int // Of each 200 rows, those of the other arm.
	looks           int
	margin          float64
	verdicts        []Verdict // That end it.
	low, high       float64   // Bounds on the share of experiments that end.
}

// run returns the look at which one experiment ended, or 0. It takes the Set's path from
// rows to a verdict, but leaves out the monitor, which would take most of the time.
func (e experiment) run(t *testing.T, seed uint64) (ended int) {
	p, err := newPlan(e.spec)
	if err != nil {
		t.Fatal(err)
	}
	rng := rand.New(rand.NewPCG(seed, 1))
	arm := func(name string, draw func(*rand.Rand) float64, rows int) func() *marginal {
		cfg := p.sampler
		cfg.Seed = rng.Uint64()
		posterior, err := particles.New(cfg)
		if err != nil {
			t.Fatal(err)
		}
		values := make([]float64, rows)
		return func() *marginal {
			for i := range values {
				values[i] = draw(rng)
			}
			if _, err := posterior.Observe(t.Context(), values); err != nil {
				t.Fatal(err)
			}
			snapshot, err := posterior.Snapshot(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			m := &marginal{Heading{Key: name, N: snapshot.N}, rank.NewAtoms(snapshot.Theta[0], snapshot.Weights), snapshot.Weight}
			for _, flag := range snapshot.Flags {
				m.Flags = append(m.Flags, string(flag))
			}
			return m
		}
	}
	a, b := arm("a", e.baseline, 200-e.share), arm("b", e.other, e.share)
	spec := CompareSpec{Best: "max", Margin: e.margin}
	for look := 1; look <= e.looks; look++ {
		g := formGroups([]*marginal{a(), b()}, nil, "a")[0]
		for _, c := range g.rank(spec) {
			if slices.Contains(e.verdicts, g.setAgainstBaseline(c, spec).Verdict) {
				return look
			}
		}
	}
	return 0
}

// TestAComparisonMayBeWatched gives the table of docs/queries.md under -v -watched 1000.
func TestAComparisonMayBeWatched(t *testing.T) {
	coin := func(p float64) func(*rand.Rand) float64 {
		return func(rng *rand.Rand) float64 { return math.Floor(rng.Float64() + p) }
	}
	revenue := func(rng *rand.Rand) float64 { return coin(0.05)(rng) * math.Exp(3+rng.NormFloat64()) }
	rate := Spec{Name: "m", Loss: "bernoulli", Target: "y", Priors: map[string]string{"p": "beta(1, 1)"}}
	mean := Spec{Name: "m", Loss: "normal", Target: "y", Priors: map[string]string{"mean": "cauchy(0, 10)", "sd": "halfcauchy(10)"}}
	plainMean := mean
	plainMean.Alpha = 1
	differs := []Verdict{Better, Worse}
	experiments := []experiment{
		{"10% and 10%", rate, coin(0.1), coin(0.1), 100, 60, 0, differs, 0, 0.05},
		{"10% and 13%", rate, coin(0.1), coin(0.13), 100, 60, 0, []Verdict{Better}, 0.9, 1},
		{"10% and 10%, for long", rate, coin(0.1), coin(0.1), 100, 300, 0, differs, 0, 0.05},
		{"10% and 10%, wide margin", rate, coin(0.1), coin(0.1), 100, 60, 0.05, differs, 0, 0.05},
		{"10% and 10%, same", rate, coin(0.1), coin(0.1), 100, 60, 0.03, []Verdict{Same}, 0.9, 1},
		{"10% and 13%, same", rate, coin(0.1), coin(0.13), 100, 60, 0.03, []Verdict{Same}, 0, 0.05},
		{"a canary at 1%", rate, coin(0.01), coin(0.01), 10, 200, 0.01, differs, 0, 0.05},
		{"revenue", mean, revenue, revenue, 100, 60, 0, differs, 0, 0.05},
		{"a canary's revenue, at α = 1", plainMean, revenue, revenue, 10, 60, 0.5, differs, 0, 0.05},
		{"a canary's revenue", mean, revenue, revenue, 10, 60, 0.5, differs, 0, 0.05},
	}
	count, size := *watchedTests, 0
	if count == 0 {
		experiments, count, size = experiments[:2], 150, 256
	}
	for _, e := range experiments {
		t.Run(e.name, func(t *testing.T) {
			e.spec.Particles = size
			var ends []int
			for seed := range uint64(count) {
				if look := e.run(t, seed); look > 0 {
					ends = append(ends, look)
				}
			}
			share := float64(len(ends)) / float64(count)
			if t.Logf("%.1f%% of %d were ever %v", 100*share, count, e.verdicts); len(ends) > 0 {
				t.Logf("half of those within %d rows in all", 200*slices.Sorted(slices.Values(ends))[len(ends)/2])
			}
			if share < e.low || share > e.high {
				t.Errorf("want from %v to %v", e.low, e.high)
			}
		})
	}
}

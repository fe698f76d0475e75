package concentration

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"example.com/gibbs/internal/wire"
	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

func TestTheCriticalOrderIsOneOverTheVariance(t *testing.T) {
	for _, sd := range []float64{0.5, 2} {
		r := assess(t, Config{}, snapshot(t, squared(1), draw(1, 2000, gaussian(sd))))
		near(t, "critical order × variance", float64(r.CriticalRho)*sd*sd, 1, 0.15)
		if raised := slices.Contains(r.Flags, wire.CentralCondition); raised != (sd > 1) {
			t.Errorf("sd %v at ρ = 1: flags %v", sd, r.Flags)
		}
	}
	for _, k := range []int{7, 31} {
		r := assess(t, Config{}, snapshot(t, logistic(k, 1), draw(1, 3000, labelled(k))))
		near(t, "critical order of a correct model", float64(r.CriticalRho), 1, 0.15)
	}
}

// A few separable rows leave some slopes vanishingly small.
func TestTheCriticalOrderAtExtremeScales(t *testing.T) {
	for _, scale := range []float64{1, 1e-170, 1e170} {
		scores := mat.NewSymDense(4, []float64{2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2e-130, 1e-130, 0, 0, 1e-130, 2e-130})
		scores.ScaleSym(scale, scores)
		a := &assessment{Snapshot: &particles.Snapshot{Alpha: 1, Weight: 1, ESS: 1e12}, sampleSize: 1e12, clustering: designEffect{1, 1}, whitening: &whitening{scores: scores}}
		near(t, "critical order", a.criticalRho()*scale, 0.5, 1e-4)
	}
}

func TestReferenceBeaten(t *testing.T) {
	for name, c := range map[string]struct {
		cfg  particles.Config
		sd   float64
		want bool
	}{
		"true":                  {squared(1, 0), 1, false},
		"true, α far too high":  {squared(1, 0), 30, false},
		"wrong":                 {squared(1, 0.3), 1, true},
		"wrong, auto":           {squared(0, 0.3), 1, true},
		"wrong, α far too high": {squared(1, 9), 30, true},
	} {
		for seed := range uint64(5) {
			r := assess(t, Config{}, snapshot(t, c.cfg, draw(seed, 2000, gaussian(c.sd))))
			if slices.Contains(r.Flags, wire.ReferenceBeaten) != c.want {
				t.Errorf("%s, seed %d: flags %v, log e-value %v", name, seed, r.Flags, r.LogEValue)
			}
		}
	}
}

func TestATailThatHasNotComeYetDoesNotBeatTheReference(t *testing.T) {
	cfg := median(1, 4605) // The p99 of an exponential law of mean 1000.
	cfg.Loss = loss.Quantile(0, 0.99)
	rows := draw(1, 100, func(rng *rand.Rand, _ int) []float64 { return []float64{1000 * rng.ExpFloat64()} })
	rows = slices.DeleteFunc(rows, func(x float64) bool { return x > 4000 })
	if r := assess(t, Config{}, snapshot(t, cfg, rows)); slices.Contains(r.Flags, wire.ReferenceBeaten) {
		t.Errorf("beaten after %d rows, with a log e-value of %v", r.N, r.LogEValue)
	}
}

// correlated is a normal AR(1) series.
func correlated(phi float64) func(*rand.Rand, int) []float64 {
	var z float64
	return func(rng *rand.Rand, _ int) []float64 {
		z = phi*z + rng.NormFloat64()
		return []float64{z}
	}
}

// batches counts successes among trials, whose number follows a daily cycle.
func batches(rate func(*rand.Rand) float64) func(*rand.Rand, int) []float64 {
	return func(rng *rand.Rand, i int) []float64 {
		row, p := []float64{0, math.Round(30 + 28*math.Sin(float64(i)/40))}, rate(rng)
		for range int(row[1]) {
			row[0] += indicator(rng.Float64() < p)
		}
		return row
	}
}

func TestDependentRows(t *testing.T) {
	rate := particles.Config{Loss: loss.Bernoulli(), Priors: priors(prior.Beta(1, 1), 1), Alpha: 1}
	binomial, line := rate, particles.Config{Loss: loss.Huber(3, 1), Priors: priors(prior.Normal(0, 100), 4), Alpha: 1}
	binomial.Loss = loss.Binomial()
	residual, spiked := correlated(0.3), correlated(0.5)
	for name, c := range map[string]struct {
		cfg  particles.Config
		n    int
		row  func(*rand.Rand, int) []float64
		want bool
	}{
		"independent":    {median(1), 3000, gaussian(1), false},
		"heavy tails":    {median(1), 3000, func(rng *rand.Rand, _ int) []float64 { return []float64{1 / rng.NormFloat64()} }, false},
		"rare events":    {rate, 3000, coin(0.003), false},
		"alternating":    {squared(1), 3000, func(_ *rand.Rand, i int) []float64 { return []float64{float64(i % 2)} }, false},
		"uneven batches": {binomial, 1000, batches(func(*rand.Rand) float64 { return 0.05 }), false},
		"no successes":   {binomial, 1000, batches(func(*rand.Rand) float64 { return 0 }), false},
		"one success, at night": {binomial, 1000, func(rng *rand.Rand, i int) []float64 {
			return []float64{indicator(i == 440), batches(func(*rand.Rand) float64 { return 0 })(rng, i)[1]}
		}, false},
		"varying batches": {binomial, 1000, batches(func(rng *rand.Rand) float64 { return 0.4 * rng.Float64() }), true},
		"AR(0.5)":         {median(1), 500, correlated(0.5), true},
		"AR(0.5) with outliers": {squared(1), 2000, func(rng *rand.Rand, i int) []float64 {
			return []float64{spiked(rng, i)[0] + 500*indicator(rng.IntN(100) == 0)}
		}, true},
		"AR(0.3) residuals": {line, 1000, func(rng *rand.Rand, i int) []float64 {
			x := 5 + rng.NormFloat64()
			return []float64{x + residual(rng, i)[0], x, rng.NormFloat64(), rng.ExpFloat64()}
		}, true},
		"a shift long ago": {squared(1), 20_000, func(rng *rand.Rand, i int) []float64 {
			return []float64{rng.NormFloat64() + 0.5*indicator(i > 8000)}
		}, true},
	} {
		r := assess(t, Config{}, snapshot(t, c.cfg, draw(2, c.n, c.row)))
		if (r.Withheld == wire.DependentRows) != c.want || strings.Contains(statuses(r), "!") == c.want {
			t.Errorf("%s: withheld for %q, bounds %s", name, r.Withheld, statuses(r))
		}
	}
}

func TestFlagsDoubtOnlyAnswersThatAreTooNarrowOrOutOfDate(t *testing.T) {
	shift := func(rng *rand.Rand, i int) []float64 { return []float64{rng.NormFloat64() + indicator(i > 2000)} }
	binomial := particles.Config{Loss: loss.Binomial(), Priors: priors(prior.Beta(1, 1), 1), Alpha: 1}
	forgetful := squared(1.0 / 4)
	forgetful.HalfLife = 1000
	for name, c := range map[string]struct {
		rho  float64
		cfg  particles.Config
		row  func(*rand.Rand, int) []float64
		want string
	}{
		"α a little above the critical order": {0, squared(1.2), gaussian(1), ""},
		"α three times too high":              {0, squared(3), gaussian(1), wire.CentralCondition},
		"the same, with a low ρ":              {0.1, squared(3), gaussian(1), wire.CentralCondition},
		"ρ set above the critical order":      {1.2, squared(1.2), gaussian(1), wire.CentralCondition},
		// The long-run variance of these rows is 4.
		"AR(0.5), α too high":    {0, squared(1), correlated(0.5), wire.DependentRows},
		"AR(0.5), α to suit":     {0, squared(1.0 / 4), correlated(0.5), ""},
		"AR(0.5), forgetting":    {0, forgetful, correlated(0.5), ""},
		"AR(0.5), auto":          {0, squared(0), correlated(0.5), ""},
		"a level shift, auto":    {0, squared(0), shift, wire.DependentRows},
		"a level shift, low α":   {0, squared(0.001), shift, wire.DependentRows},
		"batches of steady rate": {0, binomial, batches(func(*rand.Rand) float64 { return 0.2 }), ""},
		"batches that vary":      {0, binomial, batches(func(rng *rand.Rand) float64 { return 0.4 * rng.Float64() }), wire.DependentRows},
	} {
		r := assess(t, Config{Rho: c.rho}, snapshot(t, c.cfg, draw(3, 3000, c.row)))
		if got := strings.Join(r.Flags, " "); got != c.want {
			t.Errorf("%s: flags %q, want %q", name, got, c.want)
		}
		if c.rho == 0 && r.Rho > float64(r.CriticalRho) {
			t.Errorf("%s: ρ = %v, above the critical order %v", name, r.Rho, r.CriticalRho)
		}
	}
}

// The limits of dependent take the score's upper tail to be at most exp(−z²/2).
func TestBlockExcessHasALightUpperTail(t *testing.T) {
	const trials, z = 2000, 2.5
	for name, row := range map[string]func(*rand.Rand, int) []float64{
		"normal": gaussian(1), "rare": coin(0.005), "common": coin(0.9),
		"skewed": func(rng *rand.Rand, _ int) []float64 { return []float64{math.Exp(3 * rng.NormFloat64())} },
	} {
		above := map[int]float64{}
		for seed := range uint64(trials) {
			x := series{draw(seed, 1024, row)}.squashed()[0]
			for _, b := range slices.Concat(recentBlocks, sampleBlocks[1:]) {
				above[b] += indicator(blockExcess(x, b) > z) / trials
			}
		}
		for b, share := range above {
			if share > math.Exp(-z*z/2)/3 {
				t.Errorf("%s rows, blocks of %d: %v of the scores exceed %v", name, b, share, z)
			}
		}
	}
}

// Each of many experts agrees with a fair bit 70% of the time, and claims 90%.
// All are worse than the hypothesis of a fair coin, yet at α = 1 the luckiest wins.
func TestASmallAlphaConcentratesWhereOneDoesNot(t *testing.T) {
	const experts = 4096
	cfg := particles.Config{Reference: []float64{0}, Hypotheses: []particles.Hypothesis{{Theta: []float64{0}, Prior: experts}}}
	for j := 1; j <= experts; j++ {
		cfg.Hypotheses = append(cfg.Hypotheses, particles.Hypothesis{Theta: []float64{float64(j)}, Prior: 1})
	}
	right, wrong := -math.Log(0.9), -math.Log(0.1)
	cfg.Loss = loss.FuncWithFacts(loss.Facts{Parameters: 1, Fields: 1, LogLikelihood: true}, func(theta, row []float64) float64 {
		switch {
		case theta[0] == 0:
			return math.Ln2
		case float64(rand.NewPCG(uint64(row[0]), uint64(theta[0])<<32).Uint64()) < 0.7*(1<<64):
			return right
		}
		return wrong
	})
	law := &Law{Divergence: func(theta []float64, rho float64) float64 {
		switch {
		case theta[0] == 0:
			return 0
		case rho == 0:
			return 0.7*right + 0.3*wrong - math.Ln2
		}
		return -math.Log(0.7*math.Pow(1.8, rho)+0.3*math.Pow(0.2, rho)) / rho
	}}
	rows := draw(1, 1000, func(rng *rand.Rand, _ int) []float64 { return []float64{float64(rng.Uint64() >> 11)} })
	cfg.Alpha = 1
	bayes := snapshot(t, cfg, rows)
	cfg.Alpha = 0.07
	tempered, shared := snapshot(t, cfg, rows), Config{Rho: 0.07, Epsilon: []float64{0.03}, Law: law}
	near(t, "mass outside at α = 1", float64(assess(t, shared, bayes).Balls[0].MassOutside), 1, 0.01)
	near(t, "mass outside at α = 0.07", float64(assess(t, shared, tempered).Balls[0].MassOutside), 0.07, 0.02)
	for _, law := range []*Law{law, nil} {
		for rho, want := range map[float64][]string{0.07: {}, 0.5: {wire.CentralCondition}} {
			if got := assess(t, Config{Rho: rho, Law: law}, bayes).Flags; !slices.Equal(got, want) {
				t.Errorf("ρ = %v, law known %v: flags %v, want %v", rho, law != nil, got, want)
			}
		}
	}
}

package concentration

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"example.com/gibbs/internal/wire"
	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// draw returns n rows laid end to end.
func draw(seed uint64, n int, row func(rng *rand.Rand, i int) []float64) (rows []float64) {
	rng := rand.New(rand.NewPCG(seed, 7))
	for i := range n {
		rows = append(rows, row(rng, i)...)
	}
	return rows
}

func gaussian(sd float64) func(*rand.Rand, int) []float64 {
	return func(rng *rand.Rand, _ int) []float64 { return []float64{sd * rng.NormFloat64()} }
}

func coin(p float64) func(*rand.Rand, int) []float64 {
	return func(rng *rand.Rand, _ int) []float64 { return []float64{indicator(rng.Float64() < p)} }
}

// labelled has k standard normal features, each with coefficient 1/√k in a logistic model.
func labelled(k int) func(*rand.Rand, int) []float64 {
	return func(rng *rand.Rand, _ int) []float64 {
		row, eta := make([]float64, 1+k), 0.0
		for j := range k {
			row[1+j] = rng.NormFloat64()
			eta += row[1+j] / math.Sqrt(float64(k))
		}
		row[0] = indicator(rng.Float64() < 1/(1+math.Exp(-eta)))
		return row
	}
}

func priors(p prior.Prior, n int) []prior.Prior { return slices.Repeat([]prior.Prior{p}, n) }

// squared has the loss (x − θ)²/2. Within ±1000 that is the Huber loss, which is faster than a Func.
func squared(alpha float64, reference ...float64) particles.Config {
	return particles.Config{Loss: loss.Huber(0, 1000), Priors: priors(prior.Normal(0, 3), 1), Alpha: alpha, Reference: reference}
}

// squaredLaw is that loss's law for N(0, sd²) rows.
func squaredLaw(sd float64) *Law {
	return &Law{Divergence: func(theta []float64, rho float64) float64 { return theta[0] * theta[0] * (1 - rho*sd*sd) / 2 }}
}

func logistic(k int, alpha float64) particles.Config {
	return particles.Config{Loss: loss.Logistic(k), Priors: priors(prior.Normal(0, 1), k+1), Alpha: alpha}
}

func median(alpha float64, reference ...float64) particles.Config {
	return particles.Config{Loss: loss.Quantile(0, 0.5), Priors: priors(prior.Cauchy(0, 10), 1), Alpha: alpha, Reference: reference}
}

func snapshot(tb testing.TB, cfg particles.Config, rows []float64) *particles.Snapshot {
	tb.Helper()
	post, err := particles.New(cfg)
	if err != nil {
		tb.Fatal(err)
	}
	if _, err := post.Observe(tb.Context(), rows); err != nil {
		tb.Fatal(err)
	}
	s, err := post.Snapshot(tb.Context())
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

func assess(tb testing.TB, cfg Config, s *particles.Snapshot) wire.Report {
	tb.Helper()
	m, err := New(cfg)
	if err != nil {
		tb.Fatal(err)
	}
	return m.Assess(s)
}

// edited returns a changed copy of a snapshot.
func edited(s *particles.Snapshot, edit func(*particles.Snapshot)) *particles.Snapshot {
	c := *s
	edit(&c)
	return &c
}

func indicator(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

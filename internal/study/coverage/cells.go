package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

var (
	unscored = math.NaN()
	z90, z99 = distuv.UnitNormal.Quantile(0.9), distuv.UnitNormal.Quantile(0.99)
)

// wide gives a loss priors of this scale: Cauchy, or half-Cauchy for a scale.
func wide(l loss.Loss, scale float64) particles.Config {
	cfg := particles.Config{Loss: l}
	for j := range l.Facts().Parameters {
		if cfg.Priors = append(cfg.Priors, prior.Cauchy(0, scale)); l.Facts().Role(j) == loss.Scale {
			cfg.Priors[j] = prior.HalfCauchy(scale)
		}
	}
	return cfg
}

func rate(l loss.Loss) particles.Config {
	return particles.Config{Loss: l, Priors: []prior.Prior{prior.Beta(1, 1)}}
}

func formula(source string, parameters ...string) loss.Loss {
	l, _, err := loss.Expr(source, parameters)
	if err != nil {
		panic(err)
	}
	return l
}

func withWeights(c particles.Config) particles.Config  { c.Weighted = true; return c }
func withClusters(c particles.Config) particles.Config { c.Clustered = true; return c }

func withHalfLife(c particles.Config, rows float64) particles.Config { c.HalfLife = rows; return c }

func withWindow(c particles.Config, rows float64) particles.Config { c.Window = rows; return c }
func withAutoWindow(c particles.Config) particles.Config           { c.AutoWindow = true; return c }

func cells() []cell {
	return slices.Concat(quantileCells(), unevenCells(), smallCells(), orderCells(), unitCells())
}

func quantileCells() (all []cell) {
	for _, n := range []int{500, 5000} {
		unit := map[int]float64{500: 1000, 5000: 0.001}[n]
		latency := independent(func(rng *rand.Rand) []float64 { return []float64{unit * math.Exp(rng.NormFloat64())} })
		all = append(all,
			cell{name: fmt.Sprintf("median ×%g", unit), Config: wide(loss.Quantile(0, 0.5), 1000), rows: n, sample: latency, truth: []float64{unit}},
			cell{name: fmt.Sprintf("p99 ×%g", unit), Config: wide(loss.Quantile(0, 0.99), 1000), rows: n, sample: latency, truth: []float64{unit * math.Exp(z99)}},
			cell{
				name: fmt.Sprintf("p90 regression ×%g", unit), Config: wide(loss.Quantile(1, 0.9), 1000), rows: n, truth: []float64{unit * (1 + z90), unit * 2},
				sample: independent(func(rng *rand.Rand) []float64 {
					x := rng.NormFloat64()
					return []float64{unit * (1 + 2*x + rng.NormFloat64()), x}
				}),
			})
	}
	for _, n := range []int{20, 100, 250} {
		all = append(all, cell{
			name: "p99, covered or flagged", Config: wide(loss.Quantile(0, 0.99), 1000), rows: n, truth: []float64{z99}, mayFlag: true, widest: 2,
			sample: independent(func(rng *rand.Rand) []float64 { return normals(rng, 1) }),
		})
	}
	for _, spread := range []float64{10, 100} {
		all = append(all, cell{
			name: fmt.Sprintf("p90 of two groups, one %g times as spread", spread), Config: wide(loss.Quantile(1, 0.9), 1000), rows: 3000,
			truth: []float64{z90, (spread - 1) * z90},
			sample: independent(func(rng *rand.Rand) []float64 {
				slow := coin(rng, 0.3)
				return []float64{rng.NormFloat64() * (1 + (spread-1)*slow), slow}
			}),
		})
	}
	return append(all, cell{
		name: "median of 12 rows", Config: wide(loss.Quantile(0, 0.5), 1000), rows: 12, truth: []float64{0}, widest: 1.6,
		sample: independent(func(rng *rand.Rand) []float64 { return normals(rng, 1) }),
	}, cell{
		name: "median of four groups, one 30 times as quiet", Config: wide(loss.Quantile(3, 0.5), 100), rows: 2000,
		truth: []float64{0, 0, 0, 0}, contrasts: [][]float64{{1, 1}},
		sample: independent(func(rng *rand.Rand) []float64 {
			row, group := make([]float64, 4), rng.IntN(4)
			row[group] = 1
			row[0] = rng.NormFloat64() * []float64{1, 30, 30, 30}[group]
			return row
		}),
	})
}

// unevenCells are those for which no one α is right.
func unevenCells() []cell {
	sales := independent(func(rng *rand.Rand) []float64 { return []float64{revenue(rng, 0.03)} })
	uneven := func(k int) sampler {
		return independent(func(rng *rand.Rand) []float64 {
			row := normals(rng, 1+k)
			row[0] = row[0]*math.Sqrt(0.2+row[1]*row[1]) + floats.Sum(row[1:])
			return row
		})
	}
	ones := func(k int) []float64 { return append([]float64{0}, slices.Repeat([]float64{1}, k)...) }
	return []cell{
		{name: "revenue, normal", Config: wide(loss.Normal(), 100), rows: 8000, sample: sales, truth: []float64{0.03 * math.Exp(3.5)}},
		{name: "revenue, squared loss", Config: wide(formula("(y - a)^2", "a"), 100), rows: 8000, sample: sales, truth: []float64{0.03 * math.Exp(3.5)}},
		{
			name: "revenue with a covariate", Config: wide(loss.Linear(2), 100), rows: 6000, truth: []float64{unscored, 0},
			sample: independent(func(rng *rand.Rand) []float64 {
				buyer, level := coin(rng, 0.1), 3+1.3*rng.NormFloat64()
				spend := func() float64 { return buyer * coin(rng, 0.5) * math.Exp(level+0.4*rng.NormFloat64()) }
				return []float64{spend(), coin(rng, 0.5), spend()}
			}),
		},
		{name: "uneven noise, with its sd", Config: wide(loss.Linear(1), 10), rows: 500, sample: uneven(1), truth: []float64{0, 1, math.Sqrt(1.2)}},
		{name: "uneven noise, 8 features", Config: wide(loss.Linear(8), 10), rows: 2000, sample: uneven(8), truth: ones(8)},
		{
			name: "collinear features, and predictions", Config: wide(loss.Huber(2, 100), 10), rows: 2000, truth: ones(2),
			contrasts: [][]float64{{0, 1, 1}, {1, 2, 2}, {0, 1, -1}},
			sample: independent(func(rng *rand.Rand) []float64 {
				a := rng.NormFloat64()
				b := a + 0.01*rng.NormFloat64()
				return []float64{a + b + rng.NormFloat64()*(0.1+a*a), a, b}
			}),
		},
		{
			name: "overdispersed counts", Config: wide(loss.PoissonRegression(1), 2.5), rows: 2000, truth: []float64{2, 0.5},
			sample: independent(func(rng *rand.Rand) []float64 {
				x := rng.NormFloat64()
				return []float64{count(rng, math.Exp(2+x/2)*rng.ExpFloat64()), x}
			}),
		},
		{
			name: "logistic, with a 1% category", Config: wide(loss.Logistic(2), 2.5), rows: 3000, truth: []float64{-1, 1, 0.5},
			sample: independent(func(rng *rand.Rand) []float64 {
				x, rare := rng.NormFloat64(), coin(rng, 0.01)
				return []float64{coin(rng, logistic(-1+x+rare/2)), x, rare}
			}),
		},
		{
			name: "student, on other tails", Config: wide(loss.Student(1, 4), 10), rows: 300, truth: []float64{0, 1},
			sample: independent(func(rng *rand.Rand) []float64 {
				x := rng.NormFloat64()
				return []float64{x + math.Abs(x)*rng.NormFloat64()/math.Sqrt(rng.ExpFloat64()), x}
			}),
		},
		{
			name: "0-1 loss", Config: particles.Config{Loss: formula("(x > a) != y", "a"), Priors: []prior.Prior{prior.Normal(0, 3)}}, rows: 300, truth: []float64{0}, widest: 1.45,
			sample: independent(func(rng *rand.Rand) []float64 {
				x := rng.NormFloat64()
				return []float64{x, coin(rng, logistic(3*x))}
			}),
		},
	}
}

func smallCells() []cell {
	line := func(noise float64) sampler {
		return indexed(func(rng *rand.Rand, x float64) []float64 { return []float64{3 + 2*x + noise*rng.NormFloat64(), x} })
	}
	squares := loss.Func(2, 2, func(theta, row []float64) float64 { return num.Square(row[0] - theta[0] - theta[1]*row[1]) })
	decay := wide(formula("(y - a*exp(-b*t))^2", "a", "b"), 10)
	decay.Priors[1] = prior.HalfCauchy(1)
	return []cell{
		{name: "six rows on a line", Config: wide(formula("(y - a - b*x)^2", "a", "b"), 10), rows: 6, sample: line(0.01), truth: []float64{3, 2}, widest: 1.8},
		{name: "a line from a Go function, in tiny units", Config: wide(squares, 1000), rows: 20, sample: line(1e-5), truth: []float64{3, 2}, widest: 1.45},
		{name: "a line, with its sd", Config: wide(loss.Linear(1), 100), rows: 20, sample: line(1), truth: []float64{3, 2, 1}, widest: 1.45},
		{
			name: "a decay", Config: decay, rows: 15, truth: []float64{5, 3}, widest: 1.45,
			sample: indexed(func(rng *rand.Rand, t float64) []float64 {
				return []float64{5*math.Exp(-3*t) + 0.3*rng.NormFloat64(), t}
			}),
		},
		{
			name: "five events", Config: rate(loss.Bernoulli()), rows: 500, truth: []float64{0.01},
			sample: independent(func(rng *rand.Rand) []float64 { return []float64{coin(rng, 0.01)} }),
		},
		{
			name: "bundles whose rates differ", Config: rate(loss.Binomial()), rows: 14, truth: []float64{0.1}, widest: 1.45,
			sample: independent(func(rng *rand.Rand) []float64 {
				return []float64{distuv.Binomial{N: 5000, P: 0.1 + 0.02*rng.NormFloat64(), Src: rng}.Rand(), 5000}
			}),
		},
	}
}

// orderCells have rows whose order matters, or seems to.
func orderCells() []cell {
	alone := func(_ *rand.Rand, z float64) []float64 { return []float64{z} }
	beside := func(rng *rand.Rand, z float64) []float64 { return []float64{z, rng.NormFloat64()} }
	noisy := independent(func(rng *rand.Rand) []float64 { return normals(rng, 1) })
	level := func(f func(share float64) float64) sampler {
		return indexed(func(rng *rand.Rand, share float64) []float64 { return []float64{f(share) + rng.NormFloat64()} })
	}
	mean := wide(loss.Huber(0, 1e6), 100)
	const n = 5000
	shuffled := func(variance float64) float64 { return math.Sqrt(variance / n) } // The ideal for the same rows in any order.
	return []cell{
		{name: "AR(0.5) median", Config: wide(loss.Quantile(0, 0.5), 100), rows: 2000, sample: serial(0.5, alone), truth: []float64{0}},
		{name: "AR(0.9) mean", Config: wide(loss.Normal(), 100), rows: 200, sample: serial(0.9, alone), truth: []float64{0}, widest: 1.6},
		{name: "AR(0.9) median", Config: wide(loss.Quantile(0, 0.5), 100), rows: 200, sample: serial(0.9, alone), truth: []float64{0}, widest: 1.6},
		{name: "AR(0.9) noise, independent feature", Config: wide(loss.Linear(1), 100), rows: n, sample: serial(0.9, beside), truth: []float64{0, 0}},
		{name: "AR(0.99) mean", Config: mean, rows: 20_000, sample: serial(0.99, alone), truth: []float64{0}},
		{name: "a half-life of 300 rows", Config: withHalfLife(mean, 300), rows: 3000, sample: noisy, truth: []float64{0}},
		{name: "a window of 500 rows", Config: withWindow(mean, 500), rows: 3000, sample: noisy, truth: []float64{0}},
		{name: "a window of 1,000 rows, AR(0.9) median", Config: withWindow(wide(loss.Quantile(0, 0.5), 100), 1000), rows: 3000, sample: serial(0.9, alone), truth: []float64{0}},
		{name: "an automatic window, steady", Config: withAutoWindow(mean), rows: 3000, sample: noisy, truth: []float64{0}},
		{name: "an automatic window, after a shift", Config: withAutoWindow(mean), rows: 3000, sample: level(func(s float64) float64 { return 2 * indicator(s > 0.9) }), truth: []float64{2}},
		{
			name: "a half-life, and a category that stops", Config: withHalfLife(wide(loss.Quantile(1, 0.5), 100), 200), rows: 3200, truth: []float64{0},
			sample: indexed(func(rng *rand.Rand, s float64) []float64 {
				return []float64{rng.NormFloat64(), coin(rng, 0.5) * indicator(s < 0.3)}
			}),
		},
		{name: "a daily cycle", Config: mean, rows: n, sample: level(func(s float64) float64 { return 3 * math.Sin(2*math.Pi*14*s) }), truth: []float64{0}, ideal: shuffled(5.5), widest: 3},
		{name: "a level shift", Config: mean, rows: n, sample: level(func(s float64) float64 { return 2 * indicator(s > 0.7) }), truth: []float64{0.6}, ideal: shuffled(1.84)},
		{name: "an incident", Config: wide(loss.Normal(), 100), rows: n, sample: level(func(s float64) float64 { return 5 * indicator(0.3 < s && s < 0.4) }), truth: []float64{0.5}, ideal: shuffled(3.25)},
		{name: "a trend", Config: mean, rows: n, sample: level(func(s float64) float64 { return 3 * s }), truth: []float64{1.5}, ideal: shuffled(1.75)},
		{
			name: "noise that has just risen 30 times", Config: mean, rows: n, truth: []float64{0},
			sample: indexed(func(rng *rand.Rand, s float64) []float64 {
				return []float64{rng.NormFloat64() * (1 + 29*indicator(s > 0.9))}
			}),
		},
		{name: "sorted values", Config: wide(formula("abs(y - a)^1.5", "a"), 100), rows: 2000, sample: sorted(noisy), truth: []float64{0}},
		{
			name: "sorted labels", Config: rate(loss.Bernoulli()), rows: 3000, truth: []float64{0.1},
			sample: sorted(independent(func(rng *rand.Rand) []float64 { return []float64{coin(rng, 0.1)} })),
		},
		{
			name: "a regression sorted by its target", Config: wide(loss.Linear(1), 100), rows: n, truth: []float64{0, 2},
			sample: sorted(independent(func(rng *rand.Rand) []float64 {
				x := rng.NormFloat64()
				return []float64{2*x + rng.NormFloat64(), x}
			})),
		},
	}
}

// unitCells have clusters or weights.
func unitCells() []cell {
	effect := func(rng *rand.Rand, effect, arm float64) []float64 {
		return []float64{effect + rng.NormFloat64(), arm, rng.NormFloat64()}
	}
	sampled := func(keep func(y float64) float64, draw func(rng *rand.Rand) float64) sampler {
		return independent(func(rng *rand.Rand) []float64 {
			for {
				if y := draw(rng); rng.Float64() < keep(y) {
					return []float64{y, 1 / keep(y)}
				}
			}
		})
	}
	return []cell{
		{name: "500 repeated users", Config: withClusters(wide(loss.Linear(2), 100)), rows: 3000, sample: clustered(500, effect), truth: []float64{0, 0, 0}},
		{name: "12 stores", Config: withClusters(wide(loss.Huber(2, 3), 100)), rows: 1000, sample: clustered(12, effect), truth: []float64{0, 0, 0}, widest: 1.6},
		{
			name: "one pilot store of 30, covered or flagged", Config: withClusters(wide(loss.Huber(1, 3), 100)), rows: 1000, truth: []float64{0, 0}, mayFlag: true, widest: 1.6,
			sample: func(rng *rand.Rand, n int) []float64 {
				effects := normals(rng, 30)
				return independent(func(rng *rand.Rand) []float64 {
					store := rng.IntN(30)
					return []float64{effects[store] + rng.NormFloat64(), indicator(store == 0), float64(store)}
				})(rng, n)
			},
		},
		{
			name: "clicks of repeated users", Config: withClusters(wide(loss.Logistic(1), 2.5)), rows: 5000, truth: []float64{0, 0},
			sample: clustered(200, func(rng *rand.Rand, effect, arm float64) []float64 {
				return []float64{coin(rng, logistic(2*effect)), arm}
			}),
		},
		{
			name: "p90 of requests, the fast ones sampled", Config: withWeights(wide(loss.Quantile(0, 0.9), 100)), rows: 3000, truth: []float64{math.Exp(z90)},
			sample: sampled(func(y float64) float64 { return 0.1 + 0.9*indicator(y > 5) }, func(rng *rand.Rand) float64 { return math.Exp(rng.NormFloat64()) }),
		},
		{
			name: "an error rate, the successes sampled", Config: withWeights(rate(loss.Bernoulli())), rows: 2000, truth: []float64{0.0005},
			sample: sampled(func(y float64) float64 { return max(y, 0.01) }, func(rng *rand.Rand) float64 { return coin(rng, 0.0005) }),
		},
		{
			name: "weights that sum to 1", Config: withWeights(wide(loss.Normal(), 100)), rows: 1000, truth: []float64{0, 1},
			sample: independent(func(rng *rand.Rand) []float64 { return []float64{rng.NormFloat64(), rng.ExpFloat64() / 1000} }),
		},
	}
}

package main

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"example.com/gibbs/monitor"
	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// A scenario is a model, a law of its rows, and what is known exactly about the two.
type scenario struct {
	loss       loss.Loss
	priors     []prior.Prior
	hypotheses []particles.Hypothesis
	stream     func(*rand.Rand) (next func() []float64)
	clustered  bool // Each row ends with its cluster.
	dependent  bool
	outdated   bool // The law changes, so an answer for all rows is wrong for the latest.

	truth    []float64
	law      *monitor.Law // Nil if the divergence is not known.
	bestRisk float64      // The truth's expected loss, for a bounded loss.
	sandwich []float64    // The estimates' asymptotic sds, times √n, serial correlation included.
}

// independent makes a stream of a function that draws one row.
func independent(row func(*rand.Rand) []float64) func(*rand.Rand) func() []float64 {
	return func(rng *rand.Rand) func() []float64 { return func() []float64 { return row(rng) } }
}

// autoregressive is a stream of f(z), for a standard normal AR(1) series z.
func autoregressive(phi float64, f func(z float64) float64) func(*rand.Rand) func() []float64 {
	return func(rng *rand.Rand) func() []float64 {
		z := rng.NormFloat64()
		return func() []float64 {
			z = phi*z + math.Sqrt(1-phi*phi)*rng.NormFloat64()
			return []float64{f(z)}
		}
	}
}

// A tilt accumulates a divergence from the values that a loss difference takes.
// Its sums are of exp(x − top), where top is the largest exponent x so far.
type tilt struct{ rho, mass, top, sum float64 }

func (t *tilt) add(probability, difference float64) {
	switch x := -t.rho * difference; {
	case probability == 0:
	case t.rho == 0:
		t.sum += probability * difference
	case x > t.top || t.sum == 0:
		t.top, t.sum = x, t.sum*math.Exp(min(0, t.top-x))+probability
	default:
		t.sum += probability * math.Exp(x-t.top)
	}
	t.mass += probability
}

func (t *tilt) divergence() float64 {
	if t.rho == 0 {
		return t.sum
	}
	return -(t.top + math.Log(t.sum/t.mass)) / t.rho
}

func indicator(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func bernoulli(p float64) scenario {
	return scenario{
		loss: loss.Bernoulli(), priors: []prior.Prior{prior.Beta(1, 1)}, truth: []float64{p},
		sandwich: []float64{math.Sqrt(p * (1 - p))},
		stream:   independent(func(rng *rand.Rand) []float64 { return []float64{indicator(rng.Float64() < p)} }),
		law: &monitor.Law{HalfLines: true, Divergence: func(theta []float64, rho float64) float64 {
			t := tilt{rho: rho}
			t.add(p, math.Log(p/theta[0]))
			t.add(1-p, math.Log((1-p)/(1-theta[0])))
			return t.divergence()
		}},
	}
}

// normal has standard normal rows with lag-one correlation phi.
func normal(phi float64) scenario {
	return scenario{
		loss: loss.Normal(), priors: []prior.Prior{prior.Normal(0, 10), prior.HalfCauchy(10)}, truth: []float64{0, 1},
		stream: autoregressive(phi, func(z float64) float64 { return z }), dependent: phi != 0,
		sandwich: []float64{math.Sqrt((1 + phi) / (1 - phi)), math.Sqrt((1 + phi*phi) / (1 - phi*phi) / 2)},
		law: &monitor.Law{Divergence: func(theta []float64, rho float64) float64 {
			mean, sd := theta[0], theta[1]
			mixed := rho + (1-rho)*sd*sd
			return (1-rho)*mean*mean/(2*mixed) + (math.Log(mixed)/2-(1-rho)*math.Log(sd))/rho
		}},
	}
}

// lognormalQuantile has rows unit·exp(z), where z has lag-one correlation phi.
func lognormalQuantile(tau, unit, phi float64) scenario {
	z := distuv.UnitNormal
	zq := z.Quantile(tau)
	q := unit * math.Exp(zq)
	pinball := func(x, at float64) float64 { return (x - at) * (tau - indicator(x < at)) }
	nodes, weights := make([]float64, 6), make([]float64, 6)
	quad.Legendre{}.FixedLocations(nodes, weights, 0, 1)
	// The loss difference is constant on either side of q and θ. Between them it is
	// integrated over z, in panels of width 1 at most.
	divergence := func(theta []float64, rho float64) float64 {
		at, t := theta[0], tilt{rho: rho}
		zt := max(math.Log(max(at, 0)/unit), -4)
		low, high := min(zq, zt), max(zq, zt)
		t.add(z.CDF(low), pinball(0, at)-pinball(0, q))
		t.add(z.Survival(high), tau*(q-at))
		panels := math.Ceil(high - low)
		for panel := 0.0; panel < panels; panel++ {
			for i, node := range nodes {
				u := low + (high-low)*(panel+node)/panels
				x := unit * math.Exp(u)
				t.add(weights[i]*(high-low)/panels*z.Prob(u), pinball(x, at)-pinball(x, q))
			}
		}
		return t.divergence()
	}
	// Two rows are both below q with probability τ² + ∫₀ʳ exp(−zq²/(1 + s))/(2π√(1 − s²)) ds,
	// if their z have correlation r (Plackett 1954).
	longRun := tau * (1 - tau)
	for r := phi; r > 1e-6; r *= phi {
		longRun += 2 * quad.Fixed(func(s float64) float64 { return math.Exp(-zq*zq/(1+s)) / (2 * math.Pi * math.Sqrt(1-s*s)) }, 0, r, 20, nil, 0)
	}
	return scenario{
		loss: loss.Quantile(0, tau), priors: []prior.Prior{prior.Cauchy(0, 10*unit)}, truth: []float64{q},
		stream: autoregressive(phi, func(z float64) float64 { return unit * math.Exp(z) }), dependent: phi != 0,
		law:      &monitor.Law{Divergence: divergence},
		sandwich: []float64{math.Sqrt(longRun) * q / z.Prob(zq)},
	}
}

// logistic is a correct model whose features are each −1 or 1. A row's features are one of
// a list of patterns: all of them for up to 7 features, and else 128 random ones.
func logistic(features int) scenario {
	truth := []float64{-0.5, 1, -0.7, 0.3}
	for j := len(truth); j <= features; j++ {
		truth = append(truth, 0.4*math.Sin(float64(j)))
	}
	softplus := func(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }
	type pattern struct {
		x                     []float64 // 1, and then the features.
		eta, lossOfZero, rate float64
	}
	patterns, rng := make([]pattern, 1<<min(features, 7)), rand.New(rand.NewPCG(1, 1))
	share, fisher := 1/float64(len(patterns)), mat.NewSymDense(len(truth), nil)
	for i := range patterns {
		bits, x := uint64(i)|rng.Uint64()<<7, []float64{1}
		for j := range features {
			x = append(x, float64(bits>>j&1)*2-1)
		}
		eta := floats.Dot(truth, x)
		p := pattern{x, eta, softplus(eta), 1 / (1 + math.Exp(-eta))}
		fisher.SymRankOne(fisher, share*p.rate*(1-p.rate), mat.NewVecDense(len(x), x))
		patterns[i] = p
	}
	return scenario{
		loss: loss.Logistic(features), priors: slices.Repeat([]prior.Prior{prior.Cauchy(0, 2.5)}, len(truth)), truth: truth,
		stream: independent(func(rng *rand.Rand) []float64 {
			p := patterns[rng.IntN(len(patterns))]
			return append([]float64{indicator(rng.Float64() < p.rate)}, p.x[1:]...)
		}),
		law: &monitor.Law{Divergence: func(theta []float64, rho float64) float64 {
			t := tilt{rho: rho}
			for _, p := range patterns {
				eta := floats.Dot(theta, p.x)
				atZero := softplus(eta) - p.lossOfZero
				t.add(share*(1-p.rate), atZero)
				t.add(share*p.rate, atZero-eta+p.eta)
			}
			return t.divergence()
		}},
		sandwich: sandwichSDs(fisher, fisher),
	}
}

// repeatedUsers fits the loss (x − θ)²/2 to rows of variance 1, half of it between users. Each user
// has ten rows, one after another, so the variance of their sum is 5.5 times that of independent rows.
func repeatedUsers() scenario {
	const designEffect = 5.5
	return scenario{
		loss: loss.Huber(0, 1e9), priors: []prior.Prior{prior.Normal(0, 10)}, truth: []float64{0}, clustered: true,
		stream: func(rng *rand.Rand) func() []float64 {
			level, n := 0.0, -1
			return func() []float64 {
				if n++; n%10 == 0 {
					level = rng.NormFloat64()
				}
				return []float64{(level + rng.NormFloat64()) / math.Sqrt2, float64(n / 10)}
			}
		},
		law: &monitor.Law{Divergence: func(theta []float64, rho float64) float64 {
			return theta[0] * theta[0] * (1 - rho*designEffect) / 2
		}},
		sandwich: []float64{math.Sqrt(designEffect)},
	}
}

// shifted is a scenario whose first field rises by so much after so many rows.
func shifted(s scenario, after int, by float64) scenario {
	steady := s.stream
	s.dependent, s.outdated, s.law = true, true, nil
	s.stream = func(rng *rand.Rand) func() []float64 {
		next, n := steady(rng), 0
		return func() []float64 {
			row := next()
			if n++; n > after {
				row[0] += by
			}
			return row
		}
	}
	return s
}

// thresholds chooses among 41 cuts of a uniform x. The label says whether x is
// above 1/2, and is flipped one time in five.
func thresholds() scenario {
	const flip = 0.2
	s := scenario{
		loss: loss.FuncWithFacts(loss.Facts{Parameters: 1, Fields: 2, Bounded: true, Stepwise: true},
			func(theta, row []float64) float64 { return math.Abs(row[0] - indicator(row[1] > theta[0])) }),
		truth: []float64{0.5}, bestRisk: flip,
		stream: independent(func(rng *rand.Rand) []float64 {
			x := rng.Float64()
			return []float64{indicator(x > 0.5 != (rng.Float64() < flip)), x}
		}),
		law: &monitor.Law{
			Divergence: func(theta []float64, rho float64) float64 {
				gap, t := math.Abs(theta[0]-0.5), tilt{rho: rho}
				t.add(1-gap, 0)
				t.add(gap*(1-flip), 1)
				t.add(gap*flip, -1)
				return t.divergence()
			},
			Variance: func(theta []float64) float64 {
				risk := flip + (1-2*flip)*math.Abs(theta[0]-0.5)
				return risk * (1 - risk)
			},
		},
	}
	for i := range 41 {
		s.hypotheses = append(s.hypotheses, particles.Hypothesis{Theta: []float64{float64(i) / 40}, Prior: 1})
	}
	return s
}

package main

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/integrate/quad"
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
	dependent  bool

	truth    []float64
	law      *monitor.Law // Nil if the divergence is not known.
	bestRisk float64      // The truth's expected loss, for a bounded loss.
	sandwich []float64    // The estimates' asymptotic sds, times √n.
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
		stream: independent(func(rng *rand.Rand) []float64 { return []float64{indicator(rng.Float64() < p)} }),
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
	return scenario{
		loss: loss.Quantile(0, tau), priors: []prior.Prior{prior.Cauchy(0, 10*unit)}, truth: []float64{q},
		stream: autoregressive(phi, func(z float64) float64 { return unit * math.Exp(z) }), dependent: phi != 0,
		law:      &monitor.Law{Divergence: divergence},
		sandwich: []float64{math.Sqrt(tau*(1-tau)) * q / z.Prob(zq)},
	}
}

// logistic is a correct model with three features, each −1 or 1.
func logistic() scenario {
	truth := []float64{-0.5, 1, -0.7, 0.3}
	features := func(bits int) []float64 {
		return []float64{float64(bits&1*2 - 1), float64(bits&2 - 1), float64(bits&4/2 - 1)}
	}
	eta := func(theta, x []float64) float64 { return theta[0] + theta[1]*x[0] + theta[2]*x[1] + theta[3]*x[2] }
	softplus := func(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }
	var (
		designs               [8][]float64
		etas, lossOfZero, one [8]float64
	)
	for i := range designs {
		designs[i] = features(i)
		etas[i] = eta(truth, designs[i])
		lossOfZero[i], one[i] = softplus(etas[i]), 1/(1+math.Exp(-etas[i]))
	}
	wide := prior.Cauchy(0, 2.5)
	return scenario{
		loss: loss.Logistic(3), priors: []prior.Prior{wide, wide, wide, wide}, truth: truth,
		stream: independent(func(rng *rand.Rand) []float64 {
			i := rng.IntN(8)
			return append([]float64{indicator(rng.Float64() < one[i])}, designs[i]...)
		}),
		law: &monitor.Law{Divergence: func(theta []float64, rho float64) float64 {
			t := tilt{rho: rho}
			for i, x := range designs {
				e := eta(theta, x)
				atZero := softplus(e) - lossOfZero[i]
				t.add((1-one[i])/8, atZero)
				t.add(one[i]/8, atZero-e+etas[i])
			}
			return t.divergence()
		}},
	}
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

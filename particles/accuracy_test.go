package particles_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat/distuv"

	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

var wide = prior.Normal(0, 5)

func config(l loss.Loss, alpha float64, priors ...prior.Prior) particles.Config {
	return particles.Config{Loss: l, Alpha: alpha, Priors: priors, Seed: *seed}
}

func TestEveryLossMatchesImportanceSampling(t *testing.T) {
	scale := prior.HalfCauchy(2)
	for name, p := range map[string]problem{
		"logistic":           {config(loss.Logistic(3), 1, priors(wide, 4)...), regression(3000, 3, label, steady)},
		"hinge":              {config(loss.Hinge(2), 0.5, priors(wide, 3)...), regression(3000, 2, label, steady)},
		"quantile":           {config(loss.Quantile(2, 0.9), 2, priors(prior.Cauchy(0, 10), 3)...), regression(3000, 2, noisy, steady)},
		"huber":              {config(loss.Huber(2, 1), 0.3, priors(prior.Laplace(0, 2), 3)...), regression(3000, 2, heavyTailed, steady)},
		"student":            {config(loss.Student(2, 4), 1, priors(wide, 3, scale)...), regression(3000, 2, heavyTailed, steady)},
		"poisson-regression": {config(loss.PoissonRegression(2), 1, priors(wide, 3)...), regression(3000, 2, count, steady)},
		"linear, direct":     {config(loss.Linear(3), 0.5, priors(prior.Normal(1, 0.1), 4, scale)...), regression(3000, 3, noisy, steady)},
		"linear, moves":      {config(loss.Linear(3), 0.5, priors(prior.Cauchy(0, 5), 4, scale)...), regression(3000, 3, noisy, steady)},
	} {
		t.Run(name, func(t *testing.T) {
			p.follow(t, 7, func(p problem, s *particles.Snapshot) { p.importance(t, s).require(t, s) })
		})
	}
}

func TestZeroOneMatchesQuadrature(t *testing.T) {
	p := problem{config(loss.ZeroOne(1), 0.3, priors(wide, 2)...), regression(400, 1, label, steady)}
	p.quadrature([2]float64{-25, 25}, [2]float64{-25, 25}).require(t, p.sample(t))
}

// Most of these steps only reweight, and some resample: log Z must hold across both.
func TestBernoulliMatchesTheBetaLawAtEveryStep(t *testing.T) {
	const alpha = 0.7
	p := problem{config(loss.Bernoulli(), alpha, tempered(prior.Beta(2, 3))), regression(300, 0, label, steady)}
	resampled, reweighted, ess := 0, 0, math.Inf(1)
	p.follow(t, 300, func(p problem, s *particles.Snapshot) {
		ones := floats.Sum(p.rows)
		law := distuv.Beta{Alpha: 2 + alpha*ones, Beta: 3 + alpha*(float64(len(p.rows))-ones)}
		want := answer{[]float64{law.Mean()}, []float64{law.StdDev()}, mathext.Lbeta(law.Alpha, law.Beta) - mathext.Lbeta(2, 3)}
		want.require(t, s)
		if math.Abs(s.LogZ-want.logZ) > 0.1 {
			t.Errorf("n = %d: log Z is %v, want %v", s.N, s.LogZ, want.logZ)
		}
		if s.ESS > ess+500 {
			resampled++
		} else {
			reweighted++
		}
		ess = s.ESS
	})
	if resampled == 0 || reweighted == 0 {
		t.Errorf("%d steps resampled and %d did not; want both kinds", resampled, reweighted)
	}
}

func TestBundledTrialsCountAsThatManyRows(t *testing.T) {
	s := problem{config(loss.Binomial(), 1, prior.Beta(1, 1)), []float64{30, 1000, 0, 5, 2e4, 1e6}}.sample(t)
	law := distuv.Beta{Alpha: 1 + 20030, Beta: 1 + 1001005 - 20030}
	answer{[]float64{law.Mean()}, []float64{law.StdDev()}, mathext.Lbeta(law.Alpha, law.Beta)}.require(t, s)
	if s.N != 1001005 {
		t.Errorf("N is %d", s.N)
	}
}

func TestPoissonMatchesTheGammaLaw(t *testing.T) {
	rows := regression(20000, 0, count, steady)
	s := problem{config(loss.Poisson(), 0.5, prior.Gamma(0.001, 0.001)), rows}.sample(t)
	law := distuv.Gamma{Alpha: 0.001 + 0.5*floats.Sum(rows), Beta: 0.001 + 0.5*20000}
	lgamma := func(x float64) float64 { v, _ := math.Lgamma(x); return v }
	logZ := 0.001*math.Log(0.001) - lgamma(0.001) + lgamma(law.Alpha) - law.Alpha*math.Log(law.Beta)
	for _, y := range rows {
		logZ -= 0.5 * lgamma(y+1)
	}
	answer{[]float64{law.Mean()}, []float64{law.StdDev()}, logZ}.require(t, s)
}

func TestHypothesesAreWeightedExactly(t *testing.T) {
	set := []particles.Hypothesis{{Theta: []float64{0.2}, Prior: 2}, {Theta: []float64{0.55}, Prior: 1}, {Theta: []float64{0.6}, Prior: 1}}
	rows := regression(500, 0, label, steady)
	s := problem{particles.Config{Loss: loss.Bernoulli(), Hypotheses: set, Alpha: 0.5}, rows}.sample(t)
	ones, logW := floats.Sum(rows), make([]float64, len(set))
	for i, h := range set {
		logW[i] = math.Log(h.Prior/4) + 0.5*(ones*math.Log(h.Theta[0])+(500-ones)*math.Log(1-h.Theta[0]))
	}
	logZ := floats.LogSumExp(logW)
	if len(s.Weights) != len(set) || math.Abs(s.LogZ-logZ) > 1e-9 {
		t.Fatalf("%d weights and log Z %v, want %v", len(s.Weights), s.LogZ, logZ)
	}
	for i, got := range s.Weights {
		if math.Abs(math.Log(got)-(logW[i]-logZ)) > 1e-9 {
			t.Errorf("weight %d is %v, want %v", i, got, math.Exp(logW[i]-logZ))
		}
	}
}

// Simulation-based calibration: if θ comes from the prior and the rows from θ, then
// at α = 1 the posterior probability below θ is uniform.
func TestRanksOfTheTruthAreUniform(t *testing.T) {
	narrow, scale := prior.Normal(0, 1), prior.LogNormal(0, 0.5)
	line := func(y response) func(*rand.Rand, []float64) []float64 {
		return func(rng *rand.Rand, theta []float64) []float64 {
			x := rng.NormFloat64()
			eta := theta[0] + theta[1]*x
			if len(theta) == 3 {
				return []float64{eta + theta[2]*y(rng, 0), x}
			}
			return []float64{y(rng, eta), x}
		}
	}
	one := func(y func(*rand.Rand, []float64) float64) func(*rand.Rand, []float64) []float64 {
		return func(rng *rand.Rand, theta []float64) []float64 { return []float64{y(rng, theta)} }
	}
	for name, c := range map[string]struct {
		particles.Config
		row func(*rand.Rand, []float64) []float64
	}{
		"bernoulli":          {config(loss.Bernoulli(), 1, prior.Beta(2, 2)), one(func(r *rand.Rand, p []float64) float64 { return label(r, math.Log(p[0]/(1-p[0]))) })},
		"poisson":            {config(loss.Poisson(), 1, prior.Gamma(2, 1)), one(func(r *rand.Rand, p []float64) float64 { return count(r, math.Log(p[0])) })},
		"normal":             {config(loss.Normal(), 1, narrow, scale), one(func(r *rand.Rand, p []float64) float64 { return p[0] + p[1]*r.NormFloat64() })},
		"linear":             {config(loss.Linear(1), 1, narrow, prior.Laplace(0, 1), scale), line(noisy)},
		"student":            {config(loss.Student(1, 4), 1, narrow, narrow, scale), line(heavyTailed)},
		"logistic":           {config(loss.Logistic(1), 1, narrow, narrow), line(label)},
		"poisson-regression": {config(loss.PoissonRegression(1), 1, narrow, prior.Normal(0, 0.5)), line(count)},
	} {
		t.Run(name, func(t *testing.T) {
			runs, n := 150, 24
			if c.Particles = 256; *long {
				runs, n, c.Particles = 1000, 1000, 1024
			}
			rng, ranks := newRand(), make([][]float64, len(c.Priors))
			for run := range runs {
				var truth, rows []float64
				for _, p := range c.Priors {
					truth = append(truth, p.Quantile(rng.Float64()))
				}
				for range n {
					rows = append(rows, c.row(rng, truth)...)
				}
				c.Seed = uint64(run)
				s := problem{c.Config, rows}.sample(t)
				for j, values := range s.Theta {
					below := 0.0
					for i, v := range values {
						if v < truth[j] {
							below += s.Weights[i]
						}
					}
					ranks[j] = append(ranks[j], below)
				}
			}
			for j, r := range ranks {
				slices.Sort(r)
				gap := 0.0
				for i, rank := range r {
					gap = max(gap, math.Abs(rank-(float64(i)+0.5)/float64(runs)))
				}
				if gap*math.Sqrt(float64(runs)) > 1.95 { // Kolmogorov's tail at 1.95 is 0.001
					t.Errorf("parameter %d: ranks are %.3f from uniform", j, gap)
				}
			}
		})
	}
}

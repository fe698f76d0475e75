package particles_test

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

func TestWideRegressionsAreFoldedAndMatchImportanceSampling(t *testing.T) {
	for name, p := range map[string]problem{
		"logistic":               {config(loss.Logistic(31), 1, priors(prior.Cauchy(0, 2.5), 32)...), regression(9000, 31, label, steady)},
		"logistic, a shift":      {config(loss.Logistic(15), 1, priors(wide, 16)...), regression(20_000, 15, label, levelShift)},
		"counts, fading":         {fading(config(loss.PoissonRegression(13), 1, priors(wide, 14)...), 1000, false), regression(20_000, 13, count, seasonal)},
		"student":                {config(loss.Student(16, 4), 1, priors(wide, 17, prior.HalfCauchy(1))...), regression(8000, 16, heavyTailed, steady)},
		"a positive coefficient": {config(loss.Logistic(11), 1, slices.Insert(priors(wide, 11), 1, prior.HalfCauchy(1))...), regression(20_000, 11, label, steady)},
		"quantile":               {config(loss.Quantile(11, 0.9), 2, priors(wide, 12)...), regression(20_000, 11, noisy, steady)},
	} {
		t.Run(name, func(t *testing.T) {
			p.follow(t, 2, func(p problem, s *particles.Snapshot) {
				if p.importance(t, s).require(t, s); s.Mode != particles.Folded || len(s.Weights) != 2048 {
					t.Errorf("n = %d: %s, with %d particles", s.N, s.Mode, len(s.Weights))
				}
			})
		})
	}
}

// Cauchy priors rule out exact draws, and with so few rows the sd's mode is far from its mean.
func TestAWideLinearModelMatchesImportanceSampling(t *testing.T) {
	p := problem{config(loss.Linear(30), 1, priors(prior.Cauchy(0, 2.5), 31, prior.HalfCauchy(1))...), regression(400, 30, noisy, steady)}
	p.follow(t, 3, func(p problem, s *particles.Snapshot) { p.importance(t, s).require(t, s) })
}

// With as many rows as coefficients and priors this wide, the rows say nothing of the sd, which keeps its own prior.
func TestAFunnelKeepsItsNeck(t *testing.T) {
	const features = 19
	law := prior.HalfCauchy(1)
	for name, l := range map[string]loss.Loss{"linear": loss.Linear(features), "student": loss.Student(features, 30)} {
		s := problem{config(l, 1, priors(prior.Cauchy(0, 1e5), features+1, law)...), regression(features+1, features, noisy, steady)}.sample(t)
		got := s.Summary(features + 1)
		for share, x := range map[float64]float64{0.05: got.Q05, 0.5: got.Q50, 0.95: got.Q95} {
			if math.Abs(law.CDF(x)-share) > 5*math.Sqrt(share*(1-share)/1024) {
				t.Errorf("%s: %.3f of the posterior lies below its %v quantile; flags %v", name, law.CDF(x), share, s.Flags)
			}
		}
	}
}

// Under squares and normal priors the posterior is normal, with precision XᵀX + I.
func TestAHundredParametersAreFoldedStoredAndRight(t *testing.T) {
	const n, d = 5000, 100
	p := problem{config(loss.Huber(d-1, 1e6), 1, priors(prior.Normal(0, 1), d)...), regression(n, d-1, noisy, steady)}
	post := start(t, p.Config)
	observe(t, post, p.rows[:n/2*d])
	post, err := particles.Restore(t.Context(), bytes.NewReader(save(t, post)), p.Config)
	if err != nil {
		t.Fatal(err)
	}
	observe(t, post, p.rows[n/2*d:])
	s := snapshot(t, post)

	x := mat.DenseCopyOf(mat.NewDense(n, d, p.rows))
	y := mat.VecDenseCopyOf(x.ColView(0))
	for i := range n {
		x.Set(i, 0, 1)
	}
	var precision, covariance mat.Dense
	var pull, mean mat.VecDense
	precision.Mul(x.T(), x)
	for j := range d {
		precision.Set(j, j, precision.At(j, j)+1)
	}
	if err := covariance.Inverse(&precision); err != nil {
		t.Fatal(err)
	}
	pull.MulVec(x.T(), y)
	mean.MulVec(&covariance, &pull)
	logDet, _ := mat.LogDet(&precision)
	want := answer{mean: mean.RawVector().Data, logZ: (mat.Dot(&pull, &mean) - mat.Dot(y, y) - logDet) / 2}
	for j := range d {
		want.sd = append(want.sd, math.Sqrt(covariance.At(j, j)))
	}
	if want.require(t, s); s.Mode != particles.Folded {
		t.Errorf("the mode is %s", s.Mode)
	}
}

// A level that has only zeros keeps its prior's tail beyond a wall. The other rows pin the intercept.
// The last level never comes, and keeps its whole prior.
func TestSeparatedLevelsKeepTheirTails(t *testing.T) {
	t.Run("by tempering", func(t *testing.T) { testSeparatedLevels(t, 10, prior.Cauchy(0, 2.5)) })
	t.Run("by leaps", func(t *testing.T) { testSeparatedLevels(t, 24, prior.Cauchy(0, 2.5)) })
	t.Run("from a wide prior", func(t *testing.T) { testSeparatedLevels(t, 18, prior.Cauchy(0, 50)) })
}

func testSeparatedLevels(t *testing.T, levels int, law prior.Prior) {
	const separated, each = 4, 200
	rng := newRand()
	p := problem{Config: config(loss.Logistic(levels), 1, priors(law, levels+1)...)}
	for i := range each * (levels + 4) {
		row, level := make([]float64, levels+1), i%(levels+4)
		if level < levels-1 {
			row[1+level] = 1
		}
		if level >= separated {
			row[0] = label(rng, -1)
		}
		p.rows = append(p.rows, row...)
	}
	s := p.sample(t)
	if !s.Trusted() {
		t.Errorf("flags %v", s.Flags)
	}
	intercept := s.Mean()[0]
	massBelow := func(x float64) (mass float64) {
		for q := 0.5e-4; q < law.CDF(x); q += 1e-4 {
			mass += math.Pow(1+math.Exp(intercept+law.Quantile(q)), -each)
		}
		return mass
	}
	for _, j := range []int{1, 2, 3, separated, levels} {
		cdf, got := func(x float64) float64 { return massBelow(x) / massBelow(0) }, s.Summary(j)
		if j == levels {
			cdf = law.CDF
		}
		for share, x := range map[float64]float64{0.05: got.Q05, 0.5: got.Q50, 0.95: got.Q95} {
			if mass := cdf(x); math.Abs(mass-share) > 5*math.Sqrt(share*(1-share)/1024) {
				t.Errorf("level %d: %.3f of the posterior lies below its %v quantile", j, mass, share)
			}
		}
	}
}

func TestAZeroOneLossMixesOnALongStream(t *testing.T) {
	p := problem{config(loss.ZeroOne(2), 0.05, priors(prior.Laplace(0, 2), 3)...), regression(20_000, 2, label, steady)}
	s := p.sample(t)
	// The loss ignores the length of θ, so under these priors ‖θ‖₁ is Gamma(3), with scale 2.
	length := 0.0
	for _, values := range s.Theta {
		for i, x := range values {
			length += s.Weights[i] * math.Abs(x)
		}
	}
	if !s.Trusted() || math.Abs(length-6) > 0.15*2*math.Sqrt(3) {
		t.Errorf("flags %v, and a mean length of %.2f, want 6", s.Flags, length)
	}
}

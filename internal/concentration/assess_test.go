package concentration

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"example.com/gibbs/internal/wire"
	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

func TestAKnownLawGivesTheClosedForms(t *testing.T) {
	const n, alpha, eps, priorSD = 200, 0.5, 0.004, 3.0
	rows := draw(1, n, gaussian(1))
	cfg := squared(alpha, 0)
	cfg.Loss = loss.FuncWithFacts(loss.Facts{Parameters: 1, Fields: 1, Convex: true, LogLikelihood: true},
		func(theta, x []float64) float64 { return (x[0] - theta[0]) * (x[0] - theta[0]) / 2 })
	r := assess(t, Config{Rho: alpha, Epsilon: []float64{eps, 2}, Law: squaredLaw(1), Margin: 1e-9}, snapshot(t, cfg, rows))

	v := 1 / (1/(priorSD*priorSD) + alpha*n)
	m := alpha * floats.Sum(rows) * v
	post, before := distuv.Normal{Mu: m, Sigma: math.Sqrt(v)}, distuv.Normal{Sigma: priorSD}
	beyond := func(law distuv.Normal, x float64) float64 { return law.CDF(-x) + law.Survival(x) }
	gain, budget := math.Log(priorSD/post.Sigma)-m*m/(2*v), math.Log(20)
	shared := budget + math.Ln2 // The anchors have the other half.

	near(t, "mean divergence", float64(r.Divergence.Mean), (v+m*m)/4, 0.1*(v+m*m)/4)
	near(t, "mass outside", float64(r.Balls[0].MassOutside), beyond(post, math.Sqrt(4*eps)), 0.04)
	near(t, "mean bound", r.Bounds[wire.MeanDivergence].Value*alpha*n, gain+shared, 0.15)
	near(t, "radius", r.Bounds[wire.Radius].Value*alpha*n, gain+shared+budget, 0.15)
	near(t, "complexity", r.Bounds[wire.ZhangDivergence].Value*n/4, math.Log(priorSD/post.Sigma), 0.2)
	rate := r.Bounds[wire.ZhangRate].Value
	near(t, "rate", n*rate, -math.Log(1-beyond(before, math.Sqrt(2*rate))), 0.01)
	for _, ball := range r.Balls {
		e, logs := ball.Epsilon, ball.LogBounds
		entropy, logBall := math.Log(beyond(before, math.Sqrt(4*e))), math.Log(1-beyond(before, math.Sqrt(e/(1+alpha/2))))
		near(t, "exponential", logs[wire.Exponential].Value, gain+shared-alpha*n*e, 0.15)
		near(t, "prior factor", logs[wire.PriorFactor].Value-logs[wire.Exponential].Value, entropy-math.Ln2, 0.1)
		near(t, "separation", logs[wire.Separation].Value, logs[wire.PriorFactor].Value, 1e-9)
		near(t, "separation prior", logs[wire.SeparationPrior].Value, entropy-logBall-alpha*n*e/2+3*(budget+math.Ln2), 0.1)
	}

	// Without the law, the estimates come close to the same values.
	estimate := assess(t, Config{Rho: alpha, Epsilon: []float64{eps}}, snapshot(t, cfg, rows))
	near(t, "estimated rate", estimate.Bounds[wire.ZhangRate].Value, rate, 0.05*rate)
	near(t, "estimated complexity", estimate.Bounds[wire.ZhangDivergence].Value*n/4, math.Log(priorSD/post.Sigma)+1.0/6, 0.2)
	near(t, "estimated separation prior", estimate.Balls[0].LogBounds[wire.SeparationPrior].Value, r.Balls[0].LogBounds[wire.SeparationPrior].Value, 0.2)
}

// Here d is 1e-5, and the sample's mean loss difference alone would be off by 20 times that.
func TestDivergencesAreEstimatedFarBelowTheSamplesNoise(t *testing.T) {
	s := snapshot(t, squared(1), draw(2, 50_000, gaussian(1)))
	r := assess(t, Config{Rho: 0.5, Epsilon: []float64{1e-5}}, s)
	d, mean := make([]float64, len(s.Weights)), s.Mean()[0]
	for i, theta := range s.Theta[0] {
		d[i] = (theta - mean) * (theta - mean) / 4
	}
	want := floats.Dot(d, s.Weights)
	near(t, "mean", float64(r.Divergence.Mean), want, 0.1*want)
	want = particles.Quantiles(d, s.Weights, 0.99)[0]
	near(t, "q99", float64(r.Divergence.Q99), want, 0.15*want)
	near(t, "mass outside", float64(r.Balls[0].MassOutside), cloud{weights: s.Weights}.outside(d, 1e-5), 0.03)
	for _, ball := range r.ShrinkingBalls {
		near(t, "radius", ball.Epsilon, ball.Fraction*r.Bounds[wire.Radius].Value, 0)
		near(t, "mass outside a shrinking ball", float64(ball.MassOutside), cloud{weights: s.Weights}.outside(d, ball.Epsilon), 0.05)
	}
	if last := r.ShrinkingBalls[len(r.ShrinkingBalls)-1]; last.MassOutside < 0.1 {
		t.Errorf("the smallest ball has only %v outside", last.MassOutside)
	}
}

func TestThinningKeepsTheDivergences(t *testing.T) {
	for _, k := range []int{0, 7, 31} {
		s := snapshot(t, logistic(k, 1), draw(3, 1500, labelled(k)))
		a := newAssessment(s, Config{})
		a.takeSample()
		a.locate()
		near(t, "weight", floats.Sum(a.thinned.weights), 1, 1e-9)
		all, few := a.divergences(a.posterior, 0.5), a.divergences(a.thinned, 0.5)
		mean := floats.Dot(all, a.posterior.weights)
		near(t, "mean", floats.Dot(few, a.thinned.weights), mean, 0.01*mean)
		for level, tolerance := range map[float64]float64{0.5: 0.025, 0.9: 0.015, 0.99: 0.005} {
			eps := particles.Quantiles(all, a.posterior.weights, level)[0]
			near(t, fmt.Sprint("mass beyond the quantile ", level), a.thinned.outside(few, eps), 1-level, tolerance)
		}
	}
}

func TestAwkwardSnapshots(t *testing.T) {
	normal := particles.Config{Loss: loss.Normal(), Priors: []prior.Prior{prior.Normal(0, 10), prior.HalfCauchy(5)}}
	rate := particles.Config{Loss: loss.Bernoulli(), Priors: priors(prior.Beta(1, 1), 1), Alpha: 1}
	impossible, sure, timed, walls, panics, twins := rate, rate, median(0), median(1), median(1, 50), logistic(2, 1)
	impossible.Reference = []float64{0}
	sure.Priors, sure.Hypotheses = nil, []particles.Hypothesis{{Theta: []float64{0}, Prior: 1}, {Theta: []float64{0.5}, Prior: 1}}
	timed.Timed, timed.HalfLife = true, 1
	walls.Loss = loss.Func(1, 1, func(theta, x []float64) float64 {
		return theta[0]/100 - math.Log(indicator(x[0] < theta[0]))
	})
	panics.Loss = loss.Func(1, 1, func(theta, x []float64) float64 { return math.Abs(x[0] - theta[0]) })
	twins.Priors = priors(prior.Normal(0, 1e8), 3)
	noise := draw(8, 200, gaussian(1))
	for name, s := range map[string]*particles.Snapshot{
		"one row":              snapshot(t, median(0), []float64{3}),
		"one row, no minimum":  snapshot(t, normal, []float64{3}),
		"constant rows":        snapshot(t, median(0, 3), slices.Repeat([]float64{3}, 3000)),
		"all zeros":            snapshot(t, rate, make([]float64, 3000)),
		"a huge outlier":       snapshot(t, median(0, 0), append(slices.Clone(noise), 1e150)),
		"infinite losses":      snapshot(t, walls, noise),
		"ruled-out hypothesis": snapshot(t, sure, []float64{0, 1, 0}),
		"impossible reference": snapshot(t, impossible, []float64{0, 1, 0}),
		"all but one row gone": snapshot(t, timed, []float64{1, 0, 2, 1, 3, 1e6}),
		"fewer rows than θ":    snapshot(t, logistic(7, 0), draw(8, 3, labelled(7))),
		"duplicate features": snapshot(t, twins, draw(8, 200, func(rng *rand.Rand, i int) []float64 {
			row := labelled(1)(rng, i)
			return append(row, row[1])
		})),
		"a loss that panics": edited(snapshot(t, panics, noise), func(s *particles.Snapshot) {
			s.Config.Loss = loss.Func(1, 1, func(theta, x []float64) float64 { return x[int(theta[0]+3)] })
		}),
	} {
		r := assess(t, Config{}, s)
		first, err := json.Marshal(r)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if again, _ := json.Marshal(assess(t, Config{}, s)); string(again) != string(first) {
			t.Errorf("%s: two assessments differ:\n%s\n%s", name, first, again)
		}
		if !(0 < r.Rho && r.Rho <= s.Alpha) || r.N != s.N || slices.Contains(r.Flags, wire.DependentRows) {
			t.Errorf("%s: %s", name, first)
		}
		for _, ball := range r.Balls {
			if !(0 <= ball.MassOutside && ball.MassOutside <= 1) {
				t.Errorf("%s: the mass outside is %v", name, ball.MassOutside)
			}
		}
		switch name {
		case "impossible reference":
			if !slices.Contains(r.Flags, wire.ReferenceBeaten) || r.Balls[0].MassOutside != 0 {
				t.Errorf("%s: %s", name, first)
			}
		case "a loss that panics":
		default:
			if r.Bounds[wire.Radius].Value <= 0 || !r.Divergence.Mean.Defined() {
				t.Errorf("%s: %s", name, first)
			}
		}
	}
}

func TestNoRows(t *testing.T) {
	r := assess(t, Config{}, snapshot(t, median(0, 1), nil))
	if _, err := json.Marshal(r); err != nil || len(r.Balls)+len(r.Bounds)+len(r.Flags) > 0 || r.Centre != wire.Pinned {
		t.Errorf("got %+v, %v; want an empty report", r, err)
	}
}

func TestTwoModesAreMeasuredFromOneOfThem(t *testing.T) {
	cfg := squared(1)
	cfg.Loss = loss.Func(1, 1, func(a, y []float64) float64 { return (y[0] - a[0]*a[0]) * (y[0] - a[0]*a[0]) / 2 })
	rows := draw(9, 200, func(rng *rand.Rand, _ int) []float64 { return []float64{4 + rng.NormFloat64()} })
	r := assess(t, Config{Rho: 0.5}, snapshot(t, cfg, rows))
	near(t, "mean divergence × 4n", float64(r.Divergence.Mean)*800, 1, 0.3)
	if len(r.Flags) > 0 {
		t.Errorf("flags %v", r.Flags)
	}
}

func TestBadConfigsNameTheSetting(t *testing.T) {
	for want, cfg := range map[string]Config{
		"epsilon is 0":    {Epsilon: []float64{0}},
		"epsilon is NaN":  {Epsilon: []float64{math.NaN()}},
		"lists 0.1 twice": {Epsilon: []float64{0.1, 0.2, 0.1}},
		"the limit is 32": {Epsilon: make([]float64, 33)},
		"rho is -1":       {Rho: -1},
		"confidence is 1": {Confidence: 1},
		"margin is +Inf":  {Margin: math.Inf(1)},
		"Lipschitz":       {Lipschitz: -1},
		"no Divergence":   {Law: &Law{}},
	} {
		if _, err := New(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func BenchmarkAssess(b *testing.B) {
	const n = 10_000
	rate := particles.Config{Loss: loss.Bernoulli(), Priors: priors(prior.Beta(1, 1), 1)}
	for _, c := range []struct {
		name    string
		cfg     Config
		sampler particles.Config
		rows    []float64
	}{
		{"quantile/n=100", Config{}, median(0), draw(1, 100, gaussian(1))},
		{"quantile", Config{}, median(0), draw(1, n, gaussian(1))},
		{"bernoulli", Config{}, rate, draw(1, n, coin(0.3))},
		{"law", Config{Law: squaredLaw(1)}, squared(0.5, 0), draw(1, n, gaussian(1))},
		{"logistic/d=8", Config{}, logistic(7, 0), draw(1, n, labelled(7))},
		{"logistic/d=32", Config{}, logistic(31, 0), draw(1, n, labelled(31))},
	} {
		b.Run(c.name, func(b *testing.B) {
			s := snapshot(b, c.sampler, c.rows)
			b.ReportAllocs()
			for b.Loop() {
				assess(b, c.cfg, s)
			}
		})
	}
}

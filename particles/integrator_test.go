package particles_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat/distuv"

	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// tempered returns the same law as one of no known family, whose posterior is never found by quadrature.
func tempered(p prior.Prior) prior.Prior {
	low, high := p.Support()
	return prior.New(p.Distribution, low, high)
}

// requireLaw checks a snapshot of one parameter far more closely than random particles could pass.
func requireLaw(t *testing.T, s *particles.Snapshot, cdf func(float64) float64, logZ float64) {
	t.Helper()
	if math.Abs(s.LogZ-logZ) > 0.005 || !s.Trusted() {
		t.Errorf("n = %d: log Z is %v with flags %v, want %v", s.N, s.LogZ, s.Flags, logZ)
	}
	levels := []float64{0.001, 0.05, 0.25, 0.5, 0.75, 0.95, 0.999}
	for k, x := range particles.Quantiles(s.Theta[0], s.Weights, levels...) {
		if got := cdf(x); math.Abs(got-levels[k]) > 0.0005+0.01*min(levels[k], 1-levels[k]) {
			t.Errorf("n = %d: the quantile at %v is %v, below which lies %v", s.N, levels[k], x, got)
		}
	}
}

func TestQuadratureGivesTheBetaLaw(t *testing.T) {
	for name, c := range map[string]struct {
		a, b float64
		rows []float64
	}{
		"a few rows":     {1, 1, []float64{0, 1, 1, 1, 0, 1, 0, 1}},
		"no success":     {0.5, 0.5, []float64{0, 10, 0, 1e6}},
		"a spiked prior": {0.1, 1, []float64{0, 3, 1, 2}},
		"a leap":         {2, 3, []float64{1, 1e3, 9e11, 1e12}},
	} {
		t.Run(name, func(t *testing.T) {
			post, law := start(t, config(loss.Binomial(), 1, prior.Beta(c.a, c.b))), distuv.Beta{Alpha: c.a, Beta: c.b}
			requireLaw(t, snapshot(t, post), law.CDF, 0)
			for row := range slices.Chunk(c.rows, 2) {
				observe(t, post, row)
				law.Alpha, law.Beta = law.Alpha+row[0], law.Beta+row[1]-row[0]
				cdf := law.CDF
				if min(law.Alpha, law.Beta) > 1e9 {
					cdf = distuv.Normal{Mu: law.Mean(), Sigma: law.StdDev()}.CDF
				}
				requireLaw(t, snapshot(t, post), cdf, mathext.Lbeta(law.Alpha, law.Beta)-mathext.Lbeta(c.a, c.b))
			}
		})
	}
}

func TestQuadratureMatchesAFineSum(t *testing.T) {
	const steps = 100_000
	for name, c := range map[string]struct {
		tau, alpha float64
		law        prior.Prior
		rows       []float64
		low, high  float64
	}{
		"one row":             {0.9, 1, prior.Cauchy(0, 1000), []float64{50}, 20, 300},
		"a far percentile":    {0.99, 2, prior.Cauchy(0, 1000), normals(60, 100, 5), 90, 140},
		"a median in a gap":   {0.5, 1, wide, append(normals(30, 0, 1), normals(30, 30, 1)...), -5, 35},
		"an atom":             {0.5, 5, wide, slices.Repeat([]float64{3}, 40), 2.7, 3.3},
		"far from the prior":  {0.5, 1e3, prior.Cauchy(0, 1), normals(20, 1e6, 0.01), 1e6 - 0.05, 1e6 + 0.05},
		"two peaks":           {0.5, 0.008, prior.Cauchy(0, 1), normals(2, 1000, 1), -1000, 2500},
		"a bounded parameter": {0.5, 1, prior.Uniform(0, 1), normals(20, 1.5, 1), 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			h, sums := (c.high-c.low)/steps, make([]float64, steps+1)
			for i := range steps {
				x, total := c.low+h*(float64(i)+0.5), 0.0
				for _, y := range c.rows {
					total += max(c.tau*(y-x), (c.tau-1)*(y-x))
				}
				sums[i+1] = sums[i] + h*math.Exp(c.law.LogProb(x)-c.alpha*total)
			}
			cdf := func(x float64) float64 { return sums[min(max(int((x-c.low)/h+0.5), 0), steps)] / sums[steps] }
			requireLaw(t, problem{config(loss.Quantile(0, c.tau), c.alpha, c.law), c.rows}.sample(t), cdf, math.Log(sums[steps]))
		})
	}
}

func TestACloudThatCanBeMadeAgainIsNotSaved(t *testing.T) {
	p := problem{config(loss.Bernoulli(), 0, prior.Beta(1, 1)), regression(60, 0, label, steady)}
	post := start(t, p.Config)
	observe(t, post, p.rows[:30])
	saved := save(t, post)
	if len(saved) > 800 {
		t.Errorf("30 rows take %d bytes", len(saved))
	}
	restored := restore(t, saved, p.Config)
	observe(t, restored, p.rows[30:])
	requireIdentical(t, snapshot(t, restored), p.sample(t))
}

func TestAlphaDoesNotRunAwayOnAnAtom(t *testing.T) {
	rows := regression(30_000, 0, count, func(float64) float64 { return math.Log(5) })
	for part := range slices.Chunk(rows, 600) {
		if s := (problem{config(loss.Quantile(0, 0.5), 0, prior.Cauchy(0, 1000)), part}).sample(t); s.Alpha > 100 {
			t.Errorf("α is %v, for whole numbers: %+v", s.Alpha, s.Summary(0))
		}
	}
}

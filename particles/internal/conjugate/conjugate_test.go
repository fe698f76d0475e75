package conjugate_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"example.com/gibbs/particles/internal/conjugate"
	"example.com/gibbs/particles/internal/leaftest"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// draw returns a cloud from the α-posterior of some rows. Its last coordinate is the log of the sd.
func draw(w *work.Space, rng *rand.Rand, l loss.Loss, priors []prior.Prior, values []float64, alpha float64) (*smc.Cloud, error) {
	o, c := leaftest.Objective(l, 0, false), smc.NewCloud(4096, len(priors))
	statistic := o.Summarise(w, loss.Rows{Values: values, Stride: o.Stride})
	return &c, conjugate.New(l, priors).Draw(w, rng, &c, statistic, alpha)
}

// requireLaw is the Kolmogorov–Smirnov test, at a level of about 1e-5.
func requireLaw(t *testing.T, what string, draws []float64, cdf func(float64) float64) {
	t.Helper()
	n, worst := float64(len(draws)), 0.0
	for i, x := range slices.Sorted(slices.Values(draws)) {
		worst = max(worst, math.Abs(cdf(x)-(float64(i)+0.5)/n))
	}
	leaftest.Near(t, what+": distance between the CDFs", worst, 0, 2.5/math.Sqrt(n))
}

// Under vague normal priors on the p coefficients and the prior 1/s on the sd, the posterior is normal-inverse-gamma:
// s² is InvGamma(ν/2, α·RSS/2) with ν = αn − p, and β given s is N(β̂, s²·(αXᵀX)⁻¹), so that each βⱼ is Student-t.
func TestDrawsMatchTheNormalInverseGamma(t *testing.T) {
	const p, vague = 3, 1e6
	priors := append(slices.Repeat([]prior.Prior{prior.Normal(0, vague)}, p), prior.LogNormal(0, vague))
	for _, c := range []struct {
		n     int
		alpha float64
	}{{8, 1}, {60, 0.25}, {20_000, 1}} {
		leaftest.Run(t, func(w *work.Space, rng *rand.Rand) {
			var values []float64
			x, y := mat.NewDense(c.n, p, nil), mat.NewVecDense(c.n, nil)
			for i := range c.n {
				a := rng.NormFloat64()
				b := 100 * (2 + a + 0.3*rng.NormFloat64())
				x.SetRow(i, []float64{1, a, b})
				y.SetVec(i, 5-2*a+0.01*b+3*rng.NormFloat64())
				values = append(values, y.AtVec(i), a, b)
			}
			cloud, err := draw(w, rng, loss.Linear(p-1), priors, values, c.alpha)
			var beta, residuals mat.VecDense
			var precision, covariance mat.Dense
			precision.Mul(x.T(), x)
			precision.Scale(c.alpha, &precision)
			if err := errors.Join(err, beta.SolveVec(x, y), covariance.Inverse(&precision)); err != nil {
				t.Fatal(err)
			}
			residuals.MulVec(x, &beta)
			residuals.SubVec(y, &residuals)
			weight := c.alpha * float64(c.n)
			variance := distuv.InverseGamma{Alpha: (weight - p) / 2, Beta: c.alpha * mat.Dot(&residuals, &residuals) / 2}

			requireLaw(t, "log sd", cloud.U.Parameter(p), func(u float64) float64 { return variance.CDF(math.Exp(2 * u)) })
			for j := range p {
				scale := math.Sqrt(variance.Beta / variance.Alpha * covariance.At(j, j))
				requireLaw(t, "coefficient", cloud.U.Parameter(j), distuv.StudentsT{Mu: beta.AtVec(j), Sigma: scale, Nu: 2 * variance.Alpha}.CDF)
			}
			leaftest.Near(t, "correlation", stat.Correlation(cloud.U.Parameter(1), cloud.U.Parameter(2), nil),
				covariance.At(1, 2)/math.Sqrt(covariance.At(1, 1)*covariance.At(2, 2)), 0.05)

			logGamma, _ := math.Lgamma(variance.Alpha)
			logPriors := -(p + 1) * math.Log(vague*math.Sqrt(2*math.Pi))
			logIntegral := -variance.Alpha*math.Log(2*math.Pi*variance.Beta) + logGamma - math.Ln2 - math.Log(mat.Det(&precision))/2
			leaftest.Near(t, "log Z", cloud.LogZ, logPriors+logIntegral, 0.01)
		})
	}
}

// With the sd pinned at 2, the mean's posterior is normal, and its precision is the prior's plus n/2².
func TestAnInformativePriorPullsTheMean(t *testing.T) {
	leaftest.Run(t, func(w *work.Space, rng *rand.Rand) {
		priors := []prior.Prior{prior.Normal(10, 0.5), prior.LogNormal(math.Ln2, 1e-4)}
		c, err := draw(w, rng, loss.Normal(), priors, []float64{1, 2, 3, 6}, 1)
		if err != nil {
			t.Fatal(err)
		}
		requireLaw(t, "mean", c.U.Parameter(0), distuv.Normal{Mu: (4*10 + 1*3) / 5.0, Sigma: 1 / math.Sqrt(4+1)}.CDF)
	})
}

func TestRowsThatAreFittedExactlyHaveNoPosterior(t *testing.T) {
	wide := prior.Normal(0, 10)
	leaftest.Run(t, func(w *work.Space, rng *rand.Rand) {
		line := []float64{1, 0, 3, 1, 5, 2, 7, 3, 9, 4, 11, 5} // y = 1 + 2x
		if _, err := draw(w, rng, loss.Linear(1), []prior.Prior{wide, wide, prior.HalfCauchy(1)}, line, 1); !errors.Is(err, conjugate.ErrImproper) {
			t.Errorf("got %v", err)
		}
	})
}

func TestOtherModelsAreNotConjugate(t *testing.T) {
	wide, sd := prior.Normal(0, 10), prior.HalfCauchy(1)
	for name, m := range map[string]*conjugate.Model{
		"another loss":        conjugate.New(loss.Student(0, 4), []prior.Prior{wide, sd}),
		"a Cauchy mean":       conjugate.New(loss.Normal(), []prior.Prior{prior.Cauchy(0, 1), sd}),
		"an sd of any sign":   conjugate.New(loss.Normal(), []prior.Prior{wide, wide}),
		"a set of hypotheses": conjugate.New(loss.Normal(), nil),
	} {
		if m != nil {
			t.Errorf("%s is taken to be conjugate", name)
		}
	}
}

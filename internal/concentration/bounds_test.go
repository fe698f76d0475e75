package concentration

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat/combin"
	"gonum.org/v1/gonum/stat/distuv"
)

func near(t *testing.T, name string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s = %v, want %v ± %v", name, got, want, tolerance)
	}
}

func TestBoundsByHand(t *testing.T) {
	// −log Z = 2 + 0.5·31 = 17.5, so −log Z − α·L(θ0) = 2.5, and the lead is 0.25·4 = 1.
	x := Terms{N: 100, Alpha: 0.5, Rho: 0.25, T: 3, KL: 2, Loss: 31, CentreLoss: 30, LowLoss: 26}
	const bennett, risk = 0.13610166675, 0.31 + 5.0/25
	for name, c := range map[string][2]float64{
		"mean":             {x.MeanDivergence(), 5.25 / 25},
		"exponential":      {x.Exponential(0.4), 6.5 - 10},
		"radius":           {x.Radius(math.Exp(-2)), 8.5 / 25},
		"prior factor":     {x.PriorFactor(0.4, math.Exp(-1)), -4.5},
		"e-value":          {x.LogEValue(0.5), -2.5},
		"separation":       {x.Separation(1, 0.4), 1 - 20 + 2.5 + 6},
		"separation prior": {x.SeparationPrior(1, 0.4, -2), 1 + 2 - 10 + 4*(3+math.Ln2)},
		"risk variance":    {x.RiskVariance(0.1), risk + bennett/10},
		"risk worst case":  {x.RiskWorstCase(), risk + bennett/4},
		"risk Hoeffding":   {x.RiskHoeffding(), risk + 1.0/32},
		"risk relative":    {x.RiskRelative(), risk / (1 - bennett)},
		"Zhang divergence": {x.ZhangDivergence(2), 3 / 18.75},
		"Zhang mass":       {x.ZhangMass(2, 4*math.Ln2), 0.06},
	} {
		near(t, name, c[0], c[1], 1e-9)
	}
	// 100·ε = −log ε at ε = W(100)/100.
	near(t, "rate", x.ZhangRate(math.Log), 0.0338563014, 1e-5)
	if x.Rho = 1.3; !math.IsInf(x.RiskRelative(), 1) {
		t.Errorf("wire.RiskRelative at ρ = 1.3 is %v, want +Inf", x.RiskRelative())
	}
}

// With the loss (x − θ)²/2 and standard normal rows and prior, all is in closed form.
func TestBoundsHoldAtEveryRowOfAnExactPosterior(t *testing.T) {
	const streams, alpha, rho = 1000, 1.0, 0.9
	failures := func(budget float64) (mean, radius int) {
		rng := rand.New(rand.NewPCG(1, 2))
		for range streams {
			var sum float64
			var meanFailed, radiusFailed bool
			for n := 1.0; n <= 200; n++ {
				sum += rng.NormFloat64()
				v := 1 / (1 + alpha*n)
				m := alpha * sum * v
				x := Terms{
					N: n, Alpha: alpha, Rho: rho, T: budget, KL: (v + m*m - 1 - math.Log(v)) / 2,
					Loss: n*(v+m*m)/2 - m*sum, LowLoss: -sum * sum / (2 * n),
				}
				post, edge := distuv.Normal{Mu: m, Sigma: math.Sqrt(v)}, math.Sqrt(2*max(0, x.Radius(0.5))/(1-rho))
				meanFailed = meanFailed || (1-rho)*(v+m*m)/2 > x.MeanDivergence()
				radiusFailed = radiusFailed || post.CDF(-edge)+post.Survival(edge) > 0.5
			}
			mean, radius = mean+int(indicator(meanFailed)), radius+int(indicator(radiusFailed))
		}
		return mean, radius
	}
	if mean, radius := failures(math.Log(20)); mean > streams/20 || radius > streams/20 {
		t.Errorf("at 95%%, the mean bound failed in %d streams and the radius in %d, of %d", mean, radius, streams)
	}
	if mean, radius := failures(0); mean <= streams/20 || radius <= streams/20 {
		t.Errorf("with no allowance for chance only %d and %d streams failed, so this test has no power", mean, radius)
	}
}

// The three losses of docs/monitor.md: 0 (the centre), δ, and one at divergence 2δ
// that varies with a fair coin. Every outcome is enumerated.
func TestThePrintedTheoremFailsAndTheCorrectedOnesHold(t *testing.T) {
	const n, delta, rho, swing, tiny = 25, 1.0, 0.5, 0.1, 1e-15
	budget := rho * n * delta * delta // The printed theorem's own exponent.
	entropy, logBall := CoverEntropy(rho, 0.5), math.Log(0.5)
	var printed, data, prior float64
	for heads := range n + 1 {
		chance := float64(combin.Binomial(n, heads)) / (1 << n)
		outer := 0.5 * math.Exp(-n*(2*delta+math.Log(math.Cosh(rho*swing))/rho)-swing*float64(2*heads-n))
		z := tiny + (0.5-tiny)*math.Exp(-n*delta) + outer
		logMass := math.Log(outer / z)
		x := Terms{N: n, Alpha: 1, Rho: rho, T: budget, KL: -math.Log(z)}
		printed += chance * indicator(logMass > entropy-logBall-n*delta)
		data += chance * indicator(logMass > x.Separation(entropy, 2*delta))
		prior += chance * indicator(logMass > x.SeparationPrior(entropy, 2*delta, logBall))
	}
	near(t, "chance that the printed bound fails", printed, 0.5, 1e-9)
	if allowed := math.Exp(-budget); data > allowed || prior > allowed {
		t.Errorf("the corrected bounds fail with chances %v and %v, want at most %v", data, prior, allowed)
	}
}

func TestEntropiesBoundTheirCovers(t *testing.T) {
	for _, a := range []float64{0.1, 0.5, 1} {
		near(t, "equal cells", CellsEntropy(a, 3, 0.6), CoverEntropy(a, 0.2, 0.2, 0.2), 1e-12)
		if uneven := CoverEntropy(a, 0.5, 0.09, 0.01); uneven > CellsEntropy(a, 3, 0.6)+1e-12 {
			t.Errorf("a = %v: uneven cells give %v, above the bound", a, uneven)
		}
		for _, side := range []float64{0.01, 1, 20} {
			law := distuv.Normal{Mu: 0.3, Sigma: 2}
			var masses []float64
			for x := -60.0; x < 60; x += side {
				masses = append(masses, law.CDF(x+side)-law.CDF(x))
			}
			exact, bound := 2*CoverEntropy(a, masses...), CubesEntropy(a, side, 2, 2)
			if bound < exact || side == 0.01 && bound > exact+0.4 {
				t.Errorf("a = %v, side %v: the cubes' bound is %v for a cover of %v", a, side, bound, exact)
			}
		}
	}
}

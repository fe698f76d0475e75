package main

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// The regressions have an intercept and one standard normal feature x.

// expect returns E f(x).
func expect(f func(x float64) float64) float64 {
	return quad.Fixed(func(x float64) float64 { return f(x) * distuv.UnitNormal.Prob(x) }, -12, 12, 200, nil, 0)
}

// sandwich returns the estimates' sds, given the mean curvature
// and the variance of the slope of the loss in its linear predictor.
func sandwich(curvature, variance func(x float64) float64) []float64 {
	moments := func(f func(float64) float64) *mat.Dense {
		power := func(p float64) float64 { return expect(func(x float64) float64 { return f(x) * math.Pow(x, p) }) }
		return mat.NewDense(2, 2, []float64{power(0), power(1), power(1), power(2)})
	}
	return sandwichSDs(moments(curvature), moments(variance))
}

// sandwichSDs returns the roots of the diagonal of H⁻¹VH⁻¹.
func sandwichSDs(h, v mat.Matrix) (sds []float64) {
	var inverse, cov mat.Dense
	if err := inverse.Inverse(h); err != nil {
		panic(err)
	}
	cov.Product(&inverse, v, &inverse)
	for j := range cov.RawMatrix().Rows {
		sds = append(sds, math.Sqrt(cov.At(j, j)))
	}
	return sds
}

func constant(c float64) func(float64) float64 { return func(float64) float64 { return c } }

// quantileRegression fits the 0.9 quantile of unit·(1 + 2x + normal noise).
func quantileRegression(unit float64) scenario {
	const tau = 0.9
	z, wide := distuv.UnitNormal.Quantile(tau), prior.Cauchy(0, 10*unit)
	return scenario{
		loss: loss.Quantile(1, tau), priors: []prior.Prior{wide, wide}, truth: []float64{unit * (1 + z), unit * 2},
		stream: independent(func(rng *rand.Rand) []float64 {
			x := rng.NormFloat64()
			return []float64{unit * (1 + 2*x + rng.NormFloat64()), x}
		}),
		sandwich: sandwich(constant(distuv.UnitNormal.Prob(z)/unit), constant(tau*(1-tau))),
	}
}

// overdispersedCounts fits a Poisson regression to counts of mean μ = exp(1 + x/2)
// and variance μ + μ²/2. Counts have no unit, so the feature takes it.
func overdispersedCounts(unit float64) scenario {
	mean := func(x float64) float64 { return math.Exp(1 + x/2) }
	sds := sandwich(mean, func(x float64) float64 { return mean(x) * (1 + mean(x)/2) })
	return scenario{
		loss: loss.PoissonRegression(1), priors: []prior.Prior{prior.Cauchy(0, 2.5), prior.Cauchy(0, 2.5/unit)},
		truth: []float64{1, 0.5 / unit}, sandwich: []float64{sds[0], sds[1] / unit},
		stream: independent(func(rng *rand.Rand) []float64 {
			x := rng.NormFloat64()
			rate := mean(x) * (rng.ExpFloat64() + rng.ExpFloat64()) / 2
			return []float64{distuv.Poisson{Lambda: rate, Src: rng}.Rand(), unit * x}
		}),
	}
}

// heteroscedastic fits a linear model, sd included, to unit·(1 + 2x + noise of variance 1 + x²).
func heteroscedastic(unit float64) scenario {
	variance := func(x float64) float64 { return unit * unit * (1 + x*x) }
	second := expect(variance)
	fourth := 3 * expect(func(x float64) float64 { return variance(x) * variance(x) })
	wide := prior.Cauchy(0, 10*unit)
	return scenario{
		loss: loss.Linear(1), priors: []prior.Prior{wide, wide, prior.HalfCauchy(10 * unit)},
		truth:    []float64{unit, 2 * unit, math.Sqrt(second)},
		sandwich: append(sandwich(constant(1), variance), math.Sqrt((fourth-second*second)/(4*second))),
		stream: independent(func(rng *rand.Rand) []float64 {
			x := rng.NormFloat64()
			return []float64{unit*(1+2*x) + math.Sqrt(variance(x))*rng.NormFloat64(), x}
		}),
	}
}

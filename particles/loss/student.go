package loss

import (
	"math"

	"example.com/gibbs/internal/vec"
)

// Student is the negative log-likelihood of regression with Student-t errors of
// df degrees of freedom. The last parameter, sd, is their scale. It panics
// unless df is positive.
func Student(features int, df float64) Loss {
	require(isPositive(df), "df is %v, want a positive number", df)
	facts := regressionFacts(features, Facts{LogLikelihood: true}).withScale()
	power := (df + 1) / 2
	return &regression{
		facts: facts,
		scale: &scale{width: math.Sqrt(df), constant: studentConstant(df)},
		each:  func(dst []float64, b block) { vec.Student(dst, b.eta, b.y, b.inverse, b.base, power) },
		sum:   func(acc []float64, b block) { sumStudent(acc, b, power) },
	}
}

// studentConstant is log(√(π·df)·Γ(df/2)/Γ((df + 1)/2)). For a large df the
// gamma terms would cancel, so it takes their series.
func studentConstant(df float64) float64 {
	if df > 1000 {
		return logSqrt2Pi + 1/(4*df) - 1/(24*df*df*df)
	}
	return math.Log(math.Pi*df)/2 + logGamma(df/2) - logGamma((df+1)/2)
}

// sumStudent takes one logarithm for the block, of Π (1 + z²), unless the power would
// magnify its rounding. Where the product overflows, it takes the block in quarters.
func sumStudent(acc []float64, b block, power float64) {
	if !b.suitsProduct() || power > 1000 {
		vec.AddStudent(acc, b.rows, b.eta, b.y, b.inverse, b.base, power, b.weight)
		return
	}
	var buf [Lanes]float64
	product := buf[:]
	vec.Fill(product, 1)
	vec.MulStudent(product, b.rows, b.eta, b.y, b.inverse)
	if !isPositive(vec.Sum(product)) {
		for from, step := 0, (b.rows+3)/4; from < b.rows; from += step {
			sumStudent(acc, b.slice(from, min(from+step, b.rows)), power)
		}
		return
	}
	vec.Log(product, product)
	vec.AddScaled(acc, product, power)
	vec.AddScaled(acc, b.base, float64(b.rows))
}

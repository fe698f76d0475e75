package loss

import (
	"math"

	"example.com/gibbs/internal/vec"
)

// Poisson is the negative log-likelihood of a count, rate − y·log rate + log y!.
// It is [Sufficient].
func Poisson() Loss {
	return &poisson{separable{
		facts:     Facts{Parameters: 1, Fields: 1, Convex: true, Finite: true, LogLikelihood: true, Unitless: true},
		terms:     3,
		statistic: func(row []float64) (float64, float64, float64) { return 1, row[0], logFactorial(row[0]) },
		coefficients: func(c Points, rate []float64) {
			copy(c.Parameter(0), rate)
			minusLog(c.Parameter(1), rate)
			vec.Fill(c.Parameter(2), 1)
		},
	}}
}

type poisson struct{ separable }

func (*poisson) Check(row []float64) error { return checkCount("target", row[0]) }

func (*poisson) Minimum(stat []float64) float64 {
	return stat[1] - timesLogShare(stat[1], stat[0]) + stat[2]
}

var logFactorials = func() (table [1024]float64) {
	for n := range table {
		table[n] = logGamma(float64(n) + 1)
	}
	return table
}()

func logFactorial(count float64) float64 {
	if count >= 0 && count < float64(len(logFactorials)) {
		return logFactorials[int(count)]
	}
	return logGamma(count + 1)
}

func logGamma(x float64) float64 {
	y, _ := math.Lgamma(x)
	return y
}

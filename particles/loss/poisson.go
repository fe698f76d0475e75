package loss

import (
	"math"

	"example.com/gibbs/internal/vec"
)

// Poisson is the negative log-likelihood of a count, rate − y·log rate + log y!.
// It is [Sufficient].
func Poisson() Loss { return newPoisson(1, func([]float64) float64 { return 1 }) }

// PoissonExposure is [Poisson] for rows of (count, exposure). The count's mean is exposure·rate.
func PoissonExposure() Loss { return newPoisson(2, func(row []float64) float64 { return row[1] }) }

func newPoisson(fields int, exposure func(row []float64) float64) *poisson {
	return &poisson{separable{
		facts: Facts{Parameters: 1, Fields: fields, Convex: true, Finite: true, LogLikelihood: true, Unitless: true},
		terms: 3,
		statistic: func(row []float64) (float64, float64, float64) {
			e := exposure(row)
			return e, row[0], poissonConstant(row[0], e)
		},
		coefficients: func(c Points, rate []float64) {
			copy(c.Parameter(0), rate)
			minusLog(c.Parameter(1), rate)
			vec.Fill(c.Parameter(2), 1)
		},
	}, exposure}
}

type poisson struct {
	separable
	exposure func(row []float64) float64
}

func (l *poisson) Check(row []float64) error { return checkExposure(row[0], l.exposure(row)) }

// poissonConstant is log y! − y·log exposure.
func poissonConstant(y, exposure float64) float64 {
	if y == 0 || exposure == 1 {
		return logFactorial(y)
	}
	return logFactorial(y) - y*math.Log(exposure)
}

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

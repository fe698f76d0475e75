package loss

import "example.com/gibbs/internal/vec"

// Bernoulli is the negative log-likelihood of a target that is 1 with
// probability p, and otherwise 0. It is [Sufficient].
func Bernoulli() Loss {
	return newBernoulli(1, func(row []float64) (successes, failures, _ float64) { return row[0], 1 - row[0], 0 })
}

// Binomial reads rows of (successes, trials). Its loss is that of so many
// [Bernoulli] rows, with no binomial coefficient. It is a [Bundler].
func Binomial() Loss {
	return binomial{newBernoulli(2, func(row []float64) (successes, failures, _ float64) { return row[0], row[1] - row[0], 0 })}
}

type bernoulli struct{ separable }

func newBernoulli(fields int, outcomes func(row []float64) (successes, failures, _ float64)) *bernoulli {
	return &bernoulli{separable{
		facts:     Facts{Parameters: 1, Fields: fields, Convex: true, Finite: true, LogLikelihood: true, Unitless: true},
		terms:     2,
		statistic: outcomes,
		coefficients: func(c Points, p []float64) {
			minusLog(c.Parameter(0), p)
			failure := c.Parameter(1)
			vec.Affine(failure, p, -1, 0)
			vec.Log1p(failure, failure)
			vec.Affine(failure, failure, -1, 0)
		},
	}}
}

func (*bernoulli) Check(row []float64) error { return checkLabel(row[0]) }

func (*bernoulli) Minimum(stat []float64) float64 {
	trials := stat[0] + stat[1]
	return -timesLogShare(stat[0], trials) - timesLogShare(stat[1], trials)
}

type binomial struct{ *bernoulli }

func (binomial) Check(row []float64) error { return checkTrials(row[0], row[1]) }

func (binomial) Count(row []float64) float64 { return row[1] }

func (binomial) Unbundle(rows Rows) Rows { return singleTrials(rows, 2) }

// singleTrials splits rows of so many fields, from the successes to the trials, into a weighted failure and a weighted success.
func singleTrials(rows Rows, fields int) Rows {
	single := Rows{Stride: fields}
	for r := range rows.Len() {
		row := rows.Row(r)
		for outcome, count := range [...]float64{row[fields-1] - row[0], row[0]} {
			if count > 0 {
				single.Values = append(append(append(single.Values, float64(outcome)), row[1:fields-1]...), 1)
				single.Weights = append(single.Weights, count*rows.Weight(r))
			}
		}
	}
	return single
}

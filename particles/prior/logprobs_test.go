package prior_test

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"example.com/gibbs/particles/prior"
)

func TestLogProbsIsLogProbOfEach(t *testing.T) {
	laws := []prior.Prior{
		prior.Cauchy(1, 2), prior.Gamma(3, 2), prior.HalfCauchy(1), prior.Beta(1, 1), prior.Beta(2, 0.5), prior.Uniform(-1, 2),
		prior.New(distuv.Uniform{Min: -1, Max: 1}, math.Inf(-1), 1),
	}
	x, got := make([]float64, 32), make([]float64, 32)
	for i := range x {
		x[i] = float64(i-6) / 8
	}
	for _, law := range laws {
		law.LogProbs(got, x)
		for i, v := range x {
			if want := law.LogProb(v); got[i] != want && !(math.Abs(got[i]-want) < 1e-12) {
				t.Errorf("%v at %v: got %v, want %v", law, v, got[i], want)
			}
		}
	}
}

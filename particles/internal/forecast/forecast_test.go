package forecast_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"example.com/gibbs/particles/internal/forecast"
)

func sorted(n int, draw func() float64) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = draw()
	}
	slices.Sort(values)
	return values
}

func TestAnIntervalCoversThroughDriftAndWildValues(t *testing.T) {
	rng, below, above := rand.New(rand.NewPCG(1, 1)), 0.0, 0.0
	var v forecast.Interval
	v.Reset(make([]float64, 20), 1) // It starts with no width at all.
	const n = 40_000
	for i := range n {
		x := 30*math.Sin(float64(i)/2000) + math.Exp(float64(i)/1e4)*rng.NormFloat64()
		if i%5000 == 4000 {
			x = 1e300
		}
		if x < v.Low {
			below++
		} else if x > v.High {
			above++
		}
		v.Add([]float64{x})
	}
	if math.Abs(below/n-forecast.Tail) > 0.005 || math.Abs(above/n-forecast.Tail) > 0.005 || v.High-v.Low > 6*math.Exp(4) {
		t.Errorf("%v below and %v above, ending at %+v", below/n, above/n, v)
	}
}

// Beyond the last of 1,024 values, a surprise of 0.0001 should still come about once in 10,000.
func TestSurpriseBeyondTheLastValueIsOfTheRightOrder(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for name, draw := range map[string]func() float64{
		"laplace": func() float64 { return rng.ExpFloat64() - rng.ExpFloat64() },
		"student": func() float64 { return rng.NormFloat64() / math.Sqrt(rng.ExpFloat64()+rng.ExpFloat64()) },
	} {
		rare := 0
		for range 250 {
			ranks := forecast.NewRanks(sorted(1024, draw))
			for range 4000 {
				if ranks.Surprise(draw()) < 1e-4 {
					rare++
				}
			}
		}
		if t.Logf("%s: %d in a million", name, rare); rare < 33 || rare > 300 {
			t.Fail()
		}
	}
}

func TestACommonValueIsNoSurprise(t *testing.T) {
	ranks := forecast.NewRanks(append(make([]float64, 900), slices.Repeat([]float64{1}, 100)...))
	if zero, one, nine := ranks.Surprise(0), ranks.Surprise(1), ranks.Surprise(9); zero != 1 || one < 0.15 || nine > 1e-4 {
		t.Errorf("surprises %v, %v and %v", zero, one, nine)
	}
}

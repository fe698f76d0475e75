package calibrate

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/particles/internal/work"
)

// series returns k centred values: a standard normal AR(1) series, plus a level.
func series(rng *rand.Rand, k int, phi float64, level func(k int) float64) []float64 {
	x, z := make([]float64, k), rng.NormFloat64()
	for i := range x {
		z = phi*z + math.Sqrt(1-phi*phi)*rng.NormFloat64()
		x[i] = z + level(i)
	}
	floats.AddConst(-floats.Sum(x)/float64(k), x)
	return x
}

func flat(int) float64 { return 0 }

func TestTheVarianceOfAnAutoregressionIsItsLongRunOne(t *testing.T) {
	const k = 40_000
	rng := rand.New(rand.NewPCG(1, 2))
	for _, phi := range []float64{0, 0.3, 0.7} {
		got, inflation := varianceOf(series(rng, k, phi, flat), k, true), (1+phi)/(1-phi)
		if math.Abs(got.Value/(k*inflation)-1) > 0.1 || math.Abs(got.Units/(k/3/math.Sqrt(inflation))-1) > 0.1 {
			t.Errorf("φ = %v: got %+v, want %v on %v units", phi, got, k*inflation, k/3/math.Sqrt(inflation))
		}
	}
}

func TestChangesAreTakenOutAndCorrelationIsNot(t *testing.T) {
	const k, runs = 200, 100
	between := func(from, to int, height float64) func(int) float64 {
		return func(i int) float64 { return height * float64(min(max(i-from+1, 0), 1)-min(max(i-to+1, 0), 1)) }
	}
	for name, c := range map[string]struct {
		phi     float64
		level   func(int) float64
		changed bool
	}{
		"a step":         {0, between(150, k, 4), true},
		"a huge step":    {0, between(30, k, 1e6), true},
		"a pulse":        {0, between(60, 75, 50), true},
		"a line":         {0, func(i int) float64 { return float64(i) / 20 }, true},
		"a step in AR":   {0.5, between(100, k, 20), true},
		"AR(0.5)":        {0.5, flat, false},
		"AR(0.8)":        {0.8, flat, false},
		"an outlier":     {0.5, between(k-1, k, 100), false},
		"an outlier too": {0.5, between(90, 91, 100), false},
	} {
		rng, wrong := rand.New(rand.NewPCG(1, 2)), 0
		for range runs {
			_ = work.Run(t.Context(), func(w *work.Space) {
				left := withoutChanges(w, series(rng, k, c.phi, c.level), slices.Repeat([]float64{1}, k), k)
				if (left != nil) != c.changed || c.changed && math.Abs(floats.Dot(left, left)/k-1) > 0.5 {
					wrong++
				}
			})
		}
		if wrong > runs/20 {
			t.Errorf("%s: %d of %d series were misjudged", name, wrong, runs)
		}
	}
}

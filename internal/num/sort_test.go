package num_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"example.com/gibbs/internal/num"
)

func TestSortAgreesWithTheStandardLibrary(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for name, value := range map[string]func(i int) float64{
		"random":   func(int) float64 { return rng.NormFloat64() },
		"labels":   func(int) float64 { return float64(rng.IntN(10) / 9) },
		"falling":  func(i int) float64 { return -float64(i) },
		"periodic": func(i int) float64 { return float64(i % 250) },
		"infinite": func(int) float64 { return 1 / math.Round(rng.NormFloat64()) },
	} {
		for _, n := range []int{0, 1, 2, 7, 50, 1000} {
			x := make([]float64, n)
			for i := range x {
				x[i] = value(i)
			}
			want := slices.Sorted(slices.Values(x))
			if num.Sort(x); !slices.Equal(x, want) {
				t.Errorf("%d %s values are out of order", n, name)
			}
		}
	}
}

func BenchmarkSort(b *testing.B) {
	for name, sort := range map[string]func([]float64){"num": num.Sort, "slices": slices.Sort[[]float64]} {
		b.Run(name, func(b *testing.B) {
			rng, x := rand.New(rand.NewPCG(1, 2)), make([]float64, 1024)
			for b.Loop() {
				for i := range x {
					x[i] = rng.Float64()
				}
				sort(x)
			}
		})
	}
}

package vec

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"
)

var (
	inf, nan = math.Inf(1), math.NaN()
	edges    = []float64{0, math.Copysign(0, -1), 1, -1, 2, -2, 3, -3, 0.5, -0.5, 1e-17, -1e-17, 1e-300, 40, -40,
		700, -700, -740, 800, -800, 1e150, -1e150, math.MaxFloat64, inf, -inf, nan}
)

func onEachTarget(t *testing.T, test func(t *testing.T)) {
	for name := range EachTarget {
		t.Run(name, test)
	}
}

// near reports whether got is within tolerance·(|want| + floor) of want.
func near(got, want, tolerance, floor float64) bool {
	if math.IsNaN(want) || math.IsInf(want, 0) {
		return got == want || math.IsNaN(got) && math.IsNaN(want)
	}
	return math.Abs(got-want) <= tolerance*(math.Abs(want)+floor)+math.SmallestNonzeroFloat64
}

// spread returns n numbers of either sign, with sizes from 1e-6 to top.
func spread(rng *rand.Rand, n int, top float64) []float64 {
	x := make([]float64, n)
	for i := range x {
		x[i] = math.Copysign(1e-6*math.Pow(top/1e-6, rng.Float64()), rng.NormFloat64())
	}
	return x
}

func padded(x []float64) []float64 {
	return append(slices.Clone(x), make([]float64, -len(x)&(Lanes-1))...)
}

func plainLogGamma(x float64) float64 {
	y, _ := math.Lgamma(x)
	return y
}

func TestFunctionsOfOneArgument(t *testing.T) {
	functions := []struct {
		name             string
		vector           func(dst, x []float64)
		plain            func(float64) float64
		tolerance, floor float64
	}{
		{"Abs", Abs, math.Abs, 0, 0},
		{"Sqrt", Sqrt, math.Sqrt, 0, 0},
		{"Exp", Exp, math.Exp, 5e-16, 0},
		{"Expm1", Expm1, math.Expm1, 7e-16, 0},
		{"Tanh", Tanh, math.Tanh, 9e-16, 0},
		{"Atan", Atan, math.Atan, 7e-16, 0},
		{"Erf", Erf, math.Erf, 7e-16, 0},
		{"Erfc", Erfc, math.Erfc, 1e-13, 1e-300},
		{"Log", Log, math.Log, 5e-16, 0},
		{"Log1p", Log1p, math.Log1p, 7e-16, 0},
		{"Softplus", Softplus, func(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }, 1e-15, 0},
		{"Sin", Sin, math.Sin, 3e-16, 1},
		{"Cos", Cos, math.Cos, 3e-16, 1},
		{"LogGamma", LogGamma, plainLogGamma, 1e-15, 10},
		{"Affine", func(dst, x []float64) { Affine(dst, x, 0.25, -3) }, func(x float64) float64 { return x/4 - 3 }, 0, 0},
	}
	rng := rand.New(rand.NewPCG(1, 1))
	inputs := [][]float64{spread(rng, 1<<15, 700), spread(rng, 1<<12, 8e6), spread(rng, 1<<12, 1e300), spread(rng, 1<<12, 1e8)}
	Abs(inputs[3], inputs[3])
	for _, x := range edges {
		inputs = append(inputs, slices.Repeat([]float64{x}, Lanes))
	}
	onEachTarget(t, func(t *testing.T) {
		for _, f := range functions {
			for _, x := range inputs {
				got := slices.Clone(x)
				f.vector(got, got)
				for i := range x {
					if want := f.plain(x[i]); !near(got[i], want, f.tolerance, f.floor) {
						t.Errorf("%s(%v) = %v, want %v", f.name, x[i], got[i], want)
						break
					}
				}
			}
		}
	})
}

// Package math is no oracle here: on amd64 it overflows early and ignores subnormal numbers.
func TestExpAndLogAtTheEndsOfTheRange(t *testing.T) {
	onEachTarget(t, func(t *testing.T) {
		x := padded([]float64{709.75, 709.79, -745, -745.2})
		Exp(x, x)
		for i, want := range []float64{math.Exp(709.75/2) * math.Exp(709.75/2), inf, 5e-324, 0} {
			if !near(x[i], want, 1e-15, 0) || (x[i] == 0) != (want == 0) {
				t.Errorf("Exp: value %d is %v, want %v", i, x[i], want)
			}
		}
		x = padded([]float64{0x1p-1074, 0x3p-1060, 0x1p-1022})
		Log(x, x)
		for i, want := range []float64{-1074 * math.Ln2, math.Log(3) - 1060*math.Ln2, -1022 * math.Ln2} {
			if !near(x[i], want, 3e-16, 0) {
				t.Errorf("Log: value %d is %v, want %v", i, x[i], want)
			}
		}
	})
}

func TestFunctionsOfTwoArguments(t *testing.T) {
	indicator := func(test bool) float64 { return pick(test, 1, 0) }
	functions := []struct {
		name      string
		vector    func(dst, a, b []float64)
		plain     func(a, b float64) float64
		tolerance float64
	}{
		{"Add", Add, func(a, b float64) float64 { return a + b }, 0},
		{"Sub", Sub, func(a, b float64) float64 { return a - b }, 0},
		{"Mul", Mul, func(a, b float64) float64 { return a * b }, 0},
		{"Div", Div, func(a, b float64) float64 { return a / b }, 0},
		{"Larger", Larger, func(a, b float64) float64 { return max(a, b) }, 0},
		{"Smaller", Smaller, func(a, b float64) float64 { return min(a, b) }, 0},
		{"Less", Less, func(a, b float64) float64 { return indicator(a < b) }, 0},
		{"AtMost", AtMost, func(a, b float64) float64 { return indicator(a <= b) }, 0},
		{"Equal", Equal, func(a, b float64) float64 { return indicator(a == b) }, 0},
		{"Select", func(dst, a, b []float64) { Select(dst, a, b, zeros[:]) }, func(a, b float64) float64 { return pick(a != 0, b, 0) }, 0},
		{"AddScaled", func(dst, a, b []float64) { copy(dst, a); AddScaled(dst, b, 0.5) }, func(a, b float64) float64 { return a + b/2 }, 0},
		{"AddProduct", func(dst, a, b []float64) { clear(dst); AddProduct(dst, a, b) }, func(a, b float64) float64 { return a * b }, 0},
		{"Pow", Pow, func(a, b float64) float64 {
			switch {
			case a == -inf && b != math.Trunc(b), a == -1 && math.IsNaN(b):
				return nan
			case a == 0:
				return math.Pow(0, b)
			}
			return math.Pow(a, b)
		}, 3e-13},
	}
	rng := rand.New(rand.NewPCG(2, 2))
	a, b := spread(rng, 4096, 100), spread(rng, 4096, 100)
	for _, x := range edges {
		for _, y := range edges {
			a, b = append(a, x), append(b, y)
		}
	}
	a, b = padded(a), padded(b)
	onEachTarget(t, func(t *testing.T) {
		got := make([]float64, len(a))
		for _, f := range functions {
			for _, b := range [][]float64{b, b[:Lanes]} {
				f.vector(got, a, b)
				for i := range a {
					if want := f.plain(a[i], b[i%len(b)]); !near(got[i], want, f.tolerance, 1e-300) {
						t.Errorf("%s(%v, %v) = %v, want %v", f.name, a[i], b[i%len(b)], got[i], want)
					}
				}
			}
		}
	})
}

func TestReductions(t *testing.T) {
	onEachTarget(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(3, 3))
		for _, n := range []int{0, 32, 96, 2048} {
			a, b := spread(rng, n, 1), spread(rng, n, 1)
			sum, dot, top := 0.0, 0.0, -inf
			for i := range a {
				sum, dot, top = sum+a[i], dot+a[i]*b[i], max(top, a[i])
			}
			if !near(Sum(a), sum, 1e-14, 10) || !near(Dot(a, b), dot, 1e-14, 10) || Max(a) != top {
				t.Errorf("n = %d: Sum, Dot, Max = %v, %v, %v, want %v, %v, %v", n, Sum(a), Dot(a, b), Max(a), sum, dot, top)
			}
		}
	})
}

func TestProduct(t *testing.T) {
	onEachTarget(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(4, 4))
		matrix := func(rows, cols int) Matrix {
			stride := cols + rng.IntN(3)
			return Matrix{spread(rng, rows*stride, 1), rows, cols, stride}
		}
		for trial := range 300 {
			a := matrix(rng.IntN(15), rng.IntN(10))
			b := matrix(a.Cols, Lanes*(1+rng.IntN(3)))
			var bias []float64
			if trial%2 == 0 {
				bias = spread(rng, b.Cols, 1)
			}
			got := slices.Repeat([]float64{nan}, a.Rows*b.Cols+1)
			Product(got, bias, a, b)
			for k := range a.Rows * b.Cols {
				r, i, want := k/b.Cols, k%b.Cols, 0.0
				if bias != nil {
					want = bias[i]
				}
				for j := range a.Cols {
					want += a.Values[r*a.Stride+j] * b.Values[j*b.Stride+i]
				}
				if !near(got[k], want, 1e-15, 2) {
					t.Fatalf("%d×%d×%d: element (%d, %d) = %v, want %v", a.Rows, a.Cols, b.Cols, r, i, got[k], want)
				}
			}
			if !math.IsNaN(got[len(got)-1]) {
				t.Fatal("wrote past the product")
			}
		}
	})
}

func TestWrongLengthsPanic(t *testing.T) {
	x := Make(96)
	for name, misuse := range map[string]func(){
		"ragged":            func() { Exp(x[:33], x[:33]) },
		"short input":       func() { Add(x, x, x[:64]) },
		"short column":      func() { Broadcast(x, Column{x[:4], 2}) },
		"short accumulator": func() { AddRows(x[:31], 3, x, Ones) },
		"short matrix":      func() { Product(x, nil, Matrix{x, 1, 4, 4}, Matrix{x, 4, 32, 32}) },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if recover() == nil {
					t.Error("no panic")
				}
			}()
			misuse()
		})
	}
}

func TestMakeAligns(t *testing.T) {
	for n := 1; n < 100; n++ {
		if x := Make(n); len(x) != n || uintptr(unsafe.Pointer(&x[0]))%64 != 0 {
			t.Fatalf("Make(%d) has length %d at %p", n, len(x), x)
		}
	}
}

func TestTheEnvironmentOnlyLowersTheTarget(t *testing.T) {
	x86, arm := []int{avx512, avx2, portable}, []int{neon, portable}
	for _, c := range []struct {
		targets []int
		name    string
		want    int
	}{{x86, "", avx512}, {x86, "avx2", avx2}, {x86, "neon", avx512}, {x86[1:], "avx512", avx2}, {arm, "avx2", neon}, {arm, "portable", portable}} {
		if got := choose(c.targets, c.name); got != c.want {
			t.Errorf("choose(%v, %q) = %d, want %d", c.targets, c.name, got, c.want)
		}
	}
}

package num_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
)

// padded returns these values, then zeros up to a length that vector code accepts.
func padded(values ...float64) []float64 {
	x := vec.Make(num.Pad(len(values)))
	copy(x, values)
	return x
}

func TestFinite(t *testing.T) {
	for x, want := range map[float64]bool{0: true, -math.MaxFloat64: true, math.Inf(1): false, math.Inf(-1): false, math.NaN(): false} {
		if num.Finite(x) != want || num.AllFinite([]float64{1, x, 2}) != want {
			t.Errorf("%v: want finite = %v", x, want)
		}
	}
}

func TestPad(t *testing.T) {
	for n, want := range map[int]int{0: 0, 1: vec.Lanes, vec.Lanes: vec.Lanes, vec.Lanes + 1: 2 * vec.Lanes} {
		if got := num.Pad(n); got != want {
			t.Errorf("Pad(%d) = %d, want %d", n, got, want)
		}
	}
}

func TestReplaceNonFinite(t *testing.T) {
	x := padded(1, math.NaN(), math.Inf(1), math.Inf(-1), math.NaN())
	if nans := num.ReplaceNonFinite(x, 7); nans != 2 || !slices.Equal(x, padded(1, 7, 7, 7, 7)) {
		t.Errorf("got %v, with %d NaNs", x, nans)
	}
	x = padded(math.MaxFloat64, math.MaxFloat64)
	if nans := num.ReplaceNonFinite(x, 7); nans != 0 || x[0] != math.MaxFloat64 {
		t.Errorf("values whose sum overflows became %v", x)
	}
}

func TestOnlyAWeightOfZeroHidesAValue(t *testing.T) {
	x := padded(4, 8, math.Inf(1), math.NaN())
	if got := num.Expectation(padded(0.25, 0.75), x); got != 7 {
		t.Errorf("got %v, want 7", got)
	}
	if got := num.Expectation(padded(0.25, 0.75, 1e-300), x); !math.IsInf(got, 1) {
		t.Errorf("got %v, want +Inf", got)
	}
}

// The columns differ by one part in a million, at which classical Gram–Schmidt loses their orthogonality.
func TestOrthonormaliseFactorsNearlyEqualColumns(t *testing.T) {
	const n, d = 64, 4
	rng, columns, factor := rand.New(rand.NewPCG(1, 0)), vec.Make(n*d), make([]float64, d*d)
	for i := range columns {
		columns[i] = 1 + 1e-6*rng.NormFloat64()
	}
	before := mat.NewDense(d, n, slices.Clone(columns))
	num.Orthonormalise(columns, d, factor)

	var gram, product mat.Dense
	q := mat.NewDense(d, n, columns)
	if gram.Mul(q, q.T()); !mat.EqualApprox(&gram, mat.NewDiagDense(d, []float64{1, 1, 1, 1}), 1e-8) {
		t.Errorf("QᵀQ = %v", mat.Formatted(&gram))
	}
	if product.Mul(mat.NewTriDense(d, mat.Lower, factor), q); !mat.EqualApprox(&product, before, 1e-13) {
		t.Error("QLᵀ is not the matrix that was factored")
	}
}

// Stored reservoirs depend on these bits.
func TestMixIsSplitMix64(t *testing.T) {
	const gamma = 0x9e3779b97f4a7c15
	for i, want := range []uint64{0xe220a8397b1dcdaf, 0x6e789e6aa1b965f4, 0x06c45d188009454f} { // From the seed 0.
		if got := num.Mix(uint64(i) * gamma); got != want {
			t.Errorf("output %d is %#x, want %#x", i, got, want)
		}
	}
}

func TestUniformIsNeverZero(t *testing.T) {
	for bits, want := range map[uint64]float64{0: 0x1p-53, 1<<63 - 1: 0.5, math.MaxUint64: 1} {
		if got := num.Uniform(bits); got != want {
			t.Errorf("Uniform(%#x) = %v, want %v", bits, got, want)
		}
	}
}

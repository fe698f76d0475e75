package arrow

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// random returns a sum of outer products, and the same as a dense matrix.
func random(rng *rand.Rand, side, size, rows int) (Matrix, *mat.SymDense) {
	b, dense := NewBuilder(side, size), mat.NewSymDense(size, nil)
	if rows%2 == 0 { // As if the border were too large to be dense.
		b.border = nil
	}
	for range rows {
		var columns []int32
		for _, column := range rng.Perm(side)[:min(side, 4)] {
			columns = append(columns, int32(column))
		}
		slices.Sort(columns)
		columns = append(columns, int32(side+rng.IntN(size-side)))
		x, weight := make([]float64, len(columns)), rng.Float64()
		for i := range x {
			x[i] = rng.NormFloat64()
			for k := range i + 1 {
				r, c := int(columns[i]), int(columns[k])
				dense.SetSym(r, c, dense.At(r, c)+weight*x[i]*x[k])
			}
		}
		b.Add(weight, columns, x)
	}
	return b.Matrix(), dense
}

func normals(rng *rand.Rand, n int) []float64 {
	x := make([]float64, n)
	for i := range x {
		x[i] = rng.NormFloat64()
	}
	return x
}

func wantNear(t *testing.T, what string, got, want []float64) {
	t.Helper()
	if !floats.EqualApprox(got, want, 1e-9) {
		t.Errorf("%s is off by %g", what, floats.Distance(got, want, math.Inf(1)))
	}
}

func times(m mat.Matrix, x []float64, columns int) []float64 {
	var product mat.Dense
	product.Mul(m, mat.NewDense(len(x)/columns, columns, x))
	return product.RawMatrix().Data
}

func TestMatricesAgreeWithDenseOnes(t *testing.T) {
	const side, size = 70, 100
	rng := rand.New(rand.NewPCG(1, 1))
	a, denseA := random(rng, side, size, leastPending/2) // Enough for a flush on the way.
	b, denseB := random(rng, side, size, 51)
	x := normals(rng, size)
	sum, want := Combine(2, &b, -1, &a), times(denseB, x, 1)
	floats.Scale(2, want)
	floats.Sub(want, times(denseA, x, 1))
	wantNear(t, "a combination", sum.Times(x), want)

	off, got := sum.OffDiagonal(), make([]float64, size)
	places, spread := make([]int32, size), make([]float64, 2*size+1)
	for r := range got {
		got[r], places[r], spread[2*r+1] = off.Dot(r, x)+sum.Diagonal[r]*x[r], int32(2*r+1), x[r]
	}
	wantNear(t, "whole rows", got, want)

	wide := sum.Spread(2*side, 2*size+1, places, 0.5)
	for r, product := 0, wide.Times(spread); r < size; r++ {
		got[r] = 2 * product[2*r+1]
	}
	wantNear(t, "a spread matrix", got, want)
	if !sum.Consistent(side, size) || !wide.Consistent(2*side, 2*size+1) || sum.Consistent(side+1, size) {
		t.Error("Consistent misjudges a shape")
	}
}

func TestFactor(t *testing.T) {
	for _, side := range []int{1, 31, 32, 33, 100} {
		t.Run(fmt.Sprint(side), func(t *testing.T) {
			rng, size := rand.New(rand.NewPCG(2, uint64(side))), side+40
			m, dense := random(rng, side, size, 300)
			f := NewFactor(side)
			for _, c := range []struct{ scale, corner, rest float64 }{{1, 1, 1}, {2, 0.1, 2}, {2, 0.1, 0.5}} {
				var p mat.SymDense
				p.ScaleSym(c.scale, dense)
				ridge := append(slices.Repeat([]float64{c.corner}, side), slices.Repeat([]float64{c.rest}, size-side)...)
				for r, v := range ridge {
					p.SetSym(r, r, p.At(r, r)+v)
				}
				if !f.Set(&m, c.scale, ridge) {
					t.Fatal("not positive definite")
				}
				logDet, _ := mat.LogDet(&p)
				wantNear(t, "log det", []float64{f.LogDet()}, []float64{logDet})
				x := normals(rng, size)
				solved := times(&p, x, 1)
				f.Solve(solved)
				wantNear(t, "P⁻¹Px", solved, x)

				strip := normals(rng, size*lanes)
				y := slices.Clone(strip)
				f.Whiten(y)
				f.Multiply(y)
				wantNear(t, "LLᵀx", y, times(&p, strip, lanes))
				f.Divide(y)
				f.Colour(y)
				wantNear(t, "L⁻ᵀL⁻¹Px", y, strip)
			}
			if f.Set(&m, 1, append(slices.Repeat([]float64{-1e4}, side), slices.Repeat([]float64{1}, size-side)...)) {
				t.Error("an indefinite matrix was factored")
			}
		})
	}
}

func BenchmarkFactor(b *testing.B) {
	const side = 1024
	m, dense := random(rand.New(rand.NewPCG(3, 3)), side, side+1, 20_000)
	b.Run("own", func(b *testing.B) {
		f, ridge := NewFactor(side), slices.Repeat([]float64{1}, side+1)
		for b.Loop() {
			f.Set(&m, 1, ridge)
		}
	})
	b.Run("gonum", func(b *testing.B) {
		var c mat.Cholesky
		for b.Loop() {
			c.Factorize(dense)
		}
	})
}

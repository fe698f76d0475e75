// Package vec is float64 vector arithmetic in AVX-512, AVX2, NEON or portable Go,
// chosen at start-up.
//
// A vector's length is a multiple of [Lanes], so it is also a strip: rows of
// Lanes values each. An input is as long as dst, or is a single row that
// repeats. dst may be the same slice as an input, but may not otherwise overlap
// one. An accumulator, acc, is one row. A wrong length panics.
//
// NaN propagates unless a function says otherwise. Results are the same from run
// to run, but may differ in their last bits from one target to another.
package vec

//go:generate go run -C gen .

import (
	"math"
	"unsafe"
)

// Lanes is the number of values in one row of a strip.
const Lanes = 32

// lineValues is the number of values in a cache line.
const lineValues = 8

// Make returns n zeros that start on a cache line, where kernels run fastest.
func Make(n int) []float64 {
	buf := make([]float64, n+lineValues-1)
	skip := int(-uintptr(unsafe.Pointer(first(buf))) / 8 % lineValues)
	return buf[skip : skip+n : skip+n]
}

// Fill sets every value of dst to x.
func Fill(dst []float64, x float64) { Broadcast(dst, Column{Values: []float64{x}}) }

// AddScaled adds scale·x to dst.
func AddScaled(dst, x []float64, scale float64) { scaleAdd(dst, x, scale, dst) }

// AddProduct adds a·b to dst.
func AddProduct(dst, a, b []float64) { MulAdd(dst, a, b, dst) }

// Sum returns the sum of x.
func Sum(x []float64) float64 {
	var acc [Lanes]float64
	AddRows(acc[:], rowsOf(x), x, Ones)
	return total(&acc)
}

// Dot returns the sum of a·b.
func Dot(a, b []float64) float64 {
	var acc [Lanes]float64
	addProducts(acc[:], rowsOf(a), a, b)
	return total(&acc)
}

// DotLanes sets each lane of dst, a single row, to the sum of a·b down that lane.
func DotLanes(dst, a, b []float64) {
	clear(dst[:Lanes])
	addProducts(dst, rowsOf(a), a, b)
}

func total(acc *[Lanes]float64) float64 {
	var a, b, c, d float64
	for i := 0; i < Lanes; i += 4 {
		a, b, c, d = a+acc[i], b+acc[i+1], c+acc[i+2], d+acc[i+3]
	}
	return (a + b) + (c + d)
}

// Max returns the largest value of x, or -Inf if there is none. A NaN is either skipped or returned.
func Max(x []float64) float64 { return maxScaled(x, 1) }

func maxScaled(x []float64, scale float64) float64 {
	var acc [Lanes]float64
	top := math.Inf(-1)
	Fill(acc[:], top)
	raise(acc[:], rowsOf(x), x, scale)
	for _, v := range &acc {
		if !(v <= top) {
			if top = v; math.IsNaN(v) {
				break
			}
		}
	}
	return top
}

// Sin sets dst to sin x.
func Sin(dst, x []float64) { withFallback(dst, x, -maxAngle, maxAngle, sin, math.Sin) }

// Cos sets dst to cos x.
func Cos(dst, x []float64) { withFallback(dst, x, -maxAngle, maxAngle, cos, math.Cos) }

const maxAngle = 1 << 23

// LogGamma sets dst to log |Γ(x)|.
func LogGamma(dst, x []float64) {
	withFallback(dst, x, 0, math.Inf(1), logGamma, func(x float64) float64 {
		y, _ := math.Lgamma(x)
		return y
	})
}

// withFallback applies a kernel that is right from low to high, and a plain function to any value beyond.
func withFallback(dst, x []float64, low, high float64, kernel func(dst, x []float64), plain func(float64) float64) {
	if Max(x) <= high && -maxScaled(x, -1) >= low {
		kernel(dst, x)
		return
	}
	s := Borrow()
	defer s.Release()
	given := s.Take(len(x)) // dst may be x.
	copy(given, x)
	kernel(dst, given)
	for from := 0; from < len(dst); from += len(given) {
		for i, v := range given {
			if v < low || v > high {
				dst[from+i] = plain(v)
			}
		}
	}
}

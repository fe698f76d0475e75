// Package num holds the small numerical tools that the sampler and the monitor share.
package num

import (
	"math"
	"slices"

	"example.com/gibbs/internal/vec"
)

// Finite reports whether x is neither infinite nor NaN.
func Finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// AllFinite reports whether every value of x is finite.
func AllFinite(x []float64) bool {
	return !slices.ContainsFunc(x, func(v float64) bool { return !Finite(v) })
}

// Square returns x².
func Square(x float64) float64 { return x * x }

// Sqrt returns √n.
func Sqrt(n int) float64 { return math.Sqrt(float64(n)) }

// Pad rounds n up to a length that vector code accepts.
func Pad(n int) int { return (n + vec.Lanes - 1) / vec.Lanes * vec.Lanes }

// Fill sets every value of x, which may have any length, to v.
func Fill(x []float64, v float64) {
	for i := range x {
		x[i] = v
	}
}

// ReplaceNonFinite sets every NaN or infinity in x to v, and counts the NaNs. The length of x is padded.
func ReplaceNonFinite(x []float64, v float64) (nans int64) {
	if Finite(vec.Sum(x)) {
		return 0
	}
	for i := range x {
		if math.IsNaN(x[i]) {
			nans++
		}
		if !Finite(x[i]) {
			x[i] = v
		}
	}
	return nans
}

// Expectation returns Σ weights·x, in which a weight of zero hides any value. The lengths are padded.
func Expectation(weights, x []float64) float64 {
	if sum := vec.Dot(weights, x); Finite(sum) {
		return sum
	}
	sum := 0.0
	for i, weight := range weights {
		if weight > 0 {
			sum += weight * x[i]
		}
	}
	return sum
}

// Orthonormalise factors A = QLᵀ by modified Gram–Schmidt (Björck 1967). The d columns of A lie end to
// end in columns, each of a padded length, and Q replaces them. L is lower triangular, and goes to
// factor, row after row.
func Orthonormalise(columns []float64, d int, factor []float64) {
	n := len(columns) / d
	for j := range d {
		column := columns[j*n:][:n]
		for k := range j {
			earlier := columns[k*n:][:n]
			factor[j*d+k] = vec.Dot(column, earlier)
			vec.AddScaled(column, earlier, -factor[j*d+k])
		}
		factor[j*d+j] = math.Sqrt(vec.Dot(column, column))
		vec.Affine(column, column, 1/factor[j*d+j], 0)
	}
}

// Mix turns a counter into random bits. It is the finaliser of SplitMix64 (Steele, Lea and Flood 2014).
func Mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// Uniform turns random bits into a number in (0, 1].
func Uniform(bits uint64) float64 { return float64(int64(bits>>11)+1) * 0x1p-53 }

package num

import (
	"math"
	"math/bits"
	"slices"
)

// Sort puts values in rising order. None may be NaN. On a few hundred or more it is several times as fast as
// slices.Sort, since its partitions have no branch to mispredict.
func Sort(x []float64) { quicksort(x, 2*bits.Len(uint(len(x)))) }

func quicksort(x []float64, depth int) {
	const few = 6
	for ; len(x) > few && depth > 0; depth-- {
		a, b, c := x[len(x)/4], x[len(x)/2], x[3*len(x)/4]
		pivot := max(min(a, b), min(max(a, b), c))
		n := partition(x, pivot)
		if quicksort(x[:n], depth-1); n == 0 { // The least value may have many ties.
			n = partition(x, math.Nextafter(pivot, math.Inf(1)))
		}
		x = x[n:]
	}
	if len(x) > 1 {
		slices.Sort(x)
	}
}

// partition moves the values below a pivot to the front, and returns their number.
func partition(x []float64, pivot float64) (n int) {
	for i, v := range x {
		x[i], x[n] = x[n], v
		below := 0
		if v < pivot {
			below = 1
		}
		n += below
	}
	return n
}

// Above returns 1 if x exceeds y, and otherwise 0. It reads the sign of their difference, so it needs no branch, and
// unlike a comparison's result it never waits for an earlier one. It may be either for NaN, equal infinities, or 0 and −0.
func Above(x, y float64) int { return int(math.Float64bits(y-x) >> 63) }

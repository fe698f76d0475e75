// Package forecast says where the next residual should lie, and how surprising one is. It assumes no law:
// both come from the recent residuals themselves.
package forecast

import (
	"math"

	"example.com/gibbs/internal/num"
)

const (
	// Tail is the share of residuals beyond each end of an Interval.
	Tail = 0.05
	// LeastRows is the fewest residuals from which anything is forecast.
	LeastRows = 8

	// stepSize is in mean absolute residuals. It costs a steady stream about 1% in the interval score.
	stepSize     = 0.15
	scaleMemory  = 32   // Rows.
	CoverageRows = 1024 // The memory of the coverage.
)

// An Interval follows the 5%, 50% and 95% points of a series by quantile tracking: each steps up when a value
// is above it, and down when not (Angelopoulos, Candès and Tibshirani 2023). So in the long run they are crossed
// as often as they claim, under any drift. The zero Interval is not ready.
type Interval struct {
	Ready          bool
	Low, Mid, High float64
	Scale          float64 // The recent mean distance from Mid.

	Covered, Scored float64 // Fading counts of values.
}

// Reset starts the ends again from some sorted values, whose distances from their median it multiplies by widen.
func (v *Interval) Reset(sorted []float64, widen float64) {
	n := len(sorted)
	if v.Ready = n >= LeastRows; !v.Ready {
		return
	}
	outside := max(0, int(Tail*float64(n+1))-1)
	v.Mid = sorted[n/2]
	v.Low, v.High = v.Mid+widen*(sorted[outside]-v.Mid), v.Mid+widen*(sorted[n-1-outside]-v.Mid)
	v.Scale = (v.High - v.Low) / 4
	v.Ready = num.Finite(v.Scale)
}

// Shift moves the interval, as when the fit from which residuals are taken has moved.
func (v *Interval) Shift(by float64) { v.Low, v.Mid, v.High = v.Low+by, v.Mid+by, v.High+by }

// Coverage returns the share of recent values that lay inside, or NaN before the first.
func (v *Interval) Coverage() float64 { return v.Covered / v.Scored }

// Add takes values in order.
func (v *Interval) Add(values []float64) {
	if !v.Ready {
		return
	}
	const fade, wild = 1 - 1.0/CoverageRows, 10
	low, mid, high, scale, covered, scored := v.Low, v.Mid, v.High, v.Scale, v.Covered, v.Scored
	for _, x := range values {
		step, inside := stepSize*scale, 1.0
		if x < low {
			low, inside = low-step, 0
		} else if x > high {
			high, inside = high+step, 0
		}
		distance := math.Abs(x - mid)
		if !(distance <= wild*scale) && (scale > 0 || !num.Finite(distance)) { // One wild value must not rule the steps.
			distance = wild * scale
		}
		if x != mid {
			mid += math.Copysign(step/4, x-mid)
		}
		if low, high = low+Tail*step, high-Tail*step; low > mid {
			low = mid
		}
		if high < mid {
			high = mid
		}
		if scale += (distance - scale) / scaleMemory; scale < 1e-200 {
			scale = 0
		}
		covered, scored = fade*covered+inside, fade*scored+1
	}
	v.Low, v.Mid, v.High, v.Scale, v.Covered, v.Scored = low, mid, high, scale, covered, scored
}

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
	groupRows    = 8    // Values whose steps are taken together, which is several times quicker.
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
	Group           Group
}

// A Group tallies the values since an Interval last stepped.
type Group struct {
	Rows, Below, Above int64
	Lean               int64   // Those above Mid, less those below it.
	Distance           float64 // Their summed distance from Mid.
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
	const wild = 10 // One value may count as so many times the scale, so that it cannot rule the steps.
	for g := &v.Group; v.Ready && len(values) > 0; {
		n := min(len(values), groupRows-int(g.Rows))
		low, mid, high, limit := v.Low, v.Mid, v.High, wild*v.Scale
		if limit == 0 {
			limit = math.MaxFloat64 / groupRows
		}
		below, above, lean, sum := 0, 0, 0, g.Distance
		for _, x := range values[:n] {
			below, above, lean = below+num.Above(low, x), above+num.Above(x, high), lean+num.Above(x, mid)-num.Above(mid, x)
			if distance := math.Abs(x - mid); distance <= limit {
				sum += distance
			} else {
				sum += wild * v.Scale
			}
		}
		g.Below, g.Above, g.Lean, g.Distance = g.Below+int64(below), g.Above+int64(above), g.Lean+int64(lean), sum
		if g.Rows, values = g.Rows+int64(n), values[n:]; g.Rows == groupRows {
			v.step()
		}
	}
}

func (v *Interval) step() {
	const fade = 1 - float64(groupRows)/CoverageRows
	g, size := &v.Group, stepSize*v.Scale
	v.Mid += size / 4 * float64(g.Lean)
	if v.Low += size * (Tail*groupRows - float64(g.Below)); v.Low > v.Mid {
		v.Low = v.Mid
	}
	if v.High -= size * (Tail*groupRows - float64(g.Above)); v.High < v.Mid {
		v.High = v.Mid
	}
	if v.Scale += (g.Distance - groupRows*v.Scale) / scaleMemory; v.Scale < 1e-200 { // Never a slow subnormal.
		v.Scale = 0
	}
	v.Covered, v.Scored = fade*v.Covered+float64(groupRows-g.Below-g.Above), fade*v.Scored+groupRows
	*g = Group{}
}

// Consistent reports whether an interval that was read can take more values.
func (v *Interval) Consistent() bool { return 0 <= v.Group.Rows && v.Group.Rows < groupRows }

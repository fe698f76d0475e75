package calibrate

import (
	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/particles/internal/work"
)

// SumVariance returns the variance of the sum of some batches' slopes, which it centres. Each batch has a positive
// exposure. If they are serial it allows for their correlation, but not for a step or a trend, which is no noise.
func SumVariance(w *work.Space, slopes, exposure []float64, serial bool) Variance {
	defer w.Release(w.Mark())
	floats.AddScaled(slopes, -floats.Sum(slopes)/floats.Sum(exposure), exposure)
	units := effectiveUnits(exposure)
	if serial && mayHoldChange(slopes) {
		if residual := withoutChanges(w, slopes, exposure, units); residual != nil {
			slopes = residual
		}
	}
	v := varianceOf(slopes, units, serial)
	v.Value *= units / max(units-1, 1)
	return v
}

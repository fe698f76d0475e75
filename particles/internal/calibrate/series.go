package calibrate

import (
	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/particles/internal/work"
)

// SumVariance returns the variance of the sum of some batches' slopes, which it centres. Each batch has a positive
// exposure. If they are serial it allows for their correlation, but not for a step or a trend, which is no noise.
func SumVariance(w *work.Space, slopes, exposure []float64, serial bool) Variance {
	defer w.Release(w.Mark())
	units := effectiveUnits(exposure)
	v := varianceAboutLevel(w, slopes, exposure, units, serial)
	v.Value *= units / max(units-1, 1)
	return v
}

// varianceAboutLevel centres a series, and returns varianceOf what is left without its steps and its trend.
func varianceAboutLevel(w *work.Space, x, exposure []float64, units float64, serial bool) Variance {
	subtractShares(x, exposure)
	if serial {
		if residual := withoutChanges(w, x, exposure, units); residual != nil {
			x = residual
		}
	}
	return varianceOf(x, units, serial)
}

// subtractShares takes from each unit its share of the total, by exposure.
func subtractShares(x, exposure []float64) {
	floats.AddScaled(x, -floats.Sum(x)/floats.Sum(exposure), exposure)
}

package particles

import (
	"math"

	"example.com/gibbs/internal/num"
)

// A Summary describes the posterior of one quantity.
type Summary struct{ Mean, SD, Q05, Q50, Q95 float64 }

// Summarize describes a weighted sample. Values of weight zero do not count.
func Summarize(values, weights []float64) Summary {
	mean, sd := moments(values, weights)
	q := Quantiles(values, weights, 0.05, 0.5, 0.95)
	return Summary{mean, sd, q[0], q[1], q[2]}
}

// moments returns the mean and sd. It works about one of the values and on the
// scale of their range, so that neither a large offset nor a large spread hurts.
func moments(values, weights []float64) (mean, sd float64) {
	var origin, total, sum, reach float64
	for i, weight := range weights {
		if weight > 0 {
			if total == 0 {
				origin = values[i]
			}
			total, sum = total+weight, sum+weight*(values[i]-origin)
			if gap := math.Abs(values[i] - origin); gap > reach {
				reach = gap
			}
		}
	}
	if mean = origin + sum/total; reach == 0 {
		return mean, 0
	}
	for i, weight := range weights {
		if weight > 0 {
			sd += weight * num.Square((values[i]-mean)/reach)
		}
	}
	return mean, reach * math.Sqrt(sd/total)
}

// Quantiles returns, for each level, the least value of a weighted sample with at
// least that share of the weight at or below it; or NaN if there is no weight.
func Quantiles(values, weights []float64, levels ...float64) []float64 {
	sample, total := make([]weightedValue, 0, len(values)), 0.0
	for i, weight := range weights {
		if weight > 0 {
			sample, total = append(sample, weightedValue{values[i], weight}), total+weight
		}
	}
	quantiles := make([]float64, len(levels))
	for k, level := range levels {
		quantiles[k] = selectByWeight(sample, level*total)
	}
	return quantiles
}

type weightedValue struct{ value, weight float64 }

// selectByWeight is quickselect: it reorders the sample, in linear time.
func selectByWeight(sample []weightedValue, want float64) float64 {
	for len(sample) > 0 {
		pivot := sample[num.Mix(uint64(len(sample)))%uint64(len(sample))].value
		less, more, lessWeight, equalWeight := 0, len(sample), 0.0, 0.0
		for i := 0; i < more; {
			switch x := sample[i]; {
			case x.value < pivot:
				sample[less], sample[i] = x, sample[less]
				less, i, lessWeight = less+1, i+1, lessWeight+x.weight
			case x.value > pivot:
				more--
				sample[more], sample[i] = x, sample[more]
			default:
				i, equalWeight = i+1, equalWeight+x.weight
			}
		}
		switch {
		case less > 0 && want <= lessWeight:
			sample = sample[:less]
		case more < len(sample) && want > lessWeight+equalWeight:
			sample, want = sample[more:], want-lessWeight-equalWeight
		default:
			return pivot
		}
	}
	return math.NaN()
}

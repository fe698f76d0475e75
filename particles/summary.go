package particles

import (
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
)

// A Summary describes the posterior of one quantity.
type Summary struct{ Mean, SD, Q05, Q50, Q95 float64 }

// Summarize describes a weighted sample. Values of weight zero do not count.
func Summarize(values, weights []float64) Summary {
	mean, sd := moments(values, weights)
	q := Quantiles(values, weights, 0.05, 0.5, 0.95)
	return Summary{mean, sd, q[0], q[1], q[2]}
}

// meanOf returns the mean and the total weight. It works about one of the values, so that a large offset does not hurt.
func meanOf(values, weights []float64) (mean, total float64) {
	first := slices.IndexFunc(weights, func(weight float64) bool { return weight > 0 })
	if first < 0 {
		return math.NaN(), 0
	}
	origin, sum := values[first], 0.0
	if sum, ok := vectorMoment(values, weights, origin, false); ok {
		total = vec.Sum(weights)
		return origin + sum/total, total
	}
	for i, weight := range weights {
		if weight > 0 {
			total, sum = total+weight, sum+weight*(values[i]-origin)
		}
	}
	return origin + sum/total, total
}

// moments returns the mean and sd. If the squares would leave the range of a float64, it scales them.
func moments(values, weights []float64) (mean, sd float64) {
	mean, total := meanOf(values, weights)
	scaled := func(scale float64) float64 {
		sum := 0.0
		for i, weight := range weights {
			if weight > 0 {
				sum += weight * num.Square((values[i]-mean)*scale)
			}
		}
		return math.Sqrt(sum/total) / scale
	}
	if sum, ok := vectorMoment(values, weights, mean, true); ok {
		sd = math.Sqrt(sum / total)
	} else {
		sd = scaled(1)
	}
	switch {
	case total == 0:
		return mean, 0
	case sd < 0x1p-400:
		return mean, scaled(0x1p600)
	case math.IsInf(sd, 1):
		return mean, scaled(0x1p-600)
	}
	return mean, sd
}

// vectorMoment returns Σ weight·(value − origin), or the same of the squares. It fails on a length that vector code
// does not accept, and on a sum that is not finite, which a value of no weight may have made so.
func vectorMoment(values, weights []float64, origin float64, squared bool) (sum float64, ok bool) {
	if len(values) != num.Pad(len(weights)) || len(values) != len(weights) {
		return 0, false
	}
	s := vec.Borrow()
	defer s.Release()
	x := s.Take(len(values))
	if vec.Affine(x, values, 1, -origin); squared {
		vec.Mul(x, x, x)
	}
	sum = vec.Dot(x, weights)
	return sum, num.Finite(sum)
}

// Quantiles returns, for each level, the least value of a weighted sample with at
// least that share of the weight at or below it; or NaN if there is no weight.
func Quantiles(values, weights []float64, levels ...float64) []float64 {
	if num.Ascending(values) && num.Ascending(levels) {
		return sortedQuantiles(values, weights, levels)
	}
	room := samples.Get().(*[]weightedValue)
	defer samples.Put(room)
	*room = slices.Grow((*room)[:0], len(values))
	sample, total := *room, 0.0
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

// sortedQuantiles is Quantiles for values and levels that are in order, as stratified particles are.
func sortedQuantiles(values, weights, levels []float64) []float64 {
	quantiles, total := make([]float64, len(levels)), floats.Sum(weights)
	i, below, value := 0, 0.0, math.NaN()
	for k, level := range levels {
		for want := level * total; i < len(weights) && (below < want || below == 0); i++ {
			if weights[i] > 0 {
				below, value = below+weights[i], values[i]
			}
		}
		quantiles[k] = value
	}
	return quantiles
}

type weightedValue struct{ value, weight float64 }

var samples = sync.Pool{New: func() any { return new([]weightedValue) }}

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

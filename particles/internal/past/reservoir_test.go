package past_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"

	"example.com/gibbs/particles/internal/leaftest"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// countdown logs the rows n − 1, …, 1, 0, each of which is its own age.
func countdown(o *past.Objective, n int) (values []float64, log past.Log) {
	for age := n - 1; age >= 0; age-- {
		values = append(values, float64(age))
	}
	log = past.NewLog(&o.Schema, nil)
	log.Append(loss.Rows{Values: values, Stride: o.Width})
	return values, log
}

// requireUnbiased fails unless the mean of an estimate, over many reservoirs, is within five standard errors of the truth.
func requireUnbiased(t *testing.T, o *past.Objective, log *past.Log, want float64, estimate func(*past.Reservoir) float64) {
	t.Helper()
	rng, ratios := leaftest.Rand(), make([]float64, 60)
	for i := range ratios {
		r := past.NewReservoir(&o.Schema, rng.Uint64())
		if r.Offer(log.Since(0), 0); r.Rows.Len() > past.ReservoirRows {
			t.Fatalf("the reservoir holds %d rows", r.Rows.Len())
		}
		ratios[i] = estimate(&r) / want
	}
	mean, sd := stat.MeanStdDev(ratios, nil)
	leaftest.Near(t, "estimate/truth", mean, 1, 5*sd/math.Sqrt(float64(len(ratios))))
	leaftest.Near(t, "its sd", sd, 0, 2/math.Sqrt(past.ReservoirRows))
}

func TestAReservoirsWeightedSumsAreUnbiased(t *testing.T) {
	const n, halfLife = 10_000, 1000
	leaftest.Run(t, func(w *work.Space, _ *rand.Rand) {
		o := leaftest.Objective(product, halfLife, false)
		values, log := countdown(o, n)
		requireUnbiased(t, o, &log, decayedSum(values, halfLife), func(r *past.Reservoir) float64 {
			return total(w, o.Held(w, r.Before(n, log.Clock), 1))
		})
	})
}

func TestASketchStandsForTheWholePast(t *testing.T) {
	const n, latest = 10_000, 500
	leaftest.Run(t, func(w *work.Space, _ *rand.Rand) {
		o := leaftest.Objective(product, 0, false)
		values, log := countdown(o, n)
		kept := log.Since(0).Slice(0, 100)
		requireUnbiased(t, o, &log, decayedSum(values, 0), func(r *past.Reservoir) float64 {
			sketch := past.Sketch(&o.Schema, n, r.Before(n-latest, log.Clock), kept, 1, log.Recent(latest))
			leaftest.Near(t, "mass", o.Sizes(sketch).Mass, n, 1e-6)
			leaftest.Near(t, "weight of a kept row", sketch.Weight(0), 1, 0)
			return total(w, o.Held(w, sketch, 1))
		})
	})
}

func TestAReservoirIgnoresHowRowsAreBatched(t *testing.T) {
	o := leaftest.Objective(product, 1000, false)
	_, log := countdown(o, 7000)
	whole, parts := past.NewReservoir(&o.Schema, 1), past.NewReservoir(&o.Schema, 1)
	whole.Offer(log.Since(0), 0)
	for from := int64(0); from < log.Len(); from += 7 {
		parts.Offer(log.Since(from).Slice(0, 7), from)
	}
	if !slices.Equal(whole.Numbers, parts.Numbers) || !slices.Equal(whole.Rows.Values, parts.Rows.Values) {
		t.Error("the samples differ")
	}
}

func TestDistinctMergesEqualRowsOfAnyAge(t *testing.T) {
	o := leaftest.Objective(product, 10, false)
	d := past.NewDistinct(&o.Schema)
	d.AddAll(leaftest.Log(t, o, nil, []float64{5, 6, 5, 5}).Since(0), 0.5)
	if !slices.Equal(d.Rows.Weights, []float64{1.5, 0.5}) || d.Rows.Row(0)[0] != 5 || d.Rows.Row(1)[0] != 6 {
		t.Errorf("got %+v", d.Rows)
	}
}

package effects

import (
	"math"
	"math/rand/v2"
	"sync"

	"gonum.org/v1/gonum/stat/distuv"
)

// tableSize is the number of quantiles in a table. A normal's reach 4.2 sds.
const tableSize = 1 << 15

// tables hold the evenly spaced quantiles of a law in a fixed random order, with the first few again at the end.
var tables = sync.OnceValues(func() (normals, logUniforms []float64) {
	rng := rand.New(rand.NewPCG(3, 4))
	table := func(quantile func(float64) float64) (values []float64) {
		for _, i := range rng.Perm(tableSize) {
			values = append(values, quantile((float64(i)+0.5)/tableSize))
		}
		return append(values, values[:lanes]...)
	}
	return table(distuv.UnitNormal.Quantile), table(math.Log)
})

// A noise fills each row of a strip with a run of a table, from a random start. So a lane, which is one
// particle's chain, gets independent draws, at a thirtieth of the cost of making each.
type noise struct{ *rand.Rand }

func newNoise(seed, stream uint64) noise { return noise{rand.New(rand.NewPCG(seed, stream))} }

func (n noise) normals(strip []float64) {
	table, _ := tables()
	n.fill(strip, table)
}

// logUniforms draws what a Metropolis step compares its log ratio with.
func (n noise) logUniforms(strip []float64) {
	_, table := tables()
	n.fill(strip, table)
}

func (n noise) fill(strip, table []float64) {
	for at := 0; at < len(strip); at += lanes {
		*(*[lanes]float64)(strip[at:]) = [lanes]float64(table[n.Uint64()%tableSize:])
	}
}

// slice takes one step of the slice sampler with stepping out (Neal 2003), on a log density.
func (n noise) slice(logDensity func(float64) float64, x, width float64) float64 {
	const mostSteps, mostShrinks = 16, 64
	level := logDensity(x) - n.ExpFloat64()
	low, below := x-width*n.Float64(), n.IntN(mostSteps)
	high, above := low+width, mostSteps-1-below
	for ; below > 0 && logDensity(low) > level; below-- {
		low -= width
	}
	for ; above > 0 && logDensity(high) > level; above-- {
		high += width
	}
	for range mostShrinks {
		switch y := low + (high-low)*n.Float64(); {
		case logDensity(y) > level:
			return y
		case y < x:
			low = y
		default:
			high = y
		}
	}
	return x
}

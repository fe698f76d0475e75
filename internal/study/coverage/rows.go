package main

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// A sampler draws n rows, laid end to end.
type sampler = func(rng *rand.Rand, n int) []float64

// indexed draws independent rows whose law may depend on how far through the stream they are, from 0 to 1.
func indexed(row func(rng *rand.Rand, share float64) []float64) sampler {
	return func(rng *rand.Rand, n int) (rows []float64) {
		for i := range n {
			rows = append(rows, row(rng, (float64(i)+0.5)/float64(n))...)
		}
		return rows
	}
}

// independent draws independent rows of one law.
func independent(row func(rng *rand.Rand) []float64) sampler {
	return indexed(func(rng *rand.Rand, _ float64) []float64 { return row(rng) })
}

// serial draws rows from a standard normal AR(1) series.
func serial(phi float64, row func(rng *rand.Rand, z float64) []float64) sampler {
	return func(rng *rand.Rand, n int) []float64 {
		z := rng.NormFloat64()
		return independent(func(rng *rand.Rand) []float64 {
			z = phi*z + math.Sqrt(1-phi*phi)*rng.NormFloat64()
			return row(rng, z)
		})(rng, n)
	}
}

// clustered draws rows of so many users, some far busier than others. Each user has a standard normal effect
// and an arm, and each row ends with its user.
func clustered(users int, row func(rng *rand.Rand, effect, arm float64) []float64) sampler {
	return func(rng *rand.Rand, n int) []float64 {
		effects, activity := make([]float64, users), make([]float64, users)
		for u := range effects {
			effects[u], activity[u] = rng.NormFloat64(), math.Exp(0.7*rng.NormFloat64())
		}
		pick := distuv.NewCategorical(activity, rng)
		return independent(func(rng *rand.Rand) []float64 {
			u := int(pick.Rand())
			return append(row(rng, effects[u], float64(u%2)), float64(u))
		})(rng, n)
	}
}

// sorted puts the rows in the order of their first value.
func sorted(draw sampler) sampler {
	return func(rng *rand.Rand, n int) []float64 {
		rows := draw(rng, n)
		split := slices.Collect(slices.Chunk(rows, len(rows)/n))
		slices.SortStableFunc(split, func(a, b []float64) int { return cmp.Compare(a[0], b[0]) })
		return slices.Concat(split...)
	}
}

func coin(rng *rand.Rand, p float64) float64 { return indicator(rng.Float64() < p) }

func indicator(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func logistic(eta float64) float64 { return 1 / (1 + math.Exp(-eta)) }

func count(rng *rand.Rand, mean float64) float64 {
	return distuv.Poisson{Lambda: mean, Src: rng}.Rand()
}

func normals(rng *rand.Rand, n int) []float64 {
	x := make([]float64, n)
	for j := range x {
		x[j] = rng.NormFloat64()
	}
	return x
}

// revenue is that of a visitor, who buys with probability p. Its mean is p·exp(3.5).
func revenue(rng *rand.Rand, p float64) float64 { return coin(rng, p) * math.Exp(3+rng.NormFloat64()) }

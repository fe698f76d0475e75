package smc_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/leaftest"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
)

func TestNormalise(t *testing.T) {
	leaftest.Run(t, func(w *work.Space, _ *rand.Rand) {
		logW := w.Take(vec.Lanes)
		num.Fill(logW, math.Inf(-1))
		if _, ess := smc.Normalise(w, logW); ess != 0 {
			t.Errorf("no weight gave an effective size of %v", ess)
		}
		logW[3], logW[9] = 5000, 5000+math.Log(3)
		logSum, ess := smc.Normalise(w, logW)
		leaftest.Near(t, "log sum", logSum, 5000+math.Log(4), 1e-9)
		leaftest.Near(t, "effective size", ess, 16.0/10, 1e-9)
		leaftest.Near(t, "weight", math.Exp(logW[9]), 0.75, 1e-9)
	})
}

func TestSystematicPicksEachWeightItsShareRounded(t *testing.T) {
	const n, total = 37, 2.0
	weights := []float64{0, 0.3, 0, 1.1, 0.01, 0.59, 0}
	for _, shift := range []float64{0, 0.3, 0.77, math.Nextafter(1, 0)} {
		counts := make([]float64, len(weights))
		smc.Systematic(weights, n, shift, func(_, index int) { counts[index]++ })
		for i, weight := range weights {
			if share := n * weight / total; counts[i] < math.Floor(share) || counts[i] > math.Ceil(share) {
				t.Errorf("shift %v: a share of %v was picked %v times", shift, share, counts[i])
			}
		}
	}
}

// The dimension is above the rows that are multiplied at once.
func TestWhiteningMatchesTheWeightedCovariance(t *testing.T) {
	const d = 14
	leaftest.Run(t, func(w *work.Space, rng *rand.Rand) {
		c := leaftest.Cloud(rng, slices.Repeat(standard, d)...)
		for j := 1; j < d; j++ {
			vec.AddScaled(c.U.Parameter(j), c.U.Parameter(j-1), 0.9)
		}
		vec.Affine(c.LogW, c.U.Parameter(0), 0.5, 0)
		smc.Normalise(w, c.LogW)
		f, weights := smc.Whiten(w, c), c.Weights(w)

		const many = 1e12 // Gonum divides by the total weight less one.
		vec.Affine(weights, weights, many, 0)
		var want mat.SymDense
		var got mat.Dense
		stat.CovarianceMatrix(&want, mat.NewDense(d, c.U.N, c.U.Values).T(), weights)
		factor := mat.NewTriDense(d, mat.Lower, f.Factor)
		if got.Mul(factor, factor.T()); !mat.EqualApprox(&got, &want, 1e-9) {
			t.Errorf("LLᵀ is not the covariance")
		}
		for j, mean := range f.Mean {
			leaftest.Near(t, "mean", mean, stat.Mean(c.U.Parameter(j), weights), 1e-12)
		}

		z := leaftest.Cloud(rng, slices.Repeat(standard, d)...).U
		u := f.Colour(w, z)
		for i, squared := range f.SquaredDistances(w, u) {
			length := mat.Norm(mat.NewVecDense(d, w.Point(z, i)), 2)
			leaftest.Near(t, "squared distance", squared, length*length, 1e-9)
			leaftest.Near(t, "distance", f.Distance(w, w.Point(u, i)), length, 1e-9)
		}
	})
}

// The covariance of these two coordinates is singular in float64.
func TestWhiteningKeepsAThinDirection(t *testing.T) {
	leaftest.Run(t, func(w *work.Space, rng *rand.Rand) {
		c := leaftest.Cloud(rng, standard[0], standard[0])
		vec.Affine(c.U.Parameter(0), c.U.Parameter(0), 1e9, 0)
		vec.Add(c.U.Parameter(1), c.U.Parameter(1), c.U.Parameter(0))
		leaftest.Near(t, "sd of the second given the first", smc.Whiten(w, c).Row(1)[1], 1, 0.08)
	})
}

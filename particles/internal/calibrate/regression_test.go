package calibrate

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/particles/internal/leaftest"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// Across a narrow cloud, the slope of a logistic loss is Σ (σ(η) − y)·x at the cloud's mean.
func TestBothRegressionsFindTheSlopeOfALogisticLoss(t *testing.T) {
	const d, n = 20, 200
	leaftest.Run(t, func(w *work.Space, rng *rand.Rand) {
		l := loss.Logistic(d - 1)
		link, _ := loss.LinkOf(l)
		o, cloud := leaftest.Objective(l, 0, false), leaftest.Cloud(rng, slices.Repeat([]prior.Prior{prior.Normal(0.2, 0.001)}, d)...)
		probes := newProbes(w, cloud, smc.Whiten(w, cloud), n)
		rows, mean := loss.Rows{Values: leaftest.Normals(rng, n*d), Stride: d}, probes.Basis.Mean
		want := make([]float64, d)
		for i := range n {
			row := rows.Row(i)
			row[0], rows.Weights = float64(rng.IntN(2)), append(rows.Weights, rng.Float64())
			x := append([]float64{1}, row[1:]...)
			slope := rows.Weight(i) * (1/(1+math.Exp(-floats.Dot(x, mean))) - row[0])
			for j := range d {
				floats.AddScaled(want[:j+1], slope*x[j], probes.Basis.Row(j))
			}
		}
		for name, by := range map[string]summary{"probes": probes.regression(w, o), "rows": probes.rowRegression(w, link)} {
			got := make([]float64, 1+d)
			by.add(w, got, rows)
			leaftest.Near(t, "the relative error by "+name, floats.Distance(got[1:], want, 2)/floats.Norm(want, 2), 0, 0.01)
		}
	})
}

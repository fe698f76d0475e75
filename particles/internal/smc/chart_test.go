package smc

import (
	"math"
	"math/rand/v2"
	"testing"

	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// The cloud has a heavy-tailed length, a coordinate in proportion to that, and one that the first all but decides.
func TestChartsInvertAndKnowTheirVolume(t *testing.T) {
	rng, c := rand.New(rand.NewPCG(1, 0)), NewCloud(2048, 3)
	c.Equalise()
	for i := range c.U.N {
		length := math.Exp(rng.NormFloat64())
		work.CopyPoint(c.U, i, loss.Points{Values: []float64{-length, length * rng.NormFloat64(), length + rng.NormFloat64()/100}, N: 1}, 0)
	}
	_ = work.Run(t.Context(), func(w *work.Space) {
		for name, chart := range map[string]Chart{"cone": fitCone(w, &c, Whiten(w, &c)), "copula": fitCopula(w, &c, Whiten(w, &c))} {
			v, forward := chart.Straighten(w, c.U)
			u, backward := chart.Bend(w, v)
			for i := 0; i < u.N; i += 37 {
				for j, want := range w.Point(c.U, i) {
					if got := u.Parameter(j)[i]; !(math.Abs(got-want) < 1e-9) {
						t.Fatalf("%s: %v comes back as %v", name, want, got)
					}
				}
				if want := logVolume(w, chart, w.Point(v, i)); !(math.Abs(forward[i]-want) < 1e-3 && math.Abs(backward[i]-want) < 1e-3) {
					t.Fatalf("%s: log Jacobians %v and %v, and %v by differences", name, forward[i], backward[i], want)
				}
			}
		}
	})
}

// logVolume returns log|det du/dv| at a point of three coordinates, by differences.
func logVolume(w *work.Space, chart Chart, at []float64) float64 {
	const step = 1e-7
	v := w.Repeat(at)
	for j := range at {
		v.Parameter(j)[j] += step
	}
	u, _ := chart.Bend(w, v)
	slope := func(j, k int) float64 { return (u.Parameter(j)[k%3] - u.Parameter(j)[3]) / step }
	det := 0.0
	for k := range 3 {
		det += slope(0, k) * (slope(1, k+1)*slope(2, k+2) - slope(1, k+2)*slope(2, k+1))
	}
	return math.Log(math.Abs(det))
}

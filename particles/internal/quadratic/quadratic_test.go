package quadratic_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/leaftest"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/quadratic"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// squares is half the squared residual of a regression with d parameters.
func squares(d int) (*past.Objective, *loss.Link) {
	l := loss.Huber(d-1, 1e9)
	link, _ := loss.LinkOf(l)
	return leaftest.Objective(l, 0, false), link
}

// randomLaw returns a normal law with correlated coordinates, each about this wide.
func randomLaw(rng *rand.Rand, d int, sd float64) smc.Whitening {
	law := smc.Whitening{Mean: leaftest.Normals(rng, d), Factor: make([]float64, d*d)}
	for j := range d {
		floats.ScaleTo(law.Row(j), sd/num.Sqrt(d), leaftest.Normals(rng, j+1))
		law.Row(j)[j] = sd
	}
	return law
}

// requireEqual compares a form with a potential at draws from the form's law, to a share of the potential's range there.
func requireEqual(t *testing.T, w *work.Space, rng *rand.Rand, q quadratic.Form, p smc.Potential, share float64) {
	t.Helper()
	u := q.Basis.Colour(w, loss.Points{Values: leaftest.Normals(rng, loss.Lanes*q.Basis.Dim()), N: loss.Lanes})
	got, want := w.Zeros(u.N), w.Take(u.N)
	q.AddTo(w, got, u)
	p.Eval(w, want, u)
	leaftest.Near(t, "the largest error", floats.Distance(got, want, math.Inf(1)), 0, share*(slices.Max(want)-slices.Min(want)))
}

func TestAQuadraticLossIsFittedByRowsAndInAnotherBasis(t *testing.T) {
	for _, d := range []int{1, 5, 32, 33, 100} {
		t.Run(fmt.Sprint(d), func(t *testing.T) {
			leaftest.Run(t, func(w *work.Space, rng *rand.Rand) {
				const n = 1200 // Over one part, and not a whole number of chunks.
				o, link := squares(d)
				rows := loss.Rows{Values: leaftest.Normals(rng, n*d), Stride: d}
				for range n {
					rows.Weights = append(rows.Weights, rng.Float64())
				}
				q := quadratic.Zero(w, randomLaw(rng, d, 0.1))
				q.AddRows(w, link, rows, 2, math.Inf(1))
				requireEqual(t, w, rng, q, o.Held(w, rows, 2), 1e-4)

				moved := quadratic.Zero(w, randomLaw(rng, d, 0.3))
				moved.Add(w, &q, 0.25)
				requireEqual(t, w, rng, moved, o.Held(w, rows, 0.5), 1e-3)
			})
		})
	}
}

func TestRowsThatFitBadlyOrOverflowAreLeftOut(t *testing.T) {
	leaftest.Run(t, func(w *work.Space, rng *rand.Rand) {
		l := loss.Quantile(1, 0.5)
		link, _ := loss.LinkOf(l)
		rows := loss.Rows{Values: []float64{5, 1, -7, 2, 0.01, 1, 1, 1e308}, Stride: 2} // Two far from their kinks, and one on it.
		q := quadratic.Zero(w, smc.Whitening{Mean: []float64{0, 0}, Factor: []float64{0.1, 0, 0, 0.1}})
		if misfits := q.AddRows(w, link, rows, 1, 1e-6); !(misfits[0] < 1e-6 && misfits[1] < 1e-6 && misfits[2] > 0.01 && math.IsNaN(misfits[3])) {
			t.Errorf("misfits %v", misfits)
		}
		requireEqual(t, w, rng, q, leaftest.Objective(l, 0, false).Held(w, rows.Slice(0, 2), 1), 1e-4)
	})
}

// A line through rows at calendar years has a normal posterior, on a very thin ridge.
func TestTheNearestNormalToANormalTargetIsItself(t *testing.T) {
	const n, year, priorSD = 400, 2000, 1e6
	o, link := squares(2)
	for name, link := range map[string]*loss.Link{"by rows": link, "by differences": nil} {
		t.Run(name, func(t *testing.T) {
			leaftest.Run(t, func(w *work.Space, rng *rand.Rand) {
				rows := loss.Rows{Stride: 2}
				for i := range n {
					x := float64(2*(i%2) - 1)
					rows.Values = append(rows.Values, 3+0.5*x, year+x)
				}
				laws := slices.Repeat([]prior.Prior{prior.Normal(0, priorSD)}, 2)
				path := smc.Path{To: smc.Target{Laws: laws, Alpha: 1}, Base: smc.Zero{}, Added: o.Held(w, rows, 1)}
				law, ok := quadratic.NearestNormal(w, &quadratic.Energy{Path: &path, Link: link}, randomLaw(rng, 2, 1))
				if !ok {
					t.Fatal("it did not settle")
				}
				leaftest.Near(t, "distance", law.Distance(w, []float64{3 - 0.5*year, 0.5}), 0, 0.01)
				leaftest.Near(t, "the slope's sd", law.SD(1)*num.Sqrt(n), 1, 0.01)
				leaftest.Near(t, "log volume", law.LogVolume(), -math.Log(n), 0.01)
			})
		})
	}
}

// Under flat priors, the nearest normal law to a normal sample's posterior has independent coordinates, E 1/σ² = (n − 1)/S
// for the sum of squares S, and variances S/(n(n − 1)) for the mean and 1/(2n) for log σ.
func TestTheNearestNormalForAMeanAndAnSD(t *testing.T) {
	const n = 12.0
	laws := []prior.Prior{prior.Normal(0, 1e4), prior.LogNormal(0, 1e3)}
	o, _ := squares(1)
	o = past.NewObjective(loss.Normal(), laws, o.Schema, o.Faults)
	leaftest.Run(t, func(w *work.Space, rng *rand.Rand) {
		rows := loss.Rows{Values: leaftest.Normals(rng, n), Stride: 1}
		mean, variance := stat.MeanVariance(rows.Values, nil)
		for name, c := range map[string]struct {
			smc.Potential
			tolerance float64
		}{"in closed form": {o.Statistic(w, o.Summarise(w, rows)), 0.01}, "by differences": {o.Held(w, rows, 1), 0.15}} {
			path := smc.Path{To: smc.Target{Laws: laws, Alpha: 1}, Base: smc.Zero{}, Added: c.Potential}
			law := randomLaw(rng, 2, 0.5)
			for range 4 { // One search stops short of the last digits.
				var ok bool
				if law, ok = quadratic.NearestNormal(w, &quadratic.Energy{Path: &path}, law); !ok {
					t.Fatalf("%s: it did not settle", name)
				}
			}
			leaftest.Near(t, name+": distance", law.Distance(w, []float64{mean, (math.Log(variance) + 1/n) / 2}), 0, c.tolerance)
			leaftest.Near(t, name+": the mean's sd", law.SD(0)/math.Sqrt(variance/n), 1, c.tolerance)
			leaftest.Near(t, name+": the sd of log σ", law.SD(1)*math.Sqrt(2*n), 1, c.tolerance)
		}
	})
}

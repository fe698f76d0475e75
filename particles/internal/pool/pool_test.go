package pool

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distmv"
	"gonum.org/v1/gonum/stat/distuv"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

func linkOf(l loss.Loss) *loss.Link {
	link, _ := loss.LinkOf(l)
	return link
}

func TestSitesAgreeWithClosedForms(t *testing.T) {
	const y, mean, sd, noise = 2, 1.7, 0.4, 0.8
	rate, z := math.Exp(mean+sd*sd/2), (y-mean)/sd
	for name, c := range map[string]struct {
		loss      loss.Loss
		want      site
		tolerance float64
	}{
		"poisson": {loss.PoissonRegression(0), site{slope: rate - y, curvature: rate}, 1e-3},
		"pinball": {loss.Quantile(0, 0.9), site{slope: distuv.UnitNormal.Survival(z) - 0.9, curvature: distuv.UnitNormal.Prob(z) / sd}, 1e-2},
		"normal":  {loss.Linear(0), site{slope: mean - y, curvature: 1, power: 1}, 2e-3},
	} {
		q := newQuadrature(linkOf(c.loss), noise)
		q.integrate(loss.Rows{Values: []float64{y}, Stride: 1}, []float64{mean, sd})
		got := q.site(0, mean, sd, noise)
		if !floats.EqualApprox([]float64{got.slope, got.curvature, got.power}, []float64{c.want.slope, c.want.curvature, c.want.power}, c.tolerance) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
		if misfit := q.misfit(0); misfit < 1e-9 != (name == "normal") {
			t.Errorf("%s: the misfit is %v", name, misfit)
		}
	}
}

// With normal noise the rows are jointly normal, with covariance X·diag(prior variances)·Xᵀ + σ²I.
func TestNormalNoiseIsFoldedExactly(t *testing.T) {
	const n = 90
	spreads, rng := []float64{0.7, 0.3, 1.5}, rand.New(rand.NewPCG(1, 1))
	m := Model{
		Link: linkOf(loss.Linear(1)), Coefficients: []prior.Prior{prior.Normal(0, 3), prior.Normal(0, 2)}, Alpha: 1,
		Slopes: []int{0, 1}, Spreads: []Spread{{Fixed: spreads[0]}, {Fixed: spreads[1]}, {Fixed: spreads[2]}},
	}
	rows, y := loss.Rows{Stride: 4}, make([]float64, n)
	for i := range y {
		y[i] = 5 + 2*rng.NormFloat64()
		rows.Values = append(rows.Values, y[i], rng.NormFloat64(), float64(rng.IntN(3+i/30)), float64(rng.IntN(4+i/10)))
	}
	var r *Result
	if err := work.Run(t.Context(), func(w *work.Space) {
		first, err := m.Absorb(w, new(State), Step{Levels: []int{4, 9}}, 1, rows.Slice(0, 60))
		work.AbortOn(err)
		r, err = m.Absorb(w, &first.State, Step{Levels: []int{5, 12}}, 1, rows.Slice(60, n))
		work.AbortOn(err)
	}); err != nil {
		t.Fatal(err)
	}
	var design vec.Sparse
	m.Design(&design, &r.Layout, rows)
	scaled, ridge := mat.NewDense(n, r.Size, nil), r.Ridge(spreads)
	for i := range n {
		columns, x := design.Row(i)
		for k, j := range columns {
			scaled.Set(i, int(j), x[k]/math.Sqrt(ridge[j]))
		}
	}
	var covariance mat.SymDense
	covariance.SymOuterK(1, scaled)
	for i := range n {
		covariance.SetSym(i, i, covariance.At(i, i)+spreads[2]*spreads[2])
	}
	law, _ := distmv.NewNormal(make([]float64, n), &covariance, nil)
	normal := NewNormal(&r.Layout)
	if !normal.Condition(&r.Estimate, &r.Total, spreads) || math.Abs(normal.LogEvidence-law.LogProb(y)) > 1e-8 {
		t.Errorf("the log evidence is %v, want %v", normal.LogEvidence, law.LogProb(y))
	}
}

func TestRowsPastTheRoomAreFoldedAndCounted(t *testing.T) {
	const n, levels = MaxHeld + 5000, 90_000
	m := Model{
		Link: linkOf(loss.Logistic(0)), Coefficients: []prior.Prior{prior.Normal(0, 3)}, Alpha: 1,
		Slopes: []int{0}, Spreads: []Spread{{Fixed: 2}, {Fixed: 1}},
	}
	rows := loss.Rows{Stride: 2}
	for i := range n {
		rows.Values = append(rows.Values, float64(i%2), float64(i%levels))
	}
	e := m.guess(m.Arrange([]int{levels}, 0), Step{}.Alphas, rows)
	p := pass{Model: &m, Estimate: &e, probes: make([]float64, e.Size*lanes), sum: newSiteSum(&e.Layout, false)}
	vec.Fill(p.probes, 1)
	_ = work.Run(t.Context(), func(w *work.Space) {
		got := p.run(w, func(visit func(loss.Rows)) { visit(rows) })
		if got.held.Len() != MaxHeld || got.grave != n-MaxHeld || got.folded.Counts[e.Named] != n-MaxHeld {
			t.Errorf("%d rows are held, and %v folded, %v of them gravely", got.held.Len(), got.folded.Counts[e.Named], got.grave)
		}
	})
}

package concentration

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distmv"

	"example.com/gibbs/internal/wire"
	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// The monitor knows the anchor's rows only by its shape. Here the later rows' loss and its
// minimum come from the rows themselves, which are skewed and far from the model's normal law.
func TestAnchoredBoundsAreNoLowerThanThoseFromTheLaterRows(t *testing.T) {
	const n, rho = 12_000, 0.01
	cfg := particles.Config{Loss: loss.Normal(), Priors: []prior.Prior{prior.Normal(0, 1e4), prior.HalfCauchy(1e4)}}
	for seed := range uint64(10) {
		cfg.Alpha = float64(seed % 2) // Automatic, and fixed.
		rows := draw(seed, n, func(rng *rand.Rand, _ int) []float64 { return []float64{rng.ExpFloat64()} })
		s := snapshot(t, cfg, rows)
		a := newAssessment(s, Config{Rho: rho, Margin: 1e-9})
		a.takeSample()
		a.locate()
		a.setTerms(a.criticalRho())
		a.terms.Rho = s.Alpha // The highest order gives the error in the later rows' loss its full weight.

		anchor := s.Anchors[0]
		later := rows[int(anchor.Weight):]
		mean, variance := stat.PopMeanVariance(later, nil)
		laterLoss := func(mu, sd float64) float64 {
			return float64(len(later)) * (math.Log(sd) + (variance+(mu-mean)*(mu-mean))/(2*sd*sd))
		}
		q, _ := distmv.NewStudentsT(anchor.Mean, mat.NewSymDense(2, anchor.Cov), anchorDegrees, nil)
		exact := a.posterior.apply(func(theta []float64) float64 {
			return a.logPrior(theta) - q.LogProb(theta) + s.Alpha*(laterLoss(theta[0], theta[1])-laterLoss(mean, math.Sqrt(variance)))
		})
		want := a.terms.KL + floats.Dot(exact, a.posterior.weights)
		got := floats.Dot(a.anchoredPrices(anchor), a.posterior.weights)
		if !(want <= got && got < want+3) {
			t.Errorf("seed %d: the mean price is %v nats, and by the later rows %v", seed, got, want)
		}
	}
}

// With the loss (x − θ)²/2 on standard normal rows, d is θ²/4 at order 1/2.
func TestAnchoredBoundsHoldAndDoNotPayForTheWidthOfThePrior(t *testing.T) {
	const n = 100_000
	rows := draw(1, n, gaussian(1))
	var nats []float64
	for _, priorSD := range []float64{3, 3e5} {
		cfg := squared(1)
		cfg.Priors[0], cfg.Loss = prior.Normal(0, priorSD), loss.Huber(0, 1e9)
		s := snapshot(t, cfg, rows)
		r := assess(t, Config{Rho: 0.5}, s)
		c := cloud{theta: s.Theta, weights: s.Weights}
		d := c.apply(func(theta []float64) float64 { return theta[0] * theta[0] / 4 })
		mean, radius := r.Bounds[wire.MeanDivergence], r.Bounds[wire.Radius]
		if !mean.Certified || !radius.Certified || floats.Dot(d, s.Weights) > mean.Value || c.outside(d, radius.Value) > 0.05 {
			t.Errorf("prior sd %v: the bounds are %+v and %+v", priorSD, mean, radius)
		}
		near(t, "nats between the radius and the mean bound", (radius.Value-mean.Value)*n/2, 4, 1)
		nats = append(nats, mean.Value*n/2)
	}
	near(t, "nats under the wide prior", nats[1], nats[0], 0.5)
}

func TestAnchorsThatCannotServeLeaveThePlainBounds(t *testing.T) {
	s := snapshot(t, logistic(2, 1), draw(1, 12_000, labelled(2)))
	bound := func(edit func(*particles.Anchor)) float64 {
		return assess(t, Config{}, edited(s, func(s *particles.Snapshot) {
			s.Anchors = slices.Clone(s.Anchors)
			s.Anchors[0].Cov = slices.Clone(s.Anchors[0].Cov)
			edit(&s.Anchors[0])
		})).Bounds[wire.MeanDivergence].Value
	}
	plain := assess(t, Config{}, edited(s, func(s *particles.Snapshot) { s.Anchors = nil })).Bounds[wire.MeanDivergence].Value
	if anchored := bound(func(*particles.Anchor) {}); anchored >= plain {
		t.Errorf("the anchor gives %v, and the plain bound is %v", anchored, plain)
	}
	for name, edit := range map[string]func(*particles.Anchor){
		"too recent":          func(a *particles.Anchor) { a.Weight = 7000 },
		"singular":            func(a *particles.Anchor) { clear(a.Cov) },
		"undefined":           func(a *particles.Anchor) { a.Cov[0] = math.NaN() },
		"narrower than today": func(a *particles.Anchor) { floats.Scale(0.01, a.Cov) },
		"far away":            func(a *particles.Anchor) { a.Mean = []float64{5, 5, 5} },
	} {
		near(t, name, bound(edit), plain, 0)
	}
}

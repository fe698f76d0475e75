package demo

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/stat/distuv"
)

func TestSensorDivergenceMatchesQuadrature(t *testing.T) {
	truth := distuv.Normal{Mu: sensorMean, Sigma: sensorSD}
	for _, theta := range [][]float64{{20, 2}, {21, 2}, {20, 3}, {17.5, 1.6}} {
		fit := distuv.Normal{Mu: theta[0], Sigma: theta[1]}
		expect := func(f func(excess float64) float64) float64 {
			integrand := func(x float64) float64 { return truth.Prob(x) * f(truth.LogProb(x)-fit.LogProb(x)) }
			return quad.Fixed(integrand, sensorMean-30, sensorMean+30, 500, nil, 0)
		}
		for _, rho := range []float64{-0.25, 0, 0.1, 0.5} {
			want := expect(func(excess float64) float64 { return excess })
			if rho != 0 {
				want = -math.Log(expect(func(excess float64) float64 { return math.Exp(-rho * excess) })) / rho
			}
			if got := sensorDivergence(theta, rho); !(math.Abs(got-want) < 1e-9) {
				t.Errorf("θ = %v, ρ = %v: got %v, want %v", theta, rho, got, want)
			}
		}
	}
	if got := sensorDivergence([]float64{20, 0.1}, -0.25); !math.IsInf(got, 1) {
		t.Errorf("an integral that diverges gave %v", got)
	}
}

func TestExpertDivergenceMatchesSimulatedRows(t *testing.T) {
	const tosses = 200
	rng := rand.New(rand.NewPCG(1, 2))
	var excess, tilted float64
	for range tosses {
		row := toss(rng)
		for j := 1.0; j <= experts; j++ {
			delta := expertLoss([]float64{j}, row) - expertLoss([]float64{0}, row)
			excess += delta / (tosses * experts)
			tilted += math.Exp(-smallAlpha*delta) / (tosses * experts)
		}
	}
	tolerance := 4 / math.Sqrt(tosses*experts) // One excess loss has an sd of 1.
	for rho, want := range map[float64]float64{0: excess, smallAlpha: -math.Log(tilted) / smallAlpha} {
		if got := expertDivergence([]float64{1}, rho); !(math.Abs(got-want) < tolerance) || got < expertRadius {
			t.Errorf("ρ = %v: got %v, want %v, outside the ball", rho, got, want)
		}
	}
}

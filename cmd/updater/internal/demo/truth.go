package demo

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"text/tabwriter"

	"gonum.org/v1/gonum/stat/distuv"

	"example.com/gibbs/model"
	"example.com/gibbs/monitor"
)

const (
	sensorModel, latencyModel, checkoutModel = "demo-air", "demo-latency", "demo-checkout"

	sensorMean, sensorSD = 20.0, 2.0
	shownRadius          = 0.01
	latencySpread        = 0.5 // The sd of a latency's logarithm.
)

// A fact is the true value of a parameter.
type fact struct {
	model, key, parameter string
	value                 float64
}

var facts = []fact{
	{sensorModel, "", "mean", sensorMean},
	{sensorModel, "", "sd", sensorSD},
	{latencyModel, "api", "intercept", 180},
	{latencyModel, "checkout", "intercept", 255},
	{latencyModel, "search", "intercept", 320},
	{checkoutModel, "control", "p", 0.1},
	{checkoutModel, "green-button", "p", 0.102},
	{checkoutModel, "one-click", "p", 0.11},
}

// Truth shows a posterior closing in on known values, with its mass under its
// bounds. Beside it run a 99th percentile for each service and an A/B test.
func Truth() Scenario {
	s := Scenario{story: closeIn, rate: 100, Specs: []model.Spec{
		{
			Name: sensorModel, Loss: "normal", Target: "celsius", Alpha: 0.5,
			Priors: map[string]string{"mean": "normal(0, 50)", "sd": "halfnormal(10)"},
			Monitor: model.MonitorSpec{
				Epsilon:   []float64{0.1, shownRadius, 0.001, 0.0001},
				Reference: map[string]float64{"mean": sensorMean, "sd": sensorSD},
				Law:       &monitor.Law{Divergence: sensorDivergence},
			},
		},
		{
			Name: latencyModel, Loss: "quantile", Tau: 0.99, Target: "ms",
			Priors: map[string]string{"intercept": "cauchy(0, 1000)"},
			Watch:  map[string]string{"slo_breach": "intercept > 250"},
		},
		{
			Name: checkoutModel, Loss: "bernoulli", Target: "converted",
			Priors:  map[string]string{"p": "beta(1, 1)"},
			Compare: &model.CompareSpec{Baseline: "control"},
		},
	}}
	for _, f := range facts[1:] { // The first two facts share one feed.
		s.feeds = append(s.feeds, feed{f.model, f.key, f.row})
	}
	return s
}

// row simulates a row of the model, for which the fact is true.
func (f fact) row(rng *rand.Rand) any {
	switch f.model {
	case latencyModel:
		return map[string]float64{"ms": f.value * math.Exp(latencySpread*(rng.NormFloat64()-distuv.UnitNormal.Quantile(0.99)))}
	case checkoutModel:
		return map[string]bool{"converted": rng.Float64() < f.value}
	}
	return map[string]float64{"celsius": sensorMean + sensorSD*rng.NormFloat64()}
}

// sensorDivergence is −log ∫ q^(1−ρ) p^ρ / ρ, for the true normal density q and the p of theta.
func sensorDivergence(theta []float64, rho float64) float64 {
	shift, scale := (theta[0]-sensorMean)/sensorSD, theta[1]/sensorSD
	if rho == 0 {
		return math.Log(scale) + (1+shift*shift)/(2*scale*scale) - 0.5
	}
	variance := (1-rho)*scale*scale + rho
	if variance <= 0 {
		return math.Copysign(math.Inf(1), -rho)
	}
	return (math.Log(variance)/2-(1-rho)*math.Log(scale))/rho + (1-rho)*shift*shift/(2*variance)
}

func closeIn(ctx context.Context, p *Player) error {
	p.printf("A simulated thermometer reads %g with a noise of sd %g. Its rows go through NATS, and the posterior\n", sensorMean, sensorSD)
	p.printf("closes in on those values. Its mass further than ε = %g from them has a certified bound.\n\n", shownRadius)
	const layout = "%7v  %18s  %16s  %12s  %9s  %15s  %9s\n"
	p.printf(layout, "rows", "mean", "sd", "mass outside", "at most", "mean divergence", "at most")

	steps, held := []int{10, 30, 100, 300, 1000, 3000, 10_000, 30_000}, 0
	for _, n := range steps {
		if err := p.advance(ctx, n); err != nil {
			return err
		}
		state, err := p.settled(ctx, sensorModel, "")
		if err != nil {
			return err
		}
		ball, divergence := state.Monitor.Balls[1], float64(state.Monitor.Divergence.Mean)
		mass, logBound := float64(ball.MassOutside), float64(ball.LogMassBound)
		meanBound := state.Monitor.Bounds[monitor.MeanDivergence].Value
		if math.Log(mass) <= logBound && divergence <= meanBound {
			held++
		}
		p.printf(layout, state.N, estimate(state.Parameters[0]), estimate(state.Parameters[1]),
			fmt.Sprintf("%.3f", mass), fromLog(logBound), fmt.Sprintf("%.6f", divergence), fmt.Sprintf("%.6f", meanBound))
	}
	p.printf("\nThe posterior was under both bounds at %d of %d steps.\n", held, len(steps))
	p.printf("Two more models ran beside it: the p99 latency of three services, and an A/B test.\n\n")
	return summarise(ctx, p)
}

func summarise(ctx context.Context, p *Player) error {
	table := tabwriter.NewWriter(p.Out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "model\tkey\tparameter\ttruth\testimate\t90% interval")
	for _, f := range facts {
		state, err := p.settled(ctx, f.model, f.key)
		if err != nil {
			return err
		}
		for _, found := range state.Parameters {
			if found.Name == f.parameter {
				fmt.Fprintf(table, "%s\t%s\t%s\t%g\t%.4g\t%.4g to %.4g\n", f.model, f.key, f.parameter, f.value, found.Q50, found.Q05, found.Q95)
			}
		}
	}
	return table.Flush()
}

func estimate(p monitor.Parameter) string { return fmt.Sprintf("%.3f ± %.3f", p.Mean, p.SD) }

// fromLog shows a probability from its logarithm, which may be too small for a float.
func fromLog(logP float64) string {
	if logP > math.Log(0.001) {
		return fmt.Sprintf("%.3f", math.Exp(min(logP, 0)))
	}
	return fmt.Sprintf("1e%.0f", math.Ceil(logP/math.Ln10))
}

package demo

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"example.com/gibbs/model"
	"example.com/gibbs/monitor"
	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
)

// A row is a coin's toss y, and the calls of many experts, packed into whole numbers.
// Hypothesis 0 says that the coin is fair. Hypothesis j trusts expert j too much.
const (
	experts       = 4096
	callsPerField = 32
	accuracy      = 0.7 // How often an expert is right.
	trust         = 0.9 // How often its hypothesis says that it is.

	smallAlpha   = 0.07 // Also the order ρ of both models, so that their balls are the same.
	expertRadius = 0.03 // The ball holds the coin and no expert.

	bayesModel, temperedModel = "demo-bayes", "demo-tempered"
)

// Robustness shows Bayes' rule (α = 1) misled by a wrong model, and a small α
// finding the best hypothesis from the same rows.
func Robustness() Scenario {
	fields := []string{"y"}
	for i := range experts / callsPerField {
		fields = append(fields, fmt.Sprint("calls", i))
	}
	hypotheses := []particles.Hypothesis{{Theta: []float64{0}, Prior: 0.5}}
	for j := range experts {
		hypotheses = append(hypotheses, particles.Hypothesis{Theta: []float64{float64(j + 1)}, Prior: 0.5 / experts})
	}
	spec := func(name string, alpha float64) model.Spec {
		return model.Spec{
			Name: name, Alpha: alpha, Subject: "gibbs.obs." + bayesModel, Hypotheses: hypotheses,
			Custom: &model.Custom{
				Loss:   loss.FuncWithFacts(loss.Facts{Parameters: 1, Fields: len(fields), Finite: true}, expertLoss),
				Fields: fields, Parameters: []string{"expert"},
			},
			Watch: map[string]string{"misled": "expert > 0"},
			Monitor: model.MonitorSpec{
				Rho: smallAlpha, Epsilon: []float64{expertRadius},
				Reference: map[string]float64{"expert": 0}, Law: &monitor.Law{Divergence: expertDivergence},
			},
		}
	}
	row := func(rng *rand.Rand) any {
		named := make(map[string]float64, len(fields))
		for i, value := range toss(rng) {
			named[fields[i]] = value
		}
		return named
	}
	return Scenario{
		Specs: []model.Spec{spec(bayesModel, 1), spec(temperedModel, smallAlpha)},
		feeds: []feed{{model: bayesModel, row: row}},
		story: sideBySide,
	}
}

func toss(rng *rand.Rand) []float64 {
	y := rng.Uint64N(2)
	row := []float64{float64(y)}
	for range experts / callsPerField {
		var calls uint64
		for bit := range callsPerField {
			if rng.Float64() < accuracy {
				calls |= y << bit
			} else {
				calls |= (1 - y) << bit
			}
		}
		row = append(row, float64(calls))
	}
	return row
}

var rightLoss, wrongLoss = -math.Log(trust), -math.Log(1 - trust)

func expertLoss(theta, row []float64) float64 {
	j := int(theta[0]) - 1
	switch {
	case j < 0:
		return math.Ln2
	case uint64(row[1+j/callsPerField])>>(j%callsPerField)&1 == uint64(row[0]):
		return rightLoss
	}
	return wrongLoss
}

// expertDivergence is −log E exp(−ρ·Δ) / ρ, where Δ is a hypothesis's loss less the coin's.
func expertDivergence(theta []float64, rho float64) float64 {
	right, wrong := rightLoss-math.Ln2, wrongLoss-math.Ln2
	switch {
	case theta[0] == 0:
		return 0
	case rho == 0:
		return accuracy*right + (1-accuracy)*wrong
	}
	return -math.Log(accuracy*math.Exp(-rho*right)+(1-accuracy)*math.Exp(-rho*wrong)) / rho
}

func sideBySide(ctx context.Context, p *Player) error {
	p.printf("%d experts call the tosses of a coin. Each is right %.0f%% of the time but claims %.0f%%, so each predicts\n", experts, 100*accuracy, 100*trust)
	p.printf("worse than \"the coin is fair\". Some are lucky for a long time, though. Two posteriors read the same\n")
	p.printf("rows; the bars are their mass on the experts, outside the ball (ρ = %g, ε = %g) around the coin.\n\n", smallAlpha, expertRadius)
	const layout, width = "%5v  %-32s  %s\n", 24
	p.printf(layout, "rows", "α = 1 (Bayes' rule)", fmt.Sprint("α = ", smallAlpha))

	var mass [2]float64
	for n := 100; n <= 1500; n += 100 {
		if err := p.advance(ctx, n); err != nil {
			return err
		}
		var bars [2]string
		for i, spec := range p.Specs {
			state, err := p.settled(ctx, spec.Name, "")
			if err != nil {
				return err
			}
			mass[i] = float64(state.Monitor.Balls[0].MassOutside)
			filled := int(math.Round(width * mass[i]))
			bars[i] = fmt.Sprintf("%s%s %.3f", strings.Repeat("█", filled), strings.Repeat("·", width-filled), mass[i])
		}
		p.printf(layout, p.earlier+int64(n), bars[0], bars[1])
	}
	p.printf("\nThe best hypothesis has %.1f%% of the posterior under Bayes' rule, and %.1f%% under α = %g.\n", 100*(1-mass[0]), 100*(1-mass[1]), smallAlpha)
	p.printf("With finitely many experts the luck runs out, so Bayes' rule recovers after a few thousand rows.\n")
	return nil
}

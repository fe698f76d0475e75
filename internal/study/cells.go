package main

import (
	"fmt"
	"slices"
	"strconv"

	"example.com/gibbs/monitor"
)

// A cell is one line of the study: a scenario under one configuration.
type cell struct {
	name string
	scenario
	alpha    float64 // Zero is auto.
	halfLife float64
	window   float64
	centre   monitor.Centre
	from, to int // The first and last row counts that are looked at.

	tightness bool      // Score how far the bound lies above the mean divergence, at the last look.
	doubts    bool      // Score the flags that doubt an answer.
	reference []float64 // A wrong reference, in place of the truth.
}

func cells() (all []cell) {
	for _, unit := range []float64{1, 1000} {
		add := func(name string, s scenario) {
			name = fmt.Sprintf("%s ×%g", name, unit)
			all = append(all, cell{name: name, scenario: s, centre: monitor.Pinned, from: 1, to: 5000})
		}
		add("median", lognormalQuantile(0.5, unit, 0))
		add("p99", lognormalQuantile(0.99, unit, 0))
		add("quantile regression", quantileRegression(unit))
		add("overdispersed counts", overdispersedCounts(unit))
		add("heteroscedastic regression", heteroscedastic(unit))
	}
	median := lognormalQuantile(0.5, 1, 0)
	all = append(all,
		cell{name: "bernoulli", scenario: bernoulli(0.3), alpha: 1, centre: monitor.Truth, from: 1, to: 2000},
		cell{name: "thresholds", scenario: thresholds(), alpha: 0.5, centre: monitor.Truth, from: 1, to: 2000},
		cell{name: "normal", scenario: normal(0), centre: monitor.Minimiser, from: 1, to: 5000},
		cell{name: "logistic", scenario: logistic(3), centre: monitor.Minimiser, from: 1, to: 1000},
		cell{name: "median, fixed α", scenario: median, alpha: 1, centre: monitor.Minimiser, from: 1, to: 1000},
		cell{name: "p99, α far too high", scenario: lognormalQuantile(0.99, 1000, 0), alpha: 1, centre: monitor.Pinned, from: 1, to: 500},
		cell{name: "median, half-life 100", scenario: median, alpha: 1, halfLife: 100, centre: monitor.Pinned, from: 1, to: 1000},
		cell{name: "median, window 400", scenario: median, alpha: 1, window: 400, centre: monitor.Pinned, from: 1, to: 1000},
		cell{name: "logistic, window 500", scenario: logistic(3), window: 500, centre: monitor.Minimiser, from: 300, to: 3000},
		cell{name: "folded median", scenario: median, alpha: 1, centre: monitor.Pinned, from: 5000, to: 100_000},
		cell{name: "folded logistic", scenario: logistic(3), alpha: 1, centre: monitor.Minimiser, from: 5000, to: 30_000},
		cell{name: "repeated users", scenario: repeatedUsers(), centre: monitor.Pinned, from: 3000, to: 50_000},
		cell{name: "wrong reference", scenario: normal(0), reference: []float64{0.3, 1}, centre: monitor.Pinned, from: 1000, to: 1000},
		cell{name: "AR(0.5) normal", scenario: normal(0.5), centre: monitor.Minimiser, from: 1, to: 5000},
		cell{name: "AR(0.5) median", scenario: lognormalQuantile(0.5, 1, 0.5), centre: monitor.Minimiser, from: 5000, to: 5000},
		cell{name: "AR(0.5) p99", scenario: lognormalQuantile(0.99, 1, 0.5), centre: monitor.Minimiser, from: 5000, to: 5000},
		cell{name: "AR(0.9) normal", scenario: normal(0.9), alpha: 1, centre: monitor.Pinned, from: 1, to: 5000},
		cell{name: "AR(0.5) normal, fixed α", scenario: normal(0.5), alpha: 1, centre: monitor.Pinned, from: 1, to: 5000},
		cell{name: "AR(0.3) normal, fixed α", scenario: normal(0.3), alpha: 1, centre: monitor.Pinned, from: 1, to: 5000},
	)
	return slices.Concat(all, tightnessCells(), doubtCells())
}

// tightnessCells are long enough for the anchored bounds.
func tightnessCells() (all []cell) {
	add := func(parameters int, alpha float64, rows int) {
		all = append(all, cell{
			name:     fmt.Sprintf("tightness: %d parameters, %d rows, α %s", parameters, rows, alphaName(alpha)),
			scenario: logistic(parameters - 1), alpha: alpha, centre: monitor.Minimiser, from: rows / 4, to: rows, tightness: true,
		})
	}
	add(8, 1, 100_000)
	add(8, 0, 100_000)
	add(8, 0, 450_000) // Midway between two anchors, where the bound is loosest.
	add(8, 0, 3_000_000)
	add(32, 0, 100_000)
	return all
}

// doubtCells have answers that are right, and answers that are too narrow or out of date.
func doubtCells() (all []cell) {
	add := func(name string, s scenario, alpha float64) {
		s.law = nil
		name = fmt.Sprintf("flags: %s, α %s", name, alphaName(alpha))
		c := cell{name: name, scenario: s, alpha: alpha, centre: monitor.Minimiser, from: 100, to: 5000, doubts: true}
		if s.outdated {
			c.from = 1100
		}
		all = append(all, c)
	}
	median := lognormalQuantile(0.5, 1, 0)
	add("normal", normal(0), 1)
	add("rare events", bernoulli(0.01), 1)
	add("logistic", logistic(7), 1)
	add("median", median, 1.6) // The density at the median, over τ(1 − τ): exactly calibrated.
	add("median", median, 8)
	add("quantile regression", quantileRegression(1), 2) // Likewise, nearly.
	add("overdispersed counts", overdispersedCounts(1), 1)
	add("overdispersed counts", overdispersedCounts(1), 0)
	add("AR(0.5) normal", normal(0.5), 0.25)
	add("AR(0.5) normal", normal(0.5), 1)
	add("AR(0.9) normal", normal(0.9), 1)
	add("AR(0.5) normal", normal(0.5), 0)
	add("AR(0.9) normal", normal(0.9), 0)
	add("AR(0.99) normal", normal(0.99), 0)
	add("AR(0.9) median", lognormalQuantile(0.5, 1, 0.9), 0)
	add("level shift", shifted(normal(0), 1000, 1), 0)
	add("level shift, AR(0.5) median", shifted(lognormalQuantile(0.5, 1, 0.5), 1000, 2), 0)
	return all
}

func alphaName(alpha float64) string {
	if alpha == 0 {
		return "auto"
	}
	return strconv.FormatFloat(alpha, 'g', -1, 64)
}

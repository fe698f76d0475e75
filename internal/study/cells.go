package main

import (
	"fmt"

	"example.com/gibbs/monitor"
)

// A cell is one line of the study: a scenario under one configuration.
type cell struct {
	name string
	scenario
	alpha    float64 // Zero is auto.
	halfLife float64
	centre   monitor.Centre
	from, to int // The first and last row counts that are looked at.

	coverage  bool      // Score the intervals.
	reference []float64 // A wrong reference, in place of the truth.
}

func cells() (all []cell) {
	for _, unit := range []float64{1, 1000} {
		add := func(name string, s scenario) {
			name = fmt.Sprintf("%s ×%g", name, unit)
			all = append(all, cell{name: name, scenario: s, centre: monitor.Pinned, from: 1, to: 5000, coverage: true})
		}
		add("median", lognormalQuantile(0.5, unit, 0))
		add("p99", lognormalQuantile(0.99, unit, 0))
		add("quantile regression", quantileRegression(unit))
		add("overdispersed counts", overdispersedCounts(unit))
		add("heteroscedastic regression", heteroscedastic(unit))
	}
	median := lognormalQuantile(0.5, 1, 0)
	return append(all,
		cell{name: "bernoulli", scenario: bernoulli(0.3), alpha: 1, centre: monitor.Truth, from: 1, to: 2000},
		cell{name: "thresholds", scenario: thresholds(), alpha: 0.5, centre: monitor.Truth, from: 1, to: 2000},
		cell{name: "normal", scenario: normal(0), centre: monitor.Minimiser, from: 1, to: 5000},
		cell{name: "logistic", scenario: logistic(), centre: monitor.Minimiser, from: 1, to: 1000},
		cell{name: "median, fixed α", scenario: median, alpha: 1, centre: monitor.Minimiser, from: 1, to: 1000},
		cell{name: "p99, α far too high", scenario: lognormalQuantile(0.99, 1000, 0), alpha: 1, centre: monitor.Pinned, from: 1, to: 500},
		cell{name: "median, half-life 100", scenario: median, alpha: 1, halfLife: 100, centre: monitor.Pinned, from: 1, to: 1000},
		cell{name: "folded median", scenario: median, alpha: 1, centre: monitor.Pinned, from: 5000, to: 100_000},
		cell{name: "folded logistic", scenario: logistic(), alpha: 1, centre: monitor.Minimiser, from: 5000, to: 30_000},
		cell{name: "wrong reference", scenario: normal(0), reference: []float64{0.3, 1}, centre: monitor.Pinned, from: 1000, to: 1000},
		cell{name: "AR(0.5) normal", scenario: normal(0.5), centre: monitor.Minimiser, from: 1, to: 5000},
		cell{name: "AR(0.5) median", scenario: lognormalQuantile(0.5, 1, 0.5), centre: monitor.Minimiser, from: 5000, to: 5000},
		cell{name: "AR(0.5) p99", scenario: lognormalQuantile(0.99, 1, 0.5), centre: monitor.Minimiser, from: 5000, to: 5000},
		cell{name: "AR(0.9) normal", scenario: normal(0.9), alpha: 1, centre: monitor.Pinned, from: 1, to: 5000},
	)
}

package monitor

import "example.com/gibbs/internal/concentration"

type (
	// A Monitor assesses snapshots with its method Assess. It holds no state, so one
	// serves any number of posteriors and goroutines.
	Monitor = concentration.Monitor
	// Config says what to measure. Its zero value is a sound default.
	Config = concentration.Config
	// A Law describes the distribution of the rows in a simulation.
	Law = concentration.Law
	// Terms are the numbers from which every bound follows. Each bound is a method.
	Terms = concentration.Terms
)

// MaxBalls is the largest number of radii in a [Config].
const MaxBalls = concentration.MaxBalls

// New checks cfg and returns its monitor.
func New(cfg Config) (*Monitor, error) { return concentration.New(cfg) }

// CoverEntropy bounds the separation entropy of a set, for a = ρ/α, by a cover
// of it with separated cells of these prior masses.
func CoverEntropy(a float64, masses ...float64) float64 {
	return concentration.CoverEntropy(a, masses...)
}

// CellsEntropy is the largest CoverEntropy of so many cells with this total prior mass.
func CellsEntropy(a, cells, mass float64) float64 { return concentration.CellsEntropy(a, cells, mass) }

// CubesEntropy bounds the CoverEntropy of all cubes of this side, under
// independent normal priors with these standard deviations.
func CubesEntropy(a, side float64, sds ...float64) float64 {
	return concentration.CubesEntropy(a, side, sds...)
}

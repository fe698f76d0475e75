package rank

import (
	"math"

	"example.com/gibbs/particles"
)

// Consecutive Fibonacci numbers, which make a lattice that covers the unit square evenly.
const latticePoints, latticeStep = 987, 610

// Contrast describes the difference a − baseline, and the lift (a − baseline)/|baseline|.
// The lift is nil if the baseline may be 0. It pairs the atoms of the two along a lattice.
func Contrast(a, baseline *Atoms) (difference, lift *particles.Summary) {
	differences, lifts, weights := make([]float64, latticePoints), make([]float64, latticePoints), make([]float64, latticePoints)
	for i := range latticePoints {
		base := baseline.onLattice(i*latticeStep + latticePoints/2)
		differences[i] = a.onLattice(i) - base
		lifts[i], weights[i] = differences[i]/math.Abs(base), 1.0/latticePoints
	}
	if baseline.values[0] > 0 || baseline.values[atomCount-1] < 0 {
		lift = new(particles.Summarize(lifts, weights))
	}
	return new(particles.Summarize(differences, weights)), lift
}

// onLattice returns the quantile at (i + ½)/latticePoints, modulo 1.
func (a *Atoms) onLattice(i int) float64 {
	return a.values[(2*(i%latticePoints)+1)*atomCount/(2*latticePoints)]
}

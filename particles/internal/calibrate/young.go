package calibrate

import "gonum.org/v1/gonum/floats"

// youngBatches returns how many of the last batches hold the rows since a known change. It returns 0 if they
// are enough for withoutChanges to find the step, or if too few batches come before them.
func (m *measurement) youngBatches() (young int) {
	exposure := m.slopes.exposure
	if !m.serial || len(exposure) < 8*leastLevel {
		return 0
	}
	for left := m.SinceChange * floats.Sum(exposure); left > 0; young++ {
		if young > 2*leastLevel {
			return 0
		}
		left -= exposure[len(exposure)-1-young]
	}
	return young
}

// varianceBeforeChange is varianceOf for the batches before the young ones, about their own level.
func (m *measurement) varianceBeforeChange(x []float64) Variance {
	n := len(x) - m.young - 1 // The change is placed late, and may begin in the batch before.
	return varianceAboutLevel(m.w, m.w.Clone(x[:n]), m.slopes.exposure[:n], m.units, true)
}

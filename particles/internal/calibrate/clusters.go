package calibrate

import (
	"cmp"
	"slices"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/particles/internal/past"
)

// borrowForLoneCluster gives an axis that one cluster alone informs the largest variance of any, and reports
// whether there is one. The fit follows such a cluster exactly, as it does a single pilot store, so its slope is 0
// whatever its error. The slopes of its single rows give it away.
func (m *measurement) borrowForLoneCluster(axes []Axis) bool {
	const quiet, alone = 0.1, 0.9 // Shares of the largest variance, and of the squares of the rows' slopes.
	o := m.objective
	axes = axes[:len(ordinary(o.Facts))]
	if o.Cluster == past.None || o.Bundler != nil || len(axes) < 2 {
		return false
	}
	largest := slices.MaxFunc(axes, func(a, b Axis) int { return cmp.Compare(a.Value, b.Value) }).Variance
	suspect := func(a Axis) bool { return a.Prior < 0.5 && a.Value < quiet*largest.Value }
	if !slices.ContainsFunc(axes, suspect) {
		return false
	}
	sample := m.Reservoir.Before(m.Totals.Rows, m.Totals.Clock)
	rows, found := m.ofRows(m.w, sample), false
	for k, a := range axes {
		if !suspect(a) {
			continue
		}
		squares := m.w.Zeros(usualBatches)
		for i, slope := range rows.along(m.w, a.Direction) {
			squares[Bucket(sample.Row(i)[o.Cluster], usualBatches)] += slope * slope
		}
		if floats.Max(squares) > alone*floats.Sum(squares) {
			axes[k].Variance, found = largest, true
		}
	}
	return found
}

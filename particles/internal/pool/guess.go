package pool

import (
	"slices"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/arrow"
	"example.com/gibbs/particles/internal/calibrate"
	"example.com/gibbs/particles/loss"
)

// guess returns an estimate to start from: every η at the rows' typical target, give or take their scatter.
func (m *Model) guess(l Layout, alphas calibrate.Range, rows loss.Rows) Estimate {
	origin, scatter := m.Coefficients[0].Quantile(0.5), 1.0
	if rows.Len() > 0 {
		origin, scatter = m.typical(rows)
	}
	e := Estimate{Layout: l, Origin: origin, Alpha: m.Alpha, Mean: make([]float64, l.Size), Curvature: arrow.Zero(l.Side, l.Size), Counts: make([]float64, l.Size)}
	e.Dependence = m.independence()
	for t := range m.Terms() {
		e.Spreads = append(e.Spreads, m.Spreads[t].plausible(scatter/2))
	}
	e.Spreads = append(e.Spreads, m.Spreads[m.Terms()].plausible(scatter))
	if e.Alpha == 0 {
		if e.Alpha = alphas.Neutral; e.Alpha == 0 {
			below, above := lossesAt(m.Link, scatter)
			e.Alpha = 1 / (below + above)
		}
	}
	const known = 1e100 // So that the features add nothing to the first variances.
	num.Fill(e.Curvature.Diagonal[l.Named:l.Side], known)
	e.Curvature.Diagonal[l.Named] = num.Square(2*e.Noise()/scatter) / e.Alpha
	f := fit{Model: m, Estimate: e}
	f.standIn(e.Mean, make([]float64, l.Size))
	return f.Estimate
}

// typical returns the median of the rows' own η, and about their sd, which is 1 for a loss without units.
func (m *Model) typical(rows loss.Rows) (median, scatter float64) {
	values := make([]float64, rows.Len())
	for r := range values {
		values[r] = m.Link.Guess(rows.Row(r))
	}
	slices.Sort(values)
	n := len(values)
	median = values[n/2]
	for _, tail := range []int{n / 6, n / 100, 0} {
		if scatter = (values[n-1-tail] - values[tail]) / 2; scatter > 0 && !m.Link.Facts().Unitless {
			return median, scatter
		}
	}
	return median, 1
}

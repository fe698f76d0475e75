package particles

import (
	"slices"

	"example.com/gibbs/particles/internal/effects"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// tabulatedParticles is how many particles [Snapshot.OnRows] has at most.
const tabulatedParticles = 256

// onRows returns a snapshot as one whose parameters are the η of the sampled rows and the recent ones.
func (p *pooled) onRows(w *work.Space, s *pooledState, snap Snapshot, sample *effects.Sample) *Snapshot {
	n := min(sample.N, tabulatedParticles)
	snap.Theta, snap.Levels = nil, nil
	tabulate := func(rows loss.Rows) loss.Rows {
		fields, features := p.objective.Fields-len(p.levels), p.model.Link.Features()
		table := loss.Rows{Stride: rows.Stride - len(p.levels) - features + 1, Weights: rows.Weights}
		for r, eta := range sample.Etas(&p.model, rows, n) {
			row := rows.Row(r)
			table.Values = append(table.Values, row[0], float64(len(snap.Theta)))
			table.Values = append(append(table.Values, row[1+features:fields]...), row[p.objective.Fields:]...)
			snap.Theta = append(snap.Theta, eta)
		}
		return table
	}
	snap.Sample, snap.Recent = tabulate(p.sampleOf(s).Before(s.Rows, s.Clock)), tabulate(p.recent(w, s))
	snap.Config.Loss, snap.Config.Priors, snap.Config.Terms = p.model.Link.Tabulated(len(snap.Theta)), nil, nil
	if p.model.Link.Scaled() {
		snap.Theta = append(snap.Theta, sample.Spreads[len(p.levels)][:n])
	}
	snap.Uncalibrated, snap.Losses, snap.Weights, snap.ESS = snap.Theta, snap.Losses[:n], slices.Repeat([]float64{1 / float64(n)}, n), float64(n)
	return &snap
}

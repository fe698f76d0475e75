package calibrate

import (
	"math"
	"slices"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// Probes are a few particles, across which the slopes of losses are taken.
type Probes struct {
	U     loss.Points
	Basis smc.Whitening // Of the cloud that they came from. Slopes are in its whitened coordinates.
}

// newProbes picks particles at which so many sums will be taken. Four for each parameter give a linear
// function exactly, as the loss of a batch is across a narrow cloud. A short past affords more, and needs them.
func newProbes(w *work.Space, c *smc.Cloud, basis smc.Whitening, sums int64) Probes {
	const budget = 1 << 15 // Sums times probes.
	n := num.Pad(max(4*c.Dim(), min(int(budget/max(sums, 1)), loss.Tile, c.U.N)))
	return Probes{c.Thin(w, n, 0.5), basis}
}

func (p *Probes) clone() Probes {
	return Probes{loss.Points{Values: slices.Clone(p.U.Values), N: p.U.N}, p.Basis.Clone()}
}

// serve reports whether slopes at the probes still stand for slopes across a cloud with this whitening.
//
// A row's slope changes over distances like that row's own uncertainty, which is √span times the cloud's. But one
// new row can also put a wall through the probes, where their energy is far above that of a normal law.
func (p *Probes) serve(w *work.Space, of *Subject, now smc.Whitening) bool {
	defer w.Release(w.Mark())
	const shrunk, grown, share = 0.4, 2, 0.02
	if p.U.N == 0 || !(p.Basis.Distance(w, now.Mean) < now.Reach()+share*math.Sqrt(of.Totals.Span)) ||
		!smc.SingularValuesWithin(w, p.Basis.Ratio(w, now), shrunk, grown) {
		return false
	}
	potential, usual := w.Take(p.U.N), of.Cloud.MeanPotential(w)
	of.Potential.Eval(w, potential, p.U)
	for i, squared := range now.SquaredDistances(w, p.U) {
		if !(of.Target.Alpha*(potential[i]-usual) < 2*squared+10) {
			return false
		}
	}
	return true
}

// sloper returns the summary that holds a level and a slope across the probes.
func (p *Probes) sloper(w *work.Space, o *past.Objective, link *loss.Link) summary {
	if link != nil && p.Basis.Dim() > smc.ManyCoordinates {
		return p.rowRegression(w, link)
	}
	return p.regression(w, o)
}

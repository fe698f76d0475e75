package calibrate

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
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

// A regression fits losses at the probes by a level and a slope, by least squares. As a [summary], it holds those.
type regression struct {
	objective *past.Objective
	theta     past.Tiles
	inverse   loss.Points // The pseudo-inverse of the centred, whitened probes: a row for each slope.
}

func (p *Probes) regression(w *work.Space, o *past.Objective) *regression {
	n, d := p.U.N, p.Basis.Dim()
	r := work.New(w, regression{o, o.Constrain(w, p.U), p.Basis.Whiten(w, p.U)})
	defer w.Release(w.Mark())
	columns, factor := w.Points(n+num.Pad(d), d), w.Zeros(d*d)
	for j := range d {
		z := r.inverse.Parameter(j)
		vec.Affine(columns.Parameter(j)[:n], z, 1, -vec.Sum(z)/float64(n))
		columns.Parameter(j)[n+j] = 1e-3 // A ridge, in case too few probes are distinct.
	}
	num.Orthonormalise(columns.Values, d, factor)
	for j := d - 1; j >= 0; j-- { // With Z = QLᵀ, the pseudo-inverse is L⁻ᵀQᵀ.
		row := r.inverse.Parameter(j)
		copy(row, columns.Parameter(j))
		for k := j + 1; k < d; k++ {
			vec.AddScaled(row, r.inverse.Parameter(k), -factor[k*d+j])
		}
		vec.Affine(row, row, 1/factor[j*d+j], 0)
	}
	return r
}

// fit adds the level and the slopes of losses at the probes to dst. It overwrites the losses.
func (r *regression) fit(dst, losses []float64) {
	level := vec.Sum(losses) / float64(len(losses))
	vec.Affine(losses, losses, 1, -level)
	dst[0] += level
	for j := range dst[1:] {
		dst[1+j] += vec.Dot(losses, r.inverse.Parameter(j))
	}
}

func (r *regression) add(w *work.Space, dst []float64, rows loss.Rows) {
	defer w.Release(w.Mark())
	losses := w.Zeros(r.theta.N)
	r.objective.AddRows(w, losses, r.theta, rows)
	r.fit(dst, losses)
}

func (*regression) Merge(dst, other []float64)             { floats.Add(dst, other) }
func (*regression) Discount(dst []float64, factor float64) { floats.Scale(factor, dst) }

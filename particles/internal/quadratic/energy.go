package quadratic

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/hermite"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// An Energy is the negative log density at the end of a path, without any penalty.
type Energy struct {
	Path *smc.Path
	Link *loss.Link // That of the potentials' rows. Nil unless their η is linear in the coordinates.
}

// A Split potential is a form plus the loss of some rows.
type Split interface {
	Split(w *work.Space) (*Form, *past.Held)
}

func (e *Energy) addTo(w *work.Space, q *Form) {
	to := e.Path.To
	q.addPriors(w, to.Laws)
	e.addPotential(w, q, e.Path.Base, to.Alpha*e.Path.Carry)
	e.addPotential(w, q, e.Path.Added, to.Alpha)
}

func (e *Energy) addPotential(w *work.Space, q *Form, p smc.Potential, scale float64) {
	if _, zero := p.(smc.Zero); zero || scale == 0 {
		return
	}
	defer w.Release(w.Mark())
	addRows := func(_ int64, rows loss.Rows) bool {
		if num.AllFinite(q.AddRows(w, e.Link, rows, scale, math.Inf(1))) {
			return true
		}
		q.Terms[0] = math.Inf(1)
		return false
	}
	switch p := p.(type) {
	case Split:
		form, kept := p.Split(w)
		q.Add(w, form, scale)
		e.addPotential(w, q, kept, scale)
		return
	case *past.Held:
		if rows, own := p.Rows(); e.Link != nil {
			scale *= own
			addRows(0, rows)
			return
		}
	case *past.Statistic:
		if r, weight := p.Gaussian(w); r != nil {
			q.addGaussian(w, r, weight, scale)
			return
		}
	case *past.Logged:
		if e.Link != nil {
			p.Scan(w, addRows)
			return
		}
	}
	q.addDifferences(w, p, scale)
}

// addPriors adds the negative log density of each coordinate's law. Coordinate j is its mean plus row j of L times z.
func (q *Form) addPriors(w *work.Space, laws []prior.Prior) {
	defer w.Release(w.Mark())
	d := q.Basis.Dim()
	u, density, m := w.Take(lanes), w.Take(lanes), w.Take(lanes)
	factor, scaled := padded(w, d), padded(w, d)
	for j, law := range laws {
		row, sd := q.Basis.Row(j), q.Basis.SD(j)
		hermite.Nodes(u, append(m[:0], q.Basis.Mean[j], sd))
		law.LogDensity(density, u)
		hermite.Integrate(m, density)
		q.Terms[0] -= m[hermite.Mean] - m[hermite.Second]/2
		floats.AddScaled(q.slope()[:j+1], -m[hermite.First]/sd, row)
		copy(factor.Row(j), row)
		for k, entry := range row {
			scaled.Values[k*scaled.Stride+j] = entry * m[hermite.Second] / (sd * sd)
		}
	}
	h := padded(w, d)
	scaled.Cols = d
	vec.Product(h.Values, nil, scaled, factor)
	q.addCurvature(h, -1)
}

// addDifferences adds scale times any potential. The mean value and slope are those at some fixed normal draws. The curvature
// is from second differences along each axis and each pair's diagonal, which at √3 sds are the three-point Gauss-Hermite rule.
func (q *Form) addDifferences(w *work.Space, p smc.Potential, scale float64) {
	defer w.Release(w.Mark())
	d, reach := q.Basis.Dim(), math.Sqrt(3)
	pair := func(j, k int) int { return j*(j+1) + 2*k } // The two points on that line, for k ≤ j. The last point is 0.
	lines, draws := w.Points(num.Pad(pair(d, 0)+1), d), w.Points(smc.PilotSize(d), d)
	for j := range d {
		for k := range j + 1 {
			step := reach
			if k < j {
				step /= math.Sqrt2
			}
			for _, axis := range [...]int{j, k} {
				lines.Parameter(axis)[pair(j, k)], lines.Parameter(axis)[pair(j, k)+1] = step, -step
			}
		}
	}
	smc.MatchedDraws(w, work.New(w, *rand.New(work.New(w, *rand.NewPCG(0, 0)))), draws)
	u := w.Join(lines, draws)
	f := w.Take(u.N)
	q.Basis.ColourInto(w, u, u)
	p.Eval(w, f, u)
	centre := f[lines.N-1]
	vec.Affine(f, f, 1, -centre)
	second := func(j, k int) float64 { return (f[pair(j, k)] + f[pair(j, k)+1]) / (reach * reach) }
	q.Terms[0] += scale * (centre + vec.Sum(f[lines.N:])/float64(draws.N))
	for j := range d {
		q.slope()[j] += scale * vec.Dot(f[lines.N:], draws.Parameter(j)) / float64(draws.N)
		for k := range j {
			q.products(j)[k] += scale * (second(j, k) - (second(j, j)+second(k, k))/2)
		}
		q.products(j)[j] += scale * second(j, j) / 2
		q.Terms[0] -= scale * second(j, j) / 2
	}
}

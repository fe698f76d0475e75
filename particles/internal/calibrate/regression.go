package calibrate

import (
	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// additive is the part of a [summary] whose values are sums over the rows.
type additive struct{}

func (additive) Merge(dst, other []float64)             { floats.Add(dst, other) }
func (additive) Discount(dst []float64, factor float64) { floats.Scale(factor, dst) }

// A regression fits losses at the probes by a level and a slope, by least squares. As a [summary], it holds those.
type regression struct {
	additive
	objective *past.Objective
	theta     past.Tiles
	inverse   loss.Points // The pseudo-inverse of the centred, whitened probes: a row for each slope.
}

func (p *Probes) regression(w *work.Space, o *past.Objective) *regression {
	n, d := p.U.N, p.Basis.Dim()
	r := work.New(w, regression{additive{}, o, o.Constrain(w, p.U), p.Basis.Whiten(w, p.U)})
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

func (r *regression) addStatistic(w *work.Space, dst, statistic []float64) {
	defer w.Release(w.Mark())
	losses := w.Zeros(r.theta.N)
	r.objective.AddStatistic(losses, r.theta, statistic)
	r.fit(dst, losses)
}

// A rowRegression is a [regression] for a loss that sees θ only through η = x·θ. Each row's loss is regressed on its own η, and
// that slope times x is its slope in θ (Stein 1981). A few probes are then enough, however many parameters there are.
type rowRegression struct {
	additive
	link  *loss.Link
	basis smc.Whitening
	theta vec.Matrix // A row for each parameter.
}

func (p *Probes) rowRegression(w *work.Space, link *loss.Link) *rowRegression {
	few := w.Points(loss.Lanes, p.Basis.Dim())
	for i := range few.N {
		work.CopyPoint(few, i, p.U, i*p.U.N/few.N)
	}
	return work.New(w, rowRegression{additive{}, link, p.Basis, vec.Matrix{Values: few.Values, Rows: p.Basis.Dim(), Cols: few.N, Stride: few.N}})
}

func (r *rowRegression) add(w *work.Space, dst []float64, rows loss.Rows) {
	defer w.Release(w.Mark())
	const lanes = loss.Lanes
	d, n := r.theta.Rows, rows.Len()
	eta, losses, slope := w.Take(n*lanes), w.Take(n*lanes), w.Zeros(d)
	features := vec.Matrix{Values: rows.Values[1:], Rows: n, Cols: d - 1, Stride: rows.Stride}
	vec.Product(eta, r.theta.Row(0), features, vec.Matrix{Values: r.theta.Values[lanes:], Rows: d - 1, Cols: lanes, Stride: lanes})
	r.link.Each(losses, eta, rows, work.New(w, loss.Noise{}))
	for i := range n {
		row, x, y := rows.Row(i), eta[i*lanes:][:lanes], losses[i*lanes:][:lanes]
		level := floats.Sum(y) / lanes
		vec.Affine(x, x, 1, -floats.Sum(x)/lanes)
		vec.Affine(y, y, 1, -level)
		dst[0] += rows.Weight(i) * (level + r.link.Constant(row))
		if squares := floats.Dot(x, x); squares != 0 {
			along := rows.Weight(i) * floats.Dot(x, y) / squares
			slope[0] += along
			floats.AddScaled(slope[1:], along, row[1:d])
		}
	}
	for j, s := range slope { // In whitened coordinates it is Lᵀ times that.
		floats.AddScaled(dst[1:2+j], s, r.basis.Row(j))
	}
}

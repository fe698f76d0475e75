package particles

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/change"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// maxSlopes is the most parameters along which one call of a loss can take slopes: two points each, and the centre.
const maxSlopes = (loss.Lanes - 1) / 2

// A fitter measures rows against the fitted values of a loss.
type fitter struct {
	loss.Forecaster
	loss.Outcome
	fields int
}

// newFitter returns nil for a loss with no fitted values.
func newFitter(l loss.Loss) *fitter {
	if f, ok := l.(loss.Forecaster); ok {
		return &fitter{f, f.Outcome(), l.Facts().Fields}
	}
	return nil
}

func (f *fitter) fitted(w *work.Space, theta []float64, rows loss.Rows) []float64 {
	fitted := w.Take(num.Pad(rows.Len()))
	if past.Guard(func() { f.Fit(fitted, theta, rows) }) != nil {
		num.Fill(fitted, math.NaN())
	}
	return fitted[:rows.Len()]
}

// size returns a row's trials or exposure.
func (f *fitter) size(row []float64) float64 {
	if f.Sized {
		return row[f.fields-1]
	}
	return 1
}

// expect returns what a row's target should be near, and the unit of its residual. For a count that is its sd,
// were it Poisson or binomial, but never so small that a single event would be out of all proportion.
func (f *fitter) expect(fitted float64, row []float64) (mean, unit float64) {
	const leastVariance = 0.25
	if !f.Count {
		return fitted, 1
	}
	if mean = fitted * f.size(row); f.Success {
		return mean, math.Sqrt(mean*(1-fitted) + leastVariance)
	}
	return mean, math.Sqrt(mean + leastVariance)
}

// residuals returns those of rows at θ, each in its unit.
func (f *fitter) residuals(w *work.Space, theta []float64, rows loss.Rows) []float64 {
	x := f.fitted(w, theta, rows)
	if !f.Count || f.Success && !f.Sized {
		for i := range x {
			x[i] = rows.Values[i*rows.Stride] - x[i]
		}
		return x
	}
	for i := range x {
		row := rows.Values[i*rows.Stride:]
		mean, unit := f.expect(x[i], row)
		x[i] = (row[0] - mean) / unit
	}
	return x
}

// centre returns the θ that stands for a cloud: its mean, or its best particle if it may have several modes.
func (p *problem) centre(w *work.Space, c *core) []float64 {
	var u []float64
	switch {
	case p.finite():
		u = w.Point(c.cloud.U, floats.MaxIdx(c.cloud.LogW))
	case p.mayHideModes():
		u = c.cloud.Best(w, smc.Target{Laws: p.cfg.Priors, Alpha: c.alpha})
	default:
		u = w.Take(p.d)
		weights := c.cloud.Weights(w)
		for j := range u {
			u[j] = vec.Dot(weights, c.cloud.U.Parameter(j))
		}
	}
	return w.Point(loss.Points(p.objective.Constrain(w, w.Repeat(u))), 0)
}

// signalRoles returns those of the side columns that a posterior's signals have.
func (p *problem) signalRoles() []change.Role {
	if p.fitter != nil {
		return slices.Repeat([]change.Role{change.Feature}, p.objective.Fields-1)
	}
	return append(slices.Repeat([]change.Role{change.Slope}, min(p.d, maxSlopes)), slices.Repeat([]change.Role{change.Field}, p.objective.Fields)...)
}

// signals is the [change.Source] of a posterior. It gives residuals and features, or for a loss with no fitted
// values, the loss and its slopes.
type signals struct{ *Posterior }

// Fit returns the centre. Without fitted values it returns a tile: the centre, then a point to each side of it
// along each parameter, as far as the cloud reaches.
func (s signals) Fit(w *work.Space) []float64 {
	p, centre := &s.problem, s.lookout.centre
	if p.fitter != nil {
		return centre
	}
	few, tile := loss.Points(p.objective.Constrain(w, s.state.cloud.Thin(w, loss.Lanes, 0.5))), w.Repeat(centre)
	for j := range min(p.d, maxSlopes) {
		tile.Parameter(j)[1+2*j], tile.Parameter(j)[2+2*j] = slices.Max(few.Parameter(j)), slices.Min(few.Parameter(j))
	}
	return tile.Values
}

func (s signals) Read(w *work.Space, fit []float64, from, to int64) change.Reading {
	p, rows := &s.problem, s.log.Since(from).Slice(0, int(to-from))
	if p.fitter != nil {
		return change.Reading{Main: p.fitter.residuals(w, fit, rows), Sides: rows.Values[1:], Stride: rows.Stride}
	}
	slopes, fields := min(p.d, maxSlopes), p.objective.Fields
	r := change.Reading{Main: w.Take(rows.Len()), Sides: w.Take(rows.Len() * (slopes + fields))[:0], Stride: slopes + fields}
	tile, losses := loss.Points{Values: w.Clone(fit), N: loss.Lanes}, w.Take(change.CellRows*loss.Lanes)
	for first := 0; first < rows.Len(); first += change.CellRows {
		cell := rows.Slice(first, first+change.CellRows)
		if past.Guard(func() { p.cfg.Loss.Each(losses, tile, cell) }) != nil { // The block's own step will report it.
			clear(losses)
		}
		for i := range change.CellRows {
			at := losses[i*loss.Lanes:]
			r.Main[first+i] = at[0]
			for j := range slopes {
				r.Sides = append(r.Sides, at[1+2*j]-at[2+2*j])
			}
			r.Sides = append(r.Sides, cell.Row(i)[:fields]...)
		}
	}
	return r
}

func (s signals) Clock(row int64) float64 {
	if !s.problem.cfg.Timed {
		return 0
	}
	return s.problem.objective.ClockOf(s.log.Since(row), 0)
}

package plot

import (
	"cmp"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"example.com/gibbs/monitor"
	"example.com/gibbs/particles"
)

// trailSpan is the ratio of the last n to the first that is drawn. Earlier intervals would dwarf the final one.
const trailSpan = 100

// largest is the size past which a value is left out, so that no range overflows.
const largest = 1e300

func densityPanel(name string, parameter int, shown []Posterior) *plot.Plot {
	p := newPanel(name+": density", "")
	for k, posterior := range shown {
		curve := density(posterior.Theta[parameter], posterior.Weights)
		summary := posterior.State.Parameters[parameter]
		inner := slices.DeleteFunc(slices.Clone(curve), func(at plotter.XY) bool {
			return at.X < summary.Q05 || at.X > summary.Q95
		})
		if len(inner) > 0 {
			addArea(p, append(inner, plotter.XY{X: inner[len(inner)-1].X}, plotter.XY{X: inner[0].X}), palette[k])
		}
		addLine(p, curve, palette[k], false)
	}
	p.HideY()
	p.Y.Min, p.Y.Max = 0, 1.05*p.Y.Max
	return p
}

// density is a Gaussian kernel estimate over the central 99.6% of a weighted sample.
func density(values, weights []float64) plotter.XYs {
	const points = 120
	q := particles.Quantiles(values, weights, 0.002, 0.25, 0.75, 0.998)
	// Silverman's rule for about 1,000 draws, capped so that separate modes stay separate.
	bandwidth := min((q[2]-q[1])/5, (q[3]-q[0])/25)
	bandwidth = max(bandwidth, (q[3]-q[0])/points, math.Abs(q[0])*1e-12, 1e-300)
	low, high := max(q[0]-bandwidth, slices.Min(values)), min(q[3]+bandwidth, slices.Max(values))
	curve := make(plotter.XYs, points)
	for i := range curve {
		at := &curve[i]
		at.X = low + (high-low)*float64(i)/(points-1)
		for j, value := range values {
			if z := (value - at.X) / bandwidth; math.Abs(z) < 5 {
				at.Y += weights[j] * math.Exp(-z*z/2)
			}
		}
		// Only part of a kernel lies inside the sample's range, which matters at a bound such as p = 0.
		inside := (math.Erf((at.X-low)/bandwidth/math.Sqrt2) + math.Erf((high-at.X)/bandwidth/math.Sqrt2)) / 2
		at.Y /= bandwidth * math.Sqrt(2*math.Pi) * max(inside, 0.5)
	}
	return curve
}

func intervalPanel(name string, parameter int, shown []Posterior) *plot.Plot {
	p := newPanel(name+": as rows arrived", "rows")
	for k, posterior := range shown {
		low := series(posterior, func(s step) monitor.Number { return monitor.Number(s.parameters[parameter].Q05) })
		high := series(posterior, func(s step) monitor.Number { return monitor.Number(s.parameters[parameter].Q95) })
		slices.Reverse(high)
		addArea(p, append(low, high...), palette[k])
		addLine(p, series(posterior, func(s step) monitor.Number { return monitor.Number(s.parameters[parameter].Q50) }), palette[k], false)
	}
	low, high := laterRange(parameter, shown)
	p.Y.Min, p.Y.Max = max(p.Y.Min, low-3*(high-low)), min(p.Y.Max, high+3*(high-low))
	logarithmic(&p.X)
	return p
}

// laterRange spans a parameter's intervals over the last three quarters of the
// rows. An interval that is still the prior's must not flatten those.
func laterRange(parameter int, shown []Posterior) (low, high float64) {
	var ends []float64
	for _, posterior := range shown {
		for _, s := range posterior.Trail {
			if p := s.parameters[parameter]; s.n >= posterior.State.N/4 {
				ends = append(ends, max(p.Q05, -largest), min(p.Q95, largest))
			}
		}
	}
	return slices.Min(ends), slices.Max(ends)
}

func massPanel(shown []Posterior) *plot.Plot {
	p := newPanel("mass outside the ball", "radius ε")
	for k, posterior := range shown {
		var mass, bound plotter.XYs
		if report := posterior.State.Monitor; report != nil {
			for _, ball := range report.Balls {
				mass = append(mass, plotter.XY{X: ball.Epsilon, Y: float64(ball.MassOutside)})
				bound = append(bound, plotter.XY{X: ball.Epsilon, Y: math.Exp(min(0, float64(ball.LogMassBound)))})
			}
		}
		for _, points := range []plotter.XYs{mass, bound} {
			slices.SortFunc(points, func(a, b plotter.XY) int { return cmp.Compare(a.X, b.X) })
		}
		addLine(p, mass, palette[k], false)
		addLine(p, bound, palette[k], true)
	}
	p.Y.Min, p.Y.Max = -0.03, 1.03
	logarithmic(&p.X)
	return p
}

func divergencePanel(shown []Posterior) *plot.Plot {
	p := newPanel("mean divergence", "rows")
	for k, posterior := range shown {
		offScale := func(at plotter.XY) bool { return at.Y <= 0 }
		addLine(p, slices.DeleteFunc(series(posterior, func(s step) monitor.Number { return s.divergence }), offScale), palette[k], false)
		addLine(p, slices.DeleteFunc(series(posterior, func(s step) monitor.Number { return s.bound }), offScale), palette[k], true)
	}
	logarithmic(&p.X)
	logarithmic(&p.Y)
	return p
}

// series is a value against n, over the later part of a trail.
func series(p Posterior, value func(step) monitor.Number) (points plotter.XYs) {
	last := p.State
	first := max(last.N/trailSpan, min(last.N/4, 5*int64(len(last.Parameters))))
	for _, s := range p.Trail {
		if s.n >= first {
			points = append(points, plotter.XY{X: float64(s.n), Y: float64(value(s))})
		}
	}
	return points
}

func finite(points plotter.XYs) plotter.XYs {
	return slices.DeleteFunc(points, func(at plotter.XY) bool { return !(math.Abs(at.X) < largest && math.Abs(at.Y) < largest) })
}

func addLine(p *plot.Plot, points plotter.XYs, c color.Color, dashed bool) {
	line := &plotter.Line{XYs: finite(points), LineStyle: draw.LineStyle{Color: c, Width: 1.4}}
	if dashed {
		line.Dashes, line.Width = []vg.Length{4, 3}, 1
	}
	if len(line.XYs) > 0 {
		p.Add(line)
	}
}

func addArea(p *plot.Plot, outline plotter.XYs, c color.NRGBA) {
	c.A = 50
	if outline = finite(outline); len(outline) > 2 {
		p.Add(&plotter.Polygon{XYs: []plotter.XYs{outline}, Color: c, LineStyle: draw.LineStyle{Color: color.Transparent}})
	}
}

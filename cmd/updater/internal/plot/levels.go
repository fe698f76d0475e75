package plot

import (
	"cmp"
	"fmt"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"

	"example.com/gibbs/monitor"
)

// shownLevels is as many as have room for their names in a panel.
const shownLevels = 10

// levelsPanel draws the median and interval of a term's effects, for the first key's busiest levels.
func levelsPanel(term int, shown []Posterior) *plot.Plot {
	first := shown[0].State.Terms[term]
	levels := slices.Clone(first.Busiest[:min(len(first.Busiest), shownLevels)])
	slices.SortStableFunc(levels, func(a, b monitor.Level) int { return cmp.Compare(a.Q50, b.Q50) })
	title := shorten(first.Name, 18) + ": effects"
	if len(levels) < first.Levels {
		title += fmt.Sprintf(", %d of %d", len(levels), first.Levels)
	}
	p := newPanel(title, "")
	var names plot.ConstantTicks
	for row, level := range levels {
		names = append(names, plot.Tick{Value: float64(row), Label: shorten(level.Name, 14)})
		for k, posterior := range shown {
			busiest := posterior.State.Terms[term].Busiest
			if i := slices.IndexFunc(busiest, func(l monitor.Level) bool { return l.Name == level.Name }); i >= 0 {
				l, y := busiest[i], float64(row)+0.7*(float64(len(shown)-1)/2-float64(k))/float64(len(shown))
				addLine(p, plotter.XYs{{X: float64(l.Q05), Y: y}, {X: float64(l.Q95), Y: y}}, palette[k], false)
				dot := draw.GlyphStyle{Color: palette[k], Radius: 2, Shape: draw.CircleGlyph{}}
				p.Add(&plotter.Scatter{XYs: finite(plotter.XYs{{X: float64(l.Q50), Y: y}}), GlyphStyle: dot})
			}
		}
	}
	p.Y.Min, p.Y.Max, p.Y.Tick.Marker = -0.5, float64(len(levels))-0.5, names
	return p
}

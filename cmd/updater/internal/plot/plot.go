// Package plot draws posteriors as SVG: each parameter's density and its
// interval as rows arrived, and the concentration against its bounds.
package plot

import (
	"fmt"
	"image/color"
	"io"
	"strings"
	"unicode"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"example.com/gibbs/monitor"
)

// MaxKeys is how many keys of a model can be told apart in one picture.
const MaxKeys = len(palette)

// A Model is one section of the picture.
type Model struct {
	Name  string
	Keys  int         // How many it has.
	Shown []Posterior // Up to MaxKeys of them.
}

// A Posterior is one key's final state and cloud, and its way there.
type Posterior struct {
	State   *monitor.KeyState
	Trail   Trail
	Theta   [][]float64 // By parameter, then particle.
	Weights []float64
}

// A Trail is the little that is drawn of a key's earlier states.
type Trail []step

type step struct {
	n                 int64
	parameters        monitor.Parameters
	divergence, bound monitor.Number
}

// Add returns the trail with a state at its end, if that covers more rows than the last.
func (t Trail) Add(state *monitor.KeyState) Trail {
	if len(t) > 0 && t[len(t)-1].n == state.N {
		return t
	}
	s := step{n: state.N, parameters: state.Parameters}
	if report := state.Monitor; report != nil {
		s.divergence, s.bound = report.Divergence.Mean, monitor.Number(report.Bounds[monitor.MeanDivergence].Value)
	}
	return append(t, s)
}

// palette is Okabe and Ito's, which colour-blind readers can tell apart.
var palette = [...]color.NRGBA{
	{0, 114, 178, 255}, {213, 94, 0, 255}, {0, 158, 115, 255}, {204, 121, 167, 255}, {230, 159, 0, 255}, {86, 180, 233, 255},
}

var (
	ink   = color.Gray{Y: 40}
	muted = color.Gray{Y: 110}
	faint = color.Gray{Y: 225}
)

// The layout, in points.
const (
	pageWidth   = 900
	margin      = 24
	gutter      = 26
	lineHeight  = 17
	titleHeight = 24
)

// SVG draws the models, one below another.
func SVG(w io.Writer, models []Model) error {
	height := vg.Length(margin)
	sections := make([]section, len(models))
	for i, m := range models {
		sections[i] = newSection(m)
		height += sections[i].height()
	}
	canvas := vgsvg.New(pageWidth, height)
	page := draw.New(canvas)
	page.SetColor(color.White)
	page.Fill(page.Path())
	top := height - margin
	for _, s := range sections {
		s.draw(page, top)
		top -= s.height()
	}
	_, err := canvas.WriteTo(w)
	return err
}

// A section is a model's title, a line about each key, and a grid of panels.
type section struct {
	Model
	panels      []*plot.Plot
	columns     int
	panelHeight vg.Length
}

func newSection(m Model) section {
	s := section{Model: m, columns: 2, panelHeight: 190}
	if len(m.Shown) == 0 {
		return s
	}
	for i, p := range m.Shown[0].State.Parameters {
		name := shorten(p.Name, 26)
		s.panels = append(s.panels, densityPanel(name, i, m.Shown), intervalPanel(name, i, m.Shown))
	}
	s.panels = append(s.panels, massPanel(m.Shown), divergencePanel(m.Shown))
	for term := range m.Shown[0].State.Terms {
		s.panels = append(s.panels, levelsPanel(term, m.Shown))
	}
	if len(s.panels) > 8 {
		s.columns, s.panelHeight = 4, 150
	}
	return s
}

func (s section) headHeight() vg.Length {
	return titleHeight + lineHeight*vg.Length(len(s.Shown)) + gutter/2
}

func (s section) height() vg.Length {
	return s.headHeight() + s.panelHeight*vg.Length((len(s.panels)+s.columns-1)/s.columns) + gutter/2
}

func (s section) draw(page draw.Canvas, top vg.Length) {
	title := s.Name
	if len(s.Shown) == 0 {
		title += ": no rows"
	} else if s.Keys > len(s.Shown) {
		title += fmt.Sprintf(": the %d keys with the most rows, of %d", len(s.Shown), s.Keys)
	}
	page.FillText(style(15, ink), vg.Point{X: margin, Y: top}, title)
	legend := style(9, muted)
	legend.XAlign = text.XRight
	page.FillText(legend, vg.Point{X: pageWidth - margin, Y: top - 5}, "shaded: 90% interval; dashed: bound")
	for k, p := range s.Shown {
		y := top - titleHeight - lineHeight*vg.Length(k)
		page.StrokeLine2(draw.LineStyle{Color: palette[k], Width: 3}, margin, y-5, margin+14, y-5)
		page.FillText(style(10, ink), vg.Point{X: margin + 20, Y: y}, caption(p))
	}
	top -= s.headHeight()
	width := (pageWidth - 2*margin + gutter) / vg.Length(s.columns)
	for i, panel := range s.panels {
		corner := vg.Point{X: margin + width*vg.Length(i%s.columns), Y: top - s.panelHeight*vg.Length(i/s.columns)}
		page.FillText(style(10, ink), corner, panel.Title.Text)
		panel.Title.Text = ""
		panel.Draw(draw.Canvas{Canvas: page.Canvas, Rectangle: vg.Rectangle{
			Min: vg.Point{X: corner.X, Y: corner.Y - s.panelHeight + gutter/2},
			Max: vg.Point{X: corner.X + width - gutter, Y: corner.Y - lineHeight},
		}})
	}
}

func caption(p Posterior) string {
	state := p.State
	line := fmt.Sprintf("n = %d, α = %.3g", state.N, state.Alpha)
	if state.Key != "" {
		line = shorten(state.Key, 60) + ": " + line
	}
	if len(state.Flags) > 0 {
		line += "; flagged " + strings.Join(state.Flags, ", ")
	}
	return line
}

// shorten fits a user's text on one line of so many characters, without those that XML forbids.
func shorten(name string, most int) string {
	runes := []rune(name)
	for i, c := range runes {
		if !unicode.IsGraphic(c) {
			runes[i] = unicode.ReplacementChar
		}
	}
	if len(runes) > most {
		runes = append(runes[:most-1], '…')
	}
	return string(runes)
}

// style is for text that hangs from its top left corner.
func style(size vg.Length, c color.Color) text.Style {
	return text.Style{Color: c, Font: sans(size), YAlign: text.YTop, Handler: plot.DefaultTextHandler}
}

func sans(size vg.Length) font.Font {
	return font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}
}

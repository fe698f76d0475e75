package plot

import (
	"math"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"
)

func newPanel(title, xLabel string) *plot.Plot {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.BackgroundColor = title, xLabel, nil
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Padding, axis.Tick.Length, axis.Tick.Marker = 0, 3, plot.TickerFunc(roundTicks)
		axis.Color, axis.Tick.Color = faint, faint
		axis.Tick.Label.Font, axis.Tick.Label.Color = sans(8), muted
		axis.Label.TextStyle.Font, axis.Label.TextStyle.Color = sans(8), muted
	}
	if xLabel == "" {
		p.X.Label.Text = " " // Keeps the axis level with its neighbour's.
	}
	rule := draw.LineStyle{Color: faint, Width: 0.5}
	p.Add(&plotter.Grid{Vertical: rule, Horizontal: rule})
	return p
}

// roundTicks marks two to five multiples of 1, 2 or 5 times a power of ten.
func roundTicks(low, high float64) (ticks []plot.Tick) {
	place := math.Floor(math.Log10((high - low) / 5))
	step := math.Pow(10, place)
	for _, factor := range []float64{2, 2.5, 2} {
		if (high-low)/step > 5 {
			step *= factor
		}
	}
	digits := int(math.Floor(math.Log10(max(-low, high)))-place) + 1
	for i := range 6 {
		if x := (math.Ceil(low/step) + float64(i)) * step; x <= high {
			ticks = append(ticks, tick(x, digits))
		}
	}
	return ticks
}

// logarithmic puts an axis on a log scale, once its data have set its range.
func logarithmic(axis *plot.Axis) {
	if axis.Min > axis.Max {
		axis.Min, axis.Max = 1, 10
	} else if axis.Min == axis.Max {
		axis.Min, axis.Max = axis.Min/2, axis.Max*2
	}
	axis.Scale, axis.Tick.Marker = plot.LogScale{}, plot.TickerFunc(decadeTicks)
}

// decadeTicks marks powers of ten, with three times each over a short range and only some over a long one.
func decadeTicks(low, high float64) (ticks []plot.Tick) {
	decades := math.Log10(high / low)
	if decades < 1 {
		return roundTicks(low, high)
	}
	for power := math.Floor(math.Log10(low)); power <= math.Log10(high)+1e-9; power += math.Ceil(decades / 5) {
		for _, factor := range []float64{1, 3} {
			if x := factor * math.Pow(10, power); x >= low*(1-1e-9) && x <= high*(1+1e-9) && (factor == 1 || decades < 2.5) {
				ticks = append(ticks, tick(min(max(x, low), high), 1))
			}
		}
	}
	return ticks
}

func tick(x float64, digits int) plot.Tick {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', max(digits, 1), 64), 64)
	format := byte('g')
	if size := math.Abs(rounded); size >= 1 && size < 1e12 {
		format = 'f'
	}
	return plot.Tick{Value: x, Label: strconv.FormatFloat(rounded+0, format, -1, 64)}
}

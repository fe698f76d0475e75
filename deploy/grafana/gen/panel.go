package main

import (
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/statetimeline"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

type style int

const (
	lines    style = iota
	logLines       // Lines on a logarithmic axis.
	shares         // Lines from 0 to 100%.
	band           // A median inside its interval, once for each $parameter.
	number         // The latest value.
	alarm          // The latest value, red from 1 up.
	timeline       // A strip for each series, red from 1 up.
)

type panel struct {
	title, about string
	style        style
	width        uint32
	unit         string
	needs        string // Shown in place of data; empty if every model has some.
	queries      []query
}

type query struct{ legend, expr string }

// ofKey selects a metric of the chosen posterior.
func ofKey(metric string, matchers ...string) string {
	return ofModel(metric, append([]string{chosenKey}, matchers...)...)
}

// ofModel selects a metric of every key of the chosen model. A key moves between
// processes and may be exported by two for a moment, so it takes a maximum and never a sum.
func ofModel(metric string, matchers ...string) string {
	matchers = append([]string{`model="$model"`}, matchers...)
	return "max without (instance, pod) (" + metric + "{" + strings.Join(matchers, ", ") + "})"
}

func (p panel) build(id uint32) cog.Builder[dashboard.Panel] {
	tooltip := common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending)
	switch p.style {
	case number, alarm:
		b := stat.NewPanelBuilder().Height(4).Orientation(common.VizOrientationAuto).GraphMode(common.BigValueGraphModeNone).
			ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"last"})).
			ColorMode(common.BigValueColorModeNone)
		if p.style == alarm {
			b.ColorMode(common.BigValueColorModeValue).Thresholds(redFromOne())
		}
		return describe(b, p, id)
	case timeline:
		return describe(statetimeline.NewPanelBuilder(), p, id).Height(8).
			ShowValue(common.VisibilityModeNever).MergeValues(true).
			Legend(common.NewVizLegendOptionsBuilder().ShowLegend(false)).Tooltip(tooltip).
			ColorScheme(dashboard.NewFieldColorBuilder().Mode(dashboard.FieldColorModeIdThresholds)).
			Thresholds(redFromOne())
	}
	b := describe(timeseries.NewPanelBuilder(), p, id).Height(8).LineWidth(2).Tooltip(tooltip).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).
			DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom))
	switch p.style {
	case logLines:
		b.ScaleDistribution(common.NewScaleDistributionConfigBuilder().Type(common.ScaleDistributionLog).Log(10))
	case shares:
		b.Unit("percentunit").Min(0).Max(1)
	case band:
		edge := dashboard.DynamicConfigValue{Id: "custom.lineWidth", Value: 0}
		b.Repeat("parameter").RepeatDirection(dashboard.PanelRepeatDirectionH).MaxPerRow(3).
			ColorScheme(dashboard.NewFieldColorBuilder().Mode(dashboard.FieldColorModeIdFixed).FixedColor("blue")).
			OverrideByName("q 0.05", []dashboard.DynamicConfigValue{edge}).
			OverrideByName("q 0.95", []dashboard.DynamicConfigValue{
				edge, {Id: "custom.fillBelowTo", Value: "q 0.05"}, {Id: "custom.fillOpacity", Value: 20},
			})
	}
	return b
}

// panelBuilder is what the SDK's builders for all kinds of panel share.
type panelBuilder[B any] interface {
	Id(uint32) B
	Title(string) B
	Description(string) B
	Span(uint32) B
	Unit(string) B
	NoValue(string) B
	Datasource(common.DataSourceRef) B
	WithTarget(cog.Builder[variants.Dataquery]) B
}

func describe[B panelBuilder[B]](b B, p panel, id uint32) B {
	b.Id(id).Title(p.title).Description(p.about).Span(p.width).Datasource(datasource)
	if p.unit != "" {
		b.Unit(p.unit)
	}
	if p.needs != "" {
		b.NoValue(p.needs)
	}
	for i, q := range p.queries {
		target := prometheus.NewDataqueryBuilder().RefId(string(rune('A' + i))).Expr(q.expr).LegendFormat(q.legend)
		if p.style == number || p.style == alarm {
			b.WithTarget(target.Instant())
		} else {
			b.WithTarget(target.Range())
		}
	}
	return b
}

func redFromOne() *dashboard.ThresholdsConfigBuilder {
	return dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).
		Steps([]dashboard.Threshold{{Color: "green"}, {Color: "red", Value: new(1.0)}})
}

package main

import (
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

// A board is one dashboard, as plain data.
type board struct {
	name, title, about string
	variables          []*dashboard.QueryVariableBuilder
	rows               []row
	marksChanges       bool // Of the chosen key, on every graph.
}

type row struct {
	title  string
	panels []panel
}

var datasource = common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}

// build uses Grafana's classic schema, which every version can provision from a file.
//
//nolint:staticcheck // The SDK marks that schema as deprecated.
func (b board) build() (dashboard.Dashboard, error) {
	d := dashboard.NewDashboardBuilder("Gibbs: "+b.title).
		Uid("gibbs-"+b.name).
		Description(b.about).
		Tags([]string{"gibbs"}).
		Time("now-30m", "now").
		Refresh("10s").
		Tooltip(dashboard.DashboardCursorSyncCrosshair).
		Link(dashboard.NewDashboardLinkBuilder("Gibbs").
			Type(dashboard.DashboardLinkTypeDashboards).Tags([]string{"gibbs"}).IncludeVars(true).KeepTime(true)).
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Prometheus").Type("prometheus"))
	for _, v := range b.variables {
		d.WithVariable(v)
	}
	if b.marksChanges {
		d.Annotation(changes())
	}
	var id uint32
	for _, r := range b.rows {
		id++
		d.WithRow(dashboard.NewRowBuilder(r.title).Id(id))
		for _, p := range r.panels {
			id++
			d.WithPanel(p.build(id))
		}
	}
	return d.Build()
}

// changes marks each step in which the key's count of changes rose. A count that falls, as after a reset, is no change.
func changes() *dashboard.AnnotationQueryBuilder {
	count := ofKey("gibbs_changes_total")
	before := strings.TrimSuffix(count, ")") + " offset $__interval)"
	return dashboard.NewAnnotationQueryBuilder().Name("Changes").Datasource(datasource).Enable(true).IconColor("orange").
		Expr(count + " > " + before).Step("5s").TitleFormat("A change was found").TextFormat("{{model}} {{key}}")
}

// Keys and parameters are users' text. Grafana's own escaping depends on its version
// and settings, and by default breaks on quotes. So these go into raw strings, between
// backticks, where PromQL needs no escapes. A value with a backtick is not offered.
const (
	chosenKey        = "key=`${key:raw}`"
	chosenParameters = "parameter=~`${parameter:regex}`"
	hasNoBacktick    = "!~\"(?s).*`.*\""
)

// oneOf is a variable that holds one value of the label with its name. For a
// model without keys it is empty, which matches a series that lacks the label.
func oneOf(label, title, series string) *dashboard.QueryVariableBuilder {
	return dashboard.NewQueryVariableBuilder(label).
		Label(title).
		Datasource(datasource).
		Query(dashboard.StringOrMap{String: new("label_values(" + series + ", " + label + ")")}).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).
		Sort(dashboard.VariableSortAlphabeticalAsc)
}

// someOf is a variable that holds any number of values, and all at first.
func someOf(label, title, series string) *dashboard.QueryVariableBuilder {
	return oneOf(label, title, series).Multi(true).IncludeAll(true).Current(dashboard.VariableOption{
		Text:  dashboard.StringOrArrayOfString{String: new("All")},
		Value: dashboard.StringOrArrayOfString{String: new("$__all")},
	})
}

func modelVariable() *dashboard.QueryVariableBuilder {
	return oneOf("model", "Model", "gibbs_posterior_observations")
}

func keyVariable() *dashboard.QueryVariableBuilder {
	return oneOf("key", "Key", `gibbs_posterior_observations{model="$model", key`+hasNoBacktick+"}")
}

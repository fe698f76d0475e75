//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"example.com/gibbs/model"
	"example.com/gibbs/monitor"
)

type dashboard struct {
	Title       string
	Templating  struct{ List []dashboardVariable }
	Annotations struct{ List []struct{ Name, Expr string } }
	Panels      []struct {
		Type, Title string
		Targets     []struct{ Expr string }
		FieldConfig struct{ Defaults struct{ NoValue string } }
	}
}

type dashboardVariable struct {
	Type, Name, Query string
	IncludeAll        bool
}

// TestDashboardsAndAlertsFindTheirData runs every panel's query, for every choice of
// its variables, against a real Prometheus that scrapes the demo and a model with awkward names.
func TestDashboardsAndAlertsFindTheirData(t *testing.T) {
	prom := scrapeDemo(t)
	paths, err := filepath.Glob("../../deploy/grafana/dashboards/*.json")
	if err != nil || len(paths) != 3 {
		t.Fatalf("found the dashboards %v: %v", paths, err)
	}
	for _, path := range paths {
		var d dashboard
		must(t, json.Unmarshal([]byte(readText(t, path)), &d))
		choices := prom.choices(d.Templating.List, map[string]selection{"__rate_interval": {values: []string{"1m"}}, "__interval": {values: []string{"1s"}}})
		for _, annotation := range d.Annotations.List {
			// No key changes just now. The count of rows does rise, and so stands in for that of changes.
			expr := strings.ReplaceAll(annotation.Expr, "gibbs_changes_total", "gibbs_posterior_observations")
			if !slices.ContainsFunc(choices, func(c map[string]selection) bool { return prom.hasData(fillIn(expr, c)) }) {
				t.Errorf("%s: %q does not mark a count that rises: %s", d.Title, annotation.Name, annotation.Expr)
			}
		}
		for _, panel := range d.Panels {
			if panel.Type == "row" {
				continue
			}
			if !slices.Contains([]string{"stat", "timeseries", "state-timeline"}, panel.Type) || len(panel.Targets) == 0 {
				t.Errorf("%s: %q is a %q with %d queries", d.Title, panel.Title, panel.Type, len(panel.Targets))
			}
			for _, target := range panel.Targets {
				empty := slices.DeleteFunc(slices.Clone(choices), func(c map[string]selection) bool { return prom.hasData(fillIn(target.Expr, c)) })
				// A panel that says what it needs may be empty for some models, but not for all.
				if len(empty) == len(choices) || len(empty) > 0 && panel.FieldConfig.Defaults.NoValue == "" {
					t.Errorf("%s: %q has no data for %v: %s", d.Title, panel.Title, empty, target.Expr)
				}
			}
		}
	}
	rules := readText(t, "../../deploy/prometheus/alerts.yml")
	alerted := map[string][]string{}
	for _, match := range regexp.MustCompile(`\b(gibbs_\w+|up)(\{\w.*?\})?[)\[ ]`).FindAllStringSubmatch(rules, -1) {
		selector := match[1] + match[2]
		if !prom.hasData(selector) {
			t.Errorf("an alert reads %s, which does not exist", selector)
		}
		for _, label := range []string{"fault", "flag"} {
			alerted[label] = append(alerted[label], prom.labelValues(selector, label)...)
		}
	}
	for label, metric := range map[string]string{"fault": "gibbs_faults_total", "flag": "gibbs_flag"} {
		for _, value := range prom.labelValues(metric, label) {
			if !slices.Contains(alerted[label], value) {
				t.Errorf("no alert covers the %s %s", label, value)
			}
		}
	}
}

// A selection is the state of a dashboard's variable.
type selection struct {
	values []string
	multi  bool
}

var (
	// Without a format, Grafana's Prometheus data source escapes in these ways, unless
	// its feature prometheusSpecialCharsInLabelValues is on. Neither escapes a double quote.
	escapeSingle = strings.NewReplacer(`\`, `\\`, `'`, `\\'`).Replace
	escapeMulti  = func(s string) string { return strings.ReplaceAll(regexp.QuoteMeta(s), `\`, `\\`) }
)

// fillIn replaces $name and ${name:format} in a query, as Grafana does.
func fillIn(query string, variables map[string]selection) string {
	return os.Expand(query, func(reference string) string {
		name, format, _ := strings.Cut(reference, ":")
		v, escape := variables[name], escapeSingle
		switch {
		case format == "raw":
			return strings.Join(v.values, ",")
		case format == "regex":
			escape = regexp.QuoteMeta
		case v.multi:
			escape = escapeMulti
		}
		var escaped []string
		for _, value := range v.values {
			escaped = append(escaped, escape(value))
		}
		if len(escaped) == 1 {
			return escaped[0]
		}
		return "(" + strings.Join(escaped, "|") + ")"
	})
}

// serveAwkwardNames exports a model whose keys and parameters have characters that mean
// something in PromQL, and returns its address. Each scrape finds more rows.
func serveAwkwardNames(t *testing.T) string {
	const feature = `size "in" (o'clock) \d`
	set, err := model.New(model.Spec{
		Name: "awkward", Loss: "quantile", Target: "y", Features: []string{feature}, Alpha: 1, Particles: 64,
		Priors: map[string]string{"*": "normal(0, 10)"},
	})
	must(t, err)
	t.Cleanup(func() { must(t, set.Close()) })
	registry := prometheus.NewRegistry()
	registry.MustRegister(monitor.NewCollector(set))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, key := range []string{`o'hare`, `say "hi" \n (.*)`, "back`tick"} {
			for i := range 20 {
				row := fmt.Appendf(nil, `{"y": %d, %q: %d}`, i%7, feature, i%3)
				_ = set.Ingest(r.Context(), model.Message{Key: key, Data: row}) // A failure shows as a panel without data.
			}
		}
		_ = set.Flush(r.Context())
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// A prometheusServer is a real one.
type prometheusServer struct {
	t       *testing.T
	address string
}

// scrapeDemo returns once the demo has told its story and rates can be taken of what follows.
func scrapeDemo(t *testing.T) prometheusServer {
	needProgram(t, "prometheus")
	page, prom := freeAddress(t), prometheusServer{t, freeAddress(t)}
	demo := newProcess(t, []string{"TMPDIR=" + t.TempDir()}, "updater", "demo", "--pace=0", "--keep-serving", "--listen=127.0.0.1:0", "--http="+page)
	rules, err := filepath.Abs("../../deploy/prometheus/alerts.yml")
	must(t, err)
	targets := fmt.Sprintf("%q, %q", page, serveAwkwardNames(t))
	config := strings.NewReplacer(`"updater:9747"`, targets, "scrape_interval: 5s", "scrape_interval: 1s", "alerts.yml", rules).
		Replace(readText(t, "../../deploy/prometheus/prometheus.yml"))
	newProcess(t, nil, "prometheus", "--config.file", writeFile(t, "prometheus.yml", config), "--storage.tsdb.path", t.TempDir(), "--web.listen-address", prom.address)
	eventually(t, func() error {
		if !strings.Contains(demo.logged(), "until Ctrl-C") {
			return fmt.Errorf("the demo has not finished")
		}
		return prom.ask("status/buildinfo", nil, new(any))
	})
	eventually(t, func() error {
		if !prom.hasData(`min(delta(gibbs_posterior_observations[1m])) > 0 and min(gibbs_monitor_observations{model!="awkward"}) >= 30000` +
			` and count(delta(gibbs_posterior_observations{model="awkward"}[1m])) == 3` +
			` and count(delta(gibbs_monitor_observations{model!="awkward"}[1m])) == count(gibbs_monitor_observations{model!="awkward"})`) {
			return fmt.Errorf("the demo has not been scraped twice")
		}
		return nil
	})
	return prom
}

func (p prometheusServer) ask(path string, args url.Values, data any) error {
	reply, err := http.Get("http://" + p.address + "/api/v1/" + path + "?" + args.Encode())
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	body := struct {
		Data  any
		Error string
	}{Data: data}
	if err := json.NewDecoder(reply.Body).Decode(&body); err != nil || body.Error != "" {
		return fmt.Errorf("%s %v: %s %s", path, args, reply.Status, body.Error)
	}
	return nil
}

// hasData runs a query over the last few seconds, and fails the test on any value that is not finite.
func (p prometheusServer) hasData(query string) bool {
	var data struct{ Result []struct{ Values [][2]any } }
	now := time.Now().Unix()
	must(p.t, p.ask("query_range", url.Values{"query": {query}, "start": {fmt.Sprint(now - 5)}, "end": {fmt.Sprint(now)}, "step": {"1"}}, &data))
	for _, series := range data.Result {
		for _, sample := range series.Values {
			if x, err := strconv.ParseFloat(sample[1].(string), 64); err != nil || math.IsNaN(x) || math.IsInf(x, 0) {
				p.t.Errorf("%s gives %v", query, sample[1])
			}
		}
	}
	return len(data.Result) > 0
}

func (p prometheusServer) labelValues(selector, label string) (values []string) {
	must(p.t, p.ask("label/"+label+"/values", url.Values{"match[]": {selector}}, &values))
	return values
}

var labelValuesQuery = regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)

// choices lists every way to set the variables, as Grafana would offer them.
func (p prometheusServer) choices(variables []dashboardVariable, chosen map[string]selection) (all []map[string]selection) {
	if len(variables) == 0 {
		return []map[string]selection{maps.Clone(chosen)}
	}
	v, values := variables[0], []string{}
	if v.Type == "query" {
		query := labelValuesQuery.FindStringSubmatch(fillIn(v.Query, chosen))
		values = p.labelValues(query[1], query[2])
	}
	if v.IncludeAll {
		chosen[v.Name] = selection{values, true}
		return p.choices(variables[1:], chosen)
	}
	if len(values) == 0 {
		values = []string{""}
	}
	for _, value := range values {
		chosen[v.Name] = selection{values: []string{value}}
		all = append(all, p.choices(variables[1:], chosen)...)
	}
	return all
}

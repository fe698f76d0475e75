//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

type dashboard struct {
	Title      string
	Templating struct{ List []dashboardVariable }
	Panels     []struct {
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
// its variables, against a real Prometheus that scrapes the demo.
func TestDashboardsAndAlertsFindTheirData(t *testing.T) {
	prom := scrapeDemo(t)
	paths, err := filepath.Glob("../../deploy/grafana/dashboards/*.json")
	if err != nil || len(paths) != 3 {
		t.Fatalf("found the dashboards %v: %v", paths, err)
	}
	for _, path := range paths {
		var d dashboard
		must(t, json.Unmarshal([]byte(readText(t, path)), &d))
		choices := prom.choices(d.Templating.List, map[string]string{"__rate_interval": "1m"})
		for _, panel := range d.Panels {
			if panel.Type == "row" {
				continue
			}
			if !slices.Contains([]string{"stat", "timeseries", "state-timeline"}, panel.Type) || len(panel.Targets) == 0 {
				t.Errorf("%s: %q is a %q with %d queries", d.Title, panel.Title, panel.Type, len(panel.Targets))
			}
			for _, target := range panel.Targets {
				empty := slices.DeleteFunc(slices.Clone(choices), func(c map[string]string) bool { return prom.hasData(fillIn(target.Expr, c)) })
				// A panel that says what it needs may be empty for some models, but not for all.
				if len(empty) == len(choices) || len(empty) > 0 && panel.FieldConfig.Defaults.NoValue == "" {
					t.Errorf("%s: %q has no data for %v: %s", d.Title, panel.Title, empty, target.Expr)
				}
			}
		}
	}
	rules := readText(t, "../../deploy/prometheus/alerts.yml")
	for _, selector := range regexp.MustCompile(`\b(gibbs_\w+|up)(\{\w.*?\})?[)\[ ]`).FindAllStringSubmatch(rules, -1) {
		if !prom.hasData(selector[1] + selector[2]) {
			t.Errorf("an alert reads %s%s, which does not exist", selector[1], selector[2])
		}
	}
}

func fillIn(query string, variables map[string]string) string {
	return os.Expand(query, func(name string) string { return variables[name] })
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
	config := strings.NewReplacer("updater:9747", page, "scrape_interval: 5s", "scrape_interval: 1s", "alerts.yml", rules).
		Replace(readText(t, "../../deploy/prometheus/prometheus.yml"))
	newProcess(t, nil, "prometheus", "--config.file", writeFile(t, "prometheus.yml", config), "--storage.tsdb.path", t.TempDir(), "--web.listen-address", prom.address)
	eventually(t, func() error {
		if !strings.Contains(demo.logged(), "until Ctrl-C") {
			return fmt.Errorf("the demo has not finished")
		}
		return prom.ask("status/buildinfo", nil, new(any))
	})
	eventually(t, func() error {
		if !prom.hasData("min(delta(gibbs_posterior_observations[1m])) > 0 and min(gibbs_monitor_observations) >= 30000") {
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

var labelValues = regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)

// choices lists every way to set the variables, as Grafana would offer and spell them.
func (p prometheusServer) choices(variables []dashboardVariable, chosen map[string]string) (all []map[string]string) {
	if len(variables) == 0 {
		return []map[string]string{maps.Clone(chosen)}
	}
	v, values := variables[0], []string{}
	if v.Type == "query" {
		query := labelValues.FindStringSubmatch(fillIn(v.Query, chosen))
		must(p.t, p.ask("label/"+query[2]+"/values", url.Values{"match[]": {query[1]}}, &values))
	}
	if v.IncludeAll {
		for i := range values {
			values[i] = strings.ReplaceAll(regexp.QuoteMeta(values[i]), `\`, `\\`)
		}
		values = []string{"(" + strings.Join(values, "|") + ")"}
	} else if len(values) == 0 {
		values = []string{""}
	}
	for _, chosen[v.Name] = range values {
		all = append(all, p.choices(variables[1:], chosen)...)
	}
	return all
}

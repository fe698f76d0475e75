//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"testing"
	"time"

	"example.com/gibbs/config"
	"example.com/gibbs/model"
	"example.com/gibbs/stream"
)

// features are the settings that BenchmarkFeatures adds to a median of y.
var features = []struct{ name, settings string }{
	{"plain", "features: [x]"},
	{"weight", "features: [x], weight: w"},
	{"cluster", "features: [x], cluster: user"},
	{"report", "features: [x], report: {ratio: x/intercept}"},
	{"formula", `formula: "a*exp(-b*x)"`},
	{"categories", "features: [x], categories: [page]"},
	{"half-life", "features: [x], half_life: 500"},
	{"window", "features: [x], window: 500"},
	{"window-auto", "features: [x], window: auto"},
	{"surprise", "features: [x], surprise: 0.001"},
}

// BenchmarkFeatures times each feature from its first row to an answer, through Go, fit and NATS. It then times a query over HTTP.
func BenchmarkFeatures(b *testing.B) {
	for _, n := range []int{2000, 200_000} {
		var rows []byte
		for rng, i := rand.New(rand.NewPCG(1, 0)), 0; i < n; i++ {
			x, page := rng.Float64(), rng.IntN(50)
			y := 10/(1+x) + float64(page%5)/4 + rng.NormFloat64()
			rows = fmt.Appendf(rows, `{"y":%.3f,"x":%.3f,"w":%d,"user":%d,"page":"p%d"}`+"\n", y, x, 1+rng.IntN(3), rng.IntN(n/4), page)
		}
		for _, f := range features {
			path := writeFile(b, "models.yaml", fmt.Sprintf(`models: [{name: m, loss: quantile, target: y, priors: {%s}, %s}]`, priorsFor(f.name), f.settings))
			name := fmt.Sprintf("%s/n=%d/", f.name, n)
			b.Run(name+"go", func(b *testing.B) { benchmarkEmbedded(b, path, rows) })
			b.Run(name+"fit", func(b *testing.B) { benchmarkFit(b, path, rows) })
			b.Run(name+"nats", func(b *testing.B) { benchmarkServed(b, path, rows, n) })
		}
	}
}

func priorsFor(feature string) string {
	switch feature {
	case "formula":
		return `a: "cauchy(0, 10)", b: "cauchy(0, 10)"`
	case "categories":
		return `"*": "cauchy(0, 10)", page_sd: "halfnormal(2)"`
	}
	return `"*": "cauchy(0, 10)"`
}

func benchmarkEmbedded(b *testing.B, path string, rows []byte) {
	specs, err := config.Load(path)
	must(b, err)
	for b.Loop() {
		set, err := model.New(specs[0])
		must(b, err)
		for rest := rows; len(rest) > 0; {
			cut := min(len(rest)-1, 1<<16)
			cut += bytes.IndexByte(rest[cut:], '\n') + 1
			must(b, set.Ingest(b.Context(), model.Message{Data: rest[:cut]}))
			rest = rest[cut:]
		}
		must(b, set.Flush(b.Context()))
		_, err = model.Ask[model.Posterior](b.Context(), set, model.Query{})
		must(b, err)
		must(b, set.Close())
	}
}

func benchmarkFit(b *testing.B, path string, rows []byte) {
	file := writeFile(b, "rows.jsonl", string(rows))
	for b.Loop() {
		if out, err := exec.Command("updater", "fit", "--config", path, "--json", file).CombinedOutput(); err != nil {
			b.Fatalf("%v: %s", err, out)
		}
	}
}

func benchmarkServed(b *testing.B, path string, rows []byte, n int) {
	var asking time.Duration
	for b.Loop() {
		b.StopTimer()
		address := freeAddress(b)
		u := startUpdater(b, path, "--listen", address)
		u.awaitReady()
		js := connect(b, address)
		b.StartTimer()

		writer := stream.NewClient(js).NewWriter("gibbs.obs.m")
		for row := range bytes.Lines(rows) {
			must(b, writer.Write(b.Context(), bytes.TrimSpace(row)))
		}
		must(b, writer.Flush(b.Context()))
		reply, err := u.get(fmt.Sprint("/api/v1/models/m/posterior?after=", writer.Sequence()))
		must(b, err)

		b.StopTimer()
		var answer model.Posterior
		if must(b, json.Unmarshal([]byte(reply), &answer)); answer.N != int64(n) {
			b.Fatalf("the answer covers %d rows of %d", answer.N, n)
		}
		start := time.Now()
		_, err = u.get("/api/v1/models/m/posterior")
		must(b, err)
		asking += time.Since(start)
		u.kill()
		b.StartTimer()
	}
	b.ReportMetric(asking.Seconds()*1000/float64(b.N), "http-ms")
}

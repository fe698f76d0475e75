package model_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/gibbs/internal/rows"
	"example.com/gibbs/model"
	"example.com/gibbs/monitor"
)

// events returns n JSON rows that spread over so many keys.
func events(n, keys int) []byte {
	var data []byte
	rng := rand.New(rand.NewPCG(1, 1))
	for i := range n {
		data = fmt.Appendf(data, `{"type":"access","service":"s%d","region":"eu","ms":%.1f,"y":%d}`+"\n", i%keys, 100*rng.ExpFloat64(), rng.IntN(2))
	}
	return data
}

func perRow(b *testing.B, rows int) { b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row") }

func TestIngestAllocatesNothingPerRow(t *testing.T) {
	spec := with(rate(), func(s *model.Spec) { s.Key, s.Where = []string{"service"}, `type == "access"` })
	r, message := start(t, spec, model.OnDemand()), model.Message{Data: events(10_000, 3)}
	if allocations := testing.AllocsPerRun(20, func() {
		must(t, r.Ingest(t.Context(), message))
	}); allocations > 1000 { // Workers and blocks allocate a little; a row that did would make 10,000.
		t.Errorf("%v allocations for 10,000 rows", allocations)
	}
}

// BenchmarkIngest uses the cheapest loss, so that "parse" shows what admission adds.
func BenchmarkIngest(b *testing.B) {
	for _, size := range []int{1, 1000} {
		message := model.Message{Data: events(size, 100)}
		b.Run(fmt.Sprint("parse/rows=", size), func(b *testing.B) {
			for reader := rows.NewMessageReader([]string{"y"}); b.Loop(); {
				for reader.Reset(message.Data); reader.Next() == nil; {
					_, _ = reader.Number(0)
				}
			}
			perRow(b, size)
		})
		for _, c := range []struct {
			name   string
			change func(*model.Spec)
		}{
			{"plain", func(*model.Spec) {}},
			{"key", func(s *model.Spec) { s.Key = []string{"service"} }},
			{"where", func(s *model.Spec) { s.Where = `type == "access" && ms >= 0` }},
			{"derive", func(s *model.Spec) { s.Derive = map[string]string{"y": `ms > 250`} }},
		} {
			b.Run(fmt.Sprint(c.name, "/rows=", size), func(b *testing.B) {
				r := start(b, with(rate(), c.change))
				b.ReportAllocs()
				for ctx := b.Context(); b.Loop(); {
					if err := r.Ingest(ctx, message); err != nil {
						b.Fatal(err)
					}
				}
				perRow(b, size)
			})
		}
	}
}

func latency() model.Spec {
	return model.Spec{
		Name: "latency", Loss: "quantile", Tau: 0.9, Target: "ms", Key: []string{"service"},
		Priors: map[string]string{"intercept": "cauchy(0, 1000)"}, Watch: map[string]string{"slow": "intercept > 250"},
	}
}

// BenchmarkKeys learns 1,000 rows in each of 200 keys. Run it with -cpu 1,2.
func BenchmarkKeys(b *testing.B) {
	message := model.Message{Data: events(10_000, 200)}
	for b.Loop() {
		r := start(b, latency(), model.OnDemand())
		for range 20 {
			must(b, r.Ingest(b.Context(), message))
		}
		r.flush()
		must(b, r.Close())
	}
	perRow(b, 200_000)
}

// BenchmarkServe times each query, a scrape, a cut and a restart.
func BenchmarkServe(b *testing.B) {
	for _, keys := range []int{2, 10_000} {
		b.Run(fmt.Sprint("keys=", keys), func(b *testing.B) {
			d := newDisk()
			r := start(b, latency(), d.option())
			for range 10 {
				r.send("", string(events(10*keys, keys)))
			}
			r.flush()
			b.Run("memory", func(b *testing.B) {
				var stats runtime.MemStats
				for b.Loop() {
					runtime.GC()
				}
				runtime.ReadMemStats(&stats)
				b.ReportMetric(float64(stats.HeapAlloc)/1e6, "live-MB")
				b.ReportMetric(float64(stats.Sys)/1e6, "peak-MB")
			})
			for _, query := range []string{
				"posterior?key=s1", "posterior?key=s1&trail=true&density=true", "draws?key=s1", "draws?key=s1&n=10000",
				"predict?key=s1", "compare?key=s0&baseline=s1", "compare", "keys", "keys?flagged=true",
			} {
				b.Run(strings.NewReplacer("?", ",", "&", ",").Replace(query), func(b *testing.B) {
					_, err := try(b.Context(), r, query, "")
					for must(b, err); b.Loop(); {
						_, _ = try(b.Context(), r, query, "")
					}
				})
			}
			b.Run("scrape", func(b *testing.B) {
				registry := prometheus.NewRegistry()
				for registry.MustRegister(monitor.NewCollector(r)); b.Loop(); {
					_, err := registry.Gather()
					must(b, err)
				}
			})
			b.Run("cut", func(b *testing.B) {
				for message := string(events(keys, keys)); b.Loop(); {
					r.send("", message)
					d.begin(r)()
				}
				b.ReportMetric(float64(len(d.states[1])), "B/key")
			})
			must(b, r.Close())
			b.Run("restart", func(b *testing.B) {
				for b.Loop() {
					resumed := start(b, latency(), d.option())
					ask[model.Comparison](b, resumed, "compare", "") // Waits for every key.
					must(b, resumed.Close())
				}
			})
		})
	}
}

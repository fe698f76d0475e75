//go:build unix

package main

import (
	"context"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/model"
	"example.com/gibbs/stream"
)

var soak = flag.Duration("soak", 0, "how long the soak test runs; it is skipped by default")

// publishRows sends n rows, in turn to each of so many keys.
func publishRows(ctx context.Context, js jetstream.JetStream, name string, keys, n int) error {
	writer := stream.NewClient(js).NewWriter("gibbs.obs." + name)
	for i := range n {
		if err := writer.Write(ctx, fmt.Appendf(nil, `{"k":"k%d","y":%.4f}`, i%keys, 100+10*rand.NormFloat64())); err != nil {
			return err
		}
	}
	return writer.Flush(ctx)
}

func awaitRows(t testing.TB, js jetstream.JetStream, name string, key int, n int64) {
	eventually(t, func() error {
		var got model.Posterior
		if err := askJSON(js, "posterior", name, fmt.Sprint("k", key), &got); err != nil {
			return err
		}
		return unless(got.N >= n, "key %d has %d rows of %d", key, got.N, n)
	})
}

func keyedModel(t testing.TB, settings string) string {
	return writeFile(t, "models.yaml", `models: [{name: m, loss: quantile, target: y, key: [k], priors: {"*": "normal(100, 50)"}, `+settings+`}]`)
}

// BenchmarkFailover kills one of three updaters with default settings, and times how long it takes until every key answers with all its rows.
func BenchmarkFailover(b *testing.B) {
	const keys, rows = 30, 1000
	config, nats := keyedModel(b, "partitions: 6"), startCluster(b)
	js := connect(b, nats.urls)
	var updaters []*updater
	for range 3 {
		updaters = append(updaters, startUpdater(b, config, "--nats", nats.urls, "--replicas", "3"))
	}
	var worst time.Duration
	for round := 0; b.Loop(); round++ {
		b.StopTimer()
		for _, u := range updaters {
			u.awaitReady()
			eventually(b, func() error { return unless(u.scrape()("gibbs_partitions_owned") == 2, "not yet spread") })
		}
		must(b, publishRows(b.Context(), js, "m", keys, keys*rows))
		victim, killed := updaters[round%3], time.Now()
		b.StartTimer()
		victim.kill()
		for key := range keys {
			awaitRows(b, js, "m", key, int64(round+1)*rows)
		}
		worst = max(worst, time.Since(killed))
		victim.start()
	}
	b.ReportMetric(worst.Seconds(), "worst-s")
}

// BenchmarkKeys runs a one-parameter model with many keys on the embedded server, with default settings.
func BenchmarkKeys(b *testing.B) {
	for _, keys := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(keys), func(b *testing.B) {
			for b.Loop() {
				benchmarkKeys(b, keys)
			}
		})
	}
}

func benchmarkKeys(b *testing.B, keys int) {
	const first, more = 300, 3_000_000
	rows := int64(first + more/keys)
	listen := freeAddress(b)
	u := startUpdater(b, keyedModel(b, "tau: 0.9"), "--listen", listen)
	u.awaitReady()
	js := connect(b, listen)
	began := time.Now()
	must(b, publishRows(b.Context(), js, "m", keys, keys*first))
	for key := range keys {
		awaitRows(b, js, "m", key, first)
	}
	b.ReportMetric(time.Since(began).Seconds(), "first-rows-s")

	// Publishing runs ahead of the service, so that it takes rows in as fast as it can.
	var publisher sync.WaitGroup
	publisher.Go(func() {
		if err := publishRows(b.Context(), js, "m", keys, more); err != nil {
			b.Error(err)
		}
	})
	var queries, scrapes []time.Duration
	for last := (model.Posterior{}); last.N < rows; time.Sleep(2 * time.Millisecond) {
		began := time.Now()
		must(b, askJSON(js, "posterior", "m", fmt.Sprint("k", rand.IntN(keys)), &last))
		queries = append(queries, time.Since(began))
		if len(queries)%200 == 1 {
			began := time.Now()
			_, err := u.get("/metrics")
			must(b, err)
			scrapes = append(scrapes, time.Since(began))
		}
	}
	publisher.Wait()
	b.ReportMetric(quantile(queries, 0.5).Seconds()*1000, "query-p50-ms")
	b.ReportMetric(quantile(queries, 0.99).Seconds()*1000, "query-p99-ms")
	b.ReportMetric(quantile(scrapes, 0.5).Seconds(), "scrape-s")
	awaitRows(b, js, "m", keys-1, rows)

	began = time.Now()
	u.signal(syscall.SIGTERM)
	must(b, u.cmd.Wait())
	b.ReportMetric(time.Since(began).Seconds(), "stop-s")
	b.ReportMetric((u.cmd.ProcessState.UserTime() + u.cmd.ProcessState.SystemTime()).Seconds(), "cpu-s")
	peak := peakMegabytes(u)

	began = time.Now()
	u.start()
	u.awaitReady()
	awaitRows(b, js, "m", keys-1, rows)
	b.ReportMetric(time.Since(began).Seconds(), "restart-s")
	for key := range keys {
		awaitRows(b, js, "m", key, rows)
	}
	b.ReportMetric(time.Since(began).Seconds(), "all-keys-asked-s")
	u.kill()
	b.ReportMetric(max(peak, peakMegabytes(u)), "peak-MB")
}

// BenchmarkVeryManyKeys publishes rows of random keys at a fixed rate, waits for an answer that covers them, and restarts the service.
func BenchmarkVeryManyKeys(b *testing.B) {
	b.Run("bernoulli", func(b *testing.B) {
		for b.Loop() {
			benchmarkVeryManyKeys(b, 1_000_000, `loss: bernoulli, priors: {p: "beta(1, 1)"}`, func() float64 { return float64(rand.IntN(10) / 9) })
		}
	})
	b.Run("quantile", func(b *testing.B) {
		for b.Loop() {
			benchmarkVeryManyKeys(b, 100_000, `loss: quantile, tau: 0.9, priors: {"*": "cauchy(0, 1000)"}`,
				func() float64 { return math.Round(5000*math.Exp(rand.NormFloat64()/2)) / 100 })
		}
	})
}

func benchmarkVeryManyKeys(b *testing.B, keys int, settings string, value func() float64) {
	const rowsPerSecond, rows = 220_000, 80_000_000 // At first rows only wait in their keys' queues. These fill them several times.
	listen := freeAddress(b)
	u := startUpdater(b, writeFile(b, "models.yaml", fmt.Sprintf("models: [{name: m, target: y, key: [k], max_keys: %d, %s}]", keys, settings)), "--listen", listen)
	u.awaitReady()
	js := connect(b, listen)
	writer, began := stream.NewClient(js).NewWriter("gibbs.obs.m"), time.Now()
	for i := range rows {
		must(b, writer.Write(b.Context(), fmt.Appendf(nil, `{"k":"k%d","y":%v}`, rand.IntN(keys), value())))
		if i%1000 == 0 {
			time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second / rowsPerSecond)))
		}
	}
	must(b, writer.Flush(b.Context()))
	eventually(b, func() error {
		_, err := stream.NewClient(js).Ask(b.Context(), "posterior", "m", fmt.Appendf(nil, `{"key": "k0", "after": %d}`, writer.Sequence()))
		return err
	})
	b.ReportMetric(rows/time.Since(began).Seconds(), "rows/s")

	u.signal(syscall.SIGTERM)
	must(b, u.cmd.Wait())
	b.ReportMetric((u.cmd.ProcessState.UserTime()+u.cmd.ProcessState.SystemTime()).Seconds()/time.Since(began).Seconds(), "cores")
	peak, began := peakMegabytes(u), time.Now()
	u.start()
	awaitRows(b, js, "m", keys/2, 1)
	b.ReportMetric(time.Since(began).Seconds(), "restart-s")
	u.kill()
	b.ReportMetric(max(peak, peakMegabytes(u)), "peak-MB")
}

func peakMegabytes(u *updater) float64 {
	peak := float64(u.cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	if runtime.GOOS != "darwin" {
		peak *= 1024
	}
	return peak / 1e6
}

func quantile[T time.Duration | float64](values []T, q float64) T {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)-1))]
}

// TestSoak runs an updater under a steady load of rows, bad rows, queries and scrapes, with an input
// stream that must be purged, and requires the last quarter of the time to look like the second.
func TestSoak(t *testing.T) {
	if *soak == 0 {
		t.Skip("pass -soak 20m")
	}
	listen := freeAddress(t)
	u := startUpdater(t, writeFile(t, "models.yaml", faultModels), "--listen", listen, "--stream-size", "64MiB")
	u.awaitReady()
	js := connect(t, listen)
	writer, rng := stream.NewClient(js).NewWriter("gibbs.obs.rows"), rand.New(rand.NewPCG(1, 1))
	series := []string{"process_resident_memory_bytes", "go_memstats_next_gc_bytes", "go_goroutines", "process_open_fds"}
	samples := map[string][]float64{}
	rows := 0
	for began, ticks := time.Now(), time.Tick(100*time.Millisecond); time.Since(began) < *soak; <-ticks {
		for range 250 {
			must(t, writer.Write(t.Context(), []byte(messyRow(rng, rows))))
			rows++
		}
		must(t, writer.Flush(t.Context()))
		if rows%5000 == 0 {
			must(t, askJSON(js, "draws", "median", "k0", new(model.Draws)))
			value := u.scrape()
			for _, name := range series {
				samples[name] = append(samples[name], value(name))
			}
		}
	}
	for _, name := range series {
		var quarters []float64
		for quarter := range slices.Chunk(samples[name], (len(samples[name])+3)/4) {
			quarters = append(quarters, quantile(quarter, 0.5))
		}
		t.Logf("%s, median of each quarter: %.0f", name, quarters)
		if quarters[3] > 1.15*quarters[1] {
			t.Errorf("%s grew by more than 15%%", name)
		}
	}
	value := u.scrape()
	t.Logf("%d rows, %.0f checkpoints, %.0f CPU-seconds", rows, value("gibbs_checkpoints_total"), value("process_cpu_seconds_total"))
	if faults := value("gibbs_faults_total"); faults > 0 {
		t.Errorf("%.0f faults", faults)
	}
}

//go:build unix

package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"
)

// oneHotRows returns rows in which one of the features is 1. If separated, y is always 0 for the first five,
// so that their coefficients are held only by the prior, and the posterior is costly to follow.
func oneHotRows(rng *rand.Rand, n, features int, separated bool) (rows []byte) {
	for range n {
		hot, y := rng.IntN(features), rng.IntN(2)
		if separated && hot < 5 {
			y = 0
		}
		rows = fmt.Appendf(rows, `{"y":%d`, y)
		for j := range features {
			x := 0
			if j == hot {
				x = 1
			}
			rows = fmt.Appendf(rows, `,"x%d":%d`, j, x)
		}
		rows = append(rows, "}\n"...)
	}
	return rows
}

// BenchmarkSlowKey floods one key with more costly rows than the queues hold. Meanwhile it times how long
// another key of that model, and another model, take to answer for a new row; then the checkpoints and the stop.
func BenchmarkSlowKey(b *testing.B) {
	const features, messages, perMessage, watched = 20, 60, 3000, 12 * time.Second
	names := make([]string, features)
	for j := range names {
		names[j] = fmt.Sprint("x", j)
	}
	config := writeFile(b, "models.yaml", `models:
  - {name: costly, loss: logistic, target: y, features: [`+strings.Join(names, ", ")+`], priors: {"*": "cauchy(0, 2.5)"}}
  - {name: cheap, loss: bernoulli, target: y, priors: {p: "beta(1, 1)"}}`)
	for b.Loop() {
		rng, address := rand.New(rand.NewPCG(1, 1)), freeAddress(b)
		u := startUpdater(b, config, "--listen", address, "--checkpoint-interval", "1s")
		u.awaitReady()
		js, counts := connect(b, address), map[string]int{}
		publish := func(model, key string, n int, rows []byte) {
			_, err := js.Publish(b.Context(), "gibbs.obs."+model+"."+key, rows)
			must(b, err)
			counts[model+key] += n
		}
		answer := func(model string) time.Duration {
			start := time.Now()
			publish(model, "quick", 1, oneHotRows(rng, 1, features, false))
			eventually(b, func() error {
				var reply struct{ N int }
				if err := askJSON(js, "posterior", model, "quick", &reply); err != nil {
					return err
				}
				return unless(reply.N == counts[model+"quick"], "n is %d", reply.N)
			})
			return time.Since(start)
		}
		publish("costly", "quick", perMessage, oneHotRows(rng, perMessage, features, false))
		answer("costly")
		for range messages {
			publish("costly", "slow", perMessage, oneHotRows(rng, perMessage, features, true))
		}
		var sameModel, otherModel, checkpointAge time.Duration
		var learnt float64
		for start := time.Now(); time.Since(start) < watched; time.Sleep(500 * time.Millisecond) {
			sameModel, otherModel = max(sameModel, answer("costly")), max(otherModel, answer("cheap"))
			metric := u.scrape()
			last := time.Unix(0, int64(metric(`gibbs_checkpoint_timestamp_seconds\{model="costly"\}`)*1e9))
			checkpointAge, learnt = max(checkpointAge, min(time.Since(last), time.Since(start))), metric(`gibbs_observations_total\{model="costly"\}`)
		}
		stop := time.Now()
		u.signal(syscall.SIGTERM)
		must(b, u.cmd.Wait())
		b.ReportMetric(time.Since(stop).Seconds(), "stop-s")
		b.ReportMetric(sameModel.Seconds(), "other-key-s")
		b.ReportMetric(otherModel.Seconds(), "other-model-s")
		b.ReportMetric(checkpointAge.Seconds(), "checkpoint-age-s")
		b.ReportMetric(learnt, "rows-learnt")
	}
}

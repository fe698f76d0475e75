//go:build unix

package main

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/model"
	"example.com/gibbs/stream"
)

// auditEvents requires the stored events to tell a story with nothing said twice, and to end at the states that the keys now have.
func auditEvents(t *testing.T, js jetstream.JetStream) {
	type topic struct{ model, key, name string }
	eventually(t, func() error {
		ids, standing, keys := map[string]bool{}, map[topic]bool{}, map[topic]bool{}
		for e, err := range stream.NewClient(js).Events(t.Context(), stream.EventFilter{}) {
			if err != nil {
				return err
			} else if ids[e.ID] { // At least once.
				continue
			}
			ids[e.ID], keys[topic{e.Model, e.Key, ""}] = true, true
			at, stands := topic{e.Model, e.Key, cmp.Or(e.Name, string(e.Kind))}, e.State != model.Cleared
			if e.State != "" && standing[at] == stands {
				t.Fatalf("this says nothing new: %+v", e)
			}
			standing[at] = stands && e.State != ""
		}
		maps.DeleteFunc(standing, func(_ topic, stands bool) bool { return !stands })
		for key := range keys {
			var now model.Posterior
			if err := askJSON(js, "posterior", key.model, key.key, &now); err != nil && model.AsError(err).Code != model.CodeUnknownKey {
				return err
			}
			for _, flag := range now.Flags {
				if key.name = flag; !standing[key] {
					return fmt.Errorf("%v is not announced", key)
				}
				delete(standing, key)
			}
			for name, p := range now.Watch {
				if key.name = name; p > 0.95 && !standing[key] && !slices.Contains(now.Flags, "stale") {
					return fmt.Errorf("%v is not announced", key)
				} else if p >= 0.5 {
					delete(standing, key)
				}
			}
		}
		if len(standing) > 0 || len(ids) < 10 {
			return fmt.Errorf("after %d events, these are not cleared: %v", len(ids), standing)
		}
		t.Logf("%d events end at the keys' states", len(ids))
		return nil
	})
}

// auditSurprises requires the rows that were announced as surprising to be just those that fit finds.
func auditSurprises(t *testing.T, js jetstream.JetStream, config string, rows []byte) {
	const name, limit = "median", 0.0005
	path := filepath.Join(t.TempDir(), "scores.csv")
	fit := exec.Command("updater", "fit", "--config", config, "--model", name, "--scores", path, "--skip-bad", "-")
	fit.Stdin = bytes.NewReader(rows)
	must(t, fit.Run())
	scores, err := csv.NewReader(strings.NewReader(readText(t, path))).ReadAll()
	must(t, err)
	want, counts := map[string]bool{}, map[string]int{}
	for _, score := range scores[1:] {
		key := score[slices.Index(scores[0], "key")]
		counts[key]++
		if surprise, err := strconv.ParseFloat(score[slices.Index(scores[0], "surprise")], 64); err == nil && surprise < limit {
			want[fmt.Sprint(key, " ", counts[key])] = true
		}
	}
	eventually(t, func() error {
		got := map[string]bool{}
		for e, err := range stream.NewClient(js).Events(t.Context(), stream.EventFilter{Model: name, Kinds: []model.EventKind{model.SurpriseEvent}}) {
			if err != nil {
				return err
			}
			got[fmt.Sprint(e.Key, " ", e.N)] = true
		}
		return unless(len(want) > 0 && maps.Equal(got, want), "the surprises are %v, want %v", got, want)
	})
	t.Logf("the %d surprises are fit's", len(want))
}

// BenchmarkEventDelay times a message that makes a key twenty times slower, from before it is published until
// a subscriber has the event. Meanwhile each of the other keys has a row every second.
func BenchmarkEventDelay(b *testing.B) {
	for _, c := range []struct {
		kind             model.EventKind
		keys, partitions int
	}{
		{model.WatchEvent, 10, 1}, {model.WatchEvent, 200, 1}, {model.WatchEvent, 2000, 1},
		{model.VerdictEvent, 10, 1}, {model.VerdictEvent, 10, 2}, {model.VerdictEvent, 200, 4},
		{model.SurpriseEvent, 200, 1},
	} {
		b.Run(fmt.Sprintf("%s/keys=%d/partitions=%d", c.kind, c.keys, c.partitions), func(b *testing.B) {
			rows, slowRows, setting := 64, 500, "watch: {slow: intercept > 100}"
			switch c.kind {
			case model.VerdictEvent:
				rows, slowRows, setting = 1000, 3000, "compare: {baseline: k0}"
			case model.SurpriseEvent:
				rows, setting = 300, "surprise: 0.0001"
			}
			address := freeAddress(b)
			u := startUpdater(b, writeFile(b, "models.yaml", fmt.Sprintf(
				`models: [{name: m, loss: quantile, target: ms, key: [k], partitions: %d, priors: {"*": "cauchy(0, 1000)"}, %s}]`, c.partitions, setting),
			), "--listen", address)
			u.awaitReady()
			js := connect(b, address)
			publish := func(rows int, key func(row int) int, scale float64) {
				var message []byte
				for i := range rows {
					message = fmt.Appendf(message, `{"k":"k%d","ms":%.1f}`+"\n", key(i), scale*rand.ExpFloat64())
				}
				if _, err := js.Publish(b.Context(), "gibbs.obs.m", message); err != nil && b.Context().Err() == nil {
					b.Error(err)
				}
			}
			for key := range c.keys {
				publish(rows, func(int) int { return key }, 50)
			}
			eventually(b, func() error {
				return unless(u.scrape()("gibbs_observations_total") == float64(rows*c.keys), "not all rows are learnt")
			})
			var traffic sync.WaitGroup
			b.Cleanup(traffic.Wait)
			traffic.Go(func() {
				for tenth := 0; b.Context().Err() == nil; tenth++ {
					publish(c.keys/10, func(i int) int { return 10*i + tenth%10 }, 50)
					time.Sleep(100 * time.Millisecond)
				}
			})
			time.Sleep(3 * time.Second) // The budget for answers opens with a burst.
			var delays []time.Duration
			for b.Loop() {
				key := 1 + len(delays)%(c.keys-1)
				sub, err := js.Conn().SubscribeSync(fmt.Sprintf("gibbs.event.m.%s.k%d", c.kind, key))
				must(b, err)
				time.Sleep(rand.N(300 * time.Millisecond))
				start := time.Now()
				publish(slowRows, func(int) int { return key }, 1000)
				if _, err = sub.NextMsg(20 * time.Second); err != nil {
					var now model.Posterior
					must(b, askJSON(js, "posterior", "m", fmt.Sprint("k", key), &now))
					b.Fatalf("after the delays %v came no event; the answer has n = %d, %v, %v and %v", delays, now.N, now.Parameters, now.Watch, now.Flags)
				}
				delays = append(delays, time.Since(start))
			}
			slices.Sort(delays)
			b.ReportMetric(delays[len(delays)/2].Seconds(), "median-s")
			b.ReportMetric(delays[len(delays)-1].Seconds(), "worst-s")
		})
	}
}

//go:build unix

package main

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/internal/faultlink"
)

// startBehindLink runs an updater with default settings that reaches its own NATS server by a link. js does not use the link.
func startBehindLink(b *testing.B, settings string) (u *updater, link *faultlink.Link, js jetstream.JetStream) {
	server := startServer(b)
	link = faultlink.New(b, server)
	u = startUpdater(b, keyedModel(b, settings), "--nats", link.Address)
	u.awaitReady()
	return u, link, connect(b, server)
}

// BenchmarkSlowLink sends rows for 100 keys all at once to an updater behind a link of 1 MB/s, and
// times how long they take to be learnt and committed. Meanwhile it asks a query five times a second.
func BenchmarkSlowLink(b *testing.B) {
	for _, rows := range []int{50_000, 500_000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			u, link, js := startBehindLink(b, "alpha: 1")
			link.Set(faultlink.Conditions{BytesPerSecond: 1e6, RoundTrip: 20 * time.Millisecond})
			var waits []time.Duration
			unanswered := 0
			for b.Loop() {
				must(b, publishRows(b.Context(), js, "m", 100, rows))
				for began := time.Now(); ; time.Sleep(200 * time.Millisecond) {
					asked := time.Now()
					if reply, err := js.Conn().Request("gibbs.query.model.m", nil, 2*time.Second); err != nil || len(reply.Header) > 0 {
						unanswered++
					}
					waits = append(waits, time.Since(asked))
					metric := u.scrape()
					if metric("gibbs_checkpoints_total") > 0 && metric("gibbs_lag_messages")+metric("gibbs_uncommitted_messages") == 0 {
						break
					} else if time.Since(began) > 90*time.Second {
						b.Fatalf("unfinished, with %d of %d queries unanswered", unanswered, len(waits))
					}
				}
			}
			slices.Sort(waits)
			b.ReportMetric(waits[len(waits)/2].Seconds(), "s/query")
			b.ReportMetric(waits[len(waits)-1].Seconds(), "s/slowest")
			b.ReportMetric(float64(unanswered), "unanswered")
			b.ReportMetric(float64(strings.Count(u.logged(), "fault=")), "faults")
		})
	}
}

// BenchmarkLongRoundTrip has an updater 200 ms from NATS read back a million rows of history, as a shift in the rows makes it.
func BenchmarkLongRoundTrip(b *testing.B) {
	const past, shifted = 1_000_000, 20_000
	for b.Loop() {
		b.StopTimer()
		u, link, js := startBehindLink(b, "alpha: 1")
		must(b, publishRows(b.Context(), js, "m", 1, past))
		awaitRows(b, js, "m", 0, past)
		u.signal(syscall.SIGTERM)
		must(b, u.cmd.Wait())
		u.start() // With nothing cached.
		u.awaitReady()
		awaitRows(b, js, "m", 0, past)
		link.Set(faultlink.Conditions{RoundTrip: 200 * time.Millisecond})
		_, before := link.Carried()
		b.StartTimer()

		_, err := js.Publish(b.Context(), "gibbs.obs.m", []byte(strings.Repeat(`{"k":"k0","y":500}`+"\n", shifted)))
		must(b, err)
		awaitRows(b, js, "m", 0, past+shifted)
		if _, after := link.Carried(); after-before < 3*past { // Packed, a row takes between 3 and 4 bytes.
			b.Fatalf("only %d bytes were read", after-before)
		}
	}
}

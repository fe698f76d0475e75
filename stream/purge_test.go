package stream

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/stream/internal/fault"
	"example.com/gibbs/stream/internal/input"
	"example.com/gibbs/stream/internal/jet"
)

func TestFullInputHoldsPublishersBackUntilEveryReaderHasCommitted(t *testing.T) {
	t.Parallel()
	b, cfg := newBench(t), quick
	cfg.InputBytes = 4 << 20
	spec, laggard := median("m"), median("laggard")
	laggard.Subject = "gibbs.obs.m"
	b.run(cfg, laggard).stop()
	limits := b.stream("GIBBS_OBS_m").CachedInfo().Config
	limits.Duplicates = 100 * time.Millisecond
	_, err := b.js.UpdateStream(t.Context(), limits)
	b.must(err)

	r := b.run(cfg, spec)
	const n = 1000 // Of 10 kB each.
	row := append(bytes.Repeat([]byte(" "), 10_000), `{"y":1}`...)
	writer, held, done := NewClient(b.js).NewWriter("gibbs.obs.m"), make(chan bool, n), make(chan error, 1)
	writer.OnFull = func() { held <- true }
	go func() {
		var err error
		for i := 0; i < n && err == nil; i++ {
			err = writer.Write(t.Context(), row)
		}
		done <- errors.Join(err, writer.Flush(t.Context()))
	}()
	<-held
	r.awaitFault(fault.InputFull)
	if first := b.stream("GIBBS_OBS_m").CachedInfo().State.FirstSeq; first != 1 {
		t.Fatalf("messages before %d were purged unread", first)
	}

	b.run(cfg, laggard)
	b.must(<-done)
	for _, name := range []string{"m", "laggard"} {
		if got := b.await(name, "", n); slices.Contains(got.Flags, "input_gap") {
			t.Error(name, got.Flags)
		}
	}
}

// padded returns a message of about so many bytes that holds one row.
func padded(size int) []byte { return append(bytes.Repeat([]byte(" "), size), `{"y":1}`...) }

// Three times the stream's size goes through well within its duplicate window.
func TestInputThatCannotComeAgainIsPurgedAtOnce(t *testing.T) {
	t.Parallel()
	const n = 120
	for name, send := range map[string]func(context.Context, *bench) error{
		"with no id": func(ctx context.Context, b *bench) (err error) {
			for i := 0; i < n && err == nil; i++ {
				err = writerBackoff.Retry(ctx, func(ctx context.Context) error {
					_, err := b.js.Publish(ctx, "gibbs.obs.m", padded(100_000))
					return err
				}, jet.IsFull)
			}
			return err
		},
		"from a Writer": func(ctx context.Context, b *bench) (err error) {
			writer := NewClient(b.js).NewWriter("gibbs.obs.m")
			for i := 0; i < n && err == nil; i++ {
				err = writer.Write(ctx, padded(100_000))
			}
			return errors.Join(err, writer.Flush(ctx))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, cfg := newBench(t), quick
			cfg.InputBytes = 4 << 20
			b.run(cfg, median("m"))
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			b.must(send(ctx, b))
			if got := b.await("m", "", n); slices.Contains(got.Flags, "input_gap") {
				t.Error(got.Flags)
			}
		})
	}
}

func TestPurgingSparesWhatMayComeAgain(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		id      string
		restart bool
		why     string
	}{
		"a publisher's id":         {"first", false, "duplicate window"},
		"read by an earlier owner": {"first", true, "duplicate window"},
		"a Writer's last batch":    {input.BatchID("writer", 1), false, "sent again"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, cfg := newBench(t), quick
			cfg.InputBytes = 4 << 20
			r := b.run(cfg, median("m"))
			sendFirst := func() error {
				ack, err := b.js.Publish(t.Context(), "gibbs.obs.m", padded(0), jetstream.WithMsgID(c.id))
				b.must(err)
				return unless(ack.Sequence == 1, "the first message was stored as number %d", ack.Sequence)
			}
			b.must(sendFirst())
			if b.await("m", "", 1); c.restart {
				r.stop()
				r = b.run(cfg, median("m"))
			}
			b.publish("gibbs.obs.m", slices.Repeat([][]byte{padded(100_000)}, 38)...)
			b.eventually(func() error { return unless(b.head("m.0").Floor().Sequence == 39, "not committed twice") })
			b.publish("gibbs.obs.m", padded(200_000)) // Which leaves no room for a Writer's batch.
			r.awaitFault(fault.InputFull)
			b.must(unless(strings.Contains(r.log.text(), c.why), "the log does not say %q", c.why))
			b.outage(func() {})
			b.must(sendFirst())
		})
	}
}

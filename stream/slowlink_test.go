package stream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/gibbs/internal/faultlink"
)

// behindLink has the connections that are made during do pass through a new link.
func (b *bench) behindLink(do func()) *faultlink.Link {
	direct := b.address.Load().(string)
	link := faultlink.New(b, direct)
	b.address.Store(link.Address)
	defer b.address.Store(direct)
	do()
	return link
}

func TestACheckpointOnASlowLinkStarvesNothing(t *testing.T) {
	t.Parallel()
	const keys = 20 // Their states take 4 s to send.
	b, spec := newBench(t), median("m")
	spec.Key, spec.Particles = []string{"k"}, 8192
	var r *runner
	link := b.behindLink(func() { r = b.run(Config{CheckpointInterval: time.Second}, spec) })
	link.Set(faultlink.Conditions{BytesPerSecond: 1 << 20, RoundTrip: 20 * time.Millisecond})
	b.publish("gibbs.obs.m", rows(1, keys, keys))

	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if _, err := b.js.Conn().Request("gibbs.query.keys.m", nil, requestTimeout); err != nil {
			t.Fatalf("a query during the checkpoint: %v", err)
		}
		if c := b.head("m.0").Current; c != nil && c.Position.Sequence == 1 {
			break
		} else if time.Now().After(deadline) {
			t.Fatal("no checkpoint finished")
		}
	}
	if log := r.log.text(); strings.Contains(log, "fault=") {
		t.Errorf("a slow link was called a fault:\n%s", log)
	}
	if sent, _ := link.Carried(); float64(sent) > 1.2*r.metric("gibbs_checkpoint_bytes_total") {
		t.Errorf("%d bytes were sent for checkpoints of %.0f", sent, r.metric("gibbs_checkpoint_bytes_total"))
	}
	link.Set(faultlink.Conditions{})
}

func TestABacklogOnASlowLinkStarvesNothing(t *testing.T) {
	t.Parallel()
	b, spec := newBench(t), median("m")
	spec.Key, spec.Partitions = []string{"k"}, 2 // Each reads the whole input, which takes 4 s for the two.
	var r *runner
	link := b.behindLink(func() { r = b.run(Config{}, spec) })
	link.Set(faultlink.Conditions{BytesPerSecond: 1 << 20, RoundTrip: 20 * time.Millisecond})
	padded := fmt.Appendf(nil, `{"k": "k0", "y": 1, "unused": %q}`, strings.Repeat("x", 32<<10))
	b.publish("gibbs.obs.m", slices.Repeat([][]byte{padded}, 64)...)

	b.eventually(func() error {
		if _, err := b.js.Conn().Request("gibbs.query.keys.m", nil, requestTimeout); err != nil {
			t.Fatalf("a query during the backlog: %v", err)
		}
		for _, held := range r.held() {
			if read := held.reader.Load().read.Load(); read < 64 {
				return fmt.Errorf("%d messages were read", read)
			}
		}
		return nil
	})
	link.Set(faultlink.Conditions{})
	b.await("m", "k0", 64)
	if log := r.log.text(); strings.Contains(log, "fault=") {
		t.Errorf("a slow link was called a fault:\n%s", log)
	}
}

func TestHistoryTakesFewRoundTrips(t *testing.T) {
	const segments, roundTrip = 160, 50 * time.Millisecond
	segment := func(i int64) []byte { return bytes.Repeat(fmt.Appendf(nil, "%8d", i), 4096) }
	for name, room := range map[string]int64{"cached": cacheBytes, "with the cache full": 0} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBench(t)
			b.run(quick, median("m")).stop()
			link := b.behindLink(func() { b.js = b.connect() })
			store := newStorage(b.blobs(firstSlot), &cache{dir: t.TempDir()})
			store.cache.room.Store(room)
			link.Set(faultlink.Conditions{RoundTrip: roundTrip})
			past := store.History(1)

			requireOverlap := func(doing string, do func(i int64)) {
				began := time.Now()
				for i := range int64(segments) {
					do(i)
				}
				b.must(store.uploads.ofKey(1).wait(t.Context()))
				if trips := time.Since(began) / roundTrip; trips >= segments/2 {
					t.Errorf("%s %d segments took %d round trips", doing, segments, trips)
				}
			}
			requireOverlap("writing", func(i int64) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel() // An upload outlasts the step that began it.
				b.must(past.Put(ctx, i, segment(i)))
			})
			requireOverlap("reading", func(i int64) {
				if data, err := past.Get(t.Context(), i, nil); err != nil || !bytes.Equal(data, segment(i)) {
					t.Fatalf("segment %d is wrong, with error %v", i, err)
				}
			})
			if _, received := link.Carried(); received > segments*(32<<10)*3/2 {
				t.Errorf("%d bytes were received", received)
			}
		})
	}
}

func TestStatesNeverWaitForTheLink(t *testing.T) {
	t.Parallel()
	const states, size = 40, outboxMemory / 16
	dir, unblocked := t.TempDir(), make(chan struct{})
	o := newOutbox(t.Context(), dir)
	var sent atomic.Int32
	for i := range byte(states) {
		err := o.post(bytes.Repeat([]byte{i}, size), func(_ context.Context, state []byte) error {
			<-unblocked
			sent.Add(1)
			return unless(len(state) == size && bytes.Count(state, []byte{i}) == size, "state %d was altered", i)
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if o.fileSize != states*size-outboxMemory {
		t.Errorf("%d bytes wait in the file", o.fileSize)
	}
	close(unblocked)
	if err := o.wait(); err != nil || sent.Load() != states {
		t.Errorf("%d states were sent, with error %v", sent.Load(), err)
	}
	o.close()
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("%v is left behind", left)
	}
}

func TestAFailedStateFailsItsCheckpoint(t *testing.T) {
	t.Parallel()
	o := newOutbox(t.Context(), t.TempDir())
	defer o.close()
	fail := func(context.Context, []byte) error { return errStoreGone }
	if err := errors.Join(o.post([]byte("state"), fail), o.wait()); !errors.Is(err, errStoreGone) {
		t.Errorf("waiting gave %v", err)
	}
	if err := o.post([]byte("state"), fail); !errors.Is(err, errStoreGone) {
		t.Errorf("a later state gave %v", err)
	}
}

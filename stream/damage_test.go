package stream

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

// awaitRead returns once the head of model m records that a message has been read.
func (b *bench) awaitRead(sequence uint64) {
	b.Helper()
	b.eventually(func() error {
		furthest := b.head("m.0").Furthest
		return unless(furthest != nil && furthest.Sequence == sequence, "the furthest message read is %v", furthest)
	})
}

// killAndDamage leaves the server's files as kill -9 would, with one byte flipped in an input message, and starts it again.
func (b *bench) killAndDamage(message []byte) {
	image := b.TempDir()
	b.eventually(func() error { // A file may go while it is being copied.
		b.must(os.RemoveAll(image))
		return os.CopyFS(image, os.DirFS(b.options.StoreDir))
	})
	b.outage(func() {
		b.options.StoreDir = image
		path := image + "/jetstream/$G/streams/GIBBS_OBS_m/msgs/1.blk"
		data, err := os.ReadFile(path)
		b.must(err)
		data[bytes.Index(data, message)+len(message)/2] ^= 4
		b.must(os.WriteFile(path, data, 0o600))
	})
}

// Three messages are committed, and three more acknowledged. Whatever the server then
// makes of its damaged file, all the rows are learnt or the answer says that they may not be.
func TestADamagedInputFileLosesNoRowInSilence(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		damaged int
		read    bool // The last three were read before the crash.
	}{{0, true}, {1, true}, {1, false}, {2, false}, {3, true}, {5, true}} {
		t.Run(fmt.Sprintf("message %d, read %v", c.damaged+1, c.read), func(t *testing.T) {
			t.Parallel()
			b, spec, cfg := newBench(t), median("m"), onlyAtStop
			cfg.Name = "same"
			var sent [][]byte
			for i := range uint64(6) {
				sent = append(sent, rows(i, 10, 1))
			}
			r := b.run(cfg, spec)
			b.publish("gibbs.obs.m", sent[:3]...)
			b.await("m", "", 30)
			r.stop()
			b.outage(func() {}) // The server saves its last sequence, and will not go back beyond it.
			if b.publish("gibbs.obs.m", sent[3:]...); c.read {
				r = b.run(cfg, spec)
				b.awaitRead(6)
				r.crash()
			}
			b.killAndDamage(sent[c.damaged])
			for range 2 { // The flag outlasts a crash before the next checkpoint.
				r = b.run(cfg, spec)
				b.publish("gibbs.obs.m", []byte("\n"))
				b.eventually(func() error {
					var got struct {
						N     int
						Flags []string
					}
					b.must(b.ask("posterior", "m", "", &got))
					return unless(got.N == 60 || slices.Contains(got.Flags, "input_gap"), "%d rows of 60, with the flags %v", got.N, got.Flags)
				})
				r.crash()
			}
		})
	}
}

func TestAnAnchorThatALaterMessageReplacedIsNoGap(t *testing.T) {
	t.Parallel()
	b, spec := newBench(t), median("m")
	spec.Subject, spec.Key = "events.*", []string{"k"}
	b.createStream(jetstream.StreamConfig{Name: "EVENTS", Subjects: []string{"events.*"}, MaxMsgsPerSubject: 1})
	r := b.run(quick, spec)
	b.publish("events.a", rows(1, 1, 1))
	b.publish("events.b", rows(2, 1, 1))
	b.await("m", "k0", 2)
	r.stop()
	b.publish("events.b", rows(3, 1, 1))
	b.run(quick, spec)
	if got := b.await("m", "k0", 3); slices.Contains(got.Flags, "input_gap") {
		t.Error(got.Flags)
	}
}

func TestResetClearsAGapAndHidesNoLaterOne(t *testing.T) {
	t.Parallel()
	for _, deleted := range [][]uint64{{2, 3}, {1, 3, 5}} {
		t.Run(fmt.Sprint(deleted), func(t *testing.T) {
			t.Parallel()
			b, spec := newBench(t), median("m")
			b.run(quick, spec).stop()
			b.publish("gibbs.obs.m", slices.Repeat([][]byte{[]byte("1")}, 5)...)
			for _, sequence := range deleted {
				b.must(b.stream("GIBBS_OBS_m").DeleteMsg(t.Context(), sequence))
			}
			b.publish("gibbs.obs.m", []byte("1"))
			for _, want := range []bool{true, false, false} {
				r := b.run(quick, spec)
				if got := b.await("m", "", int64(6-len(deleted))); slices.Contains(got.Flags, "input_gap") != want {
					t.Fatalf("the flags are %v; input_gap should be %v", got.Flags, want)
				}
				if r.stop(); want {
					b.must(Reset(t.Context(), b.js, "m"))
				}
			}
		})
	}
}

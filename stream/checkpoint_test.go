package stream

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/model"
	"example.com/gibbs/stream/internal/checkpoint"
	"example.com/gibbs/stream/internal/fault"
)

var firstSlot = checkpoint.Slot{Model: "m", Partition: 0}

func (b *bench) purgeInput() { b.must(b.stream("GIBBS_OBS_m").Purge(b.Context())) }

func TestRestartNeedsOnlyTheCheckpoint(t *testing.T) {
	t.Parallel()
	// A small max_payload cuts each state and segment into many chunks.
	b, spec := newBench(t, func(o *server.Options) { o.MaxPayload = 16 << 10 }), median("m")
	spec.Key = []string{"k"}
	var sent [][]byte
	for life := range uint64(3) {
		r := b.run(onlyAtStop, spec)
		for i := range uint64(20) {
			sent = append(sent, rows(100*life+i, 500, 2))
			b.publish("gibbs.obs.m", sent[len(sent)-1])
		}
		if flags := b.expect(spec, sent...); slices.Contains(flags, "input_gap") || slices.Contains(flags, "unverified") {
			t.Fatal(flags)
		}
		r.stop()
		b.purgeInput()
	}
}

func TestCrashReplaysFromTheLastCommit(t *testing.T) {
	t.Parallel()
	b, spec, cfg := newBench(t), median("m"), onlyAtStop
	cfg.Name, cfg.Lease = "same", time.Hour // Only the name can free the partition in time.
	r := b.run(cfg, spec)
	b.publish("gibbs.obs.m", rows(1, 5000, 1))
	b.await("m", "", 5000)
	r.stop()
	r = b.run(cfg, spec)
	b.publish("gibbs.obs.m", rows(2, 5000, 1))
	b.await("m", "", 10000)
	r.crash()
	b.run(cfg, spec)
	b.expect(spec, rows(1, 5000, 1), rows(2, 5000, 1))
}

// twoCheckpoints leaves a stopped model whose previous checkpoint holds the first message, and its current one both.
func twoCheckpoints(t *testing.T) (b *bench, spec model.Spec, sent [][]byte) {
	b, spec, sent = newBench(t), median("m"), [][]byte{rows(1, 5000, 1), rows(2, 300, 1)}
	for i, message := range sent {
		r := b.run(onlyAtStop, spec)
		b.publish("gibbs.obs.m", message)
		b.expect(spec, sent[:i+1]...)
		r.stop()
	}
	return b, spec, sent
}

// spoil replaces the first chunk of a blob, or deletes it if change returns nil.
func (b *bench) spoil(ref checkpoint.BlobRef, change func([]byte) []byte) {
	subject, state := b.blobs(firstSlot).Subject(ref, 0), b.stream(checkpoint.StateStream)
	chunk, err := state.GetLastMsgForSubject(b.Context(), subject)
	b.must(err)
	b.must(state.Purge(b.Context(), jetstream.WithPurgeSubject(subject)))
	if data := change(chunk.Data); data != nil {
		b.publish(subject, data)
	}
}

var spoilers = map[string]func([]byte) []byte{
	"truncated": func(data []byte) []byte { return data[:len(data)-1] },
	"flipped":   func(data []byte) []byte { data[len(data)/2] ^= 4; return data },
	"missing":   func([]byte) []byte { return nil },
}

func (b *bench) stateOf(c *checkpoint.Commit) checkpoint.BlobRef {
	return checkpoint.StatesIn(b.manifest(firstSlot, c).Parts)[0]
}

func TestDamagedCheckpointFallsBackOnThePrevious(t *testing.T) {
	t.Parallel()
	for how, change := range spoilers {
		for _, what := range []string{"manifest", "state"} {
			t.Run(how+" "+what, func(t *testing.T) {
				t.Parallel()
				b, spec, sent := twoCheckpoints(t)
				current := b.head("m.0").Current
				b.spoil(map[string]checkpoint.BlobRef{"manifest": current.Manifest, "state": b.stateOf(current)}[what], change)
				b.must(b.stream("GIBBS_OBS_m").Purge(t.Context(), jetstream.WithPurgeSequence(2)))
				b.run(quick, spec).awaitFault(fault.Checkpoint)
				b.expect(spec, sent...)
			})
		}
	}
}

func TestWithNoSoundCheckpointTheInputIsReplayed(t *testing.T) {
	t.Parallel()
	b, spec, sent := twoCheckpoints(t)
	b.spoil(b.stateOf(b.head("m.0").Current), spoilers["flipped"])
	b.spoil(b.stateOf(b.head("m.0").Previous), spoilers["truncated"])
	b.run(quick, spec).awaitFault(fault.Checkpoint)
	b.expect(spec, sent...)
}

func TestDamageBeyondRepairIsNamedUntilReset(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(*bench){
		"blobs":  func(b *bench) { b.must(b.stream(checkpoint.StateStream).Purge(b.Context())) },
		"bucket": func(b *bench) { b.must(b.js.DeleteKeyValue(b.Context(), checkpoint.HeadBucket)) },
		"head": func(b *bench) {
			b.publish("$KV.gibbs.m.0", []byte(`{"version":1,"crc32c":7,"head":{}}`))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, spec, sent := twoCheckpoints(t)
			damage(b)
			b.must(b.stream("GIBBS_OBS_m").Purge(t.Context(), jetstream.WithPurgeSequence(2)))
			r := b.launch(quick, spec)
			r.awaitFault(fault.Checkpoint)
			b.eventually(func() error { return mentions(r.Ready(), "model m", "damaged", "updater reset m") })
			_, failure := request(t.Context(), b.js.Conn(), "gibbs.query.posterior.m", nil, time.Minute)
			b.must(mentions(failure, "damaged"))

			b.must(Reset(t.Context(), b.js, "m"))
			b.expect(spec, sent[1])
			b.eventually(r.Ready)
		})
	}
}

func TestDamagedFileOfHeadsIsNamed(t *testing.T) {
	t.Parallel()
	b, spec, sent := twoCheckpoints(t)
	b.outage(func() {
		path := b.options.StoreDir + "/jetstream/$G/streams/KV_gibbs/msgs/1.blk"
		data, err := os.ReadFile(path)
		b.must(err)
		data[bytes.LastIndex(data, []byte("epoch"))] ^= 4
		b.must(os.WriteFile(path, data, 0o600))
	})
	r := b.launch(quick, spec)
	b.eventually(func() error { return mentions(r.Ready(), "damaged", "nats kv del gibbs") })
	b.must(b.js.DeleteKeyValue(t.Context(), checkpoint.HeadBucket))
	b.expect(spec, sent...)
}

func TestDeletedStoresAreRebuiltWhileRunning(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{checkpoint.StateStream: fault.Checkpoint, "KV_" + checkpoint.HeadBucket: fault.Lease} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, spec, sent := twoCheckpoints(t)
			r := b.run(quick, spec)
			b.must(b.js.DeleteStream(t.Context(), name))
			sent = append(sent, rows(3, 100, 1))
			b.publish("gibbs.obs.m", sent[2])
			r.awaitFault(want)
			b.expect(spec, sent...)
			b.eventually(r.Ready)
		})
	}
}

func TestLostHistoryIsNamed(t *testing.T) {
	t.Parallel()
	b, spec, _ := twoCheckpoints(t)
	b.spoil(b.manifest(firstSlot, b.head("m.0").Current).Parts[checkpoint.Part{ID: 1, Segment: 0}], spoilers["flipped"])
	r := b.run(quick, spec)
	b.publish("gibbs.obs.m", slices.Repeat([]byte(`{"y":30}`+"\n"), 20000)) // A shift, which calls for the past.
	r.awaitFault(fault.History)
	if got := b.await("m", "", 25300); !slices.Contains(got.Flags, "unverified") {
		t.Errorf("flags are %v", got.Flags)
	}
}

func TestFullStoreIsNamedAndOutlasted(t *testing.T) {
	t.Parallel()
	b, spec, cfg := newBench(t), median("m"), quick
	cfg.StateBytes = 10 << 10
	r := b.run(cfg, spec)
	b.publish("gibbs.obs.m", rows(1, 9000, 1))
	r.awaitFault(fault.StoreFull)
	b.eventually(func() error { return mentions(r.Ready(), "store_full") })

	b.must(checkpoint.ResizeStores(t.Context(), b.js, 0, 100<<20))
	b.expect(spec, rows(1, 9000, 1))
	b.eventually(r.Ready)
	r.stop()
	b.purgeInput()
	b.run(quick, spec)
	b.expect(spec, rows(1, 9000, 1))
}

func TestNoCheckpointGoesAheadOfItsHistory(t *testing.T) {
	t.Parallel()
	b, spec, cfg := newBench(t), median("m"), quick
	cfg.CheckpointInterval = time.Hour
	r := b.run(cfg, spec)
	limitMessages := func(size int32) {
		state := b.stream(checkpoint.StateStream).CachedInfo().Config
		state.MaxMsgSize = size
		_, err := b.js.UpdateStream(t.Context(), state)
		b.must(err)
	}
	limitMessages(1000)
	b.publish("gibbs.obs.m", rows(1, 4200, 1))
	b.expect(spec, rows(1, 4200, 1))
	limitMessages(-1) // The segment waits for its next try, and the last checkpoint could overtake it.
	r.stop()
	if parts := b.manifest(firstSlot, b.head("m.0").Current).Parts; len(parts) != 3 {
		t.Errorf("the checkpoint names %v, want a state, a segment and the record of arrivals", parts)
	}
}

func TestAnExpiredKeyLetsGoOfASegmentThatDoesNotFit(t *testing.T) {
	t.Parallel()
	b, spec, cfg := newBench(t), median("m"), quick
	spec.Key, spec.KeyTTL = []string{"k"}, 100*time.Millisecond
	cfg.StateBytes, cfg.CheckpointInterval = 10<<10, time.Hour
	r := b.run(cfg, spec)
	b.publish("gibbs.obs.m", rows(1, 4200, 1))
	r.awaitFault(fault.StoreFull)
	time.Sleep(2 * spec.KeyTTL)
	b.publish("gibbs.obs.m", []byte(`{"k": "later", "y": 1}`))
	b.awaitRead(2) // A query could come too late, as this key expires too.
	r.stop()
	if c := b.head("m.0").Current; c == nil || len(b.manifest(firstSlot, c).Parts) != 2 {
		t.Errorf("the checkpoint is %v, want only the later key and the record of arrivals", c)
	}
}

func TestOutageIsNamedAndOutlasted(t *testing.T) {
	t.Parallel()
	b, spec := newBench(t), median("m")
	r := b.run(quick, spec)
	b.publish("gibbs.obs.m", rows(1, 500, 1))
	b.outage(func() {
		r.awaitFault(fault.NATS)
		b.must(mentions(r.Ready(), fault.NATS))
		b.must(r.Healthy())
		time.Sleep(quick.Lease)
	})
	b.publish("gibbs.obs.m", rows(2, 500, 1))
	b.eventually(r.Ready)
	if flags := b.expect(spec, rows(1, 500, 1), rows(2, 500, 1)); slices.Contains(flags, "input_gap") {
		t.Error(flags)
	}
}

func TestStoreHoldsOnlyWhatTheCheckpointsName(t *testing.T) {
	t.Parallel()
	b, spec := newBench(t), median("m")
	spec.HalfLifeRows = 100
	b.run(quick, spec).stop()
	_, err := b.blobs(firstSlot).Write(t.Context(), []byte("left by a process that died"))
	b.must(err)
	r := b.run(quick, spec)
	var sent [][]byte
	for i := range 8 {
		sent = append(sent, rows(uint64(i), 4096, 1))
		b.publish("gibbs.obs.m", sent[i])
		b.await("m", "", int64(i+1)*4096)
		r.awaitCommitted()
	}
	b.eventually(func() error {
		h, store := b.head("m.0"), b.blobs(firstSlot)
		stored, err := store.List(t.Context())
		b.must(err)
		named, segments := map[checkpoint.BlobRef]bool{}, map[checkpoint.Part]bool{}
		for _, c := range []*checkpoint.Commit{h.Current, h.Previous} {
			m, err := store.Verified(t.Context(), c.Manifest, func(checkpoint.BlobRef, []byte) {})
			if err != nil {
				return err
			}
			named[c.Manifest] = true
			for part, ref := range m.Parts {
				if named[ref] = true; part.Segment != checkpoint.StateSegment {
					segments[part] = true
				}
			}
		}
		const fixed = 2 * 3 // Each checkpoint has a manifest, the key's state and the record of arrivals.
		return unless(len(stored) == len(named) && len(named) <= fixed+len(segments) && len(segments) <= 4,
			"%d blobs are stored and %d named, with %d of the 8 segments", len(stored), len(named), len(segments))
	})
	r.stop()
	b.purgeInput()
	b.run(quick, spec)
	b.publish("gibbs.obs.m", rows(9, 5000, 1))
	b.expect(spec, append(sent, rows(9, 5000, 1))...)
}

func TestExpiredKeyLeavesTheStore(t *testing.T) {
	t.Parallel()
	b, spec := newBench(t), median("m")
	spec.KeyTTL = time.Second
	r := b.run(quick, spec)
	b.publish("gibbs.obs.m.old", rows(1, 5000, 1))
	b.eventually(func() error { return unless(b.head("m.0").Current != nil, "no commit") })
	b.eventually(func() error {
		b.publish("gibbs.obs.m.new", rows(2, 1, 1))
		stored := b.stream(checkpoint.StateStream).CachedInfo().State
		return unless(stored.Bytes < 30_000 && r.metric("gibbs_posterior_observations", "old") == 0, "%d bytes are stored", stored.Bytes)
	})
}

func TestAResetModelTakesAnySettings(t *testing.T) {
	t.Parallel()
	b, spec, sent := twoCheckpoints(t)
	spec.Subject = "gibbs.obs.other"
	err := b.launch(quick, spec).wait()
	b.must(mentions(err, "subject", "updater reset m"))
	b.must(unless(errors.Is(err, ErrConfigChanged), "%v", err))

	spec.Subject, spec.Tau, spec.Partitions = "", 0.9, 2
	b.must(Reset(t.Context(), b.js, "m"))
	if stored := b.stream(checkpoint.StateStream).CachedInfo().State.Msgs; stored > 0 {
		t.Errorf("%d chunks outlived the reset", stored)
	}
	b.run(quick, spec)
	b.expect(spec, sent...)
	b.must(unless(errors.Is(Reset(t.Context(), b.js, "other"), ErrNoState), "reset a model that never ran"))
}

func TestAModelThatHasReadNothingMayChange(t *testing.T) {
	t.Parallel()
	b, spec := newBench(t), median("m")
	spec.Partitions = 3
	b.run(quick, spec).stop()
	spec.Partitions, spec.Tau = 2, 0.1
	b.awaitSettings(spec, b.run(quick, spec))
}

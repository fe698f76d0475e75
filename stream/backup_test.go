package stream

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/model"
	"example.com/gibbs/stream/internal/checkpoint"
	"example.com/gibbs/stream/internal/jet"
)

func (b *bench) restore(backup []byte) ([]Copy, error) {
	return Restore(b.Context(), b.js, Config{}, bytes.NewReader(backup), int64(len(backup)))
}

// slowFile lets checkpoints be replaced while the first are being copied.
type slowFile struct {
	bytes.Buffer
	once sync.Once
}

func (f *slowFile) Write(p []byte) (int, error) {
	f.once.Do(func() { time.Sleep(5 * quick.tick()) })
	return f.Buffer.Write(p)
}

func TestABackupOfARunningServiceCarriesOnElsewhereOrInPlace(t *testing.T) {
	t.Parallel()
	b, spec := newBenchWith(t, "", func(o *server.Options) { o.JetStreamLimits.MaxRequestBatch = 25 }), keyed("m")
	r := b.run(quick, spec)
	sent := [][]byte{rows(1, 9000, 2)}
	b.publish("gibbs.obs.m", sent[0])
	spec.Tau = 0.8 // So that it is of a later generation.
	r.reload(Refit, spec)
	b.awaitSettings(spec, r)

	copying, stop := context.WithCancel(t.Context())
	var publisher sync.WaitGroup
	publisher.Go(func() {
		for jet.Sleep(copying, 10*time.Millisecond) {
			sent = append(sent, rows(uint64(len(sent)+1), 2, 2))
			b.publish("gibbs.obs.m", sent[len(sent)-1])
		}
	})
	var backup slowFile
	_, err := Backup(t.Context(), b.js, &backup)
	stop()
	publisher.Wait()
	b.must(err)

	elsewhere := newBench(t)
	_, err = elsewhere.restore(backup.Bytes())
	b.must(err)
	covered := elsewhere.head(r.deployed()["m"].current.slot(0).String()).Current.Position.Sequence
	later := rows(0, 100, 3)
	there := elsewhere.run(quick, spec)
	elsewhere.publish("gibbs.obs.m", later)
	moved := spec
	moved.Tau, moved.Partitions = 0.3, 2 // It needs the whole history.
	there.reload(Refit, moved)
	elsewhere.awaitSettings(moved, there)
	flags := elsewhere.expect(moved, append(slices.Clone(sent[:covered]), later)...)
	if now, was := elsewhere.lineage("m").Serving.Number, b.lineage("m").Serving.Number; now <= was || covered == 0 {
		t.Errorf("generation %d follows %d, from message %d", now, was, covered)
	}

	r.stop()
	if copies, err := b.restore(backup.Bytes()); err != nil || !copies[0].Skipped {
		t.Errorf("over a model that has state it did %+v (%v)", copies, err)
	}
	b.must(Reset(t.Context(), b.js, "m"))
	b.must(b.stream("GIBBS_OBS_m").Purge(t.Context(), jetstream.WithPurgeSequence(covered)))
	_, err = b.restore(backup.Bytes())
	b.must(err)
	b.run(quick, spec)
	if flags = append(flags, b.expect(spec, sent...)...); slices.Contains(flags, "input_gap") {
		t.Error(flags)
	}
}

func TestADamagedBackupRestoresNoModel(t *testing.T) {
	t.Parallel()
	b, spec, sent := twoCheckpoints(t)
	b.publish("gibbs.obs.m", rows(9, 1, 1))
	var backup bytes.Buffer
	copies, err := Backup(t.Context(), b.js, &backup)
	b.must(err)
	b.must(unless(copies[0].Uncovered == 1, "it says %+v of a stopped service", copies))

	elsewhere, spoilt := newBench(t), slices.Clone(backup.Bytes())
	_, err = elsewhere.restore(spoilt[:len(spoilt)-30])
	b.must(mentions(err, "cut short"))
	spoilt[len(spoilt)/2]++
	_, err = elsewhere.restore(spoilt)
	b.must(mentions(err, "damaged"))
	_, err = elsewhere.restore(backup.Bytes())
	b.must(err)
	elsewhere.run(quick, spec)
	elsewhere.expect(spec, sent...)
}

// restoredElsewhere returns a new server with a model whose position is further on than its new input will come.
func restoredElsewhere(t *testing.T) (*bench, model.Spec) {
	b, spec := newBench(t), keyed("m")
	r := b.run(quick, spec)
	b.publish("gibbs.obs.m", rows(1, 2, 2), rows(2, 2, 2), rows(3, 2, 2))
	b.await("m", "k0", 3)
	r.stop()
	var backup bytes.Buffer
	_, err := Backup(t.Context(), b.js, &backup)
	b.must(err)
	elsewhere := newBench(t)
	_, err = elsewhere.restore(backup.Bytes())
	b.must(err)
	return elsewhere, spec
}

func TestForgetAwaitsACheckpointOfTheNewInputAfterARestore(t *testing.T) {
	t.Parallel()
	b, spec := restoredElsewhere(t)
	r := b.run(onlyAtStop, spec)
	forgetting := Forgetting{Model: "m", Key: new("k0")}
	briefly, stop := context.WithTimeout(t.Context(), time.Second)
	defer stop()
	if _, err := Forget(briefly, b.js, forgetting); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("it returned %v while the only checkpoint held the key", err)
	}
	r.stop()
	b.run(quick, spec)
	_, err := Forget(t.Context(), b.js, forgetting)
	b.must(err)
}

func TestABackupCountsTheNewInputThatItLacksAfterARestore(t *testing.T) {
	t.Parallel()
	b, spec := restoredElsewhere(t)
	r := b.run(onlyAtStop, spec)
	b.publish("gibbs.obs.m", rows(4, 2, 2))
	r.crash()
	copies, err := Backup(t.Context(), b.js, io.Discard)
	b.must(err)
	b.must(unless(copies[0].Uncovered == 1, "it says %+v, and lacks one message", copies))
}

func TestABackupLeavesNoConsumer(t *testing.T) {
	t.Parallel()
	b, _, _ := twoCheckpoints(t)
	_, err := Backup(t.Context(), b.js, io.Discard)
	b.must(err)
	if left := b.stream(checkpoint.StateStream).CachedInfo().State.Consumers; left != 0 {
		t.Errorf("it left %d", left)
	}
}

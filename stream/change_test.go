package stream

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/model"
	"example.com/gibbs/stream/internal/checkpoint"
	"example.com/gibbs/stream/internal/fault"
	"example.com/gibbs/stream/internal/jet"
)

// pester asks about a key without ever trying again, and fails the test if any answer is an error or is late.
func (b *bench) pester(name, key string) (stop func()) {
	ctx, cancel := context.WithCancel(b.Context())
	var asking sync.WaitGroup
	nc := b.js.Conn()
	asking.Go(func() {
		for jet.Sleep(ctx, 5*time.Millisecond) {
			for _, subject := range []string{"gibbs.query.posterior." + name + "." + key, "gibbs.query.keys." + name} {
				if _, failure := request(ctx, nc, subject, nil, 20*time.Second); failure != nil && ctx.Err() == nil {
					b.Errorf("%s: %v", subject, failure)
					return
				}
			}
		}
	})
	stop = func() {
		cancel()
		asking.Wait()
	}
	b.Cleanup(stop)
	return stop
}

// steady has a lease that a busy machine does not make it lose, so that no query need fail.
var steady = Config{Lease: 3 * time.Second, CheckpointInterval: 20 * time.Millisecond}

func (r *runner) reload(want Action, spec model.Spec) {
	r.b.Helper()
	plans, err := r.Reload(r.b.Context(), spec)
	r.b.must(err)
	r.b.must(unless(plans[0].Action == want, "the plan is %+v, want to %s", plans[0], want))
}

func (b *bench) lineage(name string) checkpoint.Lineage {
	lineage, err := checkpoint.ReadLineage(b.Context(), b.js, name)
	b.must(err)
	return lineage
}

// awaitSettings returns once a spec's settings are those that answer.
func (b *bench) awaitSettings(spec model.Spec, runners ...*runner) {
	b.Helper()
	want, err := spec.Settings()
	b.must(err)
	b.eventually(func() error {
		for _, r := range runners {
			if d := r.deployed()[spec.Name]; d == nil || d.next != nil || !maps.Equal(d.current.generation.Settings, want) {
				return errors.New("the change is not complete")
			}
		}
		return nil
	})
}

// richRows have two features.
func richRows(seed uint64, n, keys int) (lines []byte) {
	rng := rand.New(rand.NewPCG(seed, 0))
	for i := range n {
		x, z := rng.NormFloat64(), rng.NormFloat64()
		lines = fmt.Appendf(lines, `{"k":"k%d","x":%.4f,"z":%.4f,"y":%.4f}`+"\n", i%keys, x, z, 1+x+z/2+rng.NormFloat64())
	}
	return lines
}

func keyed(name string) model.Spec {
	spec := median(name)
	spec.Key = []string{"k"}
	return spec
}

func TestARefitNeedsNoInputAndFailsNoQuery(t *testing.T) {
	t.Parallel()
	b, spec := newBench(t), keyed("m")
	spec.Features = []string{"x", "z"}
	runners := []*runner{b.run(steady, spec)}
	sent := [][]byte{richRows(1, 9000, 2), richRows(2, 70, 7)}
	b.publish("gibbs.obs.m", sent...)
	b.expect(spec, sent...)
	for i, change := range []func(){
		func() {
			spec.Tau, spec.Features, spec.Priors = 0.8, []string{"z"}, map[string]string{"*": "normal(1, 2)"}
		},
		func() { spec.Partitions = 3 },
		func() { spec.Partitions, spec.Seed, spec.HalfLifeRows = 2, 7, 3000 },
	} {
		runners[0].awaitCommitted()
		b.purgeInput()
		stop := b.pester("m", "k5")
		change()
		runners[0].reload(Refit, spec)
		for j := range uint64(5) { // Rows go on arriving.
			sent = append(sent, richRows(100*uint64(i+1)+j, 70, 7))
			b.publish("gibbs.obs.m", sent[len(sent)-1])
			time.Sleep(steady.tick() / 2)
		}
		b.awaitSettings(spec, runners...)
		if flags := b.expect(spec, sent...); slices.Contains(flags, "input_gap") {
			t.Error(flags)
		}
		stop()
	}
	var overview model.Overview
	b.must(b.ask("model", "m", "", &overview))
	if overview.Observations != 9000+16*70 {
		t.Errorf("it counts %d observations", overview.Observations)
	}
	family := runners[0].deployed()["m"].current.family()
	b.eventually(func() error {
		subjects, err := jet.ListSubjects(t.Context(), b.js, checkpoint.StateStream, ">")
		for subject := range subjects {
			if !strings.HasPrefix(subject, checkpoint.StatePrefix+family+".") {
				return fmt.Errorf("%s is still stored", subject)
			}
		}
		return err
	})
	if log := runners[0].log.text(); strings.Contains(log, "fault=") {
		t.Error(log)
	}

	// Without its bucket the store no longer says where the model is, which must not pass for a new model.
	runners[0].stop()
	b.must(b.js.DeleteKeyValue(t.Context(), checkpoint.HeadBucket))
	r := b.launch(quick, spec)
	b.eventually(func() error { return mentions(r.Ready(), "damaged", "updater reset m") })
}

func TestAChangeThatNeedsRawRowsReplaysThemOrIsRefused(t *testing.T) {
	t.Parallel()
	b, spec := newBench(t), keyed("m")
	r := b.run(quick, spec)
	sent := [][]byte{richRows(1, 300, 3), richRows(2, 200, 2)}
	b.publish("gibbs.obs.m", sent...)
	b.expect(spec, sent...)

	spec.Features, spec.Partitions = []string{"x"}, 2
	r.reload(Replay, spec)
	b.awaitSettings(spec, r)
	b.expect(spec, sent...)

	r.awaitCommitted()
	b.must(b.stream("GIBBS_OBS_m").Purge(t.Context(), jetstream.WithPurgeSequence(2)))
	if lost, err := CountLostRows(t.Context(), b.js, "m"); err != nil || lost != (LostRows{Rows: 300, Of: 500}) {
		t.Errorf("a reset would lose %+v (%v)", lost, err)
	}
	wider, filtered := spec, spec
	wider.Features, wider.FromNow, filtered.Where = []string{"x", "z"}, true, "y > 1"
	_, err := r.Reload(t.Context(), wider, median("other"))
	b.must(mentions(err, "features was x and is now x, z", "lack the field z", "300 of its 500 rows"))
	_, err = r.Reload(t.Context(), filtered)
	b.must(mentions(err, "where", "from_now"))
	b.must(mentions(b.ask("model", "other", "", new(any)), "no model"))
	r.stop()
	err = b.launch(quick, wider).wait()
	b.must(unless(errors.Is(err, ErrConfigChanged), "starting gave %v", err))

	filtered.FromNow = true
	r = b.run(quick, filtered)
	b.awaitSettings(filtered, r)
	b.publish("gibbs.obs.m", []byte(`{"k":"k0","x":1,"y":0}`), []byte(`{"k":"k0","x":1,"y":2}`))
	b.expect(spec, append(sent, []byte(`{"k":"k0","x":1,"y":2}`))...)
}

func TestAChangeWaitsUntilEveryUpdaterHasIt(t *testing.T) {
	t.Parallel()
	b, old := newBench(t), keyed("m")
	old.Partitions = 2
	first, second := b.run(steady, old), b.run(steady, old)
	sent := [][]byte{rows(1, 600, 6)}
	b.publish("gibbs.obs.m", sent...)
	b.expect(old, sent...)
	second.stop()

	spec := old
	spec.Tau, spec.Partitions = 0.9, 3
	second = b.run(steady, spec)
	b.awaitShares(1, first, second)
	time.Sleep(4 * steady.tick())
	sent = append(sent, rows(2, 600, 6))
	b.publish("gibbs.obs.m", sent[1])
	b.expect(old, sent...)
	b.must(unless(second.metric("gibbs_change_pending") == 1 && b.lineage("m").Next == nil, "the change has not waited"))

	stop := b.pester("m", "k1")
	first.reload(Refit, spec)
	b.awaitSettings(spec, first, second)
	b.expect(spec, sent...)
	b.eventually(func() error { return unless(b.head("m.0").Retired, "the old generation is still stored") })
	stop()
}

func TestModelsAndWatchesComeAndGoWhileOthersAnswer(t *testing.T) {
	t.Parallel()
	b, spec := newBench(t), keyed("m")
	r := b.run(steady, spec, median("gone"))
	b.publish("gibbs.obs.m", rows(1, 100, 1))
	b.publish("gibbs.obs.gone", rows(1, 50, 1))
	b.await("m", "k0", 100)
	b.await("gone", "", 50)
	defer b.pester("m", "k0")()

	spec.Watch = map[string]string{"low": "intercept < 5"}
	_, err := r.Reload(t.Context(), spec, median("new"))
	b.must(err)
	b.publish("gibbs.obs.new", rows(1, 20, 1))
	b.await("new", "", 20)
	b.eventually(func() error { return unless(b.await("m", "k0", 100).Watch["low"] > 0.99, "the watch is not answered") })
	b.eventually(func() error {
		return unless(b.head("gone.0").Owner == "", "a model that left the config is still held")
	})
	b.must(mentions(b.ask("model", "gone", "", new(any)), "no model"))

	b.must(b.stream("GIBBS_OBS_gone").Purge(t.Context()))
	_, err = r.Reload(t.Context(), spec, median("gone"))
	b.must(err)
	b.await("gone", "", 50)
	if claims := r.metric("gibbs_claims_total", "m"); claims != 1 {
		t.Errorf("the model that stayed was claimed %v times", claims)
	}
}

func TestAChangeThatCannotFinishMayBeUndone(t *testing.T) {
	t.Parallel()
	b, spec, sent := twoCheckpoints(t)
	b.spoil(b.manifest(firstSlot, b.head("m.0").Current).Parts[checkpoint.Part{ID: 1}], spoilers["missing"])
	changed := spec
	changed.Tau = 0.9
	r := b.run(quick, changed)
	r.awaitFault(fault.Model)
	b.expect(spec, sent...)
	r.reload(Keep, spec)
	b.awaitSettings(spec, r)
	b.publish("gibbs.obs.m", rows(3, 1, 1))
	b.await("m", "", 5301)
	r.awaitCommitted()
}

func TestTheReleasedStoreIsRefittedAndRepartitioned(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	messages, _ := openSample(t)
	b.run(quick, median("other")).stop()
	for subject, data := range messages {
		b.publish(subject, data)
	}
	specs := sampleSpecs()
	specs[0].Partitions, specs[0].Tau = 3, 0.25
	specs[1].Priors = map[string]string{"mean": "normal(1, 0.1)", "sd": "halfnormal(5)"}
	r := b.run(quick, specs...)
	b.awaitSettings(specs[0], r)
	b.expect(specs[0], sampleHistory()...)
	b.awaitSettings(specs[1], r)
	b.expect(specs[1], rows(3, 500, 1))
}

// storeHolds reports whether any blob or head holds some bytes.
func (b *bench) storeHolds(data []byte) bool {
	for _, name := range []string{checkpoint.StateStream, "KV_" + checkpoint.HeadBucket} {
		subjects, err := jet.ListSubjects(b.Context(), b.js, name, ">")
		b.must(err)
		for subject := range subjects {
			if message, err := b.stream(name).GetLastMsgForSubject(b.Context(), subject); err == nil && bytes.Contains(message.Data, data) {
				return true
			}
		}
	}
	return false
}

func TestAForgottenKeyLeavesTheStoreAndStaysForgottenInAReplay(t *testing.T) {
	t.Parallel()
	b, spec, bySubject := newBench(t), keyed("m"), median("s")
	spec.Partitions, spec.Watch = 2, map[string]string{"low": "intercept < 5"}
	sharing := keyed("sharing")
	sharing.Subject = "gibbs.obs.m"
	b.run(quick, spec, bySubject, sharing)
	private := slices.Repeat([]byte(`{"k":"a b","y":0.123456789}`+"\n"), 5000)
	value := binary.LittleEndian.AppendUint64(nil, math.Float64bits(0.123456789))
	b.publish("gibbs.obs.m", private, rows(1, 100, 2))
	b.publish("gibbs.obs.s.a", rows(1, 10, 1))
	b.publish("gibbs.obs.s.b", rows(1, 10, 1))
	b.await("s", "b", 10)
	b.await("m", "a b", 5000)
	b.eventually(func() error { return unless(b.storeHolds([]byte(`"a b":{"states"`)), "its watch is not in the ledger") })

	for name, key := range map[string]string{"m": "a b", "s": "a"} {
		_, err := Forget(t.Context(), b.js, Forgetting{Model: name, Key: &key})
		b.must(err)
		b.must(mentions(b.ask("posterior", name, fmt.Sprintf(`{"key": %q}`, key), new(any)), "no key"))
	}
	b.await("s", "b", 10)
	b.await("sharing", "a b", 5000)
	b.eventually(func() error { return unless(b.storeHolds(value), "the other model has stored nothing") })
	_, err := Forget(t.Context(), b.js, Forgetting{Model: "sharing", Key: new("a b")})
	b.must(err)
	if b.storeHolds(value) || b.storeHolds([]byte(`"a b"`)) {
		t.Error("the key's rows or name are still stored")
	}

	later := []byte(`{"k":"a b","y":3}`)
	b.publish("gibbs.obs.m", later)
	b.must(Reset(t.Context(), b.js, "m"))
	b.eventually(func() error { return unless(b.head("m.0").Current != nil && b.head("m.1").Current != nil, "no replay") })
	b.expect(spec, rows(1, 100, 2), later)
}

func TestAForgottenSpanIsLeftOutForGood(t *testing.T) {
	t.Parallel()
	b, spec := newBench(t), keyed("m")
	r := b.run(quick, spec)
	b.publish("gibbs.obs.m", rows(1, 100, 2))
	from := time.Now()
	b.publish("gibbs.obs.m", []byte(`{"k":"k0","y":1e6}`), []byte(`{"k":"only here","y":1}`))
	poisoned := Forgetting{Model: "m", From: from, To: time.Now()}
	b.publish("gibbs.obs.m", rows(2, 100, 2))
	b.await("m", "k0", 101)

	_, err := Forget(t.Context(), b.js, poisoned)
	b.must(err)
	b.expect(spec, rows(1, 100, 2), rows(2, 100, 2))
	b.must(unless(!b.storeHolds([]byte("only here")), "the span's key is still stored"))
	b.must(Reset(t.Context(), b.js, "m"))
	b.eventually(func() error { return unless(b.head("m.0").Current != nil, "no replay") })
	b.expect(spec, rows(1, 100, 2), rows(2, 100, 2))

	r.awaitCommitted()
	b.must(b.stream("GIBBS_OBS_m").Purge(t.Context(), jetstream.WithPurgeSequence(2)))
	if again, err := PreviewForget(t.Context(), b.js, poisoned); err != nil || *again.Rows != 0 || !again.FromHistory {
		t.Errorf("forgetting it again would do %+v (%v)", again, err)
	}
}

func TestASpanIsForgottenFromTheHistoryOnceTheInputIsGone(t *testing.T) {
	t.Parallel()
	b, spec := newBench(t), keyed("m")
	spec.Partitions = 2
	statistic := model.Spec{Name: "s", Loss: "normal", Target: "y", Subject: "gibbs.obs.m", Priors: map[string]string{"mean": "normal(0, 1)", "sd": "halfnormal(1)"}}
	r := b.run(steady, spec, statistic)
	sent := [][]byte{rows(1, 9000, 2), rows(2, 300, 3)}
	b.publish("gibbs.obs.m", sent[0])
	from := time.Now()
	b.publish("gibbs.obs.m", slices.Repeat([]byte(`{"k":"k0","y":0.123456789}`+"\n"), 50), []byte(`{"k":"only here","y":1}`))
	poisoned := Forgetting{Model: "m", From: from, To: time.Now()}
	b.publish("gibbs.obs.m", sent[1])
	b.await("m", "k2", 100)

	r.awaitCommitted()
	b.purgeInput()
	spec.Partitions = 3 // The record of arrivals must move with the keys.
	_, err := r.Reload(t.Context(), spec, statistic)
	b.must(err)
	b.awaitSettings(spec, r)
	stop := b.pester("m", "k0")
	left, err := Forget(t.Context(), b.js, poisoned)
	b.must(err)
	b.must(unless(*left.Rows == 51 && left.FromHistory && left.HeldSince.IsZero(), "it says %+v", left))
	b.expect(spec, sent...)
	stop()

	poisoned.Model = "s"
	_, err = Forget(t.Context(), b.js, poisoned)
	b.must(mentions(err, "only statistics", "forget whole keys", "9351 of its 9351 rows"))
	b.must(Reset(t.Context(), b.js, "s"))
	b.eventually(func() error {
		value := binary.LittleEndian.AppendUint64(nil, math.Float64bits(0.123456789))
		return unless(!b.storeHolds(value) && !b.storeHolds([]byte("only here")), "the span's rows are still stored")
	})
}

package stream

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/model"
	"example.com/gibbs/stream/internal/fault"
	"example.com/gibbs/stream/internal/input"
)

func (b *bench) createStream(cfg jetstream.StreamConfig) {
	_, err := b.js.CreateStream(b.Context(), cfg)
	b.must(err)
}

func TestModelsShareAUsersStream(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.createStream(jetstream.StreamConfig{Name: "EVENTS", Subjects: []string{"http.>", "other"}})
	b.publish("http.eu.done.web", rows(1, 7, 1))
	b.must(b.stream("EVENTS").Purge(t.Context())) // What went before a model began is no gap.
	b.publish("http.eu.done.web", rows(1, 10, 2))
	bySubject, byField := median("by_subject"), median("by_field")
	bySubject.Subject, byField.Subject, byField.Key = "http.*.done.>", "http.>", []string{"k"}
	b.run(quick, bySubject, byField)
	b.publish("other", []byte("not for us"))
	b.publish("http.us.done.a.b", rows(2, 20, 2))
	b.publish("http.us.begun", rows(3, 40, 2))
	b.await("by_subject", "eu.web", 10)
	b.await("by_subject", "us.a.b", 20)
	if flags := b.expect(byField, rows(1, 10, 2), rows(2, 20, 2), rows(3, 40, 2)); slices.Contains(flags, "input_gap") {
		t.Error(flags)
	}
	if info := b.stream("EVENTS").CachedInfo(); info.State.Msgs != 4 || info.Config.MaxBytes != -1 {
		t.Errorf("the stream was changed: %+v", info)
	}
}

func TestUnusableInputIsRefusedWithTheRemedy(t *testing.T) {
	t.Parallel()
	b, spec := newBench(t), median("m")
	b.createStream(jetstream.StreamConfig{Name: "JOBS", Subjects: []string{"a.jobs"}, Retention: jetstream.WorkQueuePolicy})
	b.createStream(jetstream.StreamConfig{Name: "NEWS", Subjects: []string{"a.news"}, Retention: jetstream.InterestPolicy})
	for subject, remedy := range map[string]string{"a.jobs": "limits retention", "a.news": "limits retention", "a.*": "narrow it", "b.>": "nats stream add"} {
		spec.Subject = subject
		b.must(mentions(b.launch(quick, spec).wait(), "model m", remedy))
	}
	spec.Subject = "b.>"
	b.run(Config{CreateStreams: true}, spec)
	b.publish("b.x", rows(1, 3, 1))
	b.await("m", "x", 3)

	spec.Name, spec.Subject = "wider", "*.x"
	b.must(mentions(errors.New(b.run(quick, spec).log.text()), "only part of the model's subject"))
}

func TestUnusableServerIsRefused(t *testing.T) {
	t.Parallel()
	b := newBench(t, func(o *server.Options) { o.JetStream = false })
	b.must(mentions(b.launch(quick, median("m")).wait(), "JetStream is not enabled"))
	b = newBench(t, func(o *server.Options) { o.JetStreamMaxStore = 100 << 20 })
	b.must(mentions(b.launch(quick, median("m")).wait(), "no room", "stream size"))
}

func TestGapsAreFlaggedAndReadingGoesOn(t *testing.T) {
	t.Parallel()
	first, lost, next := rows(1, 100, 1), rows(2, 10, 1), rows(3, 50, 1)
	recreate := func(b *bench) {
		cfg := b.stream("GIBBS_OBS_m").CachedInfo().Config
		b.must(b.js.DeleteStream(b.Context(), cfg.Name))
		b.createStream(cfg)
	}
	// Each case befalls a model that has read the first message, and returns what it must go on to learn.
	for name, befall := range map[string]func(*bench, *runner) [][]byte{
		"dropped from the front": func(b *bench, r *runner) [][]byte {
			r.stop()
			b.publish("gibbs.obs.m", lost, next)
			b.must(b.stream("GIBBS_OBS_m").Purge(b.Context(), jetstream.WithPurgeKeep(1)))
			return [][]byte{next}
		},
		"deleted in the middle": func(b *bench, r *runner) [][]byte {
			r.stop()
			b.publish("gibbs.obs.m", next, lost, next)
			b.must(b.stream("GIBBS_OBS_m").DeleteMsg(b.Context(), 3))
			return [][]byte{next, next}
		},
		"dropped with none after": func(b *bench, r *runner) [][]byte {
			r.stop()
			b.publish("gibbs.obs.m", lost)
			b.purgeInput()
			return nil
		},
		"re-created while stopped": func(b *bench, r *runner) [][]byte {
			r.stop()
			recreate(b)
			b.publish("gibbs.obs.m", next, next, next)
			return [][]byte{next, next, next}
		},
		"deleted while running": func(b *bench, r *runner) [][]byte {
			b.must(b.js.DeleteStream(b.Context(), "GIBBS_OBS_m"))
			r.awaitFault(fault.Gap)
			b.publish("gibbs.obs.m", next, next)
			b.await("m", "", 200)
			r.stop()
			return [][]byte{next, next}
		},
		"rolled back": func(b *bench, r *runner) [][]byte {
			dir, backup := b.options.StoreDir+"/jetstream/$G/streams/GIBBS_OBS_m", b.TempDir()
			b.outage(func() { b.must(os.CopyFS(backup, os.DirFS(dir))) })
			b.publish("gibbs.obs.m", lost)
			b.await("m", "", 110)
			r.stop()
			b.outage(func() {
				b.must(os.RemoveAll(dir))
				b.must(os.CopyFS(dir, os.DirFS(backup)))
			})
			b.publish("gibbs.obs.m", next, next)
			return [][]byte{lost, next, next}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, spec := newBench(t), median("m")
			r := b.run(quick, spec)
			b.publish("gibbs.obs.m", first)
			b.await("m", "", 100)
			learnt := append([][]byte{first}, befall(b, r)...)
			for range 2 { // The flag outlasts a restart.
				r = b.run(quick, spec)
				b.eventually(func() error { return unless(slices.Contains(b.expect(spec, learnt...), "input_gap"), "no input_gap") })
				r.stop()
			}
		})
	}
}

// A stream at its limit drops its oldest messages all the time, those from which a new model begins too.
func TestANewModelMayMissTheOldestOfABacklog(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		later int // Messages that come between the model's start and its first read.
		gaps  float64
	}{"part of the backlog": {1, 0}, "all of it": {2, 0}, "and one more": {3, 1}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, spec, row := newBench(t), median("m"), rows(1, 1, 1)
			spec.Subject = "events"
			input, err := b.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "events", MaxMsgs: 2, MaxConsumers: 1})
			b.must(err)
			_, err = input.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "obstacle"})
			b.must(err)
			b.publish("events", row, row, row)
			r := b.launch(quick, spec)
			r.awaitFault(fault.NATS)
			r.stop()

			b.publish("events", slices.Repeat([][]byte{row}, c.later)...)
			b.must(input.DeleteConsumer(t.Context(), "obstacle"))
			r = b.run(quick, spec)
			b.await("m", "", 2)
			if gaps := r.metric("gibbs_faults_total", fault.Gap); gaps != c.gaps {
				t.Errorf("%v gaps, want %v", gaps, c.gaps)
			}
		})
	}
}

func TestRejectedRowsAreAnnouncedAndCounted(t *testing.T) {
	t.Parallel()
	b, spec := newBench(t), median("m")
	spec.Key, spec.Partitions = []string{"k"}, 3
	notices, err := b.js.Conn().SubscribeSync("gibbs.rejected.m")
	b.must(err)
	r := b.run(quick, spec)
	b.publish("gibbs.obs.m", []byte("not JSON"), []byte(`[{"k":"a","y":1}, {"k":"a","y":"x"}, {"k":"a","y":2}]`))
	b.await("m", "a", 2)
	got := map[model.Reason][2]int{}
	for range 2 {
		message, err := notices.NextMsg(time.Minute)
		b.must(err)
		var notice model.Rejection
		b.must(json.Unmarshal(message.Data, &notice))
		got[notice.Reason] = [2]int{int(notice.Sequence), notice.Position}
	}
	r.awaitCommitted()
	if got["syntax"] != [2]int{1, 1} || got["value"] != [2]int{2, 2} || r.metric("gibbs_rejected_total") != 2 {
		t.Errorf("notices %v, and %v counted", got, r.metric("gibbs_rejected_total"))
	}
}

func TestOddMessagesDoNotStopTheReader(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	r := b.run(quick, median("m"))
	deep := bytes.Repeat([]byte("["), int(b.js.Conn().MaxPayload()))
	b.publish("gibbs.obs.m", nil, deep, deep, deep, deep, deep, []byte("\xff\xfe"))
	b.publish("gibbs.obs.m.\xff", []byte("1"))
	b.publish("gibbs.obs.m", []byte("1"))
	b.await("m", "", 1)
	if rejected, faults := r.metric("gibbs_rejected_total"), r.metric("gibbs_faults_total", fault.Gap); rejected < 7 || faults > 0 {
		t.Errorf("%v rejected, and %v gaps", rejected, faults)
	}
}

func TestLagIsWhatIsUnreadAndALongWaitIsAFault(t *testing.T) {
	t.Parallel()
	b, spec := newBench(t), median("m")
	r := b.run(quick, spec)
	b.publish("gibbs.obs.m", slices.Repeat([][]byte{[]byte("1")}, 25)...)
	b.await("m", "", 25)
	r.awaitCommitted()

	tenure, _ := r.tenure(firstSlot)
	tenure.live.Load().reader.Between(func(input.Position) { // As when the Set pushes back.
		b.publish("gibbs.obs.m", slices.Repeat([][]byte{[]byte("1")}, 30)...)
		b.eventually(func() error {
			return unless(r.metric("gibbs_lag_messages") == 30, "lag is %v", r.metric("gibbs_lag_messages"))
		})
		r.awaitFault(fault.Stalled)
	})
}

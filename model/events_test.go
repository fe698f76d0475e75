package model_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/gibbs/model"
)

// An eventLog is a model.EventLog in memory.
type eventLog struct {
	mu     sync.Mutex
	events []model.Event
	down   bool
	seen   int // By news.
}

func (l *eventLog) setDown(down bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.down = down
}

func (l *eventLog) Append(_ context.Context, events []model.Event) (uint64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.down {
		return 0, errors.New("down")
	}
	l.events = append(l.events, events...)
	return uint64(len(l.events)), nil
}

func (l *eventLog) Read(_ context.Context, after uint64, found func(model.Event)) (uint64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.events[after:] {
		found(e)
	}
	return uint64(len(l.events)), nil
}

func (l *eventLog) all(kind model.EventKind) []model.Event {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.events), func(e model.Event) bool { return e.Kind != kind })
}

// expect flushes, and checks the events of one kind that are new since its last call.
func (l *eventLog) expect(r *rig, kind model.EventKind, want ...string) {
	r.t.Helper()
	r.flush()
	var got []string
	events := l.all(kind)
	for _, e := range events[l.seen:] {
		got = append(got, strings.Join(strings.Fields(e.Key+" "+e.Name+" "+e.State), " "))
	}
	if l.seen = len(events); !slices.Equal(got, want) {
		r.t.Fatalf("the events are %q, want %q", got, want)
	}
}

func watchedRate() model.Spec {
	return with(rate(), func(s *model.Spec) { s.Watch, s.Particles = map[string]string{"high": "p > 0.5"}, 256 })
}

func TestAWatchIsAnnouncedWhenItHoldsAndWhenItHasClearlyEnded(t *testing.T) {
	log := &eventLog{}
	r := start(t, watchedRate(), model.OnDemand(), model.WithEventLog(log))
	for _, step := range []struct {
		ones, zeros int
		want        []string
	}{
		{55, 45, nil}, // The probability is then 0.84,
		{45, 5, []string{"a high holds"}},
		{0, 40, nil}, // 0.77,
		{50, 0, nil}, // and 1 again.
		{0, 100, []string{"a high cleared"}},
	} {
		r.send("a", outcomes(step.ones, step.zeros))
		log.expect(r, model.WatchEvent, step.want...)
	}
	e := log.all(model.WatchEvent)[0]
	if e.ID == "" || e.Model != "rate" || e.N != 150 || e.Sequence != 2 || e.Condition != "p > 0.5" || *e.Probability < 0.99 || time.Since(e.Time) > time.Hour {
		t.Errorf("the event is %+v", e)
	}
	near(t, "p", e.Parameters[0].Mean, 101.0/152, 0.02)
}

func TestAfterACrashOnlyWhatWasNotAnnouncedIs(t *testing.T) {
	log, d := &eventLog{}, newDisk()
	resume := func() *rig { return start(t, watchedRate(), model.OnDemand(), d.option(), model.WithEventLog(log)) }
	r := resume()
	r.send("a", outcomes(90, 10))
	log.expect(r, model.WatchEvent, "a high holds")
	d.begin(r)()
	r.send("a", outcomes(0, 200))
	log.expect(r, model.WatchEvent, "a high cleared")
	log.setDown(true)
	r.send("b", outcomes(90, 10))
	log.expect(r, model.WatchEvent)
	must(t, r.Close())
	log.setDown(false)

	r = resume()
	r.sequence = 1
	log.expect(r, model.WatchEvent) // The watch holds again, until the replay has gone on.
	d.begin(r)()
	must(t, r.Close())

	r = resume()
	r.sequence = 1
	log.expect(r, model.WatchEvent)
	r.send("a", outcomes(0, 200))
	r.send("b", outcomes(90, 10))
	log.expect(r, model.WatchEvent, "b high holds")
}

func TestAnEventThatWasWaitingAtACutIsDeliveredOnce(t *testing.T) {
	log, d := &eventLog{down: true}, newDisk()
	resume := func() *rig { return start(t, watchedRate(), model.OnDemand(), d.option(), model.WithEventLog(log)) }
	r := resume()
	r.send("a", outcomes(90, 10))
	r.flush()
	r.send("a", outcomes(0, 200))
	r.flush()
	d.begin(r)()
	must(t, r.Close())
	log.setDown(false)
	log.expect(resume(), model.WatchEvent, "a high holds", "a high cleared")
	log.expect(resume(), model.WatchEvent)
}

func TestAModelThatIsResetEndsTheStatesThatNoLongerHold(t *testing.T) {
	log := &eventLog{}
	r := start(t, watchedRate(), model.OnDemand(), model.WithEventLog(log))
	r.send("a", outcomes(900, 100))
	r.send("b", outcomes(900, 100))
	r.send("c", outcomes(900, 100))
	r.flush()
	must(t, r.Close())
	log.seen = 3
	r = start(t, watchedRate(), model.OnDemand(), model.WithEventLog(log))
	log.expect(r, model.WatchEvent)
	r.sequence = 3
	r.send("a", outcomes(10, 90))
	r.send("b", outcomes(90, 10))
	r.flush()
	got := map[string]string{}
	for _, e := range log.all(model.WatchEvent)[3:] {
		got[e.Key] += fmt.Sprint(e.State, " ", e.Expired)
	}
	same(t, got, map[string]string{"a": "cleared false", "c": "cleared true"})
}

func TestAKeyThatExpiresEndsItsStatesWithNoFurtherRow(t *testing.T) {
	log := &eventLog{}
	r := start(t, with(watchedRate(), func(s *model.Spec) { s.KeyTTL = time.Hour }), model.OnDemand(), model.WithEventLog(log))
	r.SetLag(1)
	r.sendAt(time.Now().Add(-2*time.Hour), "a", outcomes(90, 10))
	log.expect(r, model.WatchEvent, "a high holds")
	r.SetLag(0)
	log.expect(r, model.WatchEvent, "a high cleared")
	r.send("a", outcomes(45, 5))
	log.expect(r, model.WatchEvent, "a high holds")
}

func TestTheMonitorsFlagsAreNotAnnouncedAgainOnResuming(t *testing.T) {
	log, d := &eventLog{}, newDisk()
	spec := with(rate(), func(s *model.Spec) { s.Particles, s.Monitor.Reference = 256, map[string]float64{"p": 0.1} })
	r := start(t, spec, model.OnDemand(), d.option(), model.WithEventLog(log))
	r.send("a", strings.Repeat("1\n0\n", 200))
	log.expect(r, model.FlagEvent, "a reference_beaten raised")
	d.begin(r)()
	must(t, r.Close())
	r = start(t, spec, model.OnDemand(), d.option(), model.WithEventLog(log))
	log.expect(r, model.FlagEvent)
	r.RaiseGap()
	log.expect(r, model.FlagEvent, "a input_gap raised")
}

func TestVerdictsAreAnnouncedOnceEvenWhileTheBaselineReplays(t *testing.T) {
	log, d := &eventLog{}, newDisk()
	spec := with(rate(), func(s *model.Spec) { s.Compare = &model.CompareSpec{Baseline: "old"} })
	r := start(t, spec, model.OnDemand(), d.option(), model.WithEventLog(log))
	r.send("old", outcomes(20, 20))
	r.send("new", outcomes(500, 500))
	log.expect(r, model.VerdictEvent)
	d.begin(r)()
	r.send("old", outcomes(800, 200))
	log.expect(r, model.VerdictEvent, "new worse")
	if e := log.all(model.VerdictEvent)[0]; e.Baseline != "old" || e.BaselineN != 1040 || e.Always.High >= 0 {
		t.Errorf("the event is %+v", e)
	}
	must(t, r.Close())

	r = start(t, spec, model.OnDemand(), d.option(), model.WithEventLog(log))
	r.sequence = 2
	log.expect(r, model.VerdictEvent)
	r.send("old", outcomes(800, 200))
	log.expect(r, model.VerdictEvent)
	r.send("old", outcomes(220, 820))
	log.expect(r, model.VerdictEvent, "new undecided")
}

func TestAVerdictWaitsForNoPartitionButItsBaselines(t *testing.T) {
	spec := with(rate(), func(s *model.Spec) { s.Partitions, s.Compare = 2, &model.CompareSpec{Baseline: "old"} })
	log, parts := &eventLog{}, make(cluster, spec.Partitions)
	var listing atomic.Bool
	for p := range parts {
		parts[p] = start(t, spec, model.WithPartition(p), model.WithEventLog(log), model.WithPeers(func(ctx context.Context, p int, q model.Query) ([]byte, error) {
			if len(q.Keys) == 0 && !listing.Load() {
				return nil, errors.New("too busy to list the keys")
			}
			return parts.ask(ctx, p, q)
		}))
	}
	canary := "new"
	for parts[0].PartitionOf(canary) == parts[0].PartitionOf("old") {
		canary += "er"
	}
	send := func(key string, ones, zeros int) {
		for _, r := range parts {
			r.send(key, outcomes(ones, zeros))
		}
	}
	listing.Store(true)
	send("old", 20, 20)
	send(canary, 500, 500)
	eventually(t, "a comparison", func() bool {
		standings := parts[parts[0].PartitionOf(canary)].States()[0].Standings
		return len(standings) == 1 && standings[0].Verdict == model.Undecided
	})
	listing.Store(false)
	send("old", 800, 200)
	eventually(t, "a verdict", func() bool { return len(log.all(model.VerdictEvent)) > 0 })
	if e := log.all(model.VerdictEvent)[0]; e.Key != canary || e.State != string(model.Worse) {
		t.Errorf("the event is %+v", e)
	}
}

func TestAStormIsBoundedAndLosesNoFinalState(t *testing.T) {
	const keys = 400
	log := &eventLog{down: true}
	spec := with(watchedRate(), func(s *model.Spec) { s.Particles, s.MaxExportedKeys = 64, 1 })
	r := start(t, spec, model.WithEventLog(log))
	for i := range keys {
		r.send(fmt.Sprint(i), outcomes(20, 0))
	}
	eventually(t, "every key's answer", func() bool { return r.States()[0].KeysHolding["high"] == keys })
	if waiting := r.Stats().EventsWaiting; waiting == 0 || len(log.all(model.WatchEvent)) > 0 {
		t.Fatalf("%d events are waiting", waiting)
	}
	log.setDown(false)
	eventually(t, "every key's event", func() bool { return len(log.all(model.WatchEvent)) >= keys })
	got := map[string]bool{}
	for _, e := range log.all(model.WatchEvent) {
		got[e.Key] = true
	}
	if len(got) != keys || len(log.all(model.WatchEvent)) != keys {
		t.Errorf("%d events name %d keys", len(log.all(model.WatchEvent)), len(got))
	}
}

// latencies returns a message of n seeded rows with a median of about 0.7 × scale.
func latencies(seed uint64, n int, scale float64) string {
	rng, message := rand.New(rand.NewPCG(seed, 0)), []byte(nil)
	for range n {
		message = fmt.Appendln(message, scale*rng.ExpFloat64())
	}
	return string(message)
}

func TestChangesAndSurprisesNameTheirRowsAndAreNotRepeatedInAReplay(t *testing.T) {
	spec := with(median(), func(s *model.Spec) { s.Surprise = 1e-6 })
	messages := []string{latencies(1, 3000, 1), "1\n2\n1000\n1", latencies(2, 1000, 1), latencies(3, 1000, 3)}
	play := func(log *eventLog, messages []string) (changes, surprises []model.Event) {
		r := start(t, spec, model.OnDemand(), model.WithEventLog(log))
		for _, message := range messages {
			r.send("a", message)
		}
		r.flush()
		return log.all(model.ChangeEvent), log.all(model.SurpriseEvent)
	}
	changes, surprises := play(&eventLog{}, messages)
	if len(changes) != 1 || len(surprises) == 0 {
		t.Fatalf("%d changes and %d surprises", len(changes), len(surprises))
	}
	if e := changes[0]; e.Sequence != 4 || e.Change.Count != 1 || e.Change.Row < 3950 || e.Change.Row > e.N || e.N > 4300 {
		t.Errorf("the change is %+v, %+v", e, e.Change)
	}
	if e := surprises[0]; e.Sequence != 2 || e.N != 3003 || e.Row.Position != 3 || e.Row.Target != 1000 || *e.Surprise >= 1e-6 || e.Row.Q95 > 4 {
		t.Errorf("the surprise is %+v, %+v", e, e.Row)
	}

	log := &eventLog{}
	play(log, messages[:3])
	play(log, messages)
	changesAgain, surprisesAgain := play(log, messages)
	if !slices.EqualFunc(slices.Concat(changes, surprises), slices.Concat(changesAgain, surprisesAgain), func(a, b model.Event) bool { return a.ID == b.ID }) {
		t.Errorf("with two crashes there are %d changes and %d surprises, or they have other ids", len(changesAgain), len(surprisesAgain))
	}
}

func TestAStaleKeyClearsItsWatchUntilItHasANewRow(t *testing.T) {
	log, d := &eventLog{}, newDisk()
	spec := with(watchedRate(), func(s *model.Spec) { s.HalfLife = time.Minute })
	r := start(t, spec, model.OnDemand(), d.option(), model.WithEventLog(log))
	r.SetLag(1)
	r.sendAt(time.Now().Add(-time.Hour), "a", outcomes(90, 10))
	log.expect(r, model.WatchEvent, "a high holds")
	d.begin(r)()

	// On resuming, it cannot yet tell a silent key from one whose rows are unread.
	began, other := time.Now(), &eventLog{events: slices.Clone(log.events), seen: log.seen}
	start(t, spec, model.OnDemand(), d.option(), model.WithEventLog(other)).flush()
	if len(other.all(model.WatchEvent)) > 1 && time.Since(began) < 3*time.Second {
		t.Error("the watch was cleared at once")
	}

	r.SetLag(0)
	log.expect(r, model.WatchEvent, "a high cleared")
	if page := ask[model.KeyPage](t, r, "keys?holding=true", ""); page.Total != 0 {
		t.Errorf("a stale key is listed: %+v", page)
	}
	r.SetLag(1)
	log.expect(r, model.WatchEvent)
	r.send("a", outcomes(90, 10))
	log.expect(r, model.WatchEvent, "a high holds")
	if page := ask[model.KeyPage](t, r, "keys?holding=true", ""); page.Total != 1 || page.Keys[0].Holding[0] != "high" {
		t.Errorf("the keys are %+v", page)
	}
}

// A stuckLog never answers.
type stuckLog struct{ eventLog }

func (*stuckLog) Append(ctx context.Context, _ []model.Event) (uint64, error) {
	<-ctx.Done()
	return 0, ctx.Err()
}

// BenchmarkIngestInAStorm learns rows of which a tenth are surprises, with no events, and with a log that never answers.
func BenchmarkIngestInAStorm(b *testing.B) {
	const messages, perMessage = 500, 1000
	spec, message := with(median(), func(s *model.Spec) { s.Surprise, s.Particles = 0.1, 0 }), latencies(1, perMessage, 1)
	var spent [2]time.Duration
	for b.Loop() {
		for i, options := range [][]model.Option{nil, {model.WithEventLog(&stuckLog{})}} {
			r, began := start(b, spec, options...), time.Now()
			for range messages {
				r.send("a", message)
			}
			eventually(b, "all rows learnt", func() bool { return r.Stats().Observations == messages*perMessage })
			spent[i] += time.Since(began)
			must(b, r.Close())
		}
	}
	b.ReportMetric(spent[1].Seconds()/spent[0].Seconds(), "storm/none")
}

package model_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"example.com/gibbs/model"
)

func exportedKeys(r *rig) (keys []string) {
	r.flush()
	for _, k := range r.States()[0].Keys {
		keys = append(keys, k.Key)
	}
	slices.Sort(keys)
	return keys
}

func wantExported(t *testing.T, r *rig, want ...string) {
	t.Helper()
	if got := exportedKeys(r); !slices.Equal(got, want) {
		t.Errorf("exported %v, want %v", got, want)
	}
}

func TestBusyKeysKeepTheirSeriesAcrossScrapesAndRestarts(t *testing.T) {
	spec, d := with(rate(), func(s *model.Spec) { s.MaxExportedKeys, s.Particles = 10, 64 }), newDisk()
	r, rng, now := start(t, spec, d.option()), rand.New(rand.NewPCG(1, 2)), time.Now()
	sendToAll := func() {
		for _, i := range rng.Perm(15) {
			now = now.Add(time.Second)
			r.sendAt(now, fmt.Sprint(i), "1")
		}
	}
	sendToAll()
	first := exportedKeys(r)
	near(t, "exported keys", float64(len(first)), 10, 0)
	for range 5 {
		sendToAll()
		wantExported(t, r, first...)
	}
	d.begin(r)()
	r = start(t, spec, d.option())
	sendToAll()
	wantExported(t, r, first...)
}

func TestAnIdleKeyGivesItsSeriesToABusyOne(t *testing.T) {
	r, now := start(t, with(rate(), func(s *model.Spec) { s.MaxExportedKeys = 2 })), time.Now()
	for i, key := range []string{"a", "b", "c"} {
		r.sendAt(now.Add(time.Duration(i)*time.Minute), key, "1")
	}
	wantExported(t, r, "a", "b")
	r.sendAt(now.Add(time.Hour), "c", "1")
	wantExported(t, r, "b", "c")
}

func TestKeysThatAnAlertWouldNameComeFirstAndAllAreCounted(t *testing.T) {
	r := start(t, with(rate(), func(s *model.Spec) {
		s.MaxExportedKeys, s.Monitor.Reference = 3, map[string]float64{"p": 0.3}
		s.Watch = map[string]string{"common": "p < 0.45", "rare": "p > 0.5", "never": "p > 0.999"}
	}))
	r.send("unsure", outcomes(1, 2))
	for _, key := range []string{"a", "b", "c", "d"} {
		r.send(key, outcomes(60, 140))
	}
	r.send("beaten", outcomes(0, 200))
	r.send("high", outcomes(7, 0))
	r.send("latest", outcomes(1, 2))
	wantExported(t, r, "a", "beaten", "high")

	r.RaiseGap()
	state := r.States()[0]
	same(t, state.KeysHolding, map[string]int{"common": 5, "rare": 1, "never": 0})
	near(t, "keys with input_gap", float64(state.KeysFlagged["input_gap"]), 8, 0)
	near(t, "keys left out", float64(state.KeysLeftOut), 5, 0)
}

// Rows are refused at admission and by the sampler, and cuts fall while others are still queued.
func TestRowCountsSurviveCrashes(t *testing.T) {
	spec := with(median(), func(s *model.Spec) {
		s.Loss, s.Expr, s.Target, s.Where = "expr", "(y - a)^2 - log(y + 5)", "", "y != 0"
		s.Priors = map[string]string{"a": "normal(0, 10)"}
	})
	rng := rand.New(rand.NewPCG(3, 4))
	var messages []string
	for range 60 {
		var message string
		for range 1 + rng.IntN(200) {
			message += []string{"1\n", "2\n", "3\n", "0\n", "-9\n", "{}\n"}[rng.IntN(6)]
		}
		messages = append(messages, message)
	}
	messages = append(messages, "{}", "0") // These change no key.
	counts := func(r *rig) string {
		r.flush()
		state := r.States()[0]
		return fmt.Sprint(state.Observations, state.Filtered, state.Rejected)
	}
	steady, d := start(t, spec), newDisk()
	for i, message := range messages {
		steady.send(fmt.Sprint(i%3), message)
		r := start(t, spec, d.option())
		if r.send(fmt.Sprint(i%3), message); r.Changed() == 0 {
			t.Fatalf("message %d would never be saved", i)
		}
		commit := d.begin(r)
		r.send("lost in the crash", message)
		commit()
		must(t, r.Close())
	}
	if got, want := counts(start(t, spec, d.option())), counts(steady); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if s := steady.Stats(); s.Filtered == 0 || s.Rejected[model.ReasonImpossible] == 0 {
		t.Errorf("the input misses a kind of row: %+v", s)
	}
}

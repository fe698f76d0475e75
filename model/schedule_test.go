package model_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/gibbs/model"
	"example.com/gibbs/particles/loss"
)

// startStalling starts a model whose loss blocks on the value 99, until release is called.
func startStalling(t *testing.T, options ...model.Option) (r *rig, stalled <-chan struct{}, release func()) {
	gate, entered := make(chan struct{}), make(chan struct{}, 1000)
	r = start(t, with(median(), func(s *model.Spec) {
		s.Loss, s.Target, s.Custom = "", "", &model.Custom{Fields: []string{"y"}, Parameters: []string{"a"}}
		s.Custom.Loss = loss.Func(1, 1, func(theta, row []float64) float64 {
			if row[0] == 99 {
				select {
				case entered <- struct{}{}:
				default:
				}
				<-gate
			}
			return (theta[0] - row[0]) * (theta[0] - row[0])
		})
	}), options...)
	release = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(release)
	return r, entered, release
}

func (r *rig) awaitCaughtUp(key string, n int64) {
	r.t.Helper()
	eventually(r.t, fmt.Sprintf("key %q assessed at n = %d", key, n), func() bool {
		got := ask[model.Posterior](r.t, r, "posterior?key="+key, "")
		return got.N == n && got.Monitor != nil && got.Monitor.N == n
	})
}

func TestAnswersCatchUpByThemselves(t *testing.T) {
	r := start(t, with(rate(), func(s *model.Spec) { s.Compare = &model.CompareSpec{} }))
	for n := range int64(3) {
		r.send("a", "1")
		r.awaitCaughtUp("a", n+1)
	}
	eventually(t, "standings", func() bool { return len(r.States()[0].Standings) == 1 })
	trail := ask[model.Posterior](t, r, "posterior?key=a&trail=true", "").Trail
	if len(trail) != 3 || trail[0].N != 1 || trail[2].N != 3 || len(trail[2].Balls) != 5 {
		t.Errorf("trail = %+v", trail)
	}
}

func TestTheTrailIsBounded(t *testing.T) {
	r := start(t, with(rate(), func(s *model.Spec) { s.Particles = 32 }), model.OnDemand())
	for range 200 {
		r.send("", "1")
		r.flush()
	}
	if trail := ask[model.Posterior](t, r, "posterior?trail=true", "").Trail; len(trail) < 32 || len(trail) > 64 || trail[len(trail)-1].N != 200 {
		t.Errorf("the trail has %d points, and ends at n = %d", len(trail), trail[len(trail)-1].N)
	}
}

func TestSlowKeysDoNotHoldUpOthers(t *testing.T) {
	d := newDisk()
	r, stalled, release := startStalling(t, d.option())
	for i := range 12 { // More than there are cores, on most machines.
		r.send(fmt.Sprint("slow", i), "99")
	}
	<-stalled
	r.send("quick", "1")
	r.awaitCaughtUp("quick", 1)

	commit := d.begin(r)
	r.send("quick", "2")
	r.awaitCaughtUp("quick", 2)
	if stats := r.Stats(); stats.QueuedRows != 12 || stats.Lag == 0 || len(r.States()[0].Keys) != 1 {
		t.Errorf("stats = %+v", stats)
	}
	release()
	commit()
	resumed, _, release := startStalling(t, d.option())
	release()
	if counts := resumed.counts(); len(counts) != 13 || counts["quick"] != 1 || counts["slow11"] != 1 {
		t.Errorf("the cut holds %v", counts)
	}
}

func TestAFullQueuePushesBack(t *testing.T) {
	r, stalled, _ := startStalling(t)
	r.send("", "99")
	<-stalled
	const perMessage = 100_000
	message := model.Message{Data: []byte(strings.Repeat("1\n", perMessage))}
	for taken := range int64(100) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		err := r.Ingest(ctx, message)
		if cancel(); errors.Is(err, context.DeadlineExceeded) {
			near(t, "queued rows", float64(r.Stats().QueuedRows), float64(1+taken*perMessage), 0)
			ask[model.Posterior](t, r, "posterior", "")
			return
		}
		must(t, err)
	}
	t.Error("80 MB of rows were queued")
}

func TestIdleKeysLeaveMemory(t *testing.T) {
	const budget = 2 << 20
	r := start(t, rate(), model.WithMemory(budget), model.WithDir(t.TempDir()))
	for i := range 60 {
		r.send(fmt.Sprint(i), outcomes(i, 60-i))
	}
	r.flush()
	if held := r.Stats().MemoryBytes; held > budget || held == 0 {
		t.Errorf("posteriors hold %d bytes, with a budget of %d", held, budget)
	}
	for i := range 60 {
		near(t, "fitted", ask[model.Prediction](t, r, fmt.Sprint("predict?key=", i), "").Fitted.Mean, float64(i+1)/62, 0.01)
	}
}

func TestAnUnusableScratchFolderIsAnError(t *testing.T) {
	r := start(t, median(), model.WithDir(t.TempDir()+"/absent"))
	r.send("", strings.Repeat("1\n2\n", 3000))
	if err := r.Flush(t.Context()); err == nil || !strings.Contains(err.Error(), "absent") {
		t.Errorf("got %v", err)
	}
}

func TestEverythingAtOnce(t *testing.T) {
	d := newDisk()
	r := start(t, with(rate(), func(s *model.Spec) { s.Particles, s.Compare, s.MaxExportedKeys = 32, &model.CompareSpec{}, 5 }), d.option(), model.WithMemory(1))
	var all sync.WaitGroup
	for writer := range 3 {
		all.Go(func() {
			for i := range 300 {
				if err := r.Ingest(t.Context(), model.Message{Key: fmt.Sprint(writer, i%10), Data: []byte("[0, 1]")}); err != nil {
					t.Error(err)
				}
				for _, query := range []string{"draws?key=0+0", "keys", "compare?limit=1"} {
					if _, err := try(t.Context(), r, query, ""); err != nil {
						t.Error(query, err)
					}
				}
				r.States()
			}
		})
	}
	for range 10 {
		d.begin(r)()
		r.flush()
	}
	all.Wait()
	r.flush()
	if state := r.States()[0]; state.Observations != 1800 || len(state.Keys) != 5 || state.KeysLeftOut != 25 || len(state.Standings) != 5 {
		t.Errorf("state = %+v", state)
	}
}

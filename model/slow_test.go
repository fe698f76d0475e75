package model_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/gibbs/model"
	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
)

// A stallingDisk holds up every read of key 1's history, which makes that key's step last as long as the test likes.
type stallingDisk struct {
	*disk
	stall   atomic.Bool
	stalls  atomic.Int64 // Reads that have been held up.
	release chan struct{}
}

func (d *stallingDisk) History(id uint64) particles.Store {
	return stallingHistory{d.disk.History(id), d, id}
}

type stallingHistory struct {
	particles.Store
	disk *stallingDisk
	id   uint64
}

func (h stallingHistory) Get(ctx context.Context, index int64, buf []byte) ([]byte, error) {
	if h.id == 1 && h.disk.stall.Load() {
		h.disk.stalls.Add(1)
		select {
		case <-h.disk.release:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return h.Store.Get(ctx, index, buf)
}

func digits(seed uint64, n int) string {
	rng, data := rand.New(rand.NewPCG(seed, 0)), make([]byte, 0, 2*n)
	for range n {
		data = append(data, byte('0'+rng.IntN(10)), '\n')
	}
	return string(data)
}

func TestAKeyInAnEndlessStepHoldsUpNeitherRowsNorCuts(t *testing.T) {
	t.Parallel()
	spec := with(median(), func(s *model.Spec) { s.Loss, s.Particles = "huber", 32 })
	d := &stallingDisk{disk: newDisk(), release: make(chan struct{})}
	r, steady := start(t, spec, model.WithStorage(d, nil)), start(t, spec, model.OnDemand())
	send := func(key, data string) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		for _, set := range []*rig{r, steady} {
			must(t, set.Ingest(ctx, model.Message{Key: key, Data: []byte(data)}))
		}
	}
	d.stall.Store(true)
	const messages, perMessage = 24, 100_000 // More than the queues hold.
	for i := range messages {
		send("slow", digits(uint64(i), perMessage))
	}
	for n := range int64(2) { // The first cut interrupts the step, and the second must not.
		send("quick", "1")
		r.awaitCaughtUp("quick", n+1)
		d.begin(r)()
		eventually(t, "the step begin again", func() bool { return d.stalls.Load() == 2 })
	}
	if stats := r.States()[0]; stats.Staleness < 100*time.Millisecond {
		t.Errorf("staleness is %v", stats.Staleness)
	}
	if len(d.states) < 10 {
		t.Fatalf("the cut holds %d states and pages", len(d.states))
	}
	for _, state := range d.states {
		must(t, model.CheckState(state))
	}

	want, resumed := steady.results(), start(t, spec, d.option())
	same(t, resumed.results(), want)
	near(t, "observations", float64(resumed.Stats().Observations), messages*perMessage+2, 0)
	if d.begin(resumed)(); len(d.states) != 2 {
		t.Errorf("%d states and pages are left for 2 keys", len(d.states))
	}
	close(d.release)
	same(t, r.results(), want)
}

func TestCloseDoesNotWaitForALossThatNeverReturns(t *testing.T) {
	t.Parallel()
	r, stalled, _ := startStalling(t)
	r.send("", "99")
	<-stalled
	closed := make(chan error, 1)
	go func() { closed <- r.Close() }()
	select {
	case err := <-closed:
		must(t, err)
	case <-time.After(time.Minute):
		t.Error("Close did not return")
	}
}

func TestSlowKeysStartNoMoreWorkersThanTheMemoryHolds(t *testing.T) {
	t.Parallel()
	var stalled atomic.Int64
	gate := make(chan struct{})
	spec := with(median(), func(s *model.Spec) {
		s.Loss, s.Target, s.Custom = "", "", &model.Custom{Fields: []string{"y"}, Parameters: []string{"a"}}
		s.Custom.Loss = loss.Func(1, 1, func(theta, row []float64) float64 {
			stalled.Add(1)
			<-gate
			return (theta[0] - row[0]) * (theta[0] - row[0])
		})
	})
	least, err := spec.LeastMemory()
	must(t, err)
	r := start(t, spec, model.WithMemory(least))
	release := sync.OnceFunc(func() { close(gate) })
	defer release()
	for i := range 20 {
		r.send(fmt.Sprint(i), "1")
	}
	eventually(t, "two keys at work", func() bool { return stalled.Load() >= 2 })
	time.Sleep(500 * time.Millisecond) // Long enough for several more workers to start.
	near(t, "keys at work", float64(stalled.Load()), 2, 0)
	release()
	near(t, "keys", float64(len(r.counts())), 20, 0)
}

func TestACutWithoutAStorageIsAnError(t *testing.T) {
	r := start(t, rate())
	r.send("", "1")
	cut := r.Cut(func(context.Context, uint64, []byte) error { return errors.New("nothing should be saved") })
	if err := cut.Wait(t.Context()); err == nil || !strings.Contains(err.Error(), "WithStorage") || cut.Index != nil {
		t.Errorf("got %v, and the index %q", err, cut.Index)
	}
	same(t, r.counts(), map[string]int64{"": 1})
}

package schedule

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"
)

var seeds = flag.Uint64("seeds", 3, "random histories of crashes to try")

var quickKey = costs{time.Millisecond, time.Millisecond, 5 * time.Millisecond}

func TestOneSlowKeyHoldsUpNothingElse(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	const long = 7 * time.Second
	for name, slowCosts := range map[string]costs{
		"learn": {learn: long}, "refresh": {refresh: long}, "assess": {assess: long}, "all": {long, long, long},
	} {
		for _, memory := range []int64{1, 1 << 30} { // The first has room for only MinWorkers.
			t.Run(fmt.Sprint(name, "/memory=", memory), func(t *testing.T) {
				simulate(t, func(t *testing.T) {
					cfg := Config{Memory: memory, WorkerMemory: 1000}
					r, other := start(t, cfg, nil, nil), start(t, cfg, nil, nil)
					slow, quick := r.add(1, slowCosts), []*fakeKey{r.add(2, quickKey), other.add(1, quickKey)}
					busy := []*fakeKey{r.add(3, quickKey), other.add(2, quickKey)}
					var slowRows digest
					quickRows := make([]digest, len(quick))
					for round := range 25 {
						began := time.Now()
						r.send(slow, 40_000, &slowRows)
						for i, k := range quick {
							k.rig.send(k, 1, &quickRows[i])
						}
						if round%5 == 4 {
							r.begin()()
						}
						if time.Since(began) >= time.Second || r.queuedBytes.Load() > queueLimit+1<<20 {
							t.Fatalf("round %d took %v, and left %d bytes queued", round, time.Since(began), r.queuedBytes.Load())
						}
						for time.Since(began) < time.Second { // In a pause of the input, answers would be refreshed regardless of the budget.
							for _, k := range busy {
								k.rig.send(k, 1, new(digest))
							}
							time.Sleep(min(50*time.Millisecond, time.Until(began.Add(time.Second))))
						}
						for i, k := range quick {
							if published, assessed := k.answers(); published != quickRows[i] || assessed != quickRows[i] {
								t.Fatalf("round %d: quick key %d has published %v and assessed %v, want %v", round, i, published, assessed, quickRows[i])
							}
						}
					}
					if slowCosts.learn > 0 && len(r.disk.checkpoint.Pages[slow.id]) == 0 {
						t.Error("the backlog never overflowed")
					}
					must(t, r.Flush(t.Context()))
					if _, assessed := slow.answers(); assessed != slowRows {
						t.Errorf("the slow key ends with %v, want %v", assessed, slowRows)
					}
				})
			})
		}
	}
}

func TestFrequentCheckpointsDoNotStopASlowStepFromEnding(t *testing.T) {
	simulate(t, func(t *testing.T) {
		r := start(t, Config{}, nil, nil)
		k := r.add(1, costs{learn: 5 * time.Second, refresh: 5 * time.Second})
		var want digest
		for range 20 {
			r.send(k, 1, &want)
			r.begin()()
			time.Sleep(time.Second)
		}
		if published, _ := k.answers(); published.Rows == 0 {
			t.Error("the key never answered")
		}
	})
}

func TestCrashesLoseNothingAndLeaveNothingBehind(t *testing.T) {
	costsOf := func(id uint64) costs {
		return []costs{quickKey, {learn: 700 * time.Millisecond}, {learn: 130 * time.Millisecond, refresh: 900 * time.Millisecond}}[id%3]
	}
	for seed := range *seeds {
		simulate(t, func(t *testing.T) {
			rng, d := rand.New(rand.NewPCG(seed, 1)), &disk{states: map[uint64][]byte{}}
			cfg := Config{Memory: []int64{1, 1 << 30}[seed%2], WorkerMemory: 1}
			type history struct {
				want    map[uint64]digest
				ids     [3]uint64
				allRows int64
			}
			committed := history{want: map[uint64]digest{}, ids: [3]uint64{3, 4, 5}}
			for range 5 {
				r, now := start(t, cfg, d, costsOf), committed
				now.want = maps.Clone(committed.want)
				act := func() {
					for range rng.IntN(12) {
						id := &now.ids[rng.IntN(3)]
						k := r.keys[*id]
						if k == nil {
							k = r.add(*id, costsOf(*id))
						}
						want, n := now.want[k.id], []int{1, 100, 150_000}[rng.IntN(3)]
						r.send(k, n, &want)
						if now.want[k.id], now.allRows = want, now.allRows+int64(n); rng.IntN(25) == 0 {
							r.Drop(k.entry)
							delete(r.keys, k.id)
							delete(now.want, k.id)
							*id += 3
						}
						time.Sleep([]time.Duration{0, 2, 200}[rng.IntN(3)] * time.Millisecond)
					}
				}
				for range 1 + rng.IntN(3) {
					act()
					commit, at := r.begin(), now
					at.want = maps.Clone(now.want)
					act()
					commit()
					committed = at
				}
				r.close()
			}

			r := start(t, cfg, d, costsOf)
			must(t, r.Flush(t.Context()))
			for id, want := range committed.want {
				if _, got := r.keys[id].answers(); got != want {
					t.Errorf("seed %d: key %d has %v, want %v", seed, id, got, want)
				}
			}
			r.begin()()
			if stats := r.Stats(); stats.Observations != committed.allRows || stats.QueuedRows != 0 || stats.Staleness != 0 {
				t.Errorf("seed %d: %+v after %d rows", seed, stats, committed.allRows)
			}
			if len(d.states) != len(committed.want) || len(r.pages) > 0 || r.queuedBytes.Load() != 0 || r.pagedBytes != 0 || r.Changed() != 0 {
				t.Errorf("seed %d: %d states for %d keys, %d pages, and %d and %d bytes", seed, len(d.states), len(committed.want), len(r.pages), r.queuedBytes.Load(), r.pagedBytes)
			}
		})
	}
}

func TestWorkersAndKeysShareTheMemory(t *testing.T) {
	simulate(t, func(t *testing.T) {
		cfg := Config{Memory: 30 * fakeKeyBytes, WorkerMemory: 3 * fakeKeyBytes}
		r := start(t, cfg, nil, nil)
		for id := range uint64(100) {
			r.send(r.add(id+1, costs{learn: time.Second}), 1, new(digest))
		}
		for range 300 {
			time.Sleep(70 * time.Millisecond)
			var working int64
			r.update(func() { working = int64(r.working) })
			if used := r.Stats().ResidentBytes + working*cfg.WorkerMemory; used > cfg.Memory {
				t.Fatalf("%d bytes of %d are in use", used, cfg.Memory)
			}
		}
		must(t, r.Flush(t.Context()))
		if r.mostWorking != 5 {
			t.Errorf("%d keys were worked on at once, and half of the memory holds 5", r.mostWorking)
		}
	})
}

func TestRefreshesKeepToTheirShareAndASmallModelGetsItsPart(t *testing.T) {
	simulate(t, func(t *testing.T) {
		const seconds, cost = 10, 10 * time.Millisecond
		large, small := start(t, Config{}, nil, nil), start(t, Config{}, nil, nil)
		for id := range uint64(100) {
			large.add(id+1, costs{refresh: cost})
		}
		k := small.add(1, costs{refresh: time.Millisecond})
		for range 20 * seconds {
			for _, k := range large.keys {
				large.send(k, 1, new(digest))
			}
			small.send(k, 1, new(digest))
			time.Sleep(time.Second / 20)
			if stale := small.Stats().Staleness; stale > 3*minRest {
				t.Fatalf("the small model is %v behind", stale)
			}
		}
		large.close()
		var spent time.Duration
		for _, k := range large.keys {
			spent += time.Duration(k.refreshes) * cost
		}
		if share := spent.Seconds() / seconds; share < 0.2 || share > 0.3 {
			t.Errorf("refreshes took %.2f of a core", share)
		}
	})
}

func TestAKeyWithManyNewRowsDoesNotWaitItsTurnAmongThousands(t *testing.T) {
	simulate(t, func(t *testing.T) {
		r := start(t, Config{Memory: 1 << 30}, nil, nil)
		keys, sent := make([]*fakeKey, 1000), make([]digest, 1000)
		for i := range keys {
			keys[i] = r.add(uint64(i+1), costs{refresh: time.Millisecond})
		}
		const busy = 7
		for round := range 100 { // Each key has a row a second, and a turn every four.
			for i := round % 10; i < len(keys); i += 10 {
				r.send(keys[i], 1, &sent[i])
			}
			if round%20 == 10 {
				r.send(keys[busy], 50, &sent[busy])
			}
			time.Sleep(100 * time.Millisecond)
			if published, _ := keys[busy].answers(); round%20 == 13 && published != sent[busy] {
				t.Fatalf("in round %d it has answered for %d rows of %d", round, published.Rows, sent[busy].Rows)
			}
		}
	})
}

func TestStalenessIsTheAgeOfTheOldestUnpublishedRow(t *testing.T) {
	simulate(t, func(t *testing.T) {
		r := start(t, Config{}, nil, nil)
		k := r.add(1, costs{learn: 10 * time.Second})
		expect := func(want time.Duration) {
			t.Helper()
			if got := r.Stats().Staleness; (got - want).Abs() > 2*tick {
				t.Errorf("staleness is %v, want %v", got, want)
			}
		}
		expect(0)
		r.send(k, 1, new(digest))
		time.Sleep(4 * time.Second)
		r.send(k, 1, new(digest))
		expect(4 * time.Second)
		time.Sleep(7 * time.Second) // The first row has been published.
		expect(7 * time.Second)
		time.Sleep(10 * time.Second)
		expect(0)
	})
}

func TestWaitGivesUpOnAStepThatCannotBeCancelled(t *testing.T) {
	simulate(t, func(t *testing.T) {
		r := start(t, Config{}, nil, nil)
		r.send(r.add(1, costs{assess: time.Minute}), 1, new(digest))
		time.Sleep(time.Second)
		r.stop(errStopped)
		began := time.Now()
		if r.Wait(time.Second); time.Since(began) != time.Second {
			t.Errorf("Wait took %v", time.Since(began))
		}
	})
}

func TestASteadyFlowThroughABufferAllocatesNothing(t *testing.T) {
	var b buffer
	values := make([]float64, 100)
	b.append(values, Origin{Rows: 100})
	if allocations := testing.AllocsPerRun(1, func() {
		for range 1000 {
			b.append(values[:30], Origin{Rows: 30})
			b.Advance(30, 1)
		}
	}); allocations > 0 || len(b.Values) != 100 {
		t.Errorf("%v allocations, and %d values left", allocations, len(b.Values))
	}
}

package model_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/gibbs/model"
	"example.com/gibbs/particles"
)

// mixedRows returns JSON rows for one busy key and many quiet ones, with some bad rows.
func mixedRows(n int) (lines []string) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range n {
		key, y := "busy", fmt.Sprint(rng.NormFloat64())
		if rng.IntN(5) == 0 {
			key = fmt.Sprint("k", rng.IntN(20))
		}
		if rng.IntN(50) == 0 {
			y = `"bad"`
		}
		lines = append(lines, fmt.Sprintf(`{"k": %q, "y": %s}`, key, y))
	}
	return lines
}

func keyed() model.Spec {
	return with(median(), func(s *model.Spec) { s.Key, s.Alpha = []string{"k"}, 0 })
}

func TestResultsDependOnlyOnAKeysRows(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	lines := mixedRows(7000)
	file := start(t, keyed(), model.OnDemand())
	file.read(strings.Join(lines, "\n"))
	want := file.results()

	for _, c := range []struct{ cores, largest, memory int }{{1, 1, 1 << 30}, {4, 3000, 1 << 30}, {3, 40, 1}} {
		runtime.GOMAXPROCS(c.cores)
		r, rng := start(t, keyed(), model.WithMemory(int64(c.memory))), rand.New(rand.NewPCG(3, 4))
		for rest := lines; len(rest) > 0; {
			n := min(len(rest), 1+rng.IntN(c.largest))
			r.send("", strings.Join(rest[:n], "\n"))
			if rest = rest[n:]; rng.IntN(2000) < n {
				r.flush()
			}
		}
		same(t, r.results(), want)
		for _, query := range []string{"draws?key=k3&n=9&seed=1", "compare", "posterior?key=k4&density=true"} {
			got, _ := try(t.Context(), r, query, "")
			if wanted, err := try(t.Context(), file, query, ""); err != nil || !strings.HasSuffix(string(got), string(wanted[len(wanted)-200:])) {
				t.Errorf("%+v, %s:\ngot  %s\nwant %s %v", c, query, got, wanted, err)
			}
		}
	}

	alone := start(t, keyed())
	alone.send("", strings.Join(slices.DeleteFunc(lines, func(line string) bool { return !strings.Contains(line, `"k7"`) }), "\n"))
	same(t, alone.results(), map[string]string{"k7": want["k7"]})
}

func TestKeysWithTheSameRowsHaveTheirOwnRandomness(t *testing.T) {
	spec := median()
	spec.Loss, spec.Priors = "student", map[string]string{"intercept": "normal(0, 10)", "sd": "halfnormal(5)"}
	r := start(t, spec)
	r.send("a", "[1, 2, 3]")
	r.send("b", "[1, 2, 3]")
	r.flush()
	if answers := r.Answers(); answers[0].Parameters[0] == answers[1].Parameters[0] {
		t.Error("two keys share a seed")
	}
}

func TestCrashesBetweenCutsChangeNothing(t *testing.T) {
	spec := with(keyed(), func(s *model.Spec) { s.KeyTTL, s.MaxKeys = 3*time.Hour, 18 })
	messages := slices.Collect(slices.Chunk(mixedRows(7000), 50))
	first := time.Now().Add(-time.Duration(len(messages)) * time.Hour)
	send := func(r *rig, i int) {
		r.sendAt(first.Add(time.Duration(i)*time.Hour), "", strings.Join(messages[i], "\n"))
	}
	steady := start(t, spec)
	for i := range messages {
		send(steady, i)
	}
	if steady.Stats().Rejected[model.ReasonMaxKeys] == 0 {
		t.Fatal("the input never reaches max_keys")
	}

	d, rng := newDisk(), rand.New(rand.NewPCG(5, 6))
	for committed := 0; committed < len(messages); {
		r, next := start(t, spec, d.option(), model.WithMemory(1)), committed
		sendSome := func() {
			for end := min(len(messages), next+rng.IntN(6)); next < end; next++ {
				send(r, next)
			}
		}
		for range 1 + rng.IntN(3) {
			sendSome()
			commit, position := d.begin(r), next
			sendSome()
			commit()
			if committed = position; rng.IntN(3) == 0 {
				r.flush()
			}
		}
		must(t, r.Close())
	}
	resumed := start(t, spec, d.option())
	resumed.SetLag(1) // Shows the keys whose expiry only the wall clock has seen.
	steady.SetLag(1)
	same(t, resumed.results(), steady.results())
	if keys := resumed.Stats().Keys; len(d.states) != keys {
		t.Errorf("%d states are stored for %d keys", len(d.states), keys)
	}
}

func TestACutSavesOnlyWhatChanged(t *testing.T) {
	d := newDisk()
	r := start(t, rate(), d.option())
	r.send("a", "1")
	r.send("b", "1")
	r.flush()
	d.begin(r)()
	near(t, "changed bytes after a cut", float64(r.Changed()), 0, 0)
	r.RaiseGap()
	if r.Changed() == 0 {
		t.Error("a gap is not a change")
	}
	r.send("b", "0")
	near(t, "keys saved", float64(d.begin(r)()), 1, 0)

	resumed := start(t, rate(), d.option())
	if got := ask[model.Posterior](t, resumed, "posterior?key=a", ""); got.N != 1 || !slices.Contains(got.Flags, "input_gap") {
		t.Errorf("after a restart, n = %d and flags = %v", got.N, got.Flags)
	}
	same(t, resumed.counts(), map[string]int64{"a": 1, "b": 2})
	near(t, "loads", float64(d.loads), 2, 0)
}

func TestStoredStateNamesTheSettingThatChanged(t *testing.T) {
	spec, d := with(median(), func(s *model.Spec) { s.Where = `y>0 && tag != "a b"` }), newDisk()
	r := start(t, spec, d.option())
	r.send("", `{"y": 1}`)
	d.begin(r)()
	for setting, change := range map[string]func(*model.Spec){
		"loss was quantile and is now huber": func(s *model.Spec) { s.Loss = "huber" },
		"tau was 0.5 and is now 0.9":         func(s *model.Spec) { s.Tau = 0.9 },
		"features":                           func(s *model.Spec) { s.Features = []string{"x"} },
		"priors.intercept":                   func(s *model.Spec) { s.Priors = map[string]string{"*": "normal(0, 9)"} },
		"alpha was 1 and is now auto":        func(s *model.Spec) { s.Alpha = 0 },
		"where":                              func(s *model.Spec) { s.Where = `y>0 && tag != "ab"` },
		"derive.y":                           func(s *model.Spec) { s.Derive = map[string]string{"y": "2*y"} },
		"key":                                func(s *model.Spec) { s.Key = []string{"k"} },
		"half_life":                          func(s *model.Spec) { s.HalfLifeRows = 10 },
		"partitions":                         func(s *model.Spec) { s.Partitions = 2 },
		"subject":                            func(s *model.Spec) { s.Subject = "a.>" },
		"seed":                               func(s *model.Spec) { s.Seed = 2 },
	} {
		if _, err := model.New(with(spec, change), d.option()); !errors.Is(err, particles.ErrMismatch) || !strings.Contains(err.Error(), ": "+setting) {
			t.Errorf("%s: got %v", setting, err)
		}
	}
	free := start(t, with(spec, func(s *model.Spec) {
		s.Where, s.Tau, s.Priors = `y > 0&&tag!="a b"`, 0.5, map[string]string{"intercept": "normal(0,10.0)"}
		s.MaxKeys, s.KeyTTL, s.Compare, s.Watch = 5, time.Hour, &model.CompareSpec{}, map[string]string{"w": "intercept > 0"}
		s.Monitor = model.MonitorSpec{Rho: 0.1, Reference: map[string]float64{"intercept": 0}}
	}), d.option())
	same(t, free.counts(), map[string]int64{"": 1})
}

func TestDamagedStateIsRefused(t *testing.T) {
	d := newDisk()
	r := start(t, median(), d.option())
	r.send("a", "[1, 2, 3]")
	d.begin(r)()
	damage := func(data []byte, i int) []byte {
		if data = slices.Clone(data); i%2 == 0 {
			return data[:i]
		}
		data[i] ^= 4
		return data
	}
	for i := range d.index {
		if _, err := model.New(median(), model.WithStorage(d, damage(d.index, i))); !errors.Is(err, particles.ErrCorrupt) {
			t.Fatalf("index damaged at byte %d: got %v", i, err)
		}
	}
	for i, state := 0, d.states[1]; i < len(state); i += 1 + i/4 {
		d.states[1] = damage(state, i)
		resumed := start(t, median(), d.option())
		if err := resumed.Flush(t.Context()); !errors.Is(err, particles.ErrCorrupt) {
			t.Fatalf("state damaged at byte %d: got %v", i, err)
		}
		if _, err := try(t.Context(), resumed, "posterior?key=a", ""); err == nil {
			t.Fatal("a key whose state is lost gave an answer")
		}
	}
}

func TestAFailedSaveFailsTheSet(t *testing.T) {
	r, full := start(t, rate(), newDisk().option()), errors.New("full")
	r.send("", "1")
	err := r.Cut(func(context.Context, uint64, []byte) error { return full }).Wait(t.Context())
	<-r.Done()
	if next := r.Ingest(t.Context(), model.Message{Data: []byte("1")}); !errors.Is(err, full) || !errors.Is(next, full) {
		t.Errorf("Wait gave %v, and Ingest %v", err, next)
	}
}

// The sample holds this package's parts of a cut: the index, and a backlog of two rows for key a.
func TestTheStoredSampleStillOpens(t *testing.T) {
	spec, d := with(rate(), func(s *model.Spec) { s.Where = "y >= 0" }), newDisk()
	r := start(t, spec, d.option())
	r.send("a", outcomes(3, 1))
	r.flush()
	d.begin(r)()
	index, err := os.ReadFile("testdata/v1.index")
	must(t, err)
	backlog, err := os.ReadFile("testdata/v1.backlog")
	must(t, err)
	const emptyBacklogBytes = 12
	d.index, d.states[1] = index, append(backlog, d.states[1][emptyBacklogBytes:]...)

	resumed := start(t, spec, d.option())
	resumed.send("a", "0")
	same(t, resumed.counts(), map[string]int64{"a": 7})
	near(t, "mean", resumed.Answers()[0].Parameters[0].Mean, 6.0/9, 0.02)
}

func TestPartitionsNeverChange(t *testing.T) {
	for key, want := range map[string]int{"": 19, "eu": 49, "checkout.eu": 207} {
		near(t, "partition of "+key, float64(model.Description{Partitions: 251}.PartitionOf(key)), float64(want), 0)
	}
}

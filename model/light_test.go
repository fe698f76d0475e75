package model_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"time"

	"example.com/gibbs/model"
)

func byField(spec model.Spec, keys int) model.Spec {
	spec.Key, spec.MaxKeys = []string{"k"}, keys
	return spec
}

// oneEach returns a message with one outcome for each key in [from, to).
func oneEach(rng *rand.Rand, from, to int) string {
	var b strings.Builder
	for k := from; k < to; k++ {
		fmt.Fprintf(&b, `{"k": "k%d", "y": %d}`+"\n", k, rng.IntN(4)/3)
	}
	return b.String()
}

func TestAParkedLightKeyAnswersAsOneInMemory(t *testing.T) {
	spec := with(byField(median(), 200), func(s *model.Spec) {
		s.Alpha, s.MaxExportedKeys, s.Watch = 0, 5, map[string]string{"high": "intercept > 0.05"}
	})
	roomy, tight, rng := start(t, spec, model.OnDemand()), start(t, spec, model.WithMemory(1)), rand.New(rand.NewPCG(1, 1))
	at := time.Now()
	for range 3 {
		rows := strings.Repeat(oneEach(rng, 0, 150), 4)
		roomy.sendAt(at, "", rows)
		tight.sendAt(at, "", rows)
		roomy.flush()
		tight.flush()
	}
	got, want := tight.States()[0], roomy.States()[0]
	if same(t, got.KeysHolding, want.KeysHolding); want.KeysHolding["high"] == 0 || len(got.Keys) != 5 || got.Keys[4].Monitor == nil {
		t.Errorf("a scrape has %d keys, and %v hold", len(got.Keys), want.KeysHolding)
	}
	same(t, got.KeysFlagged, want.KeysFlagged)
	for _, query := range []string{"keys?holding=true", "draws?key=k3&n=5&seed=1", "posterior?key=k4&density=true", "predict?key=k5"} {
		got, err := try(t.Context(), tight, query, "")
		must(t, err)
		if want, _ := try(t.Context(), roomy, query, ""); string(got) != string(want) {
			t.Errorf("%s:\ngot  %s\nwant %s", query, got, want)
		}
	}
	same(t, tight.results(), roomy.results())
}

func TestManyKeysAreSavedInBundles(t *testing.T) {
	const keys, alone = 1024 + 640, 1024
	spec, d, rng := with(byField(median(), keys), func(s *model.Spec) { s.Particles = 32 }), newDisk(), rand.New(rand.NewPCG(1, 1))
	straight, r := start(t, spec, model.OnDemand()), start(t, spec, model.OnDemand(), model.WithMemory(1), d.option())
	both := func(m model.Message) {
		must(t, straight.Ingest(t.Context(), m))
		must(t, r.Ingest(t.Context(), m))
	}
	send := func(rows string) { both(model.Message{Data: []byte(rows)}) }
	restart := func(wantSaved int) {
		t.Helper()
		commit := d.begin(r)
		must(t, r.Ingest(t.Context(), model.Message{Data: []byte(oneEach(rng, keys-2, keys))})) // After the cut, and so lost.
		if saved := commit(); saved != wantSaved {
			t.Errorf("%d states were saved, want %d", saved, wantSaved)
		}
		r = start(t, spec, model.OnDemand(), model.WithMemory(1), d.option())
	}
	send(oneEach(rng, 0, keys))
	restart(alone + 10)
	r.flush() // It learns the rows that were saved unlearnt.
	d.begin(r)()
	before := maps.Clone(d.states)

	// One key gains a history and leaves its bundle, one bundle loses a key, and one loses them all.
	send(strings.Repeat(oneEach(rng, 1100, 1101), 5000))
	for k := 1279; k < 1280+64; k++ {
		both(model.Message{Forget: new(fmt.Sprint("k", k))})
	}
	r.flush()
	restart(3)
	if len(d.states) != len(before) {
		t.Errorf("%d states are stored, want the %d of before: one more key, and one bundle fewer", len(d.states), len(before))
	}
	for id, state := range d.states {
		if err := model.CheckState(state); err != nil {
			t.Errorf("state %d: %v", id, err)
		}
	}
	send(oneEach(rng, 1090, 1110))
	d.begin(r)()
	r = start(t, spec, model.OnDemand(), d.option())
	same(t, r.results(), straight.results())
}

// BenchmarkManyKeys takes a key from its first row to its assessed answer.
func BenchmarkManyKeys(b *testing.B) {
	const keys = 4000
	for name, c := range map[string]struct {
		spec model.Spec
		rows int
	}{"bernoulli": {rate(), 30}, "quantile": {median(), 300}} {
		b.Run(name, func(b *testing.B) {
			c.spec.Alpha, c.spec.Particles = 0, 0
			rng, messages := rand.New(rand.NewPCG(1, 1)), make([]string, c.rows)
			for i := range messages {
				if messages[i] = oneEach(rng, 0, keys); c.spec.Loss == "quantile" {
					parts := strings.Split(messages[i], "}")
					for k := range keys {
						parts[k] += fmt.Sprintf(".%02d", rng.IntN(100))
					}
					messages[i] = strings.Join(parts, "}")
				}
			}
			for b.Loop() {
				r := start(b, byField(c.spec, keys), model.OnDemand())
				for _, rows := range messages {
					r.send("", rows)
				}
				r.flush()
			}
			b.ReportMetric(b.Elapsed().Seconds()*1e6/float64(b.N*keys), "µs/key")
		})
	}
}

// BenchmarkResumingManyKeys times a restart up to its first answer, and weighs the keys.
func BenchmarkResumingManyKeys(b *testing.B) {
	const keys = 100_000
	spec, d := byField(rate(), keys), newDisk()
	r := start(b, spec, model.OnDemand(), d.option())
	r.send("", oneEach(rand.New(rand.NewPCG(1, 1)), 0, keys))
	d.begin(r)()
	heap := func() float64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc)
	}
	var held float64
	for b.Loop() {
		b.StopTimer()
		before := heap()
		b.StartTimer()
		r := start(b, spec, d.option())
		ask[model.Posterior](b, r, "posterior?key=k54321", "")
		b.StopTimer()
		must(b, r.Close())
		held = heap() - before
		b.StartTimer()
	}
	b.ReportMetric(held/keys, "B/key")
}

// Cuts are taken while workers learn, refresh and evict, and while keys come and go.
func TestManyKeysResumeExactlyFromAnyCut(t *testing.T) {
	const keys = 1300
	spec, d, rng := with(byField(rate(), keys), func(s *model.Spec) { s.Particles = 32 }), newDisk(), rand.New(rand.NewPCG(2, 1))
	straight, r := start(t, spec, model.OnDemand()), start(t, spec, model.WithMemory(1), d.option())
	next := func() model.Message {
		if from := rng.IntN(keys); rng.IntN(3) > 0 {
			return model.Message{Data: []byte(oneEach(rng, from, keys))}
		}
		return model.Message{Forget: new(fmt.Sprint("k", keys-rng.IntN(300)))}
	}
	for round := range 12 {
		for range 4 {
			m := next()
			must(t, straight.Ingest(t.Context(), m))
			must(t, r.Ingest(t.Context(), m))
		}
		commit, during := d.begin(r), next()
		must(t, straight.Ingest(t.Context(), during))
		must(t, r.Ingest(t.Context(), during))
		if commit(); round%3 == 2 {
			must(t, r.Close())
			r = start(t, spec, model.WithMemory(1), d.option())
			must(t, r.Ingest(t.Context(), during))
		}
	}
	same(t, r.results(), straight.results())
	if got, want := r.Stats().Observations, straight.Stats().Observations; got != want {
		t.Errorf("%d observations, want %d", got, want)
	}
}

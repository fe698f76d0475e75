package model_test

import (
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/gibbs/model"
	"example.com/gibbs/particles"
)

// A vault is a Storage that keeps everything.
type vault struct {
	mu    sync.Mutex
	parts map[[2]int64][]byte
}

func newVault() *vault { return &vault{parts: map[[2]int64][]byte{}} }

type vaultHistory struct {
	*vault
	id int64
}

func (v *vault) History(id uint64) particles.Store { return vaultHistory{v, int64(id)} }

func (v *vault) Load(ctx context.Context, id uint64) ([]byte, error) {
	return v.History(id).Get(ctx, -1, nil)
}

func (v *vault) save(id uint64, state []byte) error {
	return v.History(id).Put(context.Background(), -1, state)
}

func (h vaultHistory) Put(_ context.Context, index int64, data []byte) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.parts[[2]int64{h.id, index}] = slices.Clone(data)
	return nil
}

func (h vaultHistory) Get(_ context.Context, index int64, buf []byte) ([]byte, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if data, ok := h.parts[[2]int64{h.id, index}]; ok {
		return append(buf[:0], data...), nil
	}
	return nil, particles.ErrLost
}

func (h vaultHistory) Delete(_ context.Context, index int64) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.parts, [2]int64{h.id, index})
	return nil
}

func require(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// visits returns messages of 100 rows each, a second apart, over so many keys.
func visits(n, keys int) (messages []model.Message) {
	rng := rand.New(rand.NewPCG(1, 2))
	for i := range n {
		m := model.Message{Sequence: uint64(i + 1), Time: time.Unix(1_700_000_000+int64(i), 0)}
		for range 100 {
			x, z, level := rng.NormFloat64(), rng.NormFloat64(), rng.IntN(5)
			z += x / 2
			m.Data = fmt.Appendf(m.Data, `{"k":"k%d","x":%.4f,"z":%.4f,"g":"g%d","user":%d,"y":%.4f,"hit":%d,"of":3}`+"\n",
				rng.IntN(keys), x, z, level, rng.IntN(900), 1+x+z/2+float64(level)/4+rng.NormFloat64(), rng.IntN(3))
		}
		messages = append(messages, m)
	}
	return messages
}

// runPartition gives a partition messages from where an index leaves off, and returns its checkpoint and answers.
func runPartition(t *testing.T, spec model.Spec, partition int, store *vault, index []byte, messages []model.Message) (model.Predecessor, map[string]model.Posterior) {
	t.Helper()
	set, err := model.New(spec, model.WithPartition(partition), model.WithStorage(store, index), model.WithDir(t.TempDir()))
	require(t, err)
	defer set.Close()
	for i, m := range messages {
		if require(t, set.Ingest(t.Context(), m)); i == len(messages)-2 { // So that the last may be a backlog.
			require(t, set.Flush(t.Context()))
		}
	}
	cut := set.Cut(func(_ context.Context, id uint64, state []byte) error { return store.save(id, state) })
	require(t, cut.Wait(t.Context()))
	saved := newVault()
	store.mu.Lock()
	saved.parts = maps.Clone(store.parts)
	store.mu.Unlock()

	require(t, set.Flush(t.Context()))
	answers := map[string]model.Posterior{}
	for _, answer := range set.Answers() {
		answers[answer.Key] = *answer
	}
	last := messages[len(messages)-1]
	return model.Predecessor{Index: cut.Index, Storage: saved, Sequence: last.Sequence, Time: last.Time}, answers
}

// refitted returns each key's answer after a change that comes when each old partition has read so many messages.
func refitted(t *testing.T, from, to model.Spec, messages []model.Message, read ...int) map[string]model.Posterior {
	t.Helper()
	job := model.Refit{From: from, To: to}
	for partition, n := range read {
		old, _ := runPartition(t, from, partition, newVault(), nil, messages[:n])
		job.Predecessors = append(job.Predecessors, old)
	}
	all := map[string]model.Posterior{}
	for job.Partition = range max(to.Partitions, 1) {
		store := newVault()
		job.History, job.Save = store.History, store.save
		index, err := job.Run(t.Context())
		require(t, err)
		// It is cut and resumed once more, in the middle of any handover.
		rest := messages[slices.Min(read):]
		resumed, _ := runPartition(t, to, job.Partition, store, index, rest[:1])
		_, answers := runPartition(t, to, job.Partition, resumed.Storage.(*vault), resumed.Index, rest[1:])
		maps.Copy(all, answers)
	}
	return all
}

func regression(loss string) model.Spec {
	return model.Spec{
		Name: "m", Loss: loss, Target: "y", Features: []string{"x", "z"}, Key: []string{"k"}, Seed: 1, Particles: 128, Alpha: 1,
		Priors: map[string]string{"*": "normal(0, 10)"},
	}
}

func linear() model.Spec {
	spec := regression("linear")
	spec.Priors["sd"], spec.Particles, spec.Alpha = "halfnormal(5)", 2048, 0
	return spec
}

func changed(spec model.Spec, change func(*model.Spec)) model.Spec {
	spec.Priors = maps.Clone(spec.Priors)
	change(&spec)
	return spec
}

func TestARefitAgreesWithAFitUnderTheNewSettings(t *testing.T) {
	t.Parallel()
	messages := visits(63, 1)
	pooled := changed(regression("huber"), func(s *model.Spec) { s.Categories, s.Priors["g_sd"] = []string{"g"}, "halfnormal(1)" })
	binomial := model.Spec{Name: "m", Loss: "bernoulli", Target: "hit", Trials: "of", Key: []string{"k"}, Priors: map[string]string{"p": "beta(1, 1)"}}
	level := changed(linear(), func(s *model.Spec) { s.Loss, s.Features = "normal", nil })
	fading := changed(regression("huber"), func(s *model.Spec) { s.Features, s.Particles, s.HalfLifeRows = nil, 2048, 100 })
	for name, c := range map[string]struct {
		from   model.Spec
		change func(*model.Spec)
		exact  bool
	}{
		"loss":                  {regression("quantile"), func(s *model.Spec) { s.Loss, s.Features = "huber", []string{"z"} }, true},
		"a window":              {regression("huber"), func(s *model.Spec) { s.WindowRows = 3000 }, true},
		"a time to rows":        {changed(regression("huber"), func(s *model.Spec) { s.HalfLife = time.Hour }), func(s *model.Spec) { s.HalfLife = 0 }, true},
		"a shorter time":        {changed(regression("huber"), func(s *model.Spec) { s.HalfLife = time.Hour }), func(s *model.Spec) { s.HalfLife = time.Minute }, true},
		"levels":                {pooled, func(s *model.Spec) { s.Priors["g_sd"] = "0.5" }, true},
		"no levels":             {pooled, func(s *model.Spec) { s.Categories, s.Priors = nil, regression("").Priors }, true},
		"forgotten history":     {fading, func(s *model.Spec) { s.HalfLifeRows = 150 }, false},
		"a statistic's prior":   {linear(), func(s *model.Spec) { s.Priors["x"], s.Seed, s.Particles = "normal(0, 0.02)", 5, 4096 }, false},
		"a statistic's feature": {changed(linear(), func(s *model.Spec) { s.Cluster = "user" }), func(s *model.Spec) { s.Features = []string{"z"} }, false},
		"a statistic's alpha":   {changed(level, func(s *model.Spec) { s.HalfLife = time.Minute }), func(s *model.Spec) { s.Alpha = 0.1 }, false},
		"trials":                {binomial, func(s *model.Spec) { s.Priors["p"] = "beta(3000, 1000)" }, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			to := changed(c.from, c.change)
			if diff, err := model.Diff(c.from, to); err != nil || diff.Need == model.NeedsRawRows {
				t.Fatal(diff, err)
			}
			_, fit := runPartition(t, to, 0, newVault(), nil, messages)
			got, want := refitted(t, c.from, to, messages, 60)["k0"], fit["k0"]
			if got.N != want.N || c.exact && !reflect.DeepEqual(got.Parameters, want.Parameters) || !slices.Equal(got.Flags, want.Flags) {
				t.Fatalf("got %+v\nwant %+v", got.KeyState, want.KeyState)
			}
			for j, p := range got.Parameters {
				if w := want.Parameters[j]; !(math.Abs(float64((p.Mean-w.Mean)/w.SD)) < 0.2 && math.Abs(float64(p.SD/w.SD)-1) < 0.2) {
					t.Errorf("got %+v, want %+v", p, w)
				}
			}
		})
	}
}

func TestKeysMoveBetweenPartitionsThatHaveReadUnequalAmounts(t *testing.T) {
	t.Parallel()
	messages := visits(12, 9)
	messages[3].Data, messages[3].Forget = nil, new("k2")
	messages[6].Data, messages[6].Forget = nil, new("k3")
	from := changed(regression("huber"), func(s *model.Spec) { s.Features, s.Partitions = nil, 3 })
	_, want := runPartition(t, changed(from, func(s *model.Spec) { s.Partitions = 1 }), 0, newVault(), nil, messages)
	for _, partitions := range []int{1, 2, 5} {
		got := refitted(t, from, changed(from, func(s *model.Spec) { s.Partitions = partitions }), messages, 5, 2, 9)
		for key, w := range want {
			if g := got[key]; g.N != w.N || !reflect.DeepEqual(g.Parameters, w.Parameters) {
				t.Errorf("in %d partitions %s has n = %d and %v, want %d and %v", partitions, key, g.N, g.Parameters, w.N, w.Parameters)
			}
		}
	}
}

func TestWhatEachChangeNeeds(t *testing.T) {
	derived := changed(regression("huber"), func(s *model.Spec) { s.Derive = map[string]string{"x": "2*w", "w": "a+1", "unused": "1"} })
	fading := changed(regression("huber"), func(s *model.Spec) { s.HalfLife = time.Hour })
	for _, c := range []struct {
		from     model.Spec
		change   func(*model.Spec)
		need     model.Need
		canRefit bool
		why      string
	}{
		{derived, func(s *model.Spec) { s.Derive = map[string]string{"x": "2*w", "w": "a+1"} }, model.NeedsStore, true, ""},
		{derived, func(s *model.Spec) { s.Derive, s.Features = nil, []string{"z"} }, model.NeedsStore, true, ""},
		{derived, func(s *model.Spec) { s.Derive = map[string]string{"x": "2*w", "w": "a+2"} }, model.NeedsRawRows, true, "derive.w"},
		{derived, func(s *model.Spec) { s.Where = "a > 0" }, model.NeedsRawRows, true, "where"},
		{derived, func(s *model.Spec) { s.Where, s.Key = "a > 0", nil }, model.NeedsRawRows, false, "key"},
		{derived, func(s *model.Spec) { s.Cluster = "user" }, model.NeedsRawRows, false, "cluster user"},
		{derived, func(s *model.Spec) { s.HalfLife = time.Hour }, model.NeedsRawRows, false, "times"},
		{fading, func(s *model.Spec) { s.HalfLife = 2 * time.Hour }, model.NeedsStore, true, ""},
		{fading, func(s *model.Spec) { s.HalfLife = 3 * time.Hour }, model.NeedsWholeHistory, true, "forgotten"},
		{fading, func(s *model.Spec) { s.Time = "at" }, model.NeedsRawRows, true, "time"},
		{linear(), func(s *model.Spec) { s.Loss = "student" }, model.NeedsRawRows, false, "statistics"},
		{linear(), func(s *model.Spec) { s.HalfLifeRows = 10 }, model.NeedsRawRows, false, "half_life"},
		{changed(linear(), func(s *model.Spec) { s.Alpha = 1 }), func(s *model.Spec) { s.Alpha = 0 }, model.NeedsRawRows, false, "batches"},
	} {
		diff, err := model.Diff(c.from, changed(c.from, c.change))
		if err != nil || diff.Need != c.need || diff.CanRefit != c.canRefit || !strings.Contains(diff.Why, c.why) {
			t.Errorf("got %+v (%v), want %+v", diff, err, c)
		}
	}
}

func TestAStoredNameMayHoldAComma(t *testing.T) {
	spec := model.Spec{
		Name: "m", Loss: "logistic", Target: "y", Features: []string{"Weight, kg", "x"}, Key: []string{"Town, county"},
		Priors: map[string]string{"*": "normal(0, 1)"},
	}
	stored, err := spec.Settings()
	require(t, err)
	back, err := changed(spec, func(s *model.Spec) { s.Features = []string{"x"} }).Under(stored)
	require(t, err)
	if !slices.Equal(back.Features, spec.Features) || !slices.Equal(back.Key, spec.Key) {
		t.Errorf("the features came back as %q, and the key as %q", back.Features, back.Key)
	}
}

// Every field of a Spec that is a stored setting must come back from its spelling.
func TestStoredSettingsGiveBackTheirSpec(t *testing.T) {
	other := model.Spec{Name: "m", Loss: "poisson", Target: "n", Priors: map[string]string{"rate": "gamma(1, 1)"}, Watch: map[string]string{"high": "rate > 1"}}
	for _, spec := range []model.Spec{
		changed(regression("quantile"), func(s *model.Spec) {
			s.Tau, s.Weight, s.Cluster, s.Subject, s.Where, s.Time = 0.9, "w", "user", "a.>", `g == "a, b"`, "at"
			s.Derive, s.HalfLife, s.Partitions, s.Seed = map[string]string{"x": "1 +  a"}, 90*time.Second, 4, math.MaxUint64
		}),
		changed(regression("student"), func(s *model.Spec) { s.DF, s.Priors["sd"], s.WindowRows = 3, "halfcauchy(0.1)", 2_000_000 }),
		changed(regression("huber"), func(s *model.Spec) { s.Delta, s.Window = 0.25, time.Minute }),
		changed(regression("logistic"), func(s *model.Spec) { s.Trials, s.AutoWindow = "of", true }),
		changed(regression("poisson-regression"), func(s *model.Spec) {
			s.Exposure, s.HalfLifeRows, s.Particles, s.Categories = "days", 1e7, 0, []string{"g", "g:x"}
			s.Priors["g_sd"], s.Priors["g_x_sd"] = "halfnormal(1)", "2"
		}),
		{Name: "m", Loss: "expr", Expr: "(y - a)^2", Likelihood: true, Priors: map[string]string{"a": "uniform(-1, 1e-7)"}},
		{Name: "m", Loss: "normal", Target: "y", Formula: "a*exp(-t)", Priors: map[string]string{"a": "laplace(0, 1)", "sd": "lognormal(0, 1)"}},
	} {
		want, err := spec.Settings()
		require(t, err)
		back, err := other.Under(want)
		require(t, err)
		if got, _ := back.Settings(); !maps.Equal(got, want) {
			t.Errorf("%v came back as %v", want, got)
		}
	}
}

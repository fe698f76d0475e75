package particles_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

func requireIdentical(t testing.TB, got, want *particles.Snapshot) {
	t.Helper()
	fields := func(s *particles.Snapshot) []any {
		return []any{s.N, s.Alpha, s.LogZ, s.Flags, s.Regret, s.Mode, s.Theta, s.Weights, s.Sample, s.Recent, s.Change, s.Contest, fmt.Sprint(s.Record)}
	}
	if !reflect.DeepEqual(fields(got), fields(want)) {
		t.Fatalf("snapshots differ: %v against %v", fields(got)[:6], fields(want)[:6])
	}
}

func save(t testing.TB, post *particles.Posterior) []byte {
	t.Helper()
	var saved bytes.Buffer
	if err := post.Save(&saved); err != nil {
		t.Fatal(err)
	}
	return saved.Bytes()
}

func restore(t testing.TB, saved []byte, cfg particles.Config) *particles.Posterior {
	t.Helper()
	post, err := particles.Restore(t.Context(), bytes.NewReader(saved), cfg)
	if err != nil {
		t.Fatal(err)
	}
	return post
}

// everyKind has a problem for each way in which a posterior keeps its past.
func everyKind(n int) map[string]problem {
	small := func(cfg particles.Config, halfLife float64, timed bool) particles.Config {
		cfg.Particles, cfg.HalfLife, cfg.Timed = 128, halfLife, timed
		return cfg
	}
	sd, pinned := prior.HalfCauchy(1), config(loss.Logistic(2), 0, priors(wide, 3)...)
	pinned.Reference = []float64{0, 1, 0.5}
	set := []particles.Hypothesis{{Theta: []float64{0}, Prior: 1}, {Theta: []float64{0.6}, Prior: 1}}
	users := func(cfg particles.Config, rows []float64) problem {
		cfg.Weighted, cfg.Clustered = true, true
		rows = withColumn(rows, 1, func(i int, _ []float64) float64 { return float64(1 + i%3) })
		return problem{small(cfg, 3000, false), withColumn(rows, 2, func(i int, _ []float64) float64 { return float64(i * i % 1013) })}
	}
	window := func(cfg particles.Config, width float64) particles.Config {
		cfg.Window, cfg.AutoWindow = width, width == 0
		return cfg
	}
	return map[string]problem{
		"window":               {window(small(config(loss.Huber(0, 1), 0, wide), 0, true), 150), disordered(regression(n, 0, noisy, seasonal))},
		"auto":                 {window(small(config(loss.Normal(), 0, wide, sd), 0, true), 0), disordered(regression(n, 0, noisy, seasonal))},
		"clustered":            users(config(loss.Huber(0, 1), 0, wide), normals(n, 0, 1)),
		"clustered statistics": users(config(loss.Poisson(), 0, prior.Gamma(1, 1)), regression(n, 0, count, steady)),
		"folded":               {small(pinned, 0, false), regression(n, 2, label, levelShift)},
		"searched":             {small(config(loss.Student(0, 4), 1, wide, sd), 0, false), slices.Insert(regression(n, 0, heavyTailed, steady), n/3, 1e30)},
		"fading":               {small(config(loss.Quantile(0, 0.9), 0, wide), 300, false), regression(n, 0, count, seasonal)},
		"timed":                {small(config(loss.Huber(0, 1), 1, wide), 30, true), stamped(regression(n, 0, noisy, seasonal))},
		"statistics":           {small(config(loss.Poisson(), 0, prior.Gamma(1, 1)), 500, false), regression(n, 0, count, seasonal)},
		"direct":               {small(config(loss.Linear(1), 0, wide, wide, sd), 0, false), regression(n, 1, noisy, steady)},
		"finite":               {particles.Config{Loss: loss.Huber(0, 1), Hypotheses: set, Alpha: 0.01}, regression(n, 0, noisy, steady)},
	}
}

func TestBatchingReadsAndRestoresChangeNothing(t *testing.T) {
	for name, p := range everyKind(14_000) {
		t.Run(name, func(t *testing.T) {
			whole, width := start(t, p.Config), p.weightedRows().Stride
			observe(t, whole, p.rows)
			rng := newRand()
			for range 2 {
				post := start(t, p.Config)
				for rest := p.rows; len(rest) > 0; {
					n := min(len(rest), width*int(math.Exp2(10*rng.Float64()*rng.Float64())))
					observe(t, post, rest[:n])
					switch rest = rest[n:]; rng.IntN(16) {
					case 0:
						snapshot(t, post)
					case 1:
						post = restore(t, save(t, post), p.Config)
					}
				}
				requireIdentical(t, snapshot(t, post), snapshot(t, whole))
				if !bytes.Equal(save(t, post), save(t, whole)) {
					t.Fatal("the saved bytes differ")
				}
			}
		})
	}
}

func TestTheNumberOfCoresChangesNothing(t *testing.T) {
	p := problem{config(loss.Logistic(11), 0, priors(wide, 12)...), regression(20_000, 11, label, steady)}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	want := p.sample(t)
	runtime.GOMAXPROCS(5)
	requireIdentical(t, p.sample(t), want)
}

// A countdown is a context that is cancelled once it has been asked often enough.
type countdown struct {
	context.Context
	left atomic.Int64
}

func (c *countdown) Err() error {
	if c.left.Add(-1) < 0 {
		return context.Canceled
	}
	return nil
}

func TestCancellingLosesNothing(t *testing.T) {
	p := everyKind(14_000)["folded"]
	post, rng, cancelled := start(t, p.Config), newRand(), 0
	for rest, patience := p.rows, int64(0); len(rest) > 0; {
		ctx := &countdown{Context: t.Context()}
		ctx.left.Store(patience + rng.Int64N(2000))
		taken, err := post.Observe(ctx, rest)
		// A cancelled step starts over, so a long one needs more time at each try.
		if patience += 500; taken > 0 {
			patience = 0
		}
		if rest = rest[3*taken:]; errors.Is(err, context.Canceled) {
			cancelled++
		} else if err != nil {
			t.Fatal(err)
		}
	}
	if requireIdentical(t, snapshot(t, post), p.sample(t)); cancelled == 0 {
		t.Error("no call was cancelled")
	}
}

func TestRestoreFollowsANewReference(t *testing.T) {
	p := everyKind(9000)["folded"]
	p.Alpha = 1
	post := start(t, p.Config)
	observe(t, post, p.rows)
	p.Reference = []float64{1, 2, 3}
	got, want := snapshot(t, restore(t, save(t, post), p.Config)).ReferenceLoss, 0.0
	for row := range slices.Chunk(p.rows, 3) {
		eta := 1 + 2*row[1] + 3*row[2]
		want += math.Log1p(math.Exp(eta)) - row[0]*eta
	}
	if !(math.Abs(got-want) < 1e-9*want) {
		t.Errorf("the reference's loss is %v, want %v", got, want)
	}
}

func TestRestoreNamesWhatChanged(t *testing.T) {
	cfg := config(loss.Quantile(0, 0.9), 1, wide)
	post := start(t, cfg)
	observe(t, post, normals(100, 0, 1))
	for want, change := range map[string]func(*particles.Config){
		"alpha was 1":      func(c *particles.Config) { c.Alpha = 2 },
		"priors":           func(c *particles.Config) { c.Priors = priors(prior.Normal(0, 6), 1) },
		"half-life":        func(c *particles.Config) { c.HalfLife = 10 },
		"another function": func(c *particles.Config) { c.Loss = loss.Quantile(0, 0.95) },
	} {
		changed := cfg
		change(&changed)
		_, err := particles.Restore(t.Context(), bytes.NewReader(save(t, post)), changed)
		if !errors.Is(err, particles.ErrMismatch) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a mismatch that names %q", err, want)
		}
	}
}

func TestRestoreRefusesDamage(t *testing.T) {
	p := everyKind(5000)["folded"]
	post, rng := start(t, p.Config), newRand()
	observe(t, post, p.rows)
	saved := save(t, post)
	for range 100 {
		flipped, at := slices.Clone(saved), rng.IntN(len(saved))
		flipped[at] ^= 1 << rng.IntN(8)
		for _, damaged := range [][]byte{flipped, saved[:at]} {
			if _, err := particles.Restore(t.Context(), bytes.NewReader(damaged), p.Config); !errors.Is(err, particles.ErrCorrupt) {
				t.Fatalf("damage at byte %d gave %v", at, err)
			}
		}
	}
}

func TestRestoreRefusesAnotherCustomPrior(t *testing.T) {
	custom := func(mean float64) particles.Config {
		return config(loss.Quantile(0, 0.5), 1, prior.New(distuv.Normal{Mu: mean, Sigma: 1}, math.Inf(-1), math.Inf(1)))
	}
	post := start(t, custom(0))
	observe(t, post, normals(10, 0, 1))
	restore(t, save(t, post), custom(0))
	if _, err := particles.Restore(t.Context(), bytes.NewReader(save(t, post)), custom(0.1)); !errors.Is(err, particles.ErrMismatch) {
		t.Errorf("got %v, want a mismatch", err)
	}
}

func TestAnchorsHoldTheEarlierPosterior(t *testing.T) {
	p := problem{config(loss.Logistic(1), 1, wide, wide), regression(140_000, 1, label, steady)}
	anchors := p.sample(t).Anchors
	if len(anchors) != 2 || anchors[0].Index != 2 || anchors[1].Index != 3 {
		t.Fatalf("anchors %v", anchors)
	}
	a := anchors[0]
	p.rows = p.rows[:2*int(a.Weight)]
	want := p.importance(t, p.sample(t))
	for j, mean := range a.Mean {
		if ratio := math.Sqrt(a.Cov[3*j]) / want.sd[j]; math.Abs(mean-want.mean[j]) > 0.2*want.sd[j] || ratio < 0.85 || ratio > 1.18 {
			t.Errorf("parameter %d: %v, with %.2f times the sd, want %v", j, mean, ratio, want.mean[j])
		}
	}
}

package particles_test

import (
	"bytes"
	"context"
	"errors"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

var halfNormal = particles.Term{Prior: prior.HalfNormal(1)}

// crossed returns rows of a label, a feature and two levels. The second term outgrows the first after 5,000 rows.
func crossed(n int) problem {
	cfg := withTerms(config(loss.Logistic(1), 0, wide, prior.Cauchy(0, 1)), halfNormal, particles.Term{Slope: 1, SD: 0.5})
	cfg.Particles = 64
	rng, rows := newRand(), []float64(nil)
	for i := range n {
		x, a, b := rng.NormFloat64(), rng.IntN(10), rng.IntN(1+i/400)
		rows = append(rows, label(rng, math.Sin(float64(a))+x*math.Cos(float64(b))), x)
		rows = particles.AppendLevel(particles.AppendLevel(rows, strconv.Itoa(a)), strconv.Itoa(b))
	}
	return problem{cfg, rows}
}

const crossedWidth = 2 + 2*particles.LevelValues

func requireSameLevels(t *testing.T, got, want *particles.Snapshot) {
	t.Helper()
	if got.N != want.N || got.LogZ != want.LogZ || !reflect.DeepEqual(got.Theta, want.Theta) || !reflect.DeepEqual(got.Levels, want.Levels) {
		t.Fatalf("the snapshots differ: n %d and %d, log Z %v and %v", got.N, want.N, got.LogZ, want.LogZ)
	}
}

func TestPooledResultsDependOnlyOnTheRows(t *testing.T) {
	for name, halfLife := range map[string]float64{"all rows": 0, "fading": 300} {
		t.Run(name, func(t *testing.T) {
			p := crossed(18_000)
			p.HalfLife = halfLife
			want := p.sample(t)
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
			p.History = newFaultyStore(t)
			post, rng := start(t, p.Config), newRand()
			for rest, step := p.rows, 0; len(rest) > 0; step++ {
				n := min(len(rest), crossedWidth*rng.IntN(4000))
				ctx := &countdown{Context: t.Context()}
				ctx.left.Store(rng.Int64N(30))
				taken, err := post.Observe(ctx, rest[:n])
				if err != nil && !errors.Is(err, context.Canceled) {
					t.Fatal(err)
				}
				if rest = rest[taken*crossedWidth:]; step%4 == 0 {
					snapshot(t, post)
				} else {
					post = restore(t, save(t, post), p.Config)
				}
			}
			requireSameLevels(t, snapshot(t, post), want)
		})
	}
}

func TestAPooledPosteriorIsRestoredOnlyUnderItsOwnConfig(t *testing.T) {
	p := crossed(100)
	post := start(t, p.Config)
	observe(t, post, p.rows)
	for name, change := range map[string]func(*particles.Config){
		"no terms":   func(c *particles.Config) { c.Terms = nil },
		"another sd": func(c *particles.Config) { c.Terms = []particles.Term{halfNormal, {Slope: 1, SD: 2}} },
		"no slope":   func(c *particles.Config) { c.Terms = []particles.Term{halfNormal, {SD: 0.5}} },
		"hinge":      func(c *particles.Config) { c.Loss = loss.Hinge(1) },
	} {
		cfg := p.Config
		change(&cfg)
		if _, err := particles.Restore(t.Context(), bytes.NewReader(save(t, post)), cfg); !errors.Is(err, particles.ErrMismatch) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAPooledPosteriorStartsAtThePrior(t *testing.T) {
	s := snapshot(t, start(t, withTerms(config(loss.Linear(0), 0, prior.Normal(3, 2), prior.LogNormal(0, 1)), halfNormal)))
	effect, seen := s.Effect(0, "new")
	for j, c := range []struct{ got, want float64 }{
		{s.Summary(0).Mean, 3}, {s.Summary(0).SD, 2}, {s.Summary(1).Q50, 1}, {s.Summary(2).Mean, math.Sqrt(2 / math.Pi)},
		{particles.Summarize(effect, s.Weights).SD, 1}, {math.Exp(s.LogZ), 1},
	} {
		if math.Abs(c.got/c.want-1) > 0.12 {
			t.Errorf("figure %d is %v, want %v", j, c.got, c.want)
		}
	}
	if seen || len(s.Levels[0].Names) > 0 || len(s.Flags) > 0 {
		t.Errorf("levels %v and flags %v", s.Levels[0].Names, s.Flags)
	}
}

func TestRowsPastTheLimitsOnLevelsAreRefusedByName(t *testing.T) {
	post := start(t, withTerms(config(loss.Linear(0), 1, wide, prior.HalfNormal(1)), particles.Term{Name: "user", SD: 1}, particles.Term{Name: "page", SD: 1}))
	row := func(y float64, user, page int) []float64 {
		return particles.AppendLevel(particles.AppendLevel([]float64{y}, "u"+strconv.Itoa(user)), "p"+strconv.Itoa(page))
	}
	var rows []float64
	for i := range particles.MaxLevels {
		rows = append(rows, row(math.Sin(float64(i)), i, max(0, i-particles.MaxLevels+particles.MaxOtherParameters-1))...)
	}
	observe(t, post, rows)
	for want, bad := range map[string][]float64{
		`user has 100000, which is the limit, and "u-1" is new`: row(0, -1, 0),
		`"p-1" is new to page`:   row(0, 0, -1),
		"value 1 is 1e+200":      row(1e200, 0, 0),
		"term user has no level": make([]float64, 1+2*particles.LevelValues),
	} {
		if n, err := post.Observe(t.Context(), bad); n != 0 || !errors.Is(err, particles.ErrBadRow) || !strings.Contains(err.Error(), want) {
			t.Errorf("took %d with %v, want %q", n, err, want)
		}
	}
	if observe(t, post, row(0, 5, 5)); post.N() != particles.MaxLevels+1 {
		t.Errorf("n = %d", post.N())
	}
}

func TestForgottenLevelsGiveUpTheirPlaces(t *testing.T) {
	const n, rowsEach = 60_000, 20
	cfg := withTerms(config(loss.Linear(0), 1, wide, prior.HalfNormal(1)), halfNormal)
	cfg.HalfLife, cfg.Particles = 100, 128
	rng, rows := newRand(), []float64(nil)
	for i := range n {
		rows = particles.AppendLevel(append(rows, noisy(rng, float64(i/rowsEach%2*4-2))), strconv.Itoa(i/rowsEach))
	}
	s := problem{cfg, rows}.sample(t)
	l := s.Levels[0]
	last, ok := l.Find(strconv.Itoa(n/rowsEach - 1))
	if _, stale := l.Find("0"); stale || !ok || len(l.Names) > 400 {
		t.Fatalf("%d levels; the first is kept: %v; the last: %v", len(l.Names), stale, ok)
	}
	if mean := l.Summary(last).Mean + s.Summary(0).Mean; l.Counts[last] != rowsEach || math.Abs(mean-2) > 1 {
		t.Errorf("the last level has %d rows and the mean %v", l.Counts[last], mean)
	}
}

func TestLevelsKeepTheirNames(t *testing.T) {
	long := strings.Repeat("é", 100)
	names := []string{"a", "a\x00", "1234567", "12345678", strings.Repeat("\xff", particles.MaxLevelBytes), long + "1", long + "2"}
	var rows []float64
	for _, name := range names {
		rows = particles.AppendLevel(append(rows, 1), name)
	}
	l := problem{withTerms(config(loss.Logistic(0), 1, wide), halfNormal), rows}.sample(t).Levels[0]
	if got, want := l.Summary(0), particles.Summarize(l.At(0), slices.Repeat([]float64{1}, len(l.SD))); got.Q05 != want.Q05 ||
		got.Q50 != want.Q50 || got.Q95 != want.Q95 || math.Abs(got.Mean-want.Mean)+math.Abs(got.SD-want.SD) > 1e-9 {
		t.Errorf("a level's summary is %+v, want %+v", got, want)
	}
	for k, name := range names {
		if found, ok := l.Find(name); !ok || found != k || !slices.Contains(l.Names, name) && len(name) <= particles.MaxLevelBytes {
			t.Errorf("%q is at %d among %q", name, found, l.Names)
		}
	}
}

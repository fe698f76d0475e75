package particles_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

const groupedWidth = 1 + particles.LevelValues

func TestAPooledWindowHoldsExactlyItsRows(t *testing.T) {
	const n = 21_000
	for _, width := range []int{300, 9000} {
		cfg := withTerms(config(loss.Logistic(0), 1, wide), halfNormal)
		g, _ := groups(n, 40, 0.5, 1, label, seasonal)
		for i := range n - width {
			g.levels[i] += 40 * (i % 2) // Levels that leave with their rows.
		}
		cfg.Window = float64(width)
		s, inside := problem{cfg, g.rows()}.sample(t), grouped{g.targets[n-width:], g.levels[n-width:]}
		parameters, effects, _ := inside.quadrature(cfg, s)
		if distinct := len(slices.Compact(slices.Sorted(slices.Values(inside.levels)))); s.N != n || s.Weight != float64(width) || len(effects) != distinct {
			t.Fatalf("window %d: n %d, weight %v, and %d levels of %d", width, s.N, s.Weight, len(effects), distinct)
		}
		judge := func(got particles.Summary, want moments) {
			if z, ratio := (got.Mean-want.mean())/want.sd(), got.SD/want.sd(); !(math.Abs(z) < 0.2 && math.Abs(math.Log(ratio)) < 0.2) {
				t.Errorf("window %d: got %.4g ± %.3g, want %.4g ± %.3g", width, got.Mean, got.SD, want.mean(), want.sd())
			}
		}
		for j, want := range parameters {
			judge(s.Summary(j), want)
		}
		for k, name := range s.Levels[0].Names {
			judge(s.Levels[0].Summary(k), *effects[name])
		}
	}
}

// arriving returns rows whose levels come one after another, each for a few rows or for hundreds. The intercept
// rises by a step at a row.
func arriving(n int, y response, step float64, at int) (g grouped) {
	rng, level, effect, left := newRand(), 0, 0.0, 0
	for i := range n {
		if left--; left <= 0 {
			level, effect, left = level+1, rng.NormFloat64(), int(math.Exp(6*rng.Float64()))
		}
		eta := effect
		if i >= at {
			eta += step
		}
		g.levels, g.targets = append(g.levels, level), append(g.targets, y(rng, eta))
	}
	return g
}

func pooledLosses() map[string]struct {
	cfg particles.Config
	y   response
} {
	skewed := func(rng *rand.Rand, eta float64) float64 { return eta + math.Exp(rng.NormFloat64())/4 }
	return map[string]struct {
		cfg particles.Config
		y   response
	}{
		"linear":   {withTerms(config(loss.Linear(0), 0, wide, prior.HalfCauchy(1)), halfNormal), noisy},
		"quantile": {withTerms(config(loss.Quantile(0, 0.9), 0, wide), halfNormal), skewed},
		"counts":   {withTerms(config(loss.PoissonRegression(0), 0, wide), halfNormal), count},
		"labels":   {withTerms(config(loss.Logistic(0), 0, wide), halfNormal), label},
	}
}

func TestNewLevelsAreNeitherSurprisesNorChanges(t *testing.T) {
	const n, limit = 20_000, 0.005
	for name, c := range pooledLosses() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.cfg.AutoWindow, c.cfg.Surprise, c.cfg.Particles = true, 1, 64
			post := start(t, c.cfg)
			observe(t, post, arriving(n, c.y, 0, n).rows())
			var surprises, inside float64
			for _, notice := range post.Notices() {
				if s := notice.Score; s == nil {
					t.Errorf("a change was found: %+v", notice.Change)
				} else if s.Surprise < limit {
					surprises++
				} else if s.Q05 <= s.Target && s.Target <= s.Q95 {
					inside++
				}
			}
			if surprises > 2*limit*n || name != "labels" && (surprises < limit*n/2 || inside < 0.88*n || inside > 0.95*n) {
				t.Errorf("%v of the rows were surprises at %v, and %v lay in their intervals", surprises/n, limit, inside/n)
			}
		})
	}
}

func TestAPooledAutomaticWindowKeepsTheRowsSinceTheChange(t *testing.T) {
	const n, at = 12_000, 9000
	for name, c := range pooledLosses() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.cfg.AutoWindow, c.cfg.Particles = true, 256
			g, effects := groups(n, 30, 3, 1, c.y, func(s float64) float64 { return math.Floor(s * n / at) })
			s := problem{c.cfg, g.rows()}.sample(t)
			if s.Change.Count != 1 || math.Abs(float64(s.Change.Row-at)) > 200 || s.Weight != float64(n-s.Change.Row+1) {
				t.Fatalf("the change is %+v, and the weight %v", s.Change, s.Weight)
			}
			want := 1 + effects[0]
			if name == "quantile" {
				want += math.Exp(1.2816) / 4
			}
			effect, _ := s.Effect(0, "0")
			if got := particles.Summarize(effect, s.Weights).Mean + s.Summary(0).Mean; math.Abs(got-want) > 0.4 {
				t.Errorf("the busiest level's η is %v, want %v", got, want)
			}
		})
	}
}

func TestPooledNoticesAndWindowsDependOnlyOnTheRows(t *testing.T) {
	for _, window := range []float64{0, 700} {
		t.Run(strconv.Itoa(int(window)), func(t *testing.T) {
			t.Parallel()
			cfg := pooledLosses()["linear"].cfg
			cfg.AutoWindow, cfg.Window, cfg.Surprise, cfg.Particles, cfg.Timed = window == 0, window, 0.01, 64, true
			g, _ := groups(11_000, 200, 3, 1, noisy, func(s float64) float64 { return 3 * math.Floor(3*s) })
			var rows []float64
			for i, row := range slices.Collect(slices.Chunk(g.rows(), groupedWidth)) {
				rows = append(append(rows, row...), float64(i-i%97/96*3000)) // A few are late.
			}
			run := func(interrupt bool) (notices []string, last *particles.Snapshot) {
				cfg.History = newFaultyStore(t)
				post, rng := start(t, cfg), newRand()
				for rest, step := rows, 0; len(rest) > 0; step++ {
					n, ctx := len(rest), t.Context()
					if interrupt {
						limited := &countdown{Context: ctx}
						limited.left.Store(rng.Int64N(60))
						n, ctx = min(n, (groupedWidth+1)*rng.IntN(1<<rng.IntN(11))), limited
					}
					taken, err := post.Observe(ctx, rest[:n])
					if err != nil && !errors.Is(err, context.Canceled) {
						t.Fatal(err)
					}
					for _, notice := range post.Notices() {
						notices = append(notices, fmt.Sprint(notice.N, notice.Change, notice.Score))
					}
					if rest = rest[taken*(groupedWidth+1):]; step%8 == 0 {
						snapshot(t, post)
					} else {
						post = restore(t, save(t, post), cfg)
					}
				}
				return notices, snapshot(t, post)
			}
			want, wantLast := run(false)
			got, last := run(true)
			if len(want) < 50 || !slices.Equal(got, want) || last.Change != wantLast.Change || window == 0 && last.Change.Count != 2 {
				t.Errorf("%d notices and %d differ, or the changes: %+v and %+v", len(got), len(want), last.Change, wantLast.Change)
			}
			requireSameLevels(t, last, wantLast)
		})
	}
}

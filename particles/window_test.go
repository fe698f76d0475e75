package particles_test

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"

	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// lateStamped dates values ten to a second. A tenth are up to two minutes late, and one in fifty by days.
func lateStamped(values []float64) (rows []float64) {
	rng := newRand()
	for i, v := range values {
		time := 1.7e9 + float64(i)/10
		if u := rng.Float64(); i > 20 && u < 0.02 {
			v, time = v+50, time-3e5
		} else if i > 20 && u < 0.12 {
			time -= 120 * rng.Float64()
		}
		rows = append(rows, v, time)
	}
	return rows
}

// disordered also dates some rows, the first among them, two hours ahead.
func disordered(values []float64) []float64 {
	rows := lateStamped(values)
	for i := 0; i < len(values); i += 128 {
		rows[2*max(i-1, 0)+1] += 7200
	}
	return rows
}

func windowed(cfg particles.Config, width float64, timed bool) particles.Config {
	cfg.Window, cfg.Timed = width, timed
	return cfg
}

func TestWindowsAndLateRowsMatchTheExactPosterior(t *testing.T) {
	median, sd := config(loss.Quantile(0, 0.5), 1, wide), prior.HalfCauchy(1)
	fading := func(cfg particles.Config) particles.Config { cfg.HalfLife, cfg.Timed = 40, true; return cfg }
	for name, p := range map[string]problem{
		"quantile, exact":  {windowed(median, 50, false), regression(2000, 0, noisy, seasonal)},
		"quantile, timed":  {windowed(median, 200, true), lateStamped(regression(12_000, 0, noisy, seasonal))},
		"after a silence":  {windowed(median, 100, true), stamped(regression(6000, 0, noisy, seasonal))},
		"logistic":         {windowed(config(loss.Logistic(2), 1, priors(wide, 3)...), 3000, false), regression(12_000, 2, label, levelShift)},
		"student":          {windowed(config(loss.Student(0, 4), 1, wide, sd), 1000, false), regression(4000, 0, heavyTailed, levelShift)},
		"bernoulli":        {windowed(config(loss.Bernoulli(), 1, prior.Beta(1, 1)), 5000, false), regression(20_000, 0, label, seasonal)},
		"normal, timed":    {windowed(config(loss.Normal(), 0, wide, sd), 200, true), lateStamped(regression(12_000, 0, noisy, seasonal))},
		"quantile, fading": {fading(median), lateStamped(regression(12_000, 0, noisy, seasonal))},
		"normal, fading":   {fading(config(loss.Normal(), 0, wide, sd)), lateStamped(regression(12_000, 0, noisy, seasonal))},
	} {
		t.Run(name, func(t *testing.T) {
			p.follow(t, 5, func(p problem, s *particles.Snapshot) {
				rows := p.weightedRows()
				if p.Window > 0 && s.Weight != float64(rows.Len()) || s.N != int64(len(p.rows)/rows.Stride) {
					t.Errorf("n = %d with a weight of %v, want %d rows in the window", s.N, s.Weight, rows.Len())
				}
				p.Alpha = s.Alpha
				p.importance(t, s).require(t, s)
			})
		})
	}
}

func TestAFiniteSetForgetsTheRowsThatLeaveItsWindow(t *testing.T) {
	set := []particles.Hypothesis{{Theta: []float64{0.2}, Prior: 1}, {Theta: []float64{0.8}, Prior: 1}}
	rows := slices.Concat(slices.Repeat([]float64{0}, 9000), []float64{1, 1, 0})
	s := problem{particles.Config{Loss: loss.Bernoulli(), Hypotheses: set, Alpha: 1, Window: 3}, rows}.sample(t)
	if math.Abs(s.Weights[1]-0.8) > 1e-9 {
		t.Errorf("weights %v, want 0.2 and 0.8", s.Weights)
	}
}

func TestNoOneRowMovesTheClock(t *testing.T) {
	values := regression(3000, 0, noisy, levelShift)
	cfg := config(loss.Normal(), 1, wide, prior.HalfCauchy(1))
	fading := cfg
	fading.HalfLife, fading.Timed = 20, true
	for _, cfg := range []particles.Config{fading, windowed(cfg, 100, true)} {
		want, got := problem{cfg, lateStamped(values)}.sample(t), problem{cfg, disordered(values)}.sample(t)
		if got.Clock != want.Clock || math.Abs(got.Weight/want.Weight-1) > 0.01 {
			t.Errorf("clock %v and weight %v, want %v and %v", got.Clock, got.Weight, want.Clock, want.Weight)
		}
	}
}

func TestAWindowsMemoryLevelsOff(t *testing.T) {
	for _, cfg := range []particles.Config{config(loss.Quantile(0, 0.5), 0, wide), config(loss.Normal(), 0, wide, prior.HalfCauchy(1))} {
		post, rows, sizes := start(t, windowed(cfg, 6000, false)), normals(40_000, 0, 1), []int(nil)
		for range 5 {
			observe(t, post, rows)
			sizes = append(sizes, len(save(t, post))) // With the history.
		}
		if most := slices.Max(sizes); most > 450_000 {
			t.Errorf("saved sizes %v", sizes)
		}
	}
}

func TestAnAutomaticWindowKeepsTheRowsSinceTheChange(t *testing.T) {
	squares, _, _ := loss.Expr("(y - m)^2", []string{"m"})
	rows := slices.Concat(normals(10_000, 0, 1), normals(700, 5, 3))
	for name, cfg := range map[string]particles.Config{
		"quantile": config(loss.Quantile(0, 0.9), 0, wide), "normal": config(loss.Normal(), 0, wide, prior.HalfCauchy(1)), "expr": config(squares, 0, wide),
	} {
		t.Run(name, func(t *testing.T) {
			if s := (problem{cfg, rows}).sample(t); s.Change.Count != 1 || !slices.Contains(s.Flags, particles.Changed) {
				t.Errorf("without a window: %+v, flags %v", s.Change, s.Flags)
			}
			auto := cfg
			auto.AutoWindow = true
			for _, n := range []int{10_100, 10_700} { // In the open block, and after it.
				s := problem{auto, rows[:n]}.sample(t)
				if s.Change.Count != 1 || s.Change.Row <= 10_000 || s.Change.Row > 10_016 || slices.Contains(s.Flags, particles.Changed) {
					t.Fatalf("%+v, flags %v", s.Change, s.Flags)
				}
				since := problem{cfg, rows[s.Change.Row-1 : n]}
				if fresh := since.sample(t); math.Abs(math.Log(s.Summary(0).SD/fresh.Summary(0).SD)) > 0.3 {
					t.Errorf("n = %d: sd %v, and %v on those rows alone", n, s.Summary(0).SD, fresh.Summary(0).SD)
				}
				since.Alpha = s.Alpha
				since.importance(t, s).require(t, s)
			}
		})
	}
}

func TestAnAutomaticWindowKeepsRecurringStalls(t *testing.T) {
	cfg := config(loss.Quantile(0, 0.99), 0, wide)
	cfg.AutoWindow = true
	rows := normals(20_000, 0, 1)
	for i := range rows {
		if i%1200 < 30 { // One row in 40, so the p99 lies among them.
			rows[i] += 10
		}
	}
	want := slices.Sorted(slices.Values(rows))[len(rows)*99/100]
	if s := (problem{cfg, rows}).sample(t); math.Abs(s.Summary(0).Q50-want) > 0.5 {
		t.Errorf("the p99 is %+v, want %v; %+v", s.Summary(0), want, s.Change)
	}
}

func TestChangedClearsWhenTheOldRowsHaveFaded(t *testing.T) {
	cfg := config(loss.Normal(), 1, wide, prior.HalfCauchy(1))
	fading := cfg
	fading.HalfLife = 200
	for _, cfg := range []particles.Config{fading, windowed(cfg, 1400, false)} {
		var raised []bool
		problem{cfg, slices.Concat(normals(2000, 0, 1), normals(2000, 3, 1))}.follow(t, 4, func(_ problem, s *particles.Snapshot) {
			raised = append(raised, slices.Contains(s.Flags, particles.Changed))
		})
		if !slices.Equal(raised, []bool{false, false, true, false}) {
			t.Errorf("raised at each 1,000 rows: %v", raised)
		}
	}
}

// notices returns all that a posterior gives, as text, when it is fed in lots of these sizes and restored between them.
func notices(t *testing.T, p problem, lot func() int) (all []string) {
	post, width := start(t, p.Config), p.weightedRows().Stride
	for done := 0; done < len(p.rows); {
		end := min(len(p.rows), done+width*lot())
		observe(t, post, p.rows[done:end])
		for _, n := range post.Notices() {
			if int64(done/width+n.Index+1) != n.N {
				t.Fatalf("a notice of row %d has n = %d", done/width+n.Index+1, n.N)
			}
			all = append(all, fmt.Sprint(n.N, n.Change, n.Score))
		}
		post, done = restore(t, save(t, post), p.Config), end
	}
	return all
}

func TestNoticesDependOnTheRowsAlone(t *testing.T) {
	for _, name := range []string{"auto", "folded"} {
		p, rng := everyKind(9000)[name], newRand()
		p.Surprise = 1
		whole := notices(t, p, func() int { return 9000 })
		if parts := notices(t, p, func() int { return 1 + rng.IntN(300) }); len(whole) < 8000 || !reflect.DeepEqual(parts, whole) {
			t.Errorf("%s: %d notices, and %d others in lots", name, len(whole), len(parts))
		}
	}
}

func TestScoresMeanWhatTheySay(t *testing.T) {
	const n = 60_000
	latencies := normals(n, 0, 0.6)
	for i, z := range latencies {
		latencies[i] = math.Exp(z)
	}
	busy := func(share float64) float64 { return 3 + seasonal(share)/4 }
	for name, p := range map[string]problem{
		"a p99":  {config(loss.Quantile(0, 0.99), 0, wide), latencies},
		"linear": {config(loss.Linear(2), 0, priors(wide, 3, prior.HalfCauchy(1))...), regression(n, 2, heavyTailed, seasonal)},
		"counts": {config(loss.PoissonRegression(1), 0, wide, wide), regression(n, 1, count, busy)},
	} {
		p.Surprise = 1
		post := start(t, p.Config)
		observe(t, post, p.rows)
		var below, above, rare, rarer float64
		tally := func(count *float64, holds bool) {
			if holds {
				*count++
			}
		}
		for _, notice := range post.Notices() {
			if s := notice.Score; s != nil {
				tally(&below, s.Target < s.Q05)
				tally(&above, s.Target > s.Q95)
				tally(&rare, s.Surprise < 0.01)
				tally(&rarer, s.Surprise < 0.0005)
			}
		}
		record := snapshot(t, post).Record
		t.Logf("%s: %v below, %v above, %v and %v surprises, %+v", name, below/n, above/n, rare/n, rarer/n, record)
		if math.Abs(below/n-0.05) > 0.005 || math.Abs(above/n-0.05) > 0.005 || math.Abs(rare/n-0.01) > 0.004 || rarer/n > 0.001 || rarer == 0 || math.Abs(record.Coverage-0.9) > 0.02 {
			t.Errorf("%s is miscalibrated", name)
		}
	}
}

func TestTheRecordedLossIsThatOfTheRecentRows(t *testing.T) {
	s := problem{config(loss.Normal(), 0, prior.Normal(0, 1e6), prior.HalfCauchy(1e6)), normals(5000, 3, 2)}.sample(t)
	if want := math.Log(2*math.Sqrt(2*math.Pi)) + 0.5; math.Abs(s.Record.Loss-want) > 0.08 {
		t.Errorf("a mean loss of %v, want %v", s.Record.Loss, want)
	}
}

// The slow rows are over 1% of all, and lie in the last five batches.
func TestAnOutageInTheLastBatchesIsNotTakenForNoise(t *testing.T) {
	rows := normals(50_550, math.Log(50), 0.6)
	for i, z := range rows {
		if rows[i] = math.Exp(z); i >= 50_000 {
			rows[i] *= 100
		}
	}
	if p99 := (problem{config(loss.Quantile(0, 0.99), 0, prior.Cauchy(0, 1000)), rows}).sample(t).Summary(0); p99.Q05 < 250 {
		t.Errorf("the p99 is %+v", p99)
	}
}

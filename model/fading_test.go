package model_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/gibbs/model"
)

func watchedMedian(change func(*model.Spec)) model.Spec {
	return with(model.Spec{
		Name: "m", Loss: "quantile", Target: "y", Particles: 256,
		Priors: map[string]string{"intercept": "cauchy(0, 100)"}, Watch: map[string]string{"high": "intercept > 50"},
	}, change)
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

// around returns n rows with standard normal noise about a level, and any other members.
func around(level float64, n int, members string) string {
	var rows strings.Builder
	for rng := rand.New(rand.NewPCG(uint64(level), 1)); n > 0; n-- {
		fmt.Fprintf(&rows, `{"y":%v%s}`+"\n", level+rng.NormFloat64(), members)
	}
	return rows.String()
}

func TestRowsDatedAfterTheirMessageDoNotStopForgetting(t *testing.T) {
	r, then := start(t, watchedMedian(func(s *model.Spec) { s.HalfLife, s.Time = time.Minute, "t" })), time.Now().Add(-20*time.Minute)
	dated := func(at time.Time) string { return fmt.Sprint(`,"t":`, at.Unix()) }
	r.sendAt(then, "", around(100, 500, dated(then))+around(100, 5, dated(then.Add(2*time.Hour))))
	r.sendAt(time.Now(), "", around(500, 100, dated(time.Now()))+around(7, 300, dated(then.Add(-72*time.Hour))))
	r.flush()
	near(t, "the median", r.Answers()[0].Parameters[0].Q50, 500, 0.5)
	equal(t, r.Answers()[0].N, 905)
}

func TestASilentKeyIsStaleAndExportsNoWatch(t *testing.T) {
	for _, fade := range []func(*model.Spec){func(s *model.Spec) { s.HalfLife = time.Minute }, func(s *model.Spec) { s.Window = 10 * time.Minute }} {
		r := start(t, watchedMedian(fade))
		stale := func() (keys []string) {
			r.flush()
			state := r.States()[0]
			for _, k := range state.Keys {
				if slices.Contains(k.Flags, "stale") {
					keys = append(keys, k.Key)
					equal(t, len(k.Watch), 0)
				}
			}
			equal(t, state.KeysHolding["high"], 2-len(keys))
			return keys
		}
		r.sendAt(time.Now().Add(-11*time.Minute), "silent", around(100, 50, ""))
		r.sendAt(time.Now().Add(-5*time.Minute), "slow", around(100, 50, ""))
		equal(t, strings.Join(stale(), " "), "silent")
		r.sendAt(time.Now(), "silent", around(100, 50, ""))
		equal(t, len(stale()), 0)
	}
}

func TestAFilesKeyIsStaleAgainstTheLatestKey(t *testing.T) {
	r := start(t, watchedMedian(func(s *model.Spec) { s.Window, s.Time, s.Key = time.Minute, "t", []string{"k"} }))
	r.read(around(1, 9, `,"k":"a","t":1000`) + around(1, 9, `,"k":"b","t":1100`) + around(1, 1, `,"k":"b","t":9000`))
	r.flush()
	for _, answer := range r.Answers() {
		equal(t, slices.Contains(answer.Flags, "stale"), answer.Key == "a")
	}
}

func TestALongGoodRecordDoesNotDullReferenceBeaten(t *testing.T) {
	beaten := func(after string) bool {
		r := start(t, watchedMedian(func(s *model.Spec) { s.Monitor.Reference = map[string]float64{"intercept": 100} }))
		r.read(around(100, 200_000, "") + after)
		r.flush()
		equal(t, r.Answers()[0].Change.Count, 1)
		return slices.Contains(r.Answers()[0].Flags, "reference_beaten")
	}
	var wider strings.Builder
	for rng := rand.New(rand.NewPCG(5, 5)); wider.Len() < 200_000; {
		fmt.Fprintf(&wider, `{"y":%v}`+"\n", 100+3*rng.NormFloat64())
	}
	equal(t, beaten(around(101, 1000, "")), true)
	equal(t, beaten(wider.String()), false) // The median is where it was.
}

func TestPredictGivesTheNextRowAndItsSurprise(t *testing.T) {
	r := start(t, model.Spec{Name: "m", Loss: "linear", Target: "y", Features: []string{"x"}, Priors: map[string]string{"*": "normal(0, 100)", "sd": "halfnormal(9)"}})
	var rows strings.Builder
	for rng, n := rand.New(rand.NewPCG(1, 1)), 0; n < 3000; n++ {
		x := rng.NormFloat64()
		fmt.Fprintf(&rows, `{"x":%v,"y":%v}`+"\n", x, 2*x+rng.NormFloat64())
	}
	r.read(rows.String())
	r.flush()
	answer := ask[model.Prediction](t, r, "predict", `[{"x":1}, {"x":1,"y":3.96}, {"x":1,"y":9}, {"x":200}]`)
	plain, far := answer.Rows[0], answer.Rows[3]
	near(t, "q05", *plain.Next.Q05, 2-1.645, 0.5)
	near(t, "q95", *plain.Next.Q95, 2+1.645, 0.5)
	equal(t, plain.Surprise == nil, true)
	near(t, "the surprise of 1.96 sds", *answer.Rows[1].Surprise, 0.05, 0.025)
	near(t, "the surprise of 7 sds", *answer.Rows[2].Surprise, 0, 1e-4)
	near(t, "half the width, far from the rows", (*far.Next.Q95-*far.Next.Q05)/2, 1.645*math.Hypot(1, far.Fitted.SD), 0.5)
}

func TestSettingsThatDoNotGoTogetherAreRefusedByName(t *testing.T) {
	for want, change := range map[string]func(*model.Spec){
		"window: set together with half_life": func(s *model.Spec) { s.AutoWindow, s.HalfLifeRows = true, 9 },
		"surprise: 2 is not between":          func(s *model.Spec) { s.Surprise = 2 },
		"surprise: the hinge loss gives no":   func(s *model.Spec) { s.Surprise, s.Loss = 0.01, "hinge" },
	} {
		if err := watchedMedian(change).Check(); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCrashesChangeNoWindowOrChange(t *testing.T) {
	spec := watchedMedian(func(s *model.Spec) { s.AutoWindow, s.Time, s.KeyTTL = true, "t", time.Hour })
	var messages []string
	for i := range 40 { // The level moves, a row is dated far ahead, and a gap starts the key again.
		at := 1000 + i + 9000*min(i/10, 1)
		messages = append(messages, around(float64(100*(i/16)+i%3), 1, fmt.Sprint(`,"t":`, at+99999*(i%7/6))), around(float64(100*(i/16)), 300+i, fmt.Sprint(`,"t":`, at)))
	}
	steady, d := start(t, spec), newDisk()
	for _, message := range messages {
		steady.send("", message)
		r := start(t, spec, d.option())
		r.send("", message)
		d.begin(r)()
		r.send("", around(-50, 200, `,"t":500000`)) // The crash loses these.
		must(t, r.Close())
	}
	same(t, start(t, spec, d.option()).results(), steady.results())
	equal(t, steady.Answers()[0].Change.Count, 2)
}

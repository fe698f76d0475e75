package particles_test

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// names returns each event as "kind cause".
func names(events []particles.Event) (all []string) {
	for _, e := range events {
		all = append(all, string(e.Kind)+" "+string(e.Cause))
	}
	return all
}

func TestEventsNameTheirCause(t *testing.T) {
	median, rippled := config(loss.Quantile(0, 0.5), 1, tempered(wide)), formula(t, "(y - a)^2/2 + sin(a)/100", "a")
	upperBound, sd := formula(t, "y < a ? log(a) : 1/0", "a"), prior.HalfCauchy(1)
	shift := func(before, after int, to float64) []float64 {
		return append(normals(before, 0, 1), normals(after, to, 1)...)
	}
	tied := slices.Repeat([]float64{3}, 20)
	for name, c := range map[string]struct {
		problem
		want []string
	}{
		"a long way":            {problem{config(rippled, 1, wide), shift(100, 20, 1000)}, []string{"restart too_far"}},
		"a row above the cloud": {problem{config(upperBound, 1, prior.LogNormal(2, 2)), append(normals(100, 5, 0.01), 20)}, []string{"restart degenerate"}},
		"a row above the prior": {problem{config(formula(t, "y < a ? 0 : 1/0", "a"), 1, prior.LogNormal(0, 1)), []float64{1, 10}}, []string{"failure degenerate"}},
		"a stubborn prior":      {problem{config(loss.Student(0, 1e9), 1000, prior.Normal(0, 0.01), prior.LogNormal(0, 1e-5)), normals(2, 1000, 1)}, []string{"failure too_far"}},
		"too thin for float64":  {problem{config(loss.Normal(), 1, prior.Cauchy(0, 1e9), sd), normals(16, 1e9, 1e-5)}, []string{"restart precision", "failure precision"}},
		"equal rows at first":   {problem{config(loss.Student(0, 4), 1, wide, sd), append(tied, normals(50, 0, 1)...)}, []string{"restart improper", "failure improper", "restart retry"}},
		"a long level shift":    {problem{median, shift(10_000, 12_000, 20)}, []string{"rebuild misfit", "restart moving", "rebuild restart"}},
		"a median in a gap":     {problem{median, shift(1000, 1000, 30)}, []string{"restart missed_tail"}},
		"a second mode":         {problem{config(formula(t, "log1p((y - a)^2)", "a"), 1, wide), shift(500, 700, 20)}, []string{"restart other_mode"}},
		"a half-life":           {problem{fading(median, 100, false), normals(2000, 0, 1)}, []string{"rebuild forgetting"}},
		"a long silence":        {problem{fading(median, 10, true), append(make([]float64, 2*16), 1, 1000, 1, 1000)}, []string{"restart faded"}},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			missing := func(want string) bool { return !slices.Contains(got, want) }
			// Whether moves or a restart mend a cloud is partly chance, so a cause has several runs in which to show.
			for c.Particles, c.Seed = 256, 0; slices.ContainsFunc(c.want, missing); c.Seed++ {
				if c.Seed == 30 {
					t.Fatalf("got %q, want %q", slices.Compact(slices.Sorted(slices.Values(got))), c.want)
				}
				post := start(t, c.Config)
				if _, err := post.Observe(t.Context(), c.rows); err != nil && !errors.Is(err, particles.ErrImpossible) {
					t.Fatal(err)
				}
				snapshot(t, post)
				got = append(got, names(post.TakeEvents())...)
			}
			for _, event := range got {
				if !slices.Contains(names(particles.PossibleEvents()), event) {
					t.Errorf("%q is not listed as possible", event)
				}
			}
		})
	}
}

func fading(cfg particles.Config, halfLife float64, timed bool) particles.Config {
	cfg.HalfLife, cfg.Timed = halfLife, timed
	return cfg
}

func TestASteadyStreamIsRebuiltAndNeverRestarted(t *testing.T) {
	post := start(t, config(loss.Quantile(0, 0.5), 1, wide))
	observe(t, post, normals(5000, 0, 1))
	events := post.TakeEvents()
	if !slices.Contains(names(events), "rebuild growth") || slices.ContainsFunc(events, func(e particles.Event) bool { return e.Kind != particles.Rebuild }) {
		t.Errorf("got %v", events)
	}
	if again := post.TakeEvents(); len(again) > 0 {
		t.Errorf("%v were given twice", again)
	}
}

func TestEachSnapshotsFailureIsCountedAndNoneIsSaved(t *testing.T) {
	cfg := config(loss.Normal(), 1, wide, prior.HalfCauchy(1))
	post := start(t, cfg)
	observe(t, post, slices.Repeat([]float64{3}, 5)) // The first block is still open.
	for range 3 {
		snapshot(t, post)
	}
	if events := restore(t, save(t, post), cfg).TakeEvents(); len(events) > 0 {
		t.Errorf("restored %v", events)
	}
	if got, want := post.TakeEvents(), []particles.Event{{Kind: particles.Failure, Cause: "improper", Count: 3}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTheManualExplainsEveryCause(t *testing.T) {
	manual, err := os.ReadFile("../docs/sampler.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range particles.PossibleEvents() {
		if !strings.Contains(string(manual), "| `"+string(e.Cause)+"` |") {
			t.Errorf("no row explains %s", e.Cause)
		}
	}
}

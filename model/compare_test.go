package model_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"example.com/gibbs/model"
)

// canary compares releases within each route. The route comes last, and both hold dots.
func canary() model.Spec {
	return with(rate(), func(s *model.Spec) {
		s.Key, s.Trials, s.Particles = []string{"release", "route"}, "of", 256
		s.Compare = &model.CompareSpec{Within: []string{"route"}, Baseline: "1.0", Best: "min", Margin: 0.01}
	})
}

const canaryRows = `
{"route": "/a.html", "release": "1.0", "y": 1000,  "of": 100000}
{"route": "/a.html", "release": "1.1", "y": 3000,  "of": 100000}
{"route": "/a.html", "release": "1.2", "y": 1,     "of": 20}
{"route": "/b",      "release": "1.0", "y": 8000,  "of": 100000}
{"route": "/b",      "release": "1.1", "y": 8000,  "of": 100000}
{"route": "/c",      "release": "1.0", "y": 20000, "of": 100000}
{"route": "/c",      "release": "1.1", "y": 10000, "of": 100000}
{"route": "/d",      "release": "1.1", "y": 10,    "of": 100}`

var canaryVerdicts = map[string]model.Verdict{
	`1\.0./a.html`: "", `1\.1./a.html`: model.Worse, `1\.2./a.html`: model.Undecided,
	`1\.0./b`: "", `1\.1./b`: model.Same, `1\.0./c`: "", `1\.1./c`: model.Better, `1\.1./d`: "",
}

func verdicts(c model.Comparison) map[string]model.Verdict {
	all := map[string]model.Verdict{}
	for _, k := range c.Keys {
		all[k.Key] = k.Verdict
	}
	return all
}

func TestKeysAreComparedWithinTheirGroups(t *testing.T) {
	r := start(t, canary())
	r.send("", canaryRows)
	r.flush()
	all := ask[model.Comparison](t, r, "compare", "")
	same(t, verdicts(all), canaryVerdicts)
	best := map[string]float64{}
	for _, k := range all.Keys {
		best[k.Group] += float64(k.ProbabilityBest)
		if (k.Always != nil) != (k.Verdict != "" && k.Verdict != model.Undecided) {
			t.Errorf("%s is %q, with the interval %v", k.Key, k.Verdict, k.Always)
		}
		if k.Key == `1\.1./b` {
			near(t, "the lift of an unchanged canary", k.Lift.Q50, 0, 0.005)
		}
	}
	for _, group := range []string{"/a.html", "/b", "/c", "/d"} {
		near(t, "P(best), summed over "+group, best[group], 1, 1e-9)
	}

	for body, want := range map[string]string{
		`{"group": "/c"}`:                                       `/c: map[1\.0./c: 1\.1./c:better]`,
		`{"group_of": "9./c", "best": "max"}`:                   `/c: map[1\.0./c: 1\.1./c:worse]`,
		`{"group": "/c", "baseline": "1.1"}`:                    `/c: map[1\.0./c:worse 1\.1./c:]`,
		`{"group": "/c", "margin": 0.5}`:                        `/c: map[1\.0./c: 1\.1./c:same]`,
		`{"group": "/c", "baseline": ""}`:                       `/c: map[1\.0./c: 1\.1./c:]`,
		`{"keys": ["1\\.1./b", "1\\.1./c"], "baseline": "1.0"}`: `: map[1\.0./b: 1\.0./c: 1\.1./b:same 1\.1./c:better]`,
	} {
		if c := ask[model.Comparison](t, r, "compare", body); fmt.Sprint(c.Group, ": ", verdicts(c)) != want {
			t.Errorf("%s: got %s: %v", body, c.Group, verdicts(c))
		}
	}
	for query, want := range map[string]string{
		"group=/z": "no key in the group /z", "group=/d&baseline=1.0": `no key "1.0"`, "margin=0": "want a positive number", "group=a&group_of=b": "not both",
	} {
		if _, err := try(t.Context(), r, "compare?"+query, ""); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v", query, err)
		}
	}

	paged, sizes := map[string]model.Verdict{}, ""
	for query := "compare?limit=4"; query != ""; {
		page := ask[model.Comparison](t, r, query, "")
		maps.Copy(paged, verdicts(page))
		if sizes, query = sizes+fmt.Sprint(len(page.Keys), "/", page.Total, " "), ""; page.Next != nil {
			query = "compare?limit=4&after=" + *page.Next
		}
	}
	if same(t, paged, canaryVerdicts); sizes != "3/8 4/8 1/8 " {
		t.Errorf("the pages hold %s", sizes)
	}
}

func TestGroupsSpanPartitions(t *testing.T) {
	spec := with(canary(), func(s *model.Spec) { s.Partitions = 3 })
	whole, parts := start(t, spec), startCluster(t, spec)
	for _, r := range append([]*rig{whole}, *parts...) {
		r.send("", canaryRows)
		r.flush()
	}
	for _, query := range []string{"compare", "compare?group=/a.html", `compare?key=1\.1./b&baseline=1.0`, "compare?limit=2&after=/b", `draws?key=1\.1./b&seed=1`} {
		got, err := try(t.Context(), parts, query, "")
		must(t, err)
		if want, _ := try(t.Context(), whole, query, ""); string(got) != string(want) {
			t.Errorf("%s:\ngot  %s\nwant %s", query, got, want)
		}
	}
	exported := map[string]model.Verdict{}
	for _, r := range *parts {
		r.flush()
		for _, standing := range r.States()[0].Standings {
			exported[standing.Key] = standing.Verdict
		}
	}
	same(t, exported, canaryVerdicts)
}

func TestAModelThatForgetsSaysThatItsVerdictsArePointwise(t *testing.T) {
	for halfLife, want := range map[float64]bool{0: false, 1e6: true} {
		r := start(t, with(canary(), func(s *model.Spec) { s.HalfLifeRows = halfLife }))
		if got := ask[model.Comparison](t, r, "compare", "").Pointwise; got != want {
			t.Errorf("with a half-life of %v, pointwise is %v", halfLife, got)
		}
	}
}

func TestAKeyThatIsWorseHasMetricsAmongTooMany(t *testing.T) {
	r := start(t, with(canary(), func(s *model.Spec) { s.MaxExportedKeys = 1 }))
	r.send("", canaryRows)
	r.flush()
	if state := r.States()[0]; len(state.Standings) != 1 || state.Standings[0].Verdict != model.Worse || state.Keys[0].Key != state.Standings[0].Key {
		t.Errorf("standings = %+v", state.Standings)
	}
}

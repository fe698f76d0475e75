package model_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"example.com/gibbs/model"
	"example.com/gibbs/monitor"
	"example.com/gibbs/particles"
)

var arms = map[string]distuv.Beta{"a": {Alpha: 101, Beta: 901}, "b": {Alpha: 116, Beta: 886}, "c": {Alpha: 11, Beta: 91}}

func startArms(t *testing.T, spec model.Spec) *rig {
	r := start(t, spec)
	for key, law := range arms {
		r.send(key, outcomes(int(law.Alpha)-1, int(law.Beta)-1))
	}
	r.flush()
	return r
}

func TestCompareMatchesQuadrature(t *testing.T) {
	r := startArms(t, with(rate(), func(s *model.Spec) { s.Particles = 1 << 15 }))
	for best, sign := range map[string]float64{"max": 1, "min": -1} {
		beats := func(key string, x float64) float64 { // The density of key at x, times P(it beats the others).
			p := arms[key].Prob(x)
			for other, law := range arms {
				if other != key {
					p *= 0.5 + sign*(law.CDF(x)-0.5)
				}
			}
			return p
		}
		integral := func(f func(float64) float64) float64 { return quad.Fixed(f, 0, 0.5, 400, nil, 0) }
		meanBest := integral(func(x float64) float64 { return x * (beats("a", x) + beats("b", x) + beats("c", x)) })
		got := ask[model.Comparison](t, r, "compare?best="+best, "")
		for _, c := range got.Keys {
			near(t, c.Key+" P("+best+")", c.ProbabilityBest, integral(func(x float64) float64 { return beats(c.Key, x) }), 0.01)
			near(t, c.Key+" regret", c.ExpectedRegret, sign*(meanBest-arms[c.Key].Mean()), 4e-4)
		}
		if len(got.Keys) != 3 || got.Keys[0].ProbabilityBest < got.Keys[1].ProbabilityBest {
			t.Errorf("order: %+v", got.Keys)
		}
	}

	got := ask[model.Comparison](t, r, "compare?key=b&baseline=a", "").Keys
	lift, a, b := got[0].Lift, arms["a"], arms["b"]
	for level, q := range map[float64]float64{0.05: lift.Q05, 0.5: lift.Q50, 0.95: lift.Q95} {
		below := quad.Fixed(func(x float64) float64 { return a.Prob(x) * b.CDF(x*(1+q)) }, 0, 0.5, 400, nil, 0)
		near(t, "mass below a quantile of lift", below, level, 0.01)
	}
	near(t, "sd of the difference", got[0].Difference.SD, math.Hypot(a.StdDev(), b.StdDev()), 3e-4)
	if len(got) != 2 || got[1].Lift != nil {
		t.Errorf("keys = %+v", got)
	}
}

func TestTiedKeysShareTheirChance(t *testing.T) {
	spec := with(rate(), func(s *model.Spec) { s.Priors, s.Hypotheses = nil, hypotheses(0.25, 0.75) })
	r := start(t, spec)
	r.send("a", "1")      // P(0.75) = 3/4
	r.send("b", "[0, 1]") // P(0.75) = 1/2
	r.flush()
	best := ask[model.Comparison](t, r, "compare", "").Keys[0]
	near(t, "P(a is best)", best.ProbabilityBest, 3.0/8+0.5/2, 1e-9)
	near(t, "regret of a", best.ExpectedRegret, 0.5/8, 1e-9)
}

func TestWatchesDrawsAndDensitiesFollowThePosterior(t *testing.T) {
	r, law := startArms(t, with(rate(), func(s *model.Spec) { s.Watch = map[string]string{"high": "100*p > 12"} })), arms["c"]
	got := ask[model.Posterior](t, r, "posterior", `{"key": "c", "density": true}`)
	near(t, "watch", got.Watch["high"], law.Survival(0.12), 0.04)
	density, mass := got.Density["p"], 0.0
	for i, height := range density.Heights {
		width := float64(density.High-density.Low) / float64(len(density.Heights))
		mass += float64(height) * width
		near(t, "mass below a bin's edge", mass, law.CDF(float64(density.Low)+float64(i+1)*width), 0.04)
	}
	near(t, "mass of the histogram", mass, 1, 0.005)

	draws := func(query string) (values []float64) {
		for _, draw := range ask[model.Draws](t, r, query, "").Draws {
			values = append(values, draw["p"])
		}
		return values
	}
	mean, sd := stat.MeanStdDev(draws("draws?key=c&n=10000&seed=1"), nil)
	near(t, "mean of draws", mean, law.Mean(), 0.1*law.StdDev())
	near(t, "sd of draws", sd, law.StdDev(), 0.1*law.StdDev())
	near(t, "mean for a new arm", stat.Mean(draws("draws?key=new&n=10000&seed=1"), nil), 0.5, 0.03)
	if !slices.Equal(draws("draws?key=c&n=9&seed=0"), draws("draws?key=c&n=9&seed=0")) || slices.Equal(draws("draws?key=c&n=9"), draws("draws?key=c&n=9")) {
		t.Error("draws must repeat with a seed, and only then")
	}
}

func line() model.Spec {
	return model.Spec{
		Name: "line", Loss: "linear", Target: "y", Features: []string{"x", "eu"}, Alpha: 1,
		Derive: map[string]string{"eu": `region == "eu"`}, Priors: map[string]string{"*": "normal(0, 100)", "sd": "halfcauchy(5)"},
	}
}

func TestPredictMatchesLeastSquares(t *testing.T) {
	r, rng := start(t, line()), rand.New(rand.NewPCG(1, 1))
	var inEU []float64 // The design is balanced, so the fit at x = 0 in the EU is the mean of these.
	for i := range 1000 {
		x, eu := float64(2*(i%2)-1), i/2%2
		y := 1 + 2*x + 3*float64(eu) + rng.NormFloat64()
		if r.send("", fmt.Sprintf(`{"x": %v, "region": %q, "y": %v}`, x, []string{"us", "eu"}[eu], y)); eu == 1 {
			inEU = append(inEU, y)
		}
	}
	r.flush()
	sd := float64(r.Answers()[0].Parameters[3].Mean) / math.Sqrt(500)
	for _, body := range []string{`{"x": 0, "region": "eu"}`, `{"key": "", "row": {"x": "0", "region": "eu"}}`} {
		got := ask[model.Prediction](t, r, "predict", body).Fitted
		near(t, "fitted", got.Mean, stat.Mean(inEU, nil), 0.1*sd)
		near(t, "its interval", got.Q95-got.Q05, 3.29*sd, 0.3*sd)
	}
}

func TestAModelWithNoRowsAnswersWithItsPrior(t *testing.T) {
	r := start(t, rate())
	got := ask[model.Posterior](t, r, "posterior", "")
	near(t, "mean", got.Parameters[0].Mean, 0.5, 0.03)
	if got.N != 0 || len(r.Answers()) != 1 {
		t.Errorf("n = %d", got.N)
	}
	for _, query := range []string{"keys", "compare"} {
		if data, err := try(t.Context(), r, query, ""); !strings.Contains(string(data), `"keys":[],"total":0`) {
			t.Errorf("%s: %s, %v", query, data, err)
		}
	}
}

func TestTypedAnswersHoldAllOfTheirJSON(t *testing.T) {
	r := startArms(t, with(rate(), func(s *model.Spec) { s.KeyTTL, s.Compare = time.Hour, &model.CompareSpec{Baseline: "a"} }))
	for query, typed := range map[string]func() (any, error){
		"posterior?key=a&density=true": func() (any, error) {
			return model.Ask[model.Posterior](t.Context(), r.Set, model.Query{Key: "a", Density: true})
		},
		"draws?key=a&seed=1": func() (any, error) {
			return model.Ask[model.Draws](t.Context(), r.Set, model.Query{Key: "a", Seed: new(uint64(1))})
		},
		"predict?key=a": func() (any, error) { return model.Ask[model.Prediction](t.Context(), r.Set, model.Query{Key: "a"}) },
		"compare":       func() (any, error) { return model.Ask[model.Comparison](t.Context(), r.Set, model.Query{}) },
		"keys":          func() (any, error) { return model.Ask[model.KeyPage](t.Context(), r.Set, model.Query{}) },
		"model":         func() (any, error) { return model.Ask[model.Overview](t.Context(), r.Set, model.Query{}) },
	} {
		answer, err := typed()
		must(t, err)
		data, err := json.Marshal(answer)
		must(t, err)
		var got any
		must(t, json.Unmarshal(data, &got))
		if want := ask[any](t, r, query, ""); !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\ngot  %v\nwant %v", query, got, want)
		}
	}
	if _, err := model.Ask[int](t.Context(), r.Set, model.Query{}); err == nil {
		t.Error("a query was answered with an int")
	}
}

func TestBadQueriesSayWhy(t *testing.T) {
	r := start(t, line())
	r.send("a", `{"x": 1, "y": 1}`)
	for _, c := range []struct {
		query, body, want string
		status            int
	}{
		{"posterior?key=b", "", `no key "b"`, 404},
		{"posterior", "", "by key", 404},
		{"compare?parameter=x&key=a&key=b", "", `no key "b"`, 404},
		{"compare?parameter=x&baseline=b", "", `no key "b"`, 404},
		{"mean", "", "not a query", 400},
		{"posterior?kee=a", "", `no argument "kee"`, 400},
		{"posterior?key=a&key=b", "", "one value", 400},
		{"posterior?key=%ff", "", "UTF-8", 400},
		{"posterior", "[1]", "JSON object", 400},
		{"posterior", `{"key": {}}`, "must be text", 400},
		{"draws?n=0", "", "1 or more", 400},
		{"draws?n=10001", "", "limit is 10000", 400},
		{"draws?n=10000&key=a", "", "an answer holds", 400},
		{"draws", `{"seed": -1}`, "seed is", 400},
		{"keys?limit=1001", "", "1000", 400},
		{"keys?flagged=maybe", "", "true or false", 400},
		{"compare", "", "intercept, x, eu, sd", 400},
		{"compare?parameter=x&best=most", "", "neither max nor min", 400},
		{"predict?key=a", "", "an array of rows, with x, eu", 400},
		{"predict?key=a", `[{"x": 1, "eu": 0}, {"x": 2}]`, "row 2: region", 400},
		{"predict?key=a", `{"region": "eu"}`, "x: ", 400},
		{"predict?key=a", `{"x": `, "not valid JSON", 400},
	} {
		_, err := try(t.Context(), r, c.query, c.body)
		if err == nil || model.AsError(err).Status() != c.status || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %s: got %v, want %d with %q", c.query, c.body, err, c.status, c.want)
		}
	}
}

// A cluster is a model's partitions, which queries reach as JSON, as over a network.
type cluster []*rig

func startCluster(t *testing.T, spec model.Spec) *cluster {
	parts, ready := make(cluster, spec.Partitions), make(chan struct{})
	defer close(ready)
	for p := range parts {
		parts[p] = start(t, spec, model.WithPartition(p), model.WithPeers(func(ctx context.Context, p int, q model.Query) ([]byte, error) {
			<-ready
			return parts.ask(ctx, p, q)
		}))
	}
	return &parts
}

func (c *cluster) ask(ctx context.Context, partition int, q model.Query) ([]byte, error) {
	body, err := json.Marshal(q)
	if err != nil {
		return nil, err
	}
	return try(ctx, (*c)[partition], q.Kind, string(body))
}

func (c *cluster) Answer(ctx context.Context, q model.Query) ([]byte, error) {
	return (*c)[0].Description.Answer(ctx, q, c.ask)
}

func TestPartitionsAnswerAsOneModel(t *testing.T) {
	spec := with(rate(), func(s *model.Spec) {
		s.Key, s.Where, s.Particles, s.Partitions, s.Compare = []string{"k"}, "y != 5", 32, 2, &model.CompareSpec{Baseline: "k7"}
	})
	var data strings.Builder
	for i := range 450 { // More than a page of marginals in each partition.
		fmt.Fprintf(&data, `{"k": "k%d", "y": %d}`+"\n", i, i%2)
	}
	data.WriteString(`{"y": 5}` + "\n" + `{"y": 1}` + "\n" + `{"k": "k1", "y": 3}` + "\nnot JSON")
	whole, parts := start(t, spec), *startCluster(t, spec)
	results := map[string]string{}
	for _, r := range parts {
		r.send("", data.String())
		maps.Copy(results, r.results())
	}
	whole.send("", data.String())
	same(t, results, whole.results())

	for _, query := range []string{"compare", "compare?key=k1&key=k2&key=k3", "keys?limit=7&after=k2", "keys?contains=44", "model", "draws?key=k9&seed=1", "posterior", "compare?key=z"} {
		got, gotErr := try(t.Context(), &parts, query, "")
		want, wantErr := try(t.Context(), whole, query, "")
		if string(got) != string(want) || fmt.Sprint(gotErr) != fmt.Sprint(wantErr) {
			t.Errorf("%s:\ngot  %s %v\nwant %s %v", query, got, gotErr, want, wantErr)
		}
	}
	if o := ask[model.Overview](t, &parts, "model", ""); o.Keys != 450 || o.Filtered != 1 || o.Rejected != 3 || o.Spec.Check() != nil {
		t.Errorf("overview = %+v", o)
	}

	var listed []string
	for query := "keys?limit=75"; ; {
		page := ask[model.KeyPage](t, &parts, query, "")
		for _, entry := range page.Keys {
			listed = append(listed, entry.Key)
		}
		if page.Next == nil {
			break
		}
		query = "keys?limit=75&after=" + *page.Next
	}
	if !slices.Equal(listed, slices.Sorted(maps.Keys(results))) {
		t.Errorf("pages list %v", listed)
	}

	total := 0.0
	for _, r := range parts {
		r.flush()
		for _, standing := range r.States()[0].Standings {
			total += float64(standing.ProbabilityBest)
		}
	}
	near(t, "exported P(best), summed", total, 1, 1e-9)
}

func TestMetricsPassLintAndFavourBusyKeys(t *testing.T) {
	r := startArms(t, with(rate(), func(s *model.Spec) { s.MaxExportedKeys, s.Compare = 1, &model.CompareSpec{Baseline: "a"} }))
	r.sendAt(time.Now().Add(time.Hour), "b", "1")
	r.flush()
	if state := r.States()[0]; len(state.Keys) != 1 || state.Keys[0].Key != "b" || state.KeysLeftOut != 2 || state.Standings[0].Lift == nil {
		t.Errorf("state = %+v", state)
	}
	if problems, err := testutil.CollectAndLint(monitor.NewCollector(r)); err != nil || len(problems) > 0 {
		t.Error(problems, err)
	}
}

func FuzzQuery(f *testing.F) {
	f.Add("predict?key=a", `{"x": 1e308}`)
	f.Add("compare?parameter=x", `{"keys": ["a"], "baseline": "a", "limit": 2}`)
	f.Add("draws", `{"key": "b", "n": "3", "seed": null}`)
	r := start(f, with(line(), func(s *model.Spec) { s.Particles = 32 }))
	r.send("a", `{"x": 1, "y": 1}`)
	r.flush()
	f.Fuzz(func(t *testing.T, query, body string) {
		if data, err := try(t.Context(), r, query, body); err == nil && !json.Valid(data) {
			t.Errorf("the answer is not JSON: %s", data)
		}
	})
}

func hypotheses(values ...float64) (all []particles.Hypothesis) {
	for _, x := range values {
		all = append(all, particles.Hypothesis{Theta: []float64{x}, Prior: 1})
	}
	return all
}

func TestPredictTakesADerivedFeatureOrItsSources(t *testing.T) {
	r := start(t, with(median(), func(s *model.Spec) {
		s.Features, s.Derive = []string{"eu", "kb"}, map[string]string{"eu": `region == "eu"`, "kb": "kb / 1000"}
	}))
	at := func(row string) model.Summary { return ask[model.Prediction](t, r, "predict", row).Fitted }
	want := at(`{"region": "eu", "kb": 5}`)
	for _, row := range []string{`{"eu": true, "kb": 5}`, `{"region": "eu", "eu": 0, "kb": 5}`} {
		if got := at(row); got != want {
			t.Errorf("%s: got %v, want %v", row, got, want)
		}
	}
	if at(`{"eu": false, "kb": 5}`) == want {
		t.Error("eu has no effect")
	}
}

func TestAQueryWithNoArgumentsSaysSo(t *testing.T) {
	if _, err := model.ParseQuery(model.KindModel, nil, []byte(`{"key": "a"}`)); err == nil || !strings.HasSuffix(err.Error(), "it takes: none") {
		t.Errorf("got %v", err)
	}
}

// A query travels between updaters as JSON.
func TestAPredictionWithNoRowKeepsItsArgumentsAsJSON(t *testing.T) {
	sent := model.Query{Kind: model.KindPredict, Key: "a", Draw: true, Seed: new(uint64(3)), After: new("7")}
	body, err := json.Marshal(sent)
	must(t, err)
	if got, err := model.ParseQuery(sent.Kind, nil, body); err != nil || !reflect.DeepEqual(got, sent) {
		t.Errorf("%s was read as %+v, %v", body, got, err)
	}
}

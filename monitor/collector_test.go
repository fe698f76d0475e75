package monitor

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

type fixed []ModelState

func (f fixed) States() []ModelState { return f }

// median is the model of a median, with an automatic α if alpha is 0.
func median(alpha float64, reference ...float64) particles.Config {
	return particles.Config{Loss: loss.Quantile(0, 0.5), Priors: []prior.Prior{prior.Cauchy(0, 10)}, Alpha: alpha, Reference: reference}
}

// draws returns n values of a law.
func draws(n int, law func(*rand.Rand) float64) (values []float64) {
	rng := rand.New(rand.NewPCG(1, 7))
	for range n {
		values = append(values, law(rng))
	}
	return values
}

func coin(rng *rand.Rand) float64 { return float64(rng.IntN(2)) }

func stateOf(tb testing.TB, key string, cfg particles.Config, rows []float64, names ...string) *KeyState {
	must := func(err error) {
		if err != nil {
			tb.Fatal(err)
		}
	}
	post, err := particles.New(cfg)
	must(err)
	_, err = post.Observe(tb.Context(), rows)
	must(err)
	snap, err := post.Snapshot(tb.Context())
	must(err)
	mon, err := New(Config{})
	must(err)
	k := Describe(snap, names)
	k.Model, k.Key, k.Monitor, k.LastObservation = "m", key, new(mon.Assess(snap)), time.UnixMilli(1500).UTC()
	k.Change.Time = k.LastObservation
	return &k
}

func handlerOf(sources ...Source) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(NewCollector(sources...))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

func scrape(t *testing.T, want []string, sources ...Source) string {
	t.Helper()
	w := httptest.NewRecorder()
	handlerOf(sources...).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if w.Code != http.StatusOK {
		t.Fatalf("status %d: %s", w.Code, w.Body)
	}
	for _, line := range want {
		if !strings.Contains(w.Body.String(), "\n"+line+"\n") {
			t.Errorf("no line %s", line)
		}
	}
	return w.Body.String()
}

func TestEveryFamilyIsExportedAndPassesLint(t *testing.T) {
	k := stateOf(t, `a"b`, median(1, 0), draws(300, (*rand.Rand).NormFloat64), "intercept")
	k.Watch, k.Flags = map[string]Number{"slow": 0.25}, []string{InputGap}
	k.Terms = []Term{{Name: "carrier", Levels: 16, Busiest: []Level{{Name: `A"A`, Mean: 0.25}}}}
	source := fixed{{
		Name: "m", Observations: 100, Filtered: 3, Rejected: map[string]int64{"domain": 2}, Lag: 7, KeysLeftOut: 4,
		KeysHolding: map[string]int{"slow": 3}, KeysFlagged: map[string]int{InputGap: 5},
		Keys: []*KeyState{k}, Standings: []Standing{{Key: k.Key, ProbabilityBest: 0.75, ExpectedRegret: 0.5, Lift: &Lift{Q05: -1, Q50: 0, Q95: 1}, Group: "g", Always: &Interval{Low: 1, High: 2}, Verdict: "worse"}},
	}}
	const scope = `key="a\"b",model="m"`
	text := scrape(t, []string{
		`gibbs_observations_total{model="m",partition=""} 100`,
		`gibbs_rejected_total{model="m",partition="",reason="domain"} 2`,
		`gibbs_keys_left_out{model="m"} 4`,
		`gibbs_difference_bound{` + scope + `,side="high"} 2`,
		`gibbs_verdict{group="g",` + scope + `,verdict="worse"} 1`,
		`gibbs_verdict{group="g",` + scope + `,verdict="better"} 0`,
		`gibbs_keys_holding{model="m",watch="slow"} 3`,
		`gibbs_keys_flagged{flag="input_gap",model="m"} 5`,
		`gibbs_keys_flagged{flag="failed",model="m"} 0`,
		`gibbs_probability{` + scope + `,watch="slow"} 0.25`,
		`gibbs_lift_quantile{` + scope + `,q="0.05"} -1`,
		`gibbs_flag{flag="input_gap",` + scope + `} 1`,
		`gibbs_flag{flag="failed",` + scope + `} 0`,
		`gibbs_sampler_mode{key="a\"b",mode="exact",model="m"} 1`,
		`gibbs_levels{` + scope + `,term="carrier"} 16`,
		`gibbs_posterior_mean{` + scope + `,parameter="carrier[\"A\\\"A\"]"} 0.25`,
		`gibbs_last_observation_timestamp_seconds{` + scope + `} 1.5`,
		`gibbs_bound_certified{bound="exponential",` + scope + `} 1`,
		`gibbs_bound_certified{bound="prior_factor",` + scope + `} 0`,
		fmt.Sprintf(`gibbs_posterior_quantile{%s,parameter="intercept",q="0.95"} %v`, scope, k.Parameters[0].Q95),
		fmt.Sprintf(`gibbs_bound{bound="radius",%s} %v`, scope, k.Monitor.Bounds[Radius].Value),
		fmt.Sprintf(`gibbs_posterior_mass_outside{epsilon="0.001",%s} %v`, scope, k.Monitor.Balls[2].MassOutside),
		fmt.Sprintf(`gibbs_posterior_mass_outside_log_bound{bound="exponential",epsilon="1e-05",%s} %v`, scope, k.Monitor.Balls[4].LogMassBound),
	}, source)
	if got := strings.Count(text, "# TYPE"); got != len(families) {
		t.Errorf("%d families, want %d", got, len(families))
	}
	if problems, err := testutil.CollectAndLint(NewCollector(source)); err != nil || len(problems) > 0 {
		t.Errorf("lint: %v, %v", problems, err)
	}
}

func TestUndefinedValuesAreLeftOut(t *testing.T) {
	k := stateOf(t, "", median(0), nil, "intercept")
	k.LogZ = Number(math.Inf(-1))
	text := scrape(t, []string{`gibbs_posterior_observations{key="",model="m"} 0`}, fixed{{Name: "m", Keys: []*KeyState{k, {Key: "bare"}}}})
	for _, absent := range []string{"NaN", "Inf", `key="",model="m",of="reference"`, "gibbs_divergence_mean", `gibbs_log_evidence{key=""`} {
		if strings.Contains(text, absent) {
			t.Errorf("the scrape holds %s", absent)
		}
	}
}

func TestPartitionsAreMerged(t *testing.T) {
	part := func(lag int64, keys ...*KeyState) fixed {
		return fixed{{Name: "m", Observations: 5, Rejected: map[string]int64{"json": 1}, Lag: lag, Staleness: time.Duration(lag) * time.Second / 2, Keys: keys, Standings: []Standing{{Key: "a"}}}}
	}
	sources := []Source{part(9, &KeyState{Key: "b"}, &KeyState{Key: "a"}), part(2, &KeyState{Key: "a"})}
	for range 2 { // Merging must leave the sources as they were.
		scrape(t, []string{
			`gibbs_observations_total{model="m",partition=""} 10`, `gibbs_rejected_total{model="m",partition="",reason="json"} 2`,
			`gibbs_lag_messages{model="m"} 9`, `gibbs_staleness_seconds{model="m"} 4.5`, `gibbs_keys_exported{model="m"} 2`,
		}, sources...)
	}
}

// A sum over partitions would fall when one leaves, and leap when one arrives.
func TestEachPartitionHasRowCountersOfItsOwn(t *testing.T) {
	text := scrape(t, []string{
		`gibbs_observations_total{model="m",partition="0"} 5`, `gibbs_observations_total{model="m",partition="1"} 7`,
		`gibbs_keys_holding{model="m",watch="slow"} 3`,
	}, fixed{
		{Name: "m", Partition: "0", Observations: 5, KeysHolding: map[string]int{"slow": 1}},
		{Name: "m", Partition: "1", Observations: 7},
		{Name: "m", Partition: "2", Observations: 9, KeysHolding: map[string]int{"slow": 2}, Replaying: true},
	})
	if strings.Contains(text, `partition="2"`) {
		t.Error("a partition that is replaying exports its row counters")
	}
}

func TestAStateSurvivesJSON(t *testing.T) {
	cfg := particles.Config{Loss: loss.Logistic(2), Priors: slices.Repeat([]prior.Prior{prior.Normal(0, 1)}, 3), Alpha: 1}
	k := stateOf(t, "<eu>", cfg, draws(300, coin), "intercept", `z"`, "a")
	first, err := json.Marshal(k)
	if err != nil {
		t.Fatal(err)
	}
	var back KeyState
	if err := json.Unmarshal(first, &back); err != nil {
		t.Fatal(err)
	}
	if again, _ := json.Marshal(back); string(again) != string(first) {
		t.Errorf("read back as\n%s\nwant\n%s", again, first)
	}
	if back.Parameters[1] != k.Parameters[1] || back.CumulativeLoss.Reference.Defined() {
		t.Errorf("read back as %+v", back)
	}
	for _, want := range []string{`"flags":[]`, `"parameters":{"intercept":{"mean":`, `"balls":[{"epsilon":0.1,"mass_outside":`, `"radius":{"value":`} {
		if !strings.Contains(string(first), want) {
			t.Errorf("no %s in %s", want, first)
		}
	}
}

func BenchmarkScrape(b *testing.B) {
	rate := particles.Config{Loss: loss.Bernoulli(), Priors: []prior.Prior{prior.Beta(1, 1)}}
	for name, state := range map[string]*KeyState{
		"quantile":  stateOf(b, "", median(0), draws(1000, (*rand.Rand).NormFloat64), "intercept"),
		"bernoulli": stateOf(b, "", rate, draws(1000, coin), "p"),
	} {
		for _, keys := range []int{10, 1000} {
			m := ModelState{Name: "m"}
			for i := range keys {
				k := *state
				k.Key = fmt.Sprint("service-", i)
				m.Keys = append(m.Keys, &k)
			}
			b.Run(fmt.Sprintf("%s/keys=%d", name, keys), func(b *testing.B) {
				handler, request := handlerOf(fixed{m}), httptest.NewRequest(http.MethodGet, "/metrics", nil)
				request.Header.Set("Accept-Encoding", "gzip")
				for b.Loop() {
					handler.ServeHTTP(httptest.NewRecorder(), request)
				}
				b.ReportMetric(float64(testutil.CollectAndCount(NewCollector(fixed{m})))/float64(keys), "series/key")
			})
		}
	}
}

package model_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"example.com/gibbs/model"
)

// shops has sales that depend on the shop, on its own slope on the price, and on the offer.
func shops() model.Spec {
	return model.Spec{
		Name: "shops", Loss: "linear", Target: "sales", Features: []string{"price"}, Categories: []string{"shop", "shop:price", "offer"},
		Alpha: 1, Particles: 256,
		Priors: map[string]string{"*": "normal(0, 20)", "sd": "halfnormal(2)", "shop_sd": "halfnormal(3)", "shop_price_sd": "halfnormal(1)", "offer_sd": "2"},
	}
}

func meanSales(shop, offer int, price float64) float64 {
	return 10 + 2*math.Sin(float64(shop)) + (math.Cos(float64(shop))-1)*price + float64(offer/2)
}

func salesRows(n int) string {
	rng := rand.New(rand.NewPCG(1, 2))
	var rows strings.Builder
	for range n {
		shop, offer, price := rng.IntN(30), rng.IntN(3), rng.NormFloat64()
		fmt.Fprintf(&rows, `{"sales": %v, "price": %v, "shop": "s%02d", "offer": "%c"}`+"\n", meanSales(shop, offer, price)+rng.NormFloat64(), price, shop, 'a'+offer)
	}
	return rows.String()
}

func TestEffectsAreWatchedListedAndCompared(t *testing.T) {
	r := start(t, with(shops(), func(s *model.Spec) {
		s.Watch = map[string]string{"c_wins": `offer["c"] > offer['a'] + 0.5`, "new": `shop["none"] > 0`}
		s.Report = map[string]string{"gap": `offer["c"] - offer["a"]`}
		s.Compare = &model.CompareSpec{Category: "offer", Baseline: "a", Margin: 0.4}
	}))
	r.send("", salesRows(6000))
	r.flush()
	p := ask[model.Posterior](t, r, "posterior", "")
	if names := r.Parameters; !slices.Equal(names, []string{"intercept", "price", "sd", "shop_sd", "shop_price_sd"}) || len(p.Flags) > 0 {
		t.Errorf("parameters %v, flags %v", names, p.Flags)
	}
	near(t, "the gap", p.Report[0].Mean, 1, 0.1)
	near(t, "its sd", p.Report[0].SD, math.Sqrt(2.0/2000), 0.005)
	near(t, "P(c wins)", p.Watch["c_wins"], 1, 0)
	near(t, "P(a new shop is above the mean)", p.Watch["new"], 0.5, 0.1)
	if shop := p.Terms[0]; shop.Levels != 30 || len(shop.Busiest) != 20 || shop.Busiest[0].N < shop.Busiest[19].N || p.Levels != nil {
		t.Errorf("the snapshot lists %+v", shop)
	}

	all, err := r.Levels(t.Context(), "")
	must(t, err)
	var rows int64
	for after, k := "", 0; k < 30; {
		page := ask[model.LevelPage](t, r, "levels?term=shop:price&limit=7&after="+after, "")
		for _, level := range page.Levels {
			if want := all["shop_price"][fmt.Sprintf("s%02d", k)]; level.Q50 != want.Q50 || page.Total != 30 {
				t.Fatalf("level %d is %+v, want %+v", k, level, want)
			}
			rows, k, after = rows+level.N, k+1, level.Name
		}
		if (page.Next == nil) != (k == 30) {
			t.Fatalf("after %d levels, next is %v", k, page.Next)
		}
	}
	if rows != 6000 {
		t.Errorf("the levels have %d rows", rows)
	}

	verdicts := map[string]model.Verdict{}
	c := ask[model.Comparison](t, r, "compare", "")
	for _, level := range c.Keys {
		verdicts[level.Key] = level.Verdict
	}
	if want := map[string]model.Verdict{"a": "", "b": model.Same, "c": model.Better}; !reflect.DeepEqual(verdicts, want) || c.Keys[0].ProbabilityBest != 1 {
		t.Errorf("the comparison is %+v", c)
	}
	near(t, "the difference's sd, which is far below either effect's", c.Keys[0].Difference.SD, p.Report[0].SD, 1e-6)
	if worst := ask[model.Comparison](t, r, "compare?category=shop&best=min&keys=s01&keys=s05", ""); worst.Keys[0].Key != "s05" || worst.Total != 2 {
		t.Errorf("of two shops: %+v", worst)
	}
	for query, want := range map[string]string{
		"levels": "one of shop, shop_price, offer", "compare?keys=z": "has not seen the level z of offer", "compare?baseline=z": "the level z",
	} {
		if _, err := try(t.Context(), r, query, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", query, err, want)
		}
	}
}

func TestPredictionsForSeveralRowsShareADraw(t *testing.T) {
	r := start(t, shops())
	r.send("", salesRows(6000))
	r.flush()
	rows := `[{"price": 2, "shop": "s03", "offer": "a"}, {"price": 2, "shop": "s03", "offer": "b"},
		{"price": 2, "shop": "new", "offer": "a"}, {"price": 2, "shop": "new", "offer": "b"}]`
	fits := ask[model.Prediction](t, r, "predict?draw=true&seed=5", rows).Rows
	near(t, "a known shop", fits[0].Fitted.Mean, meanSales(3, 0, 2), 4*fits[0].Fitted.SD)
	near(t, "a new shop's sd", fits[2].Fitted.SD, math.Hypot(math.Sqrt2, 2/math.Sqrt2), 0.5)
	near(t, "the gap between the offers in a new shop", *fits[3].Draw-*fits[2].Draw, float64(*fits[1].Draw-*fits[0].Draw), 1e-9)
	if fits[0].Unseen != nil || !slices.Equal(fits[2].Unseen, []string{"shop", "shop_price"}) {
		t.Errorf("unseen: %v and %v", fits[0].Unseen, fits[2].Unseen)
	}
	if one := ask[model.Prediction](t, r, "predict", `{"price": 2, "shop": "s03", "offer": "a"}`); one.Fitted != fits[0].Fitted || one.Draw != nil || one.Rows != nil {
		t.Errorf("one row: %+v", one)
	}
}

func TestCrossedLevelsWeightsAndClustersAreRead(t *testing.T) {
	r := start(t, model.Spec{
		Name: "m", Loss: "logistic", Target: "y", Trials: "n", Categories: []string{"a:b"}, Weight: "w", Cluster: "u", Alpha: 1,
		Derive: map[string]string{"b": "upper(text)"}, Priors: map[string]string{"intercept": "normal(0, 0.001)", "a_b_sd": "5"},
	})
	r.send("", `{"y": 100, "n": 100, "a": 3, "text": "x", "w": 3, "u": 1} {"y": 0, "n": 100, "a": "3", "text": "x", "w": 1, "u": 2}
		{"y": 1, "n": 2, "a": "p:q", "text": "r", "w": 1, "u": 3} {"y": 1, "n": 2, "a": "p", "text": "q:r", "w": 1, "u": 4}
		{"y": 1, "n": 2, "text": "r", "w": 1, "u": 3}`)
	r.flush()
	levels := ask[model.LevelPage](t, r, "levels", "").Levels
	if len(levels) != 3 || levels[0].Name != "3:X" || levels[0].N != 200 || levels[1].Name != `p:Q\:R` || levels[2].Name != `p\:q:R` {
		t.Fatalf("levels %+v", levels)
	}
	near(t, "the log odds", levels[0].Q50, math.Log(3), 0.03)
	if len(r.rejections) != 1 || r.rejections[0].Field != "a" || r.rejections[0].Reason != model.ReasonMissing {
		t.Errorf("rejections %+v", r.rejections)
	}
}

func TestLevelsOutliveEvictionAndHaveBoundedSeries(t *testing.T) {
	spec := with(shops(), func(s *model.Spec) { s.Particles, s.Compare = 64, &model.CompareSpec{Category: "offer"} })
	roomy, tight := start(t, spec), start(t, spec, model.WithMemory(1))
	for _, r := range []*rig{roomy, tight} {
		for k := range 60 {
			r.send(fmt.Sprint("k", k%30), salesRows(100+k))
		}
		r.flush()
	}
	for _, query := range []string{"levels?key=k0&term=shop", "levels?key=k17&term=offer", "compare?limit=10&after=k2"} {
		if got, want := ask[json.RawMessage](t, tight, query, ""), ask[json.RawMessage](t, roomy, query, ""); string(got) != string(want) {
			t.Errorf("%s: got %s, want %s", query, got, want)
		}
	}
	if page := ask[model.Comparison](t, roomy, "compare?limit=10&after=k2", ""); len(page.Keys) != 9 || page.Keys[0].Group != "k20" || *page.Next != "k22" {
		t.Errorf("a page of whole keys: %+v", page)
	}
	series := 0
	for _, k := range roomy.States()[0].Keys {
		for _, term := range k.Terms {
			series += len(term.Busiest)
		}
	}
	if series < 900 || series > 1000 {
		t.Errorf("%d levels have series", series)
	}
}

func TestMistakesInCategoriesAreNamed(t *testing.T) {
	for want, change := range map[string]func(*model.Spec){
		"categories: does not apply to the zero-one loss; use hinge": func(s *model.Spec) { s.Loss = "zero-one" },
		`categories: "sales" is the target`:                          func(s *model.Spec) { s.Categories = []string{"sales"} },
		`"offer:shop" is listed twice`:                               func(s *model.Spec) { s.Categories = []string{"shop:offer", "offer:shop"} },
		`put the category first, as in "shop:price"`:                 func(s *model.Spec) { s.Categories = []string{"price:shop"} },
		"priors.offer_sd: -1 is not a positive number":               func(s *model.Spec) { s.Priors["offer_sd"] = "-1" },
		"use a prior such as shop_sd: halfnormal(1)":                 func(s *model.Spec) { delete(s.Priors, "shop_sd") },
		"priors.price: with categories, the prior of price must":     func(s *model.Spec) { s.Priors["price"] = "halfnormal(1)" },
		`watch.w: "town" is not a term`:                              func(s *model.Spec) { s.Watch = map[string]string{"w": `town["x"] > 0`} },
		"compare.category: want a term":                              func(s *model.Spec) { s.Compare = &model.CompareSpec{Category: "town"} },
		"monitor.reference: set together with categories":            func(s *model.Spec) { s.Monitor.Reference = map[string]float64{"sd": 1} },
	} {
		if err := with(shops(), change).Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	r := start(t, with(shops(), func(s *model.Spec) { s.Features = []string{"price", "town"} }))
	r.send("", `{"sales": 1, "price": 1, "town": "Ely", "shop": 1, "offer": 1}`)
	if r.flush(); len(r.rejections) != 1 || !strings.Contains(r.rejections[0].Detail, "belongs under categories") {
		t.Errorf("rejections %+v", r.rejections)
	}
}

func TestTheNextRowsIntervalAllowsForItsLevel(t *testing.T) {
	r := start(t, with(shops(), func(s *model.Spec) { s.WindowRows, s.Surprise = 3000, 0.001 }))
	r.send("", salesRows(6000))
	r.flush()
	mean := meanSales(3, 0, 0)
	known := ask[model.Prediction](t, r, "predict", fmt.Sprintf(`{"price": 0, "shop": "s03", "offer": "a", "sales": %v}`, mean+2.576))
	near(t, "the 5% point", *known.Next.Q05, mean-1.645, 0.3)
	near(t, "the 95% point", *known.Next.Q95, mean+1.645, 0.3)
	near(t, "the surprise", *known.Surprise, 0.01, 0.01)
	unseen := ask[model.Prediction](t, r, "predict", `{"price": 0, "shop": "new", "offer": "a"}`)
	near(t, "the width for a new shop", *unseen.Next.Q95-*unseen.Next.Q05, 2*1.645*math.Sqrt(1+2), 0.6)
}

func TestAQuotedNameIsNoEffect(t *testing.T) {
	r := start(t, with(shops(), func(s *model.Spec) {
		s.Report = map[string]string{"price of c": `$env["price"] + offer["c"]`}
		s.Watch = map[string]string{"falls": `$env["price of c"] < offer["c"]`}
	}))
	r.send("", salesRows(600))
	r.flush()
	near(t, "P(sales fall with the price)", ask[model.Posterior](t, r, "posterior", "").Watch["falls"], 1, 0.01)
}

package starter

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"example.com/gibbs/cmd/updater/internal/files"
	"example.com/gibbs/config"
	"example.com/gibbs/model"
	"example.com/gibbs/particles/prior"
)

func draft(t *testing.T, spec model.Spec, file string) model.Spec {
	t.Helper()
	d, err := New(spec)
	if err != nil {
		t.Fatal(err)
	}
	r, err := files.Open(strings.NewReader(file), d.Fields(), files.Options{All: true, Lenient: !d.ChoosesFeatures()})
	if err != nil {
		t.Fatal(err)
	}
	text, err := d.Config(t.Context(), r)
	if err != nil {
		t.Fatal(err)
	}
	specs, err := config.Parse("draft", text)
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return specs[0]
}

func TestEveryLossGetsAValidConfig(t *testing.T) {
	const file = "y,no,1e3,a: b #c,\"[d, e]\",null\n1,2,3,4,5,6\n0,1,1,1,1,1\n"
	for _, name := range model.Losses() {
		spec := model.Spec{Name: "2024", Loss: name, Target: "y"}
		if name == "expr" {
			spec.Expr = "y > 0 ? (y - a)^2 / s + log(s) : 0"
		}
		if got := draft(t, spec, file); len(got.Features) > 0 && strings.Join(got.Features, "|") != "no|1e3|a: b #c|[d, e]|null" {
			t.Errorf("%s: features %q", name, got.Features)
		}
	}
}

func TestAnyNameSurvivesTheConfig(t *testing.T) {
	names := []string{"Size\n(kb)", "a\tb", "<<"}
	for _, c := range "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~" {
		names = append(names, fmt.Sprintf("%ca", c), fmt.Sprintf("%c a", c), fmt.Sprintf("a%cb", c), fmt.Sprintf("a%c", c))
	}
	for _, name := range names {
		file := `y,"` + strings.ReplaceAll(name, `"`, `""`) + "\"\n1,2\n0,1\n"
		got := draft(t, model.Spec{Name: "m", Loss: "linear", Target: "y"}, file)
		if len(got.Features) != 1 || got.Features[0] != name || got.Priors[name] == "" {
			t.Errorf("%q: features %q, priors %q", name, got.Features, got.Priors)
		}
	}
	const formula = "a*x\n  + b"
	if got := draft(t, model.Spec{Name: "m", Loss: "quantile", Target: "y", Formula: formula}, "x,y\n1,2\n2,3\n3,5\n"); got.Formula != formula {
		t.Errorf("formula = %q", got.Formula)
	}
}

// The truth lies in the body of each prior whatever the columns' units and origins.
func TestPriorsCoverTheTruth(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		unitX, unitY := math.Pow10(rng.IntN(15)-7), math.Pow10(rng.IntN(15)-7)
		originX, originY := unitX*math.Pow10(rng.IntN(5)), unitY*math.Pow10(rng.IntN(10))
		file := "x,y\n"
		for range 50 {
			x := rng.NormFloat64()
			file += fmt.Sprintf("%v,%v\n", originX+unitX*x, originY+unitY*(3*x+rng.NormFloat64()))
		}
		slope := 3 * unitY / unitX
		spec := draft(t, model.Spec{Name: "m", Loss: "linear", Target: "y"}, file)
		for name, truth := range map[string]float64{"intercept": originY - slope*originX, "x": slope, "sd": unitY} {
			p, _ := prior.Parse(spec.Priors[name])
			if level := p.CDF(truth); level < 0.1 || level > 0.9 {
				t.Fatalf("%s = %v is at level %.3f of %v", name, truth, level, p)
			}
		}
	}
}

func TestOutliersDoNotSetHubersDelta(t *testing.T) {
	file := "y\n" + strings.Repeat("19\n20\n21\n", 100) + "-9999\n"
	if got := draft(t, model.Spec{Name: "m", Loss: "huber", Target: "y"}, file).Delta; got < 0.5 || got > 1 {
		t.Errorf("delta = %v", got)
	}
}

func TestASpreadsheetsDatesAreNoFeature(t *testing.T) {
	spec := draft(t, model.Spec{Name: "m", Loss: "linear", Target: "y"}, "created_at,x,y\n45294,1,1\n45294.5,3,2\n45296,2,4\n")
	if got := strings.Join(spec.Features, " "); got != "x" {
		t.Errorf("features = %s", got)
	}
}

func TestColumnsThatMixWordsAndNumbers(t *testing.T) {
	file := "y,sex,answer,member,dose,x\n" + strings.Repeat("1,F,yes,yes,<0.1,1\n", 3) + "1,F,yes,yes,1,#REF!\n"
	for i := range 20 {
		file += fmt.Sprintf("%d,%c,%s,%t,%d,%d\n", i%3, "FFFM"[i%4], []string{"yes", "no", "no", "maybe"}[i%4], i%5 > 0, i%7, i%6)
	}
	spec := draft(t, model.Spec{Name: "m", Loss: "linear", Target: "y"}, file)
	if got := fmt.Sprint(spec.Features, spec.Categories); got != "[member x] [sex answer]" {
		t.Errorf("features and categories: %s", got)
	}
}

func TestAnIdentifierThatRepeatsIsPointedOut(t *testing.T) {
	file := "y,orderId,user_id,device,paid,w,cart_id\n"
	for i := range 200 {
		file += fmt.Sprintf("%d,o%d,%d,%d,%d,2,%d\n", i%2, i, i*7%50, i%3, i%30, i*37%1000)
	}
	for loss, want := range map[string]string{"bernoulli": "[]", "logistic": "[device paid]"} {
		d, _ := New(model.Spec{Name: "m", Loss: loss, Target: "y"})
		r, _ := files.Open(strings.NewReader(file), d.Fields(), files.Options{All: true})
		if _, err := d.Config(t.Context(), r); err != nil || fmt.Sprint(d.LikelyClusters) != "[user_id]" || fmt.Sprint(d.spec.Features) != want {
			t.Errorf("%s: clusters %v, features %v, %v", loss, d.LikelyClusters, d.spec.Features, err)
		}
	}
	got := draft(t, model.Spec{Name: "m", Loss: "logistic", Target: "y", Cluster: "user_id", Weight: "paid"}, file)
	if got.Cluster != "user_id" || got.Weight != "paid" || fmt.Sprint(got.Features) != "[device]" {
		t.Errorf("got %+v", got)
	}
}

func TestAVeryWideFileAsksForAChoice(t *testing.T) {
	const width = 20_000
	file := []byte("y")
	for i := range width {
		file = fmt.Appendf(file, ",x%d", i)
	}
	file = fmt.Appendf(file, "\n0%s\n1%s\n", strings.Repeat(",0", width), strings.Repeat(",1", width))
	d, _ := New(model.Spec{Name: "m", Loss: "linear", Target: "y"})
	r, err := files.Open(bytes.NewReader(file), d.Fields(), files.Options{All: true})
	if err == nil {
		_, err = d.Config(t.Context(), r)
	}
	if err == nil || !strings.Contains(err.Error(), "choose some with --features") {
		t.Errorf("got %v", err)
	}
}

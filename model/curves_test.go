package model_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"example.com/gibbs/model"
)

func TestAFormulaThatIsALineAgreesWithTheLine(t *testing.T) {
	var rows strings.Builder
	for i := range 60 {
		x := float64(i%10) / 3
		fmt.Fprintf(&rows, `{"x": %v, "y": %d, "n": %d}`+"\n", x, i%10/2+i%3, 8+i%4)
	}
	for _, family := range []model.Spec{
		{Loss: "linear"}, {Loss: "student"}, {Loss: "quantile", Tau: 0.8}, {Loss: "huber"},
		{Loss: "logistic", Trials: "n"}, {Loss: "poisson-regression", Exposure: "n"},
	} {
		family.Name, family.Target, family.Alpha = "m", "y", 1
		line, curve := family, family
		line.Features, line.Priors = []string{"x"}, map[string]string{"*": "normal(0, 5)"}
		curve.Formula, curve.Priors = "p + rate*x", map[string]string{"p": "normal(0, 5)", "rate": "normal(0, 5)"}
		if family.Loss == "linear" || family.Loss == "student" {
			line.Priors["sd"], curve.Priors["sd"] = "halfnormal(2)", "halfnormal(2)"
		}
		var fitted [2]model.Summary
		var logZ [2]float64
		for i, spec := range []model.Spec{line, curve} {
			r := start(t, spec)
			r.send("", rows.String())
			r.flush()
			fitted[i], logZ[i] = ask[model.Prediction](t, r, "predict", `{"x": 2}`).Fitted, float64(r.Answers()[0].LogZ)
		}
		near(t, family.Loss+": the fitted value", fitted[1].Mean, fitted[0].Mean, 0.2*fitted[0].SD)
		near(t, family.Loss+": its sd", fitted[1].SD, fitted[0].SD, 0.15*fitted[0].SD)
		near(t, family.Loss+": log Z", logZ[1], logZ[0], 0.4)
	}
}

func TestARateWithExposureIsAGammaLaw(t *testing.T) {
	r := start(t, model.Spec{Name: "m", Loss: "poisson", Target: "y", Exposure: "years", Alpha: 1, Priors: map[string]string{"rate": "gamma(2, 1)"}})
	r.send("", `{"y": 30, "years": 7.5} {"y": 0, "years": 0} {"y": 8, "years": 1.5} {"y": 1, "years": 0}`)
	r.flush()
	got, want := r.Answers()[0], distuv.Gamma{Alpha: 40, Beta: 10}
	near(t, "the mean", got.Parameters[0].Mean, want.Mean(), 0.1*want.StdDev())
	near(t, "the sd", got.Parameters[0].SD, want.StdDev(), 0.1*want.StdDev())
	if got.N != 3 || len(r.rejections) != 1 {
		t.Errorf("n = %d, and these were rejected: %v", got.N, r.rejections)
	}
}

func TestReportsAreSummarisedWatchedAndCompared(t *testing.T) {
	r := start(t, with(rate(), func(s *model.Spec) {
		s.Report = map[string]string{"odds": "p/(1 - p)", "failure": "1 - p", "above": "log(p - 0.5)"}
		s.Watch = map[string]string{"likely": "odds > 4"}
	}))
	r.send("a", outcomes(79, 19))
	r.send("b", outcomes(29, 69))
	r.flush()
	a, law := ask[model.Posterior](t, r, "posterior", `{"key": "a"}`), distuv.Beta{Alpha: 80, Beta: 20}
	near(t, "the mean odds", a.Report[2].Mean, 80.0/19, 0.1)
	near(t, "their median", a.Report[2].Q50, law.Quantile(0.5)/(1-law.Quantile(0.5)), 0.1)
	near(t, "the watch", a.Watch["likely"], law.Survival(0.8), 0.05)
	if above := ask[model.Posterior](t, r, "posterior", `{"key": "b"}`).Report[0]; above.Name != "above" || !math.IsNaN(above.Q50) {
		t.Errorf("the log of a negative number is summarised as %+v", above)
	}
	for _, standing := range ask[model.Comparison](t, r, "compare", `{"parameter": "failure"}`).Keys {
		near(t, standing.Key+" fails most", standing.ProbabilityBest, map[string]float64{"a": 0, "b": 1}[standing.Key], 0.01)
	}
	if _, err := try(t.Context(), r, "compare", `{"parameter": "above", "keys": ["a", "b"]}`); err == nil || !strings.Contains(err.Error(), `posterior of "b"`) {
		t.Errorf("comparing what is not a number: %v", err)
	}
}

func TestMistakesInCurvesAreNamed(t *testing.T) {
	for want, change := range map[string]func(*model.Spec){
		"priors: missing: the names that have a prior are the parameters of formula": func(s *model.Spec) { s.Priors = map[string]string{"sd": "halfnormal(1)"} },
		`priors: "sd" has none`:                          func(s *model.Spec) { delete(s.Priors, "sd") },
		"priors.sd: normal(0, 1) reaches outside":        func(s *model.Spec) { s.Priors["sd"] = "normal(0, 1)" },
		`formula: parameter "a" does not appear`:         func(s *model.Spec) { s.Formula = "A*x" },
		`formula: "y" is the target`:                     func(s *model.Spec) { s.Formula = "y - a*x" },
		`formula: "sd" is the spread of the noise`:       func(s *model.Spec) { s.Formula = "a*x/sd" },
		"features: set together with formula":            func(s *model.Spec) { s.Loss, s.Features = "linear", []string{"x"} },
		"formula: does not apply to the poisson loss":    func(s *model.Spec) { s.Loss = "poisson" },
		"likelihood: does not apply to the normal loss":  func(s *model.Spec) { s.Likelihood = true },
		"exposure: does not apply to the normal loss":    func(s *model.Spec) { s.Exposure = "n" },
		`report.a: "a" is the name of a parameter`:       func(s *model.Spec) { s.Report = map[string]string{"a": "2*a"} },
		`report.r: "x" is not a parameter`:               func(s *model.Spec) { s.Report = map[string]string{"r": "a*x"} },
		"report.r: at the end of the expression: someth": func(s *model.Spec) { s.Report = map[string]string{"r": "a*"} },
	} {
		spec := model.Spec{Name: "m", Loss: "normal", Target: "y", Formula: "a*x", Priors: map[string]string{"a": "normal(0, 1)", "sd": "halfnormal(1)"}}
		if err := with(spec, change).Check(); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

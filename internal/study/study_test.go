package main

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"example.com/gibbs/particles/loss"
)

// A few streams cannot show a 5% rate, so a target counts as missed only by three standard errors.
func TestASmallStudyMeetsItsTargets(t *testing.T) {
	streams := map[string]int{
		"median ×1000": 30, "overdispersed counts ×1": 30, "thresholds": 100, "normal": 20,
		"folded median": 10, "wrong reference": 10, "AR(0.5) median": 10, "AR(0.9) normal": 20,
		"tightness: 8 parameters, 100000 rows, α auto": 3,
		"flags: median, α 1.6":                         5, "flags: AR(0.5) normal, α 0.25": 5, "flags: AR(0.9) normal, α 1": 5, "flags: level shift, α auto": 10,
	}
	var results []result
	for _, c := range cells() {
		if streams[c.name] == 0 {
			continue
		}
		r, err := c.run(t.Context(), streams[c.name])
		if err != nil {
			t.Fatal(err)
		}
		if misses := r.misses(3); len(misses) > 0 {
			t.Errorf("%s: %v", c.name, misses)
		}
		if !c.dependent && r.certified() < 0.7 {
			t.Errorf("%s: only %s of the looks were certified", c.name, percent(r.certified()))
		}
		if strings.HasPrefix(c.name, "folded") && r.folded() < 0.9 {
			t.Errorf("%s: only %s of the looks were folded", c.name, percent(r.folded()))
		}
		results = append(results, r)
	}
	if len(results) != len(streams) {
		t.Errorf("%d cells ran, want %d", len(results), len(streams))
	}
	printTables(t.Output(), results)
}

func TestTheStudyNoticesBrokenPromises(t *testing.T) {
	wantMisses := func(c cell, wanted ...string) {
		r, err := c.run(t.Context(), 10)
		if err != nil {
			t.Fatal(err)
		}
		misses := strings.Join(r.misses(3), "\n")
		for _, want := range wanted {
			if !strings.Contains(misses, want) {
				t.Errorf("no %q among\n%s", want, misses)
			}
		}
	}
	c := cell{name: "correlated", scenario: normal(0.99), alpha: 1, centre: "reference", from: 500, to: 500, tightness: true}
	c.dependent = false
	wantMisses(c, "taken for dependent", "times the mean divergence")

	c = cell{name: "out of date", scenario: normal(0), alpha: 1, centre: "minimiser", from: 500, to: 500, doubts: true}
	c.outdated = true
	wantMisses(c, "a wrong answer not flagged")

	// The rows' mean is not the one that the law and the reference claim.
	c = cell{name: "off centre", scenario: normal(0), alpha: 1, centre: "reference", from: 500, to: 500}
	c.stream = shifted(normal(0), 0, 1).stream
	wantMisses(c, "a certificate violated", "reference_beaten raised")
}

// The study is only as good as its laws, so each is checked against its own stream.
func TestLawsMatchTheirStreams(t *testing.T) {
	const rho, n = 0.3, 40_000
	for name, s := range map[string]scenario{
		"bernoulli": bernoulli(0.3), "normal": normal(0), "logistic": logistic(3), "thresholds": thresholds(),
		"median": lognormalQuantile(0.5, 2, 0), "p90": lognormalQuantile(0.9, 1, 0),
	} {
		for _, shift := range []float64{-0.2, 0.4} {
			theta, columns := slices.Clone(s.truth), make([][]float64, len(s.truth))
			for j := range theta {
				theta[j] += shift
				columns[j] = []float64{s.truth[j], theta[j]}
			}
			points, losses := loss.Gather(make([]float64, loss.Lanes*len(theta)), columns, 0, 2), make([]float64, loss.Lanes)
			next := s.stream(rand.New(rand.NewPCG(1, 2)))
			var mean, squares float64
			for range n {
				row := next()
				s.loss.Each(losses, points, loss.Rows{Values: row, Stride: len(row)})
				x := math.Exp(-rho * (losses[1] - losses[0]))
				mean, squares = mean+x/n, squares+x*x/n
			}
			want := math.Exp(-rho * s.law.Divergence(theta, rho))
			if math.Abs(mean-want) > 4*math.Sqrt((squares-mean*mean)/n) {
				t.Errorf("%s at %v: E exp(−ρD) is %v on the stream and %v by the law", name, theta, mean, want)
			}
		}
	}
}

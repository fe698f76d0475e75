package main

import (
	"slices"
	"strings"
	"testing"
)

// A few streams cannot show 87%, so a target counts as missed only by three standard errors.
func TestASmallStudyMeetsItsTargets(t *testing.T) {
	ran, names := 0, []string{
		"median ×1000", "revenue, squared loss", "collinear features, and predictions", "six rows on a line", "a decay", "a line from a Go function, in tiny units",
		"bundles whose rates differ", "AR(0.5) median", "a level shift", "noise that has just risen 30 times", "sorted labels",
		"clicks of repeated users", "a half-life, and a category that stops", "a daily cycle", "one pilot store of 30, covered or flagged", "an error rate, the successes sampled",
	}
	for _, c := range cells() {
		if !slices.Contains(names, c.name) {
			continue
		}
		c.Particles, ran = 512, ran+1
		r, err := c.run(t.Context(), 60, 1)
		if err != nil {
			t.Fatal(err)
		}
		if t.Log(r.row()); len(r.misses(3)) > 0 {
			t.Error(r.misses(3))
		}
	}
	if ran != len(names) {
		t.Errorf("%d cells ran, want %d", ran, len(names))
	}
}

func TestTheStudyNoticesAWrongAlpha(t *testing.T) {
	c := cells()[slices.IndexFunc(cells(), func(c cell) bool { return c.name == "median of 12 rows" })]
	for want, alpha := range map[string]float64{"covers": 100, "ideal width": 0.1} {
		c.Alpha, c.Particles = alpha, 256
		r, err := c.run(t.Context(), 60, 1)
		if err != nil {
			t.Fatal(err)
		}
		if misses := strings.Join(r.misses(3), "\n"); !strings.Contains(misses, want) {
			t.Errorf("α = %v: no %q among %q", alpha, want, misses)
		}
	}
}

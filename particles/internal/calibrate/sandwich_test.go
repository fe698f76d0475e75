package calibrate

import (
	"math"
	"testing"

	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/loss"
)

var (
	withUnits  = Range{Most: math.Inf(1)}
	likelihood = Range{Least: 0.001, Most: 1, Neutral: 1}
)

// known is a variance from so many batches that it has no margin to speak of.
func known(v float64) Variance { return Variance{v, 1e6, 3e6} }

func TestNextAlpha(t *testing.T) {
	for name, c := range map[string]struct {
		typical     Variance
		limits      Range
		alpha, want float64
	}{
		"too narrow":                  {known(4), withUnits, 8, 2},
		"too wide":                    {known(0.25), withUnits, 8, 32},
		"a margin for three units":    {Variance{1, 3, 9}, withUnits, 9, 4},
		"too narrow by chance":        {Variance{1.1, 10, 30}, withUnits, 9, 9},
		"no variation":                {known(0), withUnits, 8, 8},
		"overdispersed":               {known(5), likelihood, 1, 0.2},
		"overdispersed by chance":     {Variance{1.5, 6, 18}, likelihood, 1, 1},
		"no longer overdispersed":     {Variance{0.22, 100, 300}, likelihood, 0.2, 1},
		"never sharper than the rows": {known(0.1), likelihood, 1, 1},
		"never less than a few rows":  {known(1e6), likelihood, 1, 0.001},
	} {
		if got := (&Sandwich{Typical: c.typical, Regular: true}).NextAlpha(c.alpha, c.limits); math.Abs(got/c.want-1) > 1e-4 {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestFactors(t *testing.T) {
	for name, c := range map[string]struct {
		axis        Axis
		limits      Range
		alpha, want float64
	}{
		"widened":                      {Axis{Variance: known(9), Normal: true}, withUnits, 1, 9},
		"an excess has a margin":       {Axis{Variance: Variance{3, 3, 8}, Normal: true}, likelihood, 1, 1 + 1 + 2.25},
		"chance widens no kink":        {Axis{Variance: Variance{2, 3, 8}}, likelihood, 1, 1},
		"narrowed":                     {Axis{Variance: known(0.25), Normal: true}, withUnits, 1, 0.25},
		"not narrowed on one unit":     {Axis{Variance: Variance{0.25, 1, 2}, Normal: true}, withUnits, 1, 1},
		"not narrowed unless normal":   {Axis{Variance: known(0.25)}, withUnits, 1, 1},
		"not narrower than at α = 1":   {Axis{Variance: known(0.1), Normal: true}, likelihood, 0.5, 0.5},
		"the prior's share is left be": {Axis{Variance: known(2), Prior: 0.75, Normal: true}, likelihood, 1, 2.75},
	} {
		s := Sandwich{Typical: known(1), Axes: []Axis{c.axis}}
		if got := s.Factors(c.alpha, c.limits)[0]; math.Abs(got/c.want-1) > 0.01 {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestEqualWeightsOnlyRescaleALikelihoodsAlpha(t *testing.T) {
	const n, weight = 1000, 50
	got := RangeOf(loss.Normal().Facts(), past.Sizes{Exposure: n * weight, SquaredWeights: n * weight * weight, LeastWeight: weight})
	if want := (Range{8.0 / n / weight, 1.0 / weight, 1.0 / weight}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

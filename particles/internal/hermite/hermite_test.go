package hermite_test

import (
	"math"
	"testing"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/hermite"
	"example.com/gibbs/particles/internal/leaftest"
)

func integrate(mean, sd float64, f func(float64) float64) []float64 {
	values, moments := vec.Make(vec.Lanes), vec.Make(vec.Lanes)
	hermite.Nodes(values, []float64{mean, sd})
	for i, x := range values {
		values[i] = f(x)
	}
	hermite.Integrate(moments, values)
	return moments
}

func TestMomentsMatchClosedForms(t *testing.T) {
	const mean, sd = 0.3, 0.5
	e, density := math.Exp(mean+sd*sd/2), math.Exp(-mean*mean/(2*sd*sd))/math.Sqrt(2*math.Pi)
	sign := math.Erf(mean / sd / math.Sqrt2)
	for name, c := range map[string]struct {
		f               func(float64) float64
		want            [3]float64
		tolerance       float64
		quadraticMisses bool
	}{
		"square": {func(x float64) float64 { return x * x }, [3]float64{mean*mean + sd*sd, 2 * mean * sd, 2 * sd * sd}, 1e-4, false},
		"exp":    {math.Exp, [3]float64{e, sd * e, sd * sd * e}, 1e-3, true},
		"kink":   {math.Abs, [3]float64{mean*sign + 2*sd*density, sd * sign, 2 * sd * density}, 5e-3, true},
	} {
		m := integrate(mean, sd, c.f)
		for k, moment := range []int{hermite.Mean, hermite.First, hermite.Second} {
			leaftest.Near(t, name, m[moment], c.want[k], c.tolerance)
		}
		if misfit := hermite.Misfit(m); misfit > 1e-9 != c.quadraticMisses {
			t.Errorf("%s: the misfit is %v", name, misfit)
		}
	}
}

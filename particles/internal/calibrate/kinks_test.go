package calibrate

import (
	"math"
	"math/rand/v2"
	"testing"

	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// A line is a potential of one coordinate.
type line func(x float64) float64

func (f line) Eval(_ *work.Space, dst []float64, u loss.Points) {
	for i, x := range u.Parameter(0) {
		dst[i] = f(x)
	}
}

// spanned returns what becomes of a factor, for a cloud with sd 1 about 0.
func spanned(t *testing.T, near, exact smc.Potential, factor float64) float64 {
	s := Sandwich{Basis: smc.Whitening{Mean: []float64{0}, Factor: []float64{1}}, Axes: []Axis{{Direction: []float64{1}}}}
	target, factors := smc.Target{Laws: []prior.Prior{prior.Normal(0, 1e6)}, Alpha: 1}, []float64{factor}
	if err := work.Run(t.Context(), func(w *work.Space) { s.SpanKinks(w, target, near, exact, factors) }); err != nil {
		t.Fatal(err)
	}
	return factors[0]
}

func TestAWidthComesFromAllKinksWithinReach(t *testing.T) {
	const slopeVariance, perSD, reach = 400, 2, 1000
	rng := rand.New(rand.NewPCG(1, 2))
	for _, curvature := range []float64{0.5, 1, 2} { // Of the whole loss. The cloud's own is 1 by chance.
		kinks := make([]float64, int(2*reach*perSD*curvature))
		for i := range kinks {
			kinks[i] = reach * (2*(float64(i)+rng.Float64())/float64(len(kinks)) - 1)
		}
		summed := line(func(x float64) (sum float64) {
			for _, at := range kinks {
				sum += math.Abs(x-at) / (2 * perSD)
			}
			return sum
		})
		if ratio := spanned(t, summed, summed, slopeVariance) * curvature * curvature / slopeVariance; ratio < 1 || ratio > 1.05 {
			t.Errorf("curvature %v: the factor is %v times the sandwich, want a little more", curvature, ratio)
		}
	}
}

func TestASmoothLossNeedsNoPass(t *testing.T) {
	exact := line(func(float64) float64 { t.Fatal("the rows were read"); return 0 })
	if got := spanned(t, line(func(x float64) float64 { return x*x/2 + x*x*x/50 }), exact, 9); got != 9 {
		t.Errorf("the factor is %v, want 9", got)
	}
}

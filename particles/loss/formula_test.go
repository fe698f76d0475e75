package loss_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"example.com/gibbs/particles/loss"
)

func TestFormulasMatchTheirFamilies(t *testing.T) {
	notRegressions := []string{"func", "expr", "bernoulli", "binomial", "poisson", "poisson-exposure"}
	overSpecimens(t, 0, func(t *testing.T, family specimen, rng *rand.Rand) {
		if slices.Contains(notRegressions, family.name) {
			return
		}
		s := family.asDecay()
		for i, shape := range [][2]int{{32, 0}, {256, 1}, {64, 33}, {32, 130}} {
			s.check(t, s.points(rng, shape[0]), s.rows(rng, shape[1], i%2, i > 1))
		}
		theta, got := s.points(rng, 64), make([]float64, 64)
		s.loss.(loss.Predictor).Predict(got, theta, []float64{0.3})
		for i := range got {
			p := point(theta, i)
			if want := s.fitted(p[0] * math.Exp(-0.3*p[1])); !agree(got[i], want, 1+math.Abs(want)) {
				t.Fatalf("point %d predicts %v, want %v", i, got[i], want)
			}
		}
		_, wasBundler := family.loss.(loss.Bundler)
		_, isBundler := s.loss.(loss.Bundler)
		if _, sufficient := s.loss.(loss.Sufficient); sufficient || isBundler != wasBundler || s.loss.Facts().Convex {
			t.Errorf("sufficient: %v, a bundler: %v, facts: %+v", sufficient, isBundler, s.loss.Facts())
		}
	})
}

func TestAFormulaThatIsLinearStaysConvex(t *testing.T) {
	l, fields, err := loss.Formula(loss.Logistic(0), "a + b*log(dose) + c*t^2", []string{"a", "b", "c"})
	if err != nil || !l.Facts().Convex || !slices.Equal(fields, []string{"dose", "t"}) || l.Facts().Fields != 3 {
		t.Errorf("%+v on %v, %v", l.Facts(), fields, err)
	}
}

func TestResiduals(t *testing.T) {
	theta := loss.Gather(make([]float64, 3*loss.Lanes), [][]float64{{2}, {0.5}, {1}}, 0, 1)
	eta := 2 * math.Exp(-0.5*3)
	for i, c := range []struct {
		loss loss.Loss
		row  []float64
		want float64
	}{
		{curve(), []float64{7, 3}, 7 - eta},
		{decay(loss.Normal()), []float64{7, 3}, 7 - eta},
		{decay(loss.LogisticTrials(0)), []float64{7, 3, 9}, math.Log(3) - eta},
		{decay(loss.PoissonRegressionExposure(0)), []float64{7, 3, 2}, math.Log(3.75) - eta},
	} {
		got, l := make([]float64, loss.Lanes), c.loss.(loss.Curve)
		linear, nonlinear := l.Parameters()
		if l.Residuals(got, theta, loss.Rows{Values: c.row, Stride: len(c.row)}); !agree(got[0], c.want, 1) || !slices.Equal(linear, []int{0}) || !slices.Equal(nonlinear, []int{1}) {
			t.Errorf("case %d: %v, want %v; linear in %v", i, got[0], c.want, linear)
		}
	}
}

func TestUnbundledTrialsHaveTheSameLoss(t *testing.T) {
	l, theta := loss.LogisticTrials(1), []float64{0.3, -0.8}
	rows := loss.Rows{Values: []float64{3, 1.5, 10, 0, -1, 4, 0, 2, 0}, Stride: 3, Weights: []float64{1, 0.5, 2}}
	single := l.(loss.Bundler).Unbundle(rows)
	if got, want := sumAt(loss.Logistic(1), theta, single), sumAt(l, theta, rows); !agree(got, want, want) || single.Len() != 3 {
		t.Errorf("%d single rows have a loss of %v, want %v", single.Len(), got, want)
	}
}

package loss_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"example.com/gibbs/particles/loss"
)

func statistic(l loss.Sufficient, rows loss.Rows) []float64 {
	s := make([]float64, l.StatisticSize())
	l.Accumulate(s, rows)
	return s
}

func TestStatisticsMergeAndDiscount(t *testing.T) {
	overSpecimens(t, 3, func(t *testing.T, s specimen, rng *rand.Rand) {
		l, ok := s.loss.(loss.Sufficient)
		if !ok {
			return
		}
		theta, rows := s.points(rng, 64), s.rows(rng, 700, 1, true)
		for _, cut := range []int{0, 1, 2, 600, 700} {
			merged := statistic(l, rows.Slice(0, cut))
			l.Discount(merged, 0.25)
			l.Merge(merged, statistic(l, rows.Slice(cut, 700)))
			discounted := loss.Rows{Values: rows.Values, Stride: rows.Stride, Weights: slices.Clone(rows.Weights)}
			floats.Scale(0.25, discounted.Weights[:cut])
			var got, want [64]float64
			l.SumStatistic(got[:], theta, merged)
			s.loss.Sum(want[:], theta, discounted)
			if !floats.EqualApprox(got[:], want[:], 1e-12) {
				t.Fatalf("cut at %d: %v, want %v", cut, got[0], want[0])
			}
		}
	})
}

func TestMinimumIsTheLossAtTheMaximumLikelihood(t *testing.T) {
	x, y := []float64{0, 1, 2, 3, 4}, []float64{1, 3, 2, 7, 6}
	intercept, slope := stat.LinearRegression(x, y, nil, false)
	var line []float64
	var squares float64
	for i := range x {
		line = append(line, y[i], x[i])
		residual := y[i] - intercept - slope*x[i]
		squares += residual * residual
	}
	for i, c := range []struct {
		loss       loss.Loss
		rows, best []float64
	}{
		{loss.Bernoulli(), []float64{1, 0, 0, 0}, []float64{0.25}},
		{loss.Bernoulli(), []float64{1, 1}, []float64{1}},
		{loss.Binomial(), []float64{2, 7, 1, 3}, []float64{0.3}},
		{loss.Poisson(), []float64{2, 7, 0}, []float64{3}},
		{loss.Poisson(), []float64{0, 0}, []float64{0}},
		{loss.Normal(), []float64{1, 5}, []float64{3, 2}},
		{loss.Linear(1), line, []float64{intercept, slope, math.Sqrt(squares / 5)}},
	} {
		l, rows := c.loss.(loss.Sufficient), loss.Rows{Values: c.rows, Stride: c.loss.Facts().Fields}
		if got, want := l.Minimum(statistic(l, rows)), sumAt(c.loss, c.best, rows); !agree(got, want, 1) {
			t.Errorf("case %d: %v, want %v", i, got, want)
		}
		if got := l.Minimum(statistic(l, loss.Rows{})); got != 0 {
			t.Errorf("case %d with no rows: %v", i, got)
		}
	}
	normal := loss.Normal().(loss.Sufficient)
	if got := normal.Minimum(statistic(normal, loss.Rows{Values: []float64{0.1, 0.1, 0.1}, Stride: 1})); got != -inf {
		t.Errorf("tied rows: %v, want -Inf", got)
	}
}

func only(theta []float64) loss.Points {
	p := loss.Points{N: loss.Lanes}
	for _, x := range theta {
		p.Values = append(p.Values, slices.Repeat([]float64{x}, loss.Lanes)...)
	}
	return p
}

func sumAt(l loss.Loss, theta []float64, rows loss.Rows) float64 {
	var sum [loss.Lanes]float64
	l.Sum(sum[:], only(theta), rows)
	return sum[0]
}

func TestUnbundledRowsHaveTheSameLoss(t *testing.T) {
	l := loss.Binomial()
	rows := loss.Rows{Values: []float64{2, 5, 0, 0, 3, 3}, Stride: 2, Weights: []float64{0.5, 1, 2}}
	single := l.(loss.Bundler).Unbundle(rows)
	if want := []float64{1.5, 1, 6}; !slices.Equal(single.Weights, want) || l.(loss.Bundler).Count(single.Row(0)) != 1 {
		t.Errorf("got %v, want single trials of weights %v", single, want)
	}
	p := []float64{0.3}
	for _, got := range []float64{sumAt(l, p, single), sumAt(loss.Bernoulli(), p, single)} {
		if want := sumAt(l, p, rows); !agree(got, want, 1) {
			t.Errorf("the loss is %v, want %v", got, want)
		}
	}
}

func factor(l loss.Loss, s []float64) (r *mat.Dense, weight float64) {
	side := l.Facts().Parameters
	values := slices.Repeat([]float64{nan}, side*side)
	return mat.NewDense(side, side, values), l.(loss.Gaussian).Factor(values, s)
}

func TestFactorOfAwkwardColumns(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	l := loss.Linear(5)
	for _, n := range []int{1, 3, 2000} {
		rows, design := loss.Rows{Stride: 6}, mat.NewDense(n, 7, nil)
		for r := range n {
			x, y, w := rng.NormFloat64(), rng.NormFloat64(), rng.ExpFloat64()
			features := []float64{x, x, 3, 1e-7 * rng.NormFloat64(), 1e7 * rng.NormFloat64()}
			rows.Values, rows.Weights = append(append(rows.Values, y), features...), append(rows.Weights, w)
			floats.ScaleTo(design.RawRowView(r), math.Sqrt(w), slices.Concat([]float64{1}, features, []float64{y}))
		}
		r, weight := factor(l, statistic(l.(loss.Sufficient), rows))
		var got, want mat.Dense
		got.Mul(r.T(), r)
		want.Mul(design.T(), design)
		for k := range 49 {
			i, j := k/7, k%7
			if !agree(got.At(i, j), want.At(i, j), math.Sqrt(want.At(i, i)*want.At(j, j))/100) || i > j && r.At(i, j) != 0 {
				t.Fatalf("n = %d, (%d, %d): R is %v, and RᵀR %v, want %v", n, i, j, r.At(i, j), got.At(i, j), want.At(i, j))
			}
		}
		if !agree(weight, floats.Sum(rows.Weights), weight) {
			t.Errorf("n = %d: the weight is %v", n, weight)
		}
	}
}

func TestNormalStaysAccurateFarFromZero(t *testing.T) {
	const n, centre = 200_000, 1.7e9
	rng := rand.New(rand.NewPCG(5, 6))
	l := loss.Normal()
	s := statistic(l.(loss.Sufficient), loss.Rows{})
	deviations := make([]float64, n)
	for i := range deviations {
		y := centre + rng.NormFloat64()/2
		deviations[i] = y - centre
		l.(loss.Sufficient).Accumulate(s, loss.Rows{Values: []float64{y}, Stride: 1})
	}
	r, _ := factor(l, s)
	mean, sd := stat.PopMeanStdDev(deviations, nil)
	if got := r.At(0, 1)/r.At(0, 0) - centre; math.Abs(got-mean) > 5e-7 {
		t.Errorf("the mean is %v past the centre, want %v", got, mean)
	}
	if got := r.At(1, 1) / math.Sqrt(n); !agree(got, sd, 1) {
		t.Errorf("the sd is %v, want %v", got, sd)
	}
}

func TestNormalTakesExtremeValuesAndForgetsThem(t *testing.T) {
	l := loss.Normal()
	sufficient := l.(loss.Sufficient)
	for _, y := range []float64{1e150, -1e300, 1e-200} {
		s := statistic(sufficient, loss.Rows{Values: []float64{0, y, 0, 0}, Stride: 1})
		if r, _ := factor(l, s); !agree(r.At(1, 1)/math.Abs(y), math.Sqrt(0.75), 1) {
			t.Errorf("y = %v: R is %v", y, mat.Formatted(r))
		}
		for range 3 {
			sufficient.Discount(s, 1e-250)
			sufficient.Accumulate(s, loss.Rows{Values: []float64{1, 5}, Stride: 1})
		}
		if r, _ := factor(l, s); !floats.EqualApprox(r.RawMatrix().Data, []float64{math.Sqrt2, 3 * math.Sqrt2, 0, 2 * math.Sqrt2}, 1e-12) {
			t.Errorf("y = %v, forgotten: R is %v", y, mat.Formatted(r))
		}
	}
}

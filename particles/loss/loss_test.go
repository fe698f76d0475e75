package loss_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/loss"
)

// agree treats NaN and +Inf alike, as the sampler does.
func agree(got, want, size float64) bool {
	if !(want < inf) {
		return !(got < inf)
	}
	return math.Abs(got-want) <= 1e-11*size
}

// check compares Each, Sum and SumStatistic with the plain formula.
func (s specimen) check(t *testing.T, theta loss.Points, rows loss.Rows) {
	t.Helper()
	const start = 7
	each := slices.Repeat([]float64{-1}, rows.Len()*theta.N)
	s.loss.Each(each, theta, rows)
	sums := map[string][]float64{"Sum": slices.Repeat([]float64{start}, theta.N)}
	s.loss.Sum(sums["Sum"], theta, rows)
	if l, ok := s.loss.(loss.Sufficient); ok {
		sums["SumStatistic"] = slices.Repeat([]float64{start}, theta.N)
		l.SumStatistic(sums["SumStatistic"], theta, statistic(l, rows))
	}
	for i := range theta.N {
		p, sum, size := point(theta, i), float64(start), float64(start)
		for r := range rows.Len() {
			row := rows.Row(r)[:s.loss.Facts().Fields]
			want := s.plain(p, row)
			if got := each[r*theta.N+i]; !agree(got, want, 1+math.Abs(want)) {
				t.Fatalf("Each at θ = %v on %v is %v, want %v", p, row, got, want)
			}
			sum, size = sum+rows.Weight(r)*want, size+rows.Weight(r)*(1+math.Abs(want))
		}
		for name, got := range sums {
			if !agree(got[i], sum, size) {
				t.Fatalf("%s at θ = %v over %d rows is %v, want %v", name, p, rows.Len(), got[i], sum)
			}
		}
	}
}

func overSpecimens(t *testing.T, features int, test func(t *testing.T, s specimen, rng *rand.Rand)) {
	for target := range vec.EachTarget {
		for _, s := range specimens(features) {
			t.Run(fmt.Sprintf("%s/%s/%d", target, s.name, features), func(t *testing.T) { test(t, s, rand.New(rand.NewPCG(1, 2))) })
		}
	}
}

func TestLossesMatchTheirFormulas(t *testing.T) {
	for _, features := range []int{0, 1, 7, 40} {
		overSpecimens(t, features, func(t *testing.T, s specimen, rng *rand.Rand) {
			for i, shape := range [][2]int{{32, 0}, {256, 1}, {64, 3}, {96, 33}, {64, 130}, {32, 1100}} {
				s.check(t, s.points(rng, shape[0]), s.rows(rng, shape[1], i%2, false))
				s.check(t, s.points(rng, shape[0]), s.rows(rng, shape[1], 1-i%2, true))
			}
		})
	}
}

func TestLossesAtEdgeValues(t *testing.T) {
	edges := []float64{0, 1, -1, 2, 1e-100, -1e-100, 1 - 1e-16, 40, -40, 700, -800, 1e7, -1e7, 1e100, -1e100, inf, -inf, nan}
	overSpecimens(t, 1, func(t *testing.T, s specimen, rng *rand.Rand) {
		for j := range s.loss.Facts().Parameters {
			for _, n := range []int{1, 2, 200} {
				theta := s.points(rng, 64)
				copy(theta.Parameter(j), edges)
				s.check(t, theta, s.rows(rng, n, 0, false))
				s.check(t, theta, s.rows(rng, n, 0, true))
			}
		}
	})
}

// Each factor of the logistic product is 2 here, and Student's are huge.
func TestProductsDoNotOverflow(t *testing.T) {
	overSpecimens(t, 0, func(t *testing.T, s specimen, rng *rand.Rand) {
		theta, rows := s.points(rng, 32), s.rows(rng, 4096, 0, false)
		clear(theta.Parameter(0))
		if s.name == "student" {
			floats.Scale(1e6, rows.Values)
			rows.Values[5], rows.Values[3000] = 1e150, -1e300
		}
		s.check(t, theta, rows)
	})
}

func TestPredictions(t *testing.T) {
	for _, features := range []int{0, 3} {
		overSpecimens(t, features, func(t *testing.T, s specimen, rng *rand.Rand) {
			l, ok := s.loss.(loss.Predictor)
			if ok != (s.fitted != nil) {
				t.Fatalf("is a Predictor: %v", ok)
			} else if !ok {
				return
			}
			theta, row, got := s.points(rng, 64), s.rows(rng, 1, 0, false).Values, make([]float64, 64)
			row = row[:min(len(row), s.loss.Facts().Parameters)] // Without a size.
			l.Predict(got, theta, row[1:])
			for i := range got {
				if want := s.fitted(eta(point(theta, i), row)); !agree(got[i], want, 1+math.Abs(want)) {
					t.Fatalf("point %d predicts %v, want %v", i, got[i], want)
				}
			}
		})
	}
}

func TestFactsHold(t *testing.T) {
	overSpecimens(t, 2, func(t *testing.T, s specimen, rng *rand.Rand) {
		facts, rows := s.loss.Facts(), s.rows(rng, 50, 0, false)
		a, b, middle := s.points(rng, 32), s.points(rng, 32), s.points(rng, 32)
		floats.Scale(0.5, floats.AddTo(middle.Values, a.Values, b.Values))
		var at [3][50 * 32]float64
		for i, theta := range []loss.Points{a, b, middle} {
			s.loss.Each(at[i][:], theta, rows)
		}
		for i, x := range at[2] {
			if facts.Convex && x > (at[0][i]+at[1][i])/2+1e-9 || facts.NonNegative && x < 0 || facts.Bounded && (x < 0 || x > 1) || facts.Finite && !(x < inf) {
				t.Fatalf("%+v, yet the loss is %v between %v and %v", facts, x, at[0][i], at[1][i])
			}
		}
	})
}

func TestConcurrentCallsGiveTheSameBits(t *testing.T) {
	overSpecimens(t, 3, func(t *testing.T, s specimen, rng *rand.Rand) {
		theta, rows := s.points(rng, 64), s.rows(rng, 150, 0, false)
		var sums [4][64]float64
		var group sync.WaitGroup
		for i := range sums {
			group.Go(func() { s.loss.Sum(sums[i][:], theta, rows) })
		}
		group.Wait()
		if len(slices.Compact(sums[:])) != 1 {
			t.Error("the sums differ")
		}
	})
}

func TestHugeTargetsDoNotRoundAwayOtherRows(t *testing.T) {
	overSpecimens(t, 1, func(t *testing.T, s specimen, rng *rand.Rand) {
		l, ok := s.loss.(loss.Offsetter)
		if ok != (s.name == "quantile" || s.name == "huber") {
			t.Fatalf("is an Offsetter: %v", ok)
		} else if !ok {
			return
		}
		// Past the cloud, the loss is linear in y, so targets of ±1000 differ from huge ones by a constant.
		theta, near := s.points(rng, 64), s.rows(rng, 500, 0, true)
		far := loss.Rows{Values: slices.Clone(near.Values), Stride: near.Stride, Weights: near.Weights}
		for r, y := range map[int]float64{0: 1e150, 1: -1e150, 250: -2e12, 499: 1e13} {
			near.Row(r)[0], far.Row(r)[0] = math.Copysign(1000, y), y
		}
		var got, want [64]float64
		s.loss.Sum(got[:], theta, far)
		s.loss.Sum(want[:], theta, near)
		for i := range got {
			if !agree(got[i]-got[0], want[i]-want[0], want[0]) {
				t.Fatalf("point %d is %v above point 0, want %v", i, got[i]-got[0], want[i]-want[0])
			}
		}

		// With the offset, the loss is whole again, on either side of the target.
		copy(theta.Values, []float64{3e13, -3e13, 1e13, -2e12})
		each := make([]float64, 64*far.Len())
		s.loss.Each(each, theta, far)
		for k, got := range each {
			r := k / 64
			want, offset := s.plain(point(theta, k%64), far.Row(r)), l.Offset(far.Slice(r, r+1))/far.Weight(r)
			if !agree(got+offset, want, 1+want+offset/1e4) {
				t.Fatalf("row %d, point %d: %v + %v, want %v", r, k%64, got, offset, want)
			}
		}
	})
}

func TestLargeTargetsWithinReachKeepTheirPrecision(t *testing.T) {
	for i, c := range []struct{ sizes, theta, row []float64 }{
		{[]float64{2e12, 1}, []float64{1.7e12, 0}, []float64{1.7e12 + 0.25, 1}},
		{[]float64{1, 2}, []float64{0, 1}, []float64{-1.7e12 + 0.25, -1.7e12}},
	} {
		l := loss.Quantile(1, 0.9).(loss.Ranger).Within(c.sizes)
		rows := loss.Rows{Values: c.row, Stride: 2}
		if got, offset := sumAt(l, c.theta, rows), l.(loss.Offsetter).Offset(rows); got != 0.9*0.25 || offset != 0 {
			t.Errorf("case %d: the loss is %v with an offset of %v", i, got, offset)
		}
		if offset := l.(loss.Offsetter).Offset(loss.Rows{Values: []float64{1e150, 1}, Stride: 2}); !agree(offset, 0.9e150, 1e150) {
			t.Errorf("case %d: an extreme row's offset is %v", i, offset)
		}
	}
}

func TestCheck(t *testing.T) {
	for _, c := range []struct {
		losses    []loss.Loss
		good, bad [][]float64
	}{
		{[]loss.Loss{loss.Logistic(0), loss.Hinge(0), loss.ZeroOne(0), loss.Bernoulli()}, [][]float64{{0}, {1}}, [][]float64{{-1}, {0.5}, {2}}},
		{[]loss.Loss{loss.Poisson(), loss.PoissonRegression(0)}, [][]float64{{0}, {1e9}}, [][]float64{{-1}, {2.5}, {1e150}}},
		{[]loss.Loss{loss.PoissonExposure(), loss.PoissonRegressionExposure(0)}, [][]float64{{0, 0}, {3, 0.5}}, [][]float64{{1, 0}, {0, -1}, {0.5, 1}}},
		{[]loss.Loss{decay(loss.LogisticTrials(0))}, [][]float64{{3, -1, 3}}, [][]float64{{4, 9, 3}}},
		{[]loss.Loss{decay(loss.Hinge(0))}, [][]float64{{1, 7}}, [][]float64{{2, 0}}},
		{[]loss.Loss{loss.Binomial(), loss.LogisticTrials(0)}, [][]float64{{0, 0}, {3, 3}}, [][]float64{{4, 3}, {-1, 3}, {0.5, 3}, {1, 2.5}, {1, 1e150}}},
	} {
		for i, l := range c.losses {
			for j, row := range slices.Concat(c.good, c.bad) {
				if err := l.(loss.Checker).Check(row); (err == nil) != (j < len(c.good)) {
					t.Errorf("loss %d, row %v: %v", i, row, err)
				}
			}
		}
	}
}

func TestInvalidOptionsPanic(t *testing.T) {
	for i, misuse := range []func(){
		func() { loss.Logistic(-1) },
		func() { loss.Quantile(0, 1) },
		func() { loss.Quantile(0, nan) },
		func() { loss.Huber(0, 0) },
		func() { loss.Student(0, inf) },
		func() { decay(loss.Poisson()) },
		func() { decay(loss.Linear(1)) },
		func() { loss.Func(0, 1, plainHuber) },
		func() { loss.Func(1, 1, nil) },
	} {
		func() {
			defer func() {
				if recover() == nil {
					t.Errorf("case %d did not panic", i)
				}
			}()
			misuse()
		}()
	}
}

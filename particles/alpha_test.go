package particles_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

func autoregressive(n int, phi float64) []float64 {
	rows := normals(n, 0, 1)
	for i := 1; i < n; i++ {
		rows[i] += phi * rows[i-1]
	}
	return rows
}

func TestAutomaticAlphaMatchesTheSamplingVariance(t *testing.T) {
	const n = 50_000
	thousandfold := func(rows []float64) []float64 { floats.Scale(1000, rows); return rows }
	overdispersed := regression(n, 0, count, steady)
	floats.Scale(4, overdispersed)
	median, far := loss.Quantile(0, 0.5), prior.Cauchy(0, 1000)
	for name, c := range map[string]struct {
		problem
		sd float64 // of the estimate, times √n
	}{
		"median":             {problem{config(median, 0, wide), normals(n, 0, 1)}, math.Sqrt(math.Pi / 2)},
		"median, times 1000": {problem{config(median, 0, far), thousandfold(normals(n, 0, 1))}, 1000 * math.Sqrt(math.Pi/2)},
		"correlated mean":    {problem{config(loss.Huber(0, 99), 0, wide), autoregressive(n, 0.8)}, 5},
		"correlated normal":  {problem{config(loss.Normal(), 0, wide, prior.HalfCauchy(1)), autoregressive(n, 0.8)}, 5},
		"overdispersed":      {problem{config(loss.Poisson(), 0, prior.Gamma(1, 0.1)), overdispersed}, 4 * math.Exp(0.15)},
		"correct model":      {problem{config(loss.Poisson(), 0, prior.Gamma(1, 0.1)), regression(n, 0, count, steady)}, math.Exp(0.15)},
	} {
		s := c.sample(t)
		if ratio := s.Summary(0).SD * math.Sqrt(n) / c.sd; ratio < 0.85 || ratio > 1.3 || len(s.Flags) > 0 {
			t.Errorf("%s: α = %.3g gives %.2f times the ideal width, flags %v", name, s.Alpha, ratio, s.Flags)
		}
		c.Alpha = s.Alpha
		c.importance(t, s).require(t, s)
	}
}

func TestAutomaticAlphaFollowsAHalfLife(t *testing.T) {
	// With weights w, the mean's variance is Σw²/(Σw)² = ln 2/(2h).
	const halfLife = 2000
	want := 3 * math.Sqrt(math.Ln2/(2*halfLife))
	cfg := config(loss.Huber(0, 99), 0, wide)
	cfg.HalfLife = halfLife
	s := problem{cfg, append(normals(40_000, 0, 30), normals(40_000, 0, 3)...)}.sample(t)
	if ratio := s.Summary(0).SD / want; ratio < 0.8 || ratio > 1.3 {
		t.Errorf("α = %.3g gives %.2f times the ideal width", s.Alpha, ratio)
	}
}

func TestConstantRowsLeaveAlphaUnresolved(t *testing.T) {
	s := problem{config(loss.Quantile(0, 0.5), 0, wide), slices.Repeat([]float64{3}, 2000)}.sample(t)
	if !slices.Equal(s.Flags, []particles.Flag{particles.AlphaUnresolved}) || math.Abs(s.Mean()[0]-3) > 0.01 {
		t.Errorf("mean %v, flags %v", s.Mean(), s.Flags)
	}
}

// Half of these priors gives losses of e¹⁰⁰, which must not set α.
func TestAutomaticAlphaIgnoresAWallOfHugeLosses(t *testing.T) {
	rng, rows := newRand(), []float64{}
	for range 500 {
		time := 100 * rng.Float64()
		rows = append(rows, 250*math.Exp(-0.03*time)+5*rng.NormFloat64(), time)
	}
	for _, rate := range []prior.Prior{prior.Normal(0, 1), prior.Cauchy(0, 10)} {
		s := problem{config(formula(t, "abs(y - a*exp(-b*t))", "a", "b"), 0, prior.Cauchy(0, 10), rate), rows}.sample(t)
		if a := s.Summary(0); math.Abs(a.Mean-250) > 4*a.SD || a.SD > 2 || len(s.Flags) > 0 {
			t.Errorf("%v: α = %.3g, height %.1f ± %.1f, flags %v", rate, s.Alpha, a.Mean, a.SD, s.Flags)
		}
	}
}

func TestOneOutlierDoesNotBringBackThePrior(t *testing.T) {
	rows := slices.Insert(normals(1000, 200, 20), 300, 5000)
	s := problem{config(loss.Normal(), 0, prior.Normal(0, 1000), prior.HalfCauchy(100)), rows}.sample(t)
	if mean := s.Summary(0); math.Abs(mean.Mean-205) > 20 || mean.SD > 15 {
		t.Errorf("mean %.0f ± %.0f, flags %v", mean.Mean, mean.SD, s.Flags)
	}
}

// Revenue for each visitor, of whom one in fifty buys.
func TestAMeanUnderHeavyTailsIsCalibrated(t *testing.T) {
	const n = 100_000
	rng, rows := newRand(), make([]float64, n)
	for i := range rows {
		if rng.IntN(50) == 0 {
			rows[i] = math.Exp(4 + rng.NormFloat64())
		}
	}
	ideal, centre := stat.StdDev(rows, nil)/math.Sqrt(n), prior.Cauchy(0, 100)
	for _, cfg := range []particles.Config{config(formula(t, "(y - a)^2", "a"), 0, centre), config(loss.Normal(), 0, centre, prior.HalfCauchy(100))} {
		s := problem{cfg, rows}.sample(t)
		// Where a few large rows decide the variance, the margin for that is up to 2.5.
		if ratio := s.Summary(0).SD / ideal; ratio < 0.7 || ratio > 2.5 || len(s.Flags) > 0 {
			t.Errorf("%d parameters: %.2f times the ideal width, flags %v", len(cfg.Priors), ratio, s.Flags)
		}
	}
}

// The feature b is near 0 on all rows but a few noisy ones, so that its own variance is thousands of times the posterior's.
func TestEachParameterGetsItsOwnSandwich(t *testing.T) {
	const n = 40_000
	rng, rows := newRand(), make([]float64, 0, 3*n)
	x, noise := mat.NewDense(n, 3, nil), mat.NewDense(n, 3, nil)
	for i := range n {
		y, a, b := rng.NormFloat64(), rng.NormFloat64(), 0.0
		if i%200 == 0 {
			y, a, b = 100*y, 0, rng.NormFloat64()
		}
		rows = append(rows, y, a, b)
		x.SetRow(i, []float64{1, a, b})
		noise.SetRow(i, []float64{y, y * a, y * b})
	}
	var h, j, want mat.Dense // White's estimator, at the truth.
	h.Mul(x.T(), x)
	j.Mul(noise.T(), noise)
	if err := h.Inverse(&h); err != nil {
		t.Fatal(err)
	}
	want.Product(&h, &j, &h)
	s := problem{config(loss.Huber(2, 1e6), 0, priors(prior.Normal(0, 1000), 3)...), rows}.sample(t)
	for k := range 3 {
		got, raw := s.Summary(k).SD, particles.Summarize(s.Uncalibrated[k], s.Weights).SD
		if ratio := got / math.Sqrt(want.At(k, k)); ratio < 0.8 || ratio > 1.25 || math.Abs(s.Calibration[k]*raw/got-1) > 0.01 {
			t.Errorf("parameter %d: %.2f times White's sd; widened %.2f times, and says %.2f", k, ratio, got/raw, s.Calibration[k])
		}
	}
}

func TestAFixedAlphaIsNotCalibrated(t *testing.T) {
	s := problem{config(loss.Huber(0, 99), 1, wide), autoregressive(5000, 0.9)}.sample(t)
	if !slices.Equal(s.Theta[0], s.Uncalibrated[0]) || s.Calibration[0] != 1 || s.Sandwich != nil {
		t.Errorf("calibration %v, sandwich %v", s.Calibration, s.Sandwich)
	}
}

func TestAMedianOfWholeNumbersHoldsItsAtom(t *testing.T) {
	p := problem{config(loss.Quantile(0, 0.5), 0, prior.Cauchy(0, 1000)), regression(30_000, 0, count, func(float64) float64 { return math.Log(5) })}
	p.follow(t, 10, func(_ problem, s *particles.Snapshot) {
		if got := s.Summary(0); got.Q05 > 5 || got.Q95 < 5 || got.SD > 0.05 || len(s.Flags) > 0 {
			t.Errorf("n = %d: %+v, flags %v", s.N, got, s.Flags)
		}
	})
}

// Stretching the whole cloud would move both modes off their places.
func TestEachOfTwoModesIsCalibratedInItsPlace(t *testing.T) {
	const n = 4000
	rows := normals(n, 4, 3)
	s := problem{config(formula(t, "(y - a^2)^2", "a"), 0, wide), rows}.sample(t)
	sizes := slices.Clone(s.Theta[0])
	for i, a := range sizes {
		sizes[i] = math.Abs(a)
	}
	got, centre, sd := particles.Summarize(sizes, s.Weights), math.Sqrt(stat.Mean(rows, nil)), 3/math.Sqrt(n)/4
	if math.Abs(got.Mean-centre) > 0.3*sd || got.SD < 0.75*sd || got.SD > 1.4*sd || math.Abs(s.Mean()[0]) > 1 {
		t.Errorf("|a| is %.4f ± %.4f, want %.4f ± %.4f; the mean is %.2f", got.Mean, got.SD, centre, sd, s.Mean()[0])
	}
}

func TestAutomaticAlphaGivesWayWhenTheNoiseGrows(t *testing.T) {
	for _, quiet := range []float64{1e-6, 1} {
		const n, loud = 20_000, 100
		rows := append(normals(2*n, 0, quiet), normals(n, 0, loud)...)
		for _, cfg := range []particles.Config{config(formula(t, "(y - a)^2", "a"), 0, wide), config(loss.Huber(0, 1e6), 0, wide)} {
			problem{cfg, rows}.follow(t, 30, func(_ problem, s *particles.Snapshot) {
				if s.N <= 2*n {
					return
				}
				ideal := loud * math.Sqrt(float64(s.N-2*n)) / float64(s.N)
				// While the loud rows fill few batches, their variance is rough, and has a margin.
				if ratio := s.Summary(0).SD / ideal; ratio < 0.6 || ratio > 2 || s.N == 3*n && (ratio < 0.8 || ratio > 1.25) {
					t.Errorf("at row %d, after an sd of %v: %.2g times the ideal width", s.N, quiet, ratio)
				}
			})
		}
	}
}

func TestARareCategoryDoesNotWidenTheRest(t *testing.T) {
	const n, rare = 10_000, 8
	for name, c := range map[string]struct {
		loss loss.Loss
		y    response
		sd   float64 // of the intercept's estimate, times √n
	}{
		"logistic": {loss.Logistic(1), label, 2.3},
		"p90":      {loss.Quantile(1, 0.9), noisy, 1.71},
	} {
		rng, rows := newRand(), make([]float64, 2*n)
		for i := range n {
			if rows[2*i] = c.y(rng, -1); i%(n/rare) == 0 {
				rows[2*i+1] = 1
			}
		}
		s := problem{config(c.loss, 0, wide, prior.Cauchy(0, 80)), rows}.sample(t)
		if ratio := s.Summary(0).SD * math.Sqrt(n) / c.sd; ratio < 0.7 || ratio > 2 {
			t.Errorf("%s: α = %.3g gives %.2f times the ideal width", name, s.Alpha, ratio)
		}
	}
}

// Until the first event the labels are separable, which is no reason to lower α.
func TestRareEventsKeepAlphaNearOne(t *testing.T) {
	rare := func(float64) float64 { return -7.5 }
	p := problem{config(loss.Logistic(2), 0, priors(prior.Cauchy(0, 100), 3)...), regression(30_000, 2, label, rare)}
	p.follow(t, 5, func(_ problem, s *particles.Snapshot) {
		if s.Alpha < 0.2 {
			t.Errorf("n = %d: α = %.2g for a correct model", s.N, s.Alpha)
		}
	})
}

// Under such a prior the rows at first look like one atom.
func TestAutomaticAlphaFindsRowsFarNarrowerThanThePrior(t *testing.T) {
	const n, unit = 3000, 1e-5
	far := prior.Cauchy(0, 1000)
	for name, c := range map[string]struct {
		loss loss.Loss
		sd   float64 // of each estimate, times √n
	}{
		"p99":            {loss.Quantile(0, 0.99), 3.73},
		"p99 regression": {loss.Quantile(1, 0.99), 3.73},
		"squares":        {loss.Huber(1, 1), 1},
	} {
		d := c.loss.Facts().Parameters
		rows := normals(n*d, 0, 1)
		for i := 0; i < len(rows); i += d {
			rows[i] *= unit
		}
		s := problem{config(c.loss, 0, priors(far, d)...), rows}.sample(t)
		// Thirty rows lie above a p99, so its width is rough.
		if ratio := s.Summary(d-1).SD * math.Sqrt(n) / (c.sd * unit); ratio < 0.4 || ratio > 3 || len(s.Flags) > 0 {
			t.Errorf("%s: α = %.3g gives %.3g times the ideal width, flags %v", name, s.Alpha, ratio, s.Flags)
		}
	}
}

func TestAutomaticAlphaIsMeasuredAfreshAfterASilence(t *testing.T) {
	const loud = 3
	cfg := config(loss.Huber(0, 1e6), 0, prior.Cauchy(0, 100))
	cfg.HalfLife, cfg.Timed = 600, true
	for _, n := range []int{4200, 4600, 5000} { // A scheduled measurement cannot be due after all three.
		post := start(t, cfg)
		send := func(values []float64, time, gap float64) *particles.Snapshot {
			for i, y := range values {
				observe(t, post, []float64{y, time + gap*float64(i)})
			}
			return snapshot(t, post)
		}
		send(normals(n, 0, 1), 0, 1)
		if s := send([]float64{1, -1, 2}, 1e6, 0); !slices.Contains(s.Flags, particles.AlphaUnresolved) {
			t.Errorf("three rows leave the flags %v", s.Flags)
		}
		s := send(normals(397, 0, loud), 1e6, 0)
		if ratio := s.Summary(0).SD / (loud / math.Sqrt(400)); ratio < 0.7 || ratio > 2 || len(s.Flags) > 0 {
			t.Errorf("after %d rows: α = %.3g gives %.2f times the ideal width, flags %v", n, s.Alpha, ratio, s.Flags)
		}
	}
}

func TestCalibrationKeepsThePosteriorMean(t *testing.T) {
	rows := slices.Insert(normals(5000, 100, 10), 2000, 5000)
	s := problem{config(loss.Normal(), 0, prior.Normal(0, 1000), prior.HalfCauchy(100)), rows}.sample(t)
	if got, want := s.Mean()[1], stat.StdDev(rows, nil); s.Calibration[1] < 10 || math.Abs(got/want-1) > 0.01 {
		t.Errorf("the sd is %.1f once widened %.0f times, want %.1f", got, s.Calibration[1], want)
	}
}

func TestOneRowWithMostOfTheWeightIsFlagged(t *testing.T) {
	cfg := config(loss.Poisson(), 0, prior.Gamma(1, 0.1))
	cfg.Weighted = true
	for heavy, want := range map[float64]bool{1e4: true, 2: false} {
		rows := withColumn(regression(500, 0, count, steady), 1, func(int, []float64) float64 { return 1 })
		rows[201] = heavy
		if flags := (problem{cfg, rows}).sample(t).Flags; slices.Contains(flags, particles.AlphaUnresolved) != want {
			t.Errorf("a weight of %v: flags %v", heavy, flags)
		}
	}
}

func TestLabelsThatAreAllAlikeLeaveAlphaAtOne(t *testing.T) {
	never := func(*rand.Rand, float64) float64 { return 0 }
	p := problem{config(loss.Logistic(7), 0, priors(prior.Cauchy(0, 2.5), 8)...), regression(20_000, 7, never, steady)}
	p.follow(t, 8, func(_ problem, s *particles.Snapshot) {
		if s.Alpha != 1 {
			t.Errorf("n = %d: α = %v", s.N, s.Alpha)
		}
	})
}

func TestAutomaticAlphaDoesNotChaseADipOfAZeroOneLoss(t *testing.T) {
	const streams, rows, width, first = 8, 16_384, 3, 2048
	for stream := range slices.Chunk(regression(streams*rows, width-1, label, steady), rows*width) {
		post := start(t, config(loss.ZeroOne(width-1), 0, priors(prior.Laplace(0, 2), width)...))
		observe(t, post, stream[:first*width])
		early := snapshot(t, post).Alpha
		observe(t, post, stream[first*width:])
		if late := snapshot(t, post).Alpha; late > early {
			t.Errorf("α rose from %.3g to %.3g, though the right one fell by half", early, late)
		}
	}
}

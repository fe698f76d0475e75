package particles_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// readings returns n rows of (y, x), with x rising evenly over a range.
func readings(n int, from, to float64, y func(x float64, rng *rand.Rand) float64) (rows []float64) {
	rng := newRand()
	for i := range n {
		x := from + (to-from)*(float64(i)+0.5)/float64(n)
		rows = append(rows, y(x, rng), x)
	}
	return rows
}

func plusNoise(curve func(x float64) float64, sd float64) func(float64, *rand.Rand) float64 {
	return func(x float64, rng *rand.Rand) float64 { return curve(x) + sd*rng.NormFloat64() }
}

func width(s particles.Summary) float64 { return (s.Q95 - s.Q05) / 3.29 }

var vague = prior.Cauchy(0, 10)

// The standard errors are those of least squares, from the curves' slopes at the truth.
func TestCurvesNeedNoStartingValues(t *testing.T) {
	for name, c := range map[string]struct {
		problem
		last, se float64 // Of the last parameter.
	}{
		"a decay in microseconds": {problem{config(formula(t, "(y - a*exp(-x/tau))^2", "a", "tau"), 0, vague, prior.HalfCauchy(10)),
			readings(200, 0, 1e-5, plusNoise(func(x float64) float64 { return 5 * math.Exp(-x/2e-6) }, 0.05))}, 2e-6, 9e-9},
		"growth over calendar years": {problem{config(formula(t, "(y - exp(b*x + c))^2", "c", "b"), 0, vague, vague),
			readings(30, 1994.5, 2024.5, plusNoise(func(x float64) float64 { return math.Exp(0.11*x - 214.2) }, 25))}, 0.11, 5.4e-4},
		"a peak in the last rows": {problem{config(formula(t, "(y - a*exp(-((x - m)/s)^2))^2", "a", "s", "m"), 0, vague, prior.HalfCauchy(10), vague),
			readings(300, 700, 1000, plusNoise(func(x float64) float64 { return 4 * math.Exp(-(x-950)*(x-950)/100) }, 0.1))}, 950, 0.0706},
	} {
		t.Run(name, func(t *testing.T) {
			s := c.sample(t)
			got := s.Summary(len(s.Theta) - 1)
			if math.Abs(got.Q50-c.last) > 4*c.se || width(got) < c.se/2 || width(got) > 2*c.se || !s.Trusted() {
				t.Errorf("%+v with flags %v, want %v ± %v", got, s.Flags, c.last, c.se)
			}
		})
	}
}

// With a flat prior on a, the marginal of (b, c) is exp(−α·RSS(b, c))/‖f‖ for the shape f, which a grid can sum.
// The ridge is so thin that the grid must follow it.
func TestAThinBentRidgeIsFollowedToItsEnds(t *testing.T) {
	const sd = 2.5
	rows := readings(16, 50, 130, plusNoise(func(x float64) float64 { return 0.0056 * math.Exp(6181/(x+345)) }, sd))
	l := formula(t, "(y - a*exp(b/(x + c)))^2", "a", "b", "c")
	s := problem{config(l, 1/(2*sd*sd), prior.Uniform(0, 1), prior.Uniform(1000, 20000), prior.Uniform(100, 1000)), rows}.sample(t)
	logMarginal := func(b, c float64) float64 {
		var ff, fy, yy float64
		for row := range slices.Chunk(rows, 2) {
			f := math.Exp(b / (row[1] + c))
			ff, fy, yy = ff+f*f, fy+f*row[0], yy+row[0]*row[0]
		}
		return -(yy-fy*fy/ff)/(2*sd*sd) - math.Log(ff)/2
	}
	var total, sum, squares float64
	for c := 335.0; c < 355; c += 0.1 {
		ridge := 6181 * (c + 70) * (c + 70) / (415 * 415)
		for b := ridge - 20; b < ridge+20; b += 0.1 {
			weight := math.Exp(logMarginal(b, c))
			total, sum, squares = total+weight, sum+weight*c, squares+weight*c*c
		}
	}
	mean := sum / total
	want := math.Sqrt(squares/total - mean*mean)
	if got := s.Summary(2); math.Abs(got.Mean-mean) > 0.2*want || math.Abs(got.SD/want-1) > 0.15 || len(s.Flags) > 0 {
		t.Errorf("c is %v ± %v with flags %v, want %v ± %v", got.Mean, got.SD, s.Flags, mean, want)
	}
}

func TestAWrittenLikelihoodKeepsItsOwnWidth(t *testing.T) {
	counts := func(eta func(x float64) float64) func(float64, *rand.Rand) float64 {
		return func(x float64, rng *rand.Rand) float64 { return count(rng, eta(x)) }
	}
	for _, c := range []struct {
		source string
		names  []string
		laws   []prior.Prior
		rows   []float64
	}{
		{"-y*(a + b*x) + exp(a + b*x)", []string{"a", "b"}, priors(vague, 2), readings(400, 18, 80, counts(func(x float64) float64 { return 1.5 - 0.02*x }))},
		{"-y*log(x < c ? a : b) + (x < c ? a : b)", []string{"a", "b", "c"}, priors(prior.HalfCauchy(5), 2, prior.Uniform(1851, 1962)),
			readings(112, 1851, 1962, counts(func(x float64) float64 { return 1.15 - 1.25*math.Floor(x/1891) }))},
		{"(y - a*exp(-b*x))^2/(2*s^2) + log(s)", []string{"a", "b", "s"}, priors(vague, 2, prior.HalfCauchy(1)),
			readings(150, 0, 8, plusNoise(func(x float64) float64 { return 900 * math.Exp(-0.4*x) }, 30))},
	} {
		declared, _, _ := loss.Likelihood(c.source, c.names)
		exact := problem{config(declared, 1, c.laws...), c.rows}.sample(t)
		for _, l := range []loss.Loss{declared, formula(t, c.source, c.names...)} {
			s := problem{config(l, 0, c.laws...), c.rows}.sample(t)
			for j, name := range c.names {
				if ratio := width(s.Summary(j)) / width(exact.Summary(j)); ratio > 1.5 || ratio < 1/1.5 {
					t.Errorf("%s, declared %v: %s is %.2f times as wide as at α = 1; α is %.2f", c.source, l == declared, name, ratio, s.Alpha)
				}
			}
		}
	}
}

func TestARowIsRefusedOnlyIfNothingExplainsIt(t *testing.T) {
	outlier := normals(500, 0, 1)
	outlier[250] = 1e6
	for name, c := range map[string]struct {
		problem
		mean, sd float64
	}{
		"a huge outlier":          {problem{config(formula(t, "(y - a)^2/2", "a"), 1, prior.Normal(0, 1e4)), outlier}, 2000, 0.2},
		"far above every draw":    {problem{config(formula(t, "y < a ? log(a) : 1/0", "a"), 1, prior.LogNormal(0, 1)), []float64{1, 1000}}, 1125, 50},
		"overflow for most draws": {problem{config(formula(t, "-y*a*x + exp(a*x)", "a"), 0, vague), readings(300, 1e4, 8e4, func(x float64, rng *rand.Rand) float64 { return count(rng, 4e-5*x) })}, 4e-5, 2e-6},
	} {
		t.Run(name, func(t *testing.T) {
			if got := c.sample(t).Summary(0); math.Abs(got.Mean-c.mean) > c.sd {
				t.Errorf("%+v, want a mean of %v ± %v", got, c.mean, c.sd)
			}
		})
	}
	rows := readings(40, 1, 5, plusNoise(math.Log, 0.1))
	for _, bad := range [][]float64{{1, -1}, {1e150, 2}} {
		post := start(t, config(formula(t, "(y - a*log(x)^b)^2", "a", "b"), 0, vague, vague))
		observe(t, post, rows)
		if _, err := post.Observe(t.Context(), bad); !errors.Is(err, particles.ErrImpossible) {
			t.Errorf("the row %v: %v", bad, err)
		}
	}
}

func TestAMedianInATightClusterIgnoresTheFarOne(t *testing.T) {
	for _, round := range []func(float64) float64{math.Abs, math.Round} {
		rng, rows := newRand(), make([]float64, 3000)
		for i := range rows {
			if rows[i] = round(240 + 10*rng.Float64()); rng.Float64() < 0.4 || i < 20 {
				rows[i] = 5e4 + 1e4*rng.Float64()
			}
		}
		s := problem{config(loss.Quantile(0, 0.5), 0, prior.Cauchy(24000, 68000)), rows}.sample(t)
		if got := s.Summary(0); got.Q05 < 247 || got.Q95 > 250 {
			t.Errorf("%+v, want about 248.4", got)
		}
	}
}

func TestFindBestFitPicksThePlainestImage(t *testing.T) {
	l, _, _ := loss.Formula(loss.Normal(), "a*exp(-(x/s)^2) + b*c*x", []string{"a", "b", "c", "s"})
	rows := loss.Rows{Values: readings(100, -9, 9, plusNoise(func(x float64) float64 { return 5*math.Exp(-x*x/9) + x }, 0.01)), Stride: 2}
	fit, err := particles.FindBestFit(t.Context(), l, rows)
	if err != nil || math.Abs(fit.Theta[3]-3) > 0.02 || math.Abs(fit.Theta[4]-0.01) > 0.003 || fit.SD[0] > 0.01 || !math.IsInf(fit.SD[1], 1) {
		t.Errorf("%+v, %v", fit, err)
	}
	if _, err := particles.FindBestFit(t.Context(), formula(t, "(y - a*log(x))^2", "a"), rows); !errors.Is(err, particles.ErrNoFit) {
		t.Errorf("the log of a negative x: %v", err)
	}
}

func TestSpikesAndNoiselessRowsDoNotMisleadAlpha(t *testing.T) {
	decay, l := func(x float64) float64 { return 5 * math.Exp(-0.4*x) }, formula(t, "abs(y - a*exp(-b*x))", "a", "b")
	fit := func(rows []float64) *particles.Snapshot { return problem{config(l, 0, vague, vague), rows}.sample(t) }
	spiked := readings(200, 0, 10, plusNoise(decay, 0.1))
	for i := 15; i < 200; i += 10 {
		spiked[2*i] += 200
	}
	if b := fit(spiked).Summary(1); math.Abs(b.Q50-0.4) > 0.03 || width(b) > 0.015 {
		t.Errorf("with spikes, b is %+v", b)
	}
	if b := fit(readings(8, 0, 10, plusNoise(decay, 0))).Summary(1); math.Abs(b.Q50-0.4) > 1e-4 {
		t.Errorf("with no noise, b is %+v", b)
	}
	spiked[0], spiked[2] = 9000, 90 // The least loss is now that of a curve through these two.
	if s := fit(spiked); !slices.Contains(s.Flags, particles.AlphaUnresolved) {
		t.Errorf("a curve that rests on two rows has b = %+v, and flags %v", s.Summary(1), s.Flags)
	}
}

func TestCountsThatBeginWithNoEventsKeepTheirAlpha(t *testing.T) {
	rows := readings(150, 18, 80, func(float64, *rand.Rand) float64 { return 0 })
	rows[2*100], rows[2*120] = 1, 1
	s := problem{config(formula(t, "-y*(a + b*x) + exp(a + b*x)*(x/50)", "a", "b"), 0, vague, vague), rows}.sample(t)
	if s.Alpha > 1.5 {
		t.Errorf("α is %v", s.Alpha)
	}
}

func TestAFewEventsThatLieTogetherDoNotRaiseAlpha(t *testing.T) {
	for _, events := range [][]int{{20, 70}, {5, 41, 88}, {12, 33, 57, 90}, {3, 25, 46, 62, 81, 97}} {
		rng, rows := newRand(), []float64{}
		for i := range 100 {
			if slices.Contains(events, i) {
				rows = append(rows, 1, 38+4*rng.Float64())
			} else {
				rows = append(rows, 0, 18+62*rng.Float64())
			}
		}
		s := problem{config(formula(t, "-y*(a + b*x) + exp(a + b*x)", "a", "b"), 0, vague, vague), rows}.sample(t)
		if s.Alpha > 1.5 {
			t.Errorf("%d events: α is %.1f, with flags %v", len(events), s.Alpha, s.Flags)
		}
	}
}

func TestAMixtureKeepsBothLabellings(t *testing.T) {
	l := formula(t, "-logaddexp(log(w) - (y - a)^2/2, log(1 - w) - (y - b)^2/2)", "a", "b", "w")
	s := problem{config(l, 1, prior.Normal(3, 5), prior.Normal(3, 5), prior.Beta(2, 2)), append(normals(40, 0, 1), normals(90, 6, 1)...)}.sample(t)
	if w := s.Summary(2); math.Abs(w.Mean-0.5) > 0.05 {
		t.Errorf("w is %+v with flags %v, want half of the mass on each side", w, s.Flags)
	}
}

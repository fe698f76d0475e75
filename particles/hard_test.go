package particles_test

import (
	"errors"
	"math"
	"slices"
	"sync/atomic"
	"testing"

	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

func scalar(f func(theta, y float64) float64) loss.Loss {
	return loss.Func(1, 1, func(theta, row []float64) float64 { return f(theta[0], row[0]) })
}

func formula(t testing.TB, source string, parameters ...string) loss.Loss {
	t.Helper()
	l, _, err := loss.Expr(source, parameters)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func withOutlier(y float64) []float64 { return slices.Insert(normals(600, 0, 1), 300, y) }

func mapColumn(rows []float64, width, column int, f func(row []float64) float64) []float64 {
	for row := range slices.Chunk(rows, width) {
		row[column] = f(row)
	}
	return rows
}

type box = [2]float64

func TestHardDataMatchesQuadrature(t *testing.T) {
	sd, logSD := prior.HalfCauchy(1), box{-12, 12}
	shifted := append(normals(500, 0, 1), normals(700, 20, 1)...)
	for name, c := range map[string]struct {
		problem
		box []box
	}{
		"NaN for half of the prior":      {problem{config(formula(t, "(y - sqrt(a))^2", "a"), 1, wide), normals(200, 0.1, 1)}, []box{{0, 30}}},
		"outlier, normal":                {problem{config(loss.Normal(), 1, wide, sd), withOutlier(1000)}, []box{{-30, 30}, logSD}},
		"outlier, normal by moves":       {problem{config(loss.Normal(), 1, prior.Cauchy(0, 5), sd), withOutlier(1000)}, []box{{-30, 30}, logSD}},
		"outlier, squared":               {problem{config(formula(t, "(y - a)^2/2", "a"), 1, wide), withOutlier(1000)}, []box{{-30, 30}}},
		"outlier, student":               {problem{config(loss.Student(0, 4), 1, wide, sd), withOutlier(1000)}, []box{{-30, 30}, logSD}},
		"1e150, quantile":                {problem{config(loss.Quantile(0, 0.9), 1, wide), withOutlier(1e150)}, []box{{-30, 30}}},
		"1e150, huber":                   {problem{config(loss.Huber(0, 1), 1, wide), withOutlier(-1e150)}, []box{{-30, 30}}},
		"1e150, student":                 {problem{config(loss.Student(0, 4), 1, wide, sd), withOutlier(1e150)}, []box{{-30, 30}, logSD}},
		"1e150, normal":                  {problem{config(loss.Normal(), 1, wide, sd), withOutlier(1e150)}, []box{{-30, 30}, {330, 350}}},
		"a count of a million":           {problem{config(loss.PoissonRegression(0), 1, wide), slices.Insert(regression(20000, 0, count, steady), 15000, 1e6)}, []box{{-30, 30}}},
		"far from the prior, squared":    {problem{config(formula(t, "(y - a)^2/2", "a"), 1, prior.Normal(0, 1)), normals(200, 10, 1)}, []box{{-30, 30}}},
		"far from the prior, quantile":   {problem{config(loss.Quantile(0, 0.5), 1, prior.Normal(0, 1)), normals(200, 10, 1)}, []box{{-30, 30}}},
		"far from the prior, normal":     {problem{config(loss.Normal(), 1, prior.Normal(0, 1), sd), normals(20, 10, 0.1)}, []box{{-5, 15}, logSD}},
		"far from the prior, student":    {problem{config(loss.Student(0, 4), 1, prior.Normal(0, 1), sd), normals(20, 10, 0.1)}, []box{{-5, 15}, logSD}},
		"far from a Laplace prior":       {problem{config(loss.Normal(), 1, prior.Laplace(0, 1), sd), normals(300, 1000, 1)}, []box{{990, 1010}, logSD}},
		"level shift, quantile":          {problem{config(loss.Quantile(0, 0.5), 1, wide), shifted}, []box{{-30, 30}}},
		"level shift, normal":            {problem{config(loss.Normal(), 1, prior.Cauchy(0, 5), sd), shifted}, []box{{-30, 30}, logSD}},
		"level shift to a second mode":   {problem{config(formula(t, "log1p((y - a)^2)", "a"), 1, wide), shifted}, []box{{-30, 30}}},
		"sorted by label":                {problem{config(loss.Logistic(1), 1, wide, wide), sortedBy(regression(1500, 1, label, steady), 2, 0)}, []box{{-9, 9}, {-9, 9}}},
		"near 1.7e9, normal":             {problem{config(loss.Normal(), 1, prior.Normal(0, 1e10), sd), normals(1000, 1.7e9, 0.5)}, []box{{1.7e9 - 9, 1.7e9 + 9}, logSD}},
		"near 1.7e9, normal by moves":    {problem{config(loss.Normal(), 1, prior.Cauchy(0, 1e9), sd), normals(1000, 1.7e9, 0.5)}, []box{{1.7e9 - 9, 1.7e9 + 9}, logSD}},
		"near 1.7e9, quantile":           {problem{config(loss.Quantile(0, 0.5), 1, prior.Normal(0, 1e10)), normals(20000, 1.7e9, 0.5)}, []box{{1.7e9 - 9, 1.7e9 + 9}}},
		"near 1.7e12, quantile":          {problem{config(loss.Quantile(0, 0.5), 0.01, prior.Normal(0, 1e13)), normals(40000, 1.7e12, 100)}, []box{{1.7e12 - 99, 1.7e12 + 99}}},
		"prior sd of 1e8":                {problem{config(loss.Logistic(1), 1, priors(prior.Normal(0, 1e8), 2)...), regression(300, 1, label, steady)}, []box{{-9, 9}, {-9, 9}}},
		"positive, with a truth near 0":  {problem{config(formula(t, "(y - a)^2/2", "a"), 1, prior.HalfNormal(1)), normals(3000, 1e-4, 1)}, []box{{-25, 3}}},
		"a rate that sees only zeros":    {problem{config(loss.Poisson(), 1, prior.Exponential(1)), make([]float64, 3000)}, []box{{-35, 3}}},
		"twenty tied rows first":         {problem{config(loss.Normal(), 1, wide, sd), append(slices.Repeat([]float64{3}, 20), normals(20, 3, 1)...)}, []box{{-30, 30}, logSD}},
		"twenty tied rows, by moves":     {problem{config(loss.Normal(), 1, prior.Cauchy(0, 5), sd), append(slices.Repeat([]float64{3}, 20), normals(20, 3, 1)...)}, []box{{-30, 30}, logSD}},
		"a quantile of whole numbers":    {problem{config(loss.Quantile(0, 0.9), 1, wide), regression(60000, 0, count, func(float64) float64 { return 3 })}, []box{{0, 40}}},
		"a support that depends on rows": {problem{config(formula(t, "y < a ? log(a) : 1/0", "a"), 1, prior.LogNormal(0, 2)), normals(700, 5, 0.01)}, []box{{-5, 5}}},
	} {
		t.Run(name, func(t *testing.T) {
			s := c.sample(t)
			c.Config = s.Config
			c.quadrature(c.box...).require(t, s)
		})
	}
}

func TestAwkwardFeaturesMatchImportanceSampling(t *testing.T) {
	edit := func(y response, column int, f func(row []float64) float64) []float64 {
		return mapColumn(regression(2000, 2, y, steady), 3, column, f)
	}
	rescaled := func(y response) []float64 {
		return mapColumn(edit(y, 1, func(r []float64) float64 { return 1e-7 * r[1] }), 3, 2, func(r []float64) float64 { return 1e7 * r[2] })
	}
	for name, model := range map[string]struct {
		loss.Loss
		y  response
		sd []prior.Prior
	}{
		"linear":             {loss.Linear(2), noisy, []prior.Prior{prior.HalfNormal(3)}},
		"logistic":           {loss.Logistic(2), label, nil},
		"poisson-regression": {loss.PoissonRegression(2), count, nil},
	} {
		for features, p := range map[string]problem{
			"duplicate":   {config(model.Loss, 1, priors(wide, 3, model.sd...)...), edit(model.y, 2, func(r []float64) float64 { return r[1] })},
			"constant":    {config(model.Loss, 1, priors(wide, 3, model.sd...)...), edit(model.y, 2, func([]float64) float64 { return 2 })},
			"zero":        {config(model.Loss, 1, priors(wide, 3, model.sd...)...), edit(model.y, 2, func([]float64) float64 { return 0 })},
			"1e-7, 1e7":   {config(model.Loss, 1, priors(wide, 3, model.sd...)...), rescaled(model.y)},
			"vague prior": {config(model.Loss, 1, priors(prior.Normal(0, 1e8), 3, model.sd...)...), regression(2000, 2, model.y, steady)},
		} {
			t.Run(name+"/"+features, func(t *testing.T) {
				s := p.sample(t)
				p.importance(t, s).require(t, s)
			})
		}
	}
}

func TestFewerRowsThanParameters(t *testing.T) {
	for name, p := range map[string]problem{
		"linear":   {config(loss.Linear(9), 1, priors(prior.Normal(0, 1), 10, prior.LogNormal(0, 0.3))...), regression(4, 9, noisy, steady)},
		"logistic": {config(loss.Logistic(9), 1, priors(prior.Normal(0, 1), 10)...), regression(4, 9, label, steady)},
	} {
		t.Run(name, func(t *testing.T) {
			s := p.sample(t)
			p.importance(t, s).require(t, s)
		})
	}
}

func TestBothModesKeepTheirMass(t *testing.T) {
	p := problem{config(formula(t, "(y - a^2)^2", "a"), 1, wide), normals(20000, 4, 1)}
	p.follow(t, 5, func(_ problem, s *particles.Snapshot) {
		positive := 0.0
		for i, a := range s.Theta[0] {
			if a > 0 {
				positive += s.Weights[i]
			}
		}
		if math.Abs(positive-0.5) > 0.1 {
			t.Errorf("n = %d: %.2f of the mass is on the positive mode, flags %v", s.N, positive, s.Flags)
		}
	})
}

func TestARefusedRowChangesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		particles.Config
		row  float64
		want error
	}{
		"NaN":                  {config(loss.Quantile(0, 0.5), 1, wide), math.NaN(), particles.ErrDomain},
		"infinite":             {config(loss.Normal(), 0, wide, prior.HalfNormal(1)), math.Inf(1), particles.ErrDomain},
		"impossible":           {config(formula(t, "(log(y + 9) - a)^2", "a"), 1, wide), -10, particles.ErrImpossible},
		"1e150, squared":       {config(formula(t, "(y - a)^2", "a"), 1, wide), 1e150, particles.ErrImpossible},
		"1e150, bounded sd":    {config(loss.Normal(), 1, wide, prior.HalfNormal(1)), 1e150, particles.ErrImpossible},
		"1e150, sd by moves":   {config(loss.Normal(), 1, prior.Laplace(0, 1), prior.HalfNormal(1)), 1e150, particles.ErrImpossible},
		"a panic in user code": {config(scalar(func(a, y float64) float64 { return []float64{math.Abs(y - a)}[int(y/50)] }), 1, wide), 99, particles.ErrPanic},
	} {
		t.Run(name, func(t *testing.T) {
			c.Particles = 256
			rows, post := withOutlier(c.row), start(t, c.Config)
			taken, err := post.Observe(t.Context(), rows)
			if taken != 300 || !errors.Is(err, c.want) || !errors.Is(err, particles.ErrBadRow) {
				t.Fatalf("took %d rows, with error %v", taken, err)
			}
			observe(t, post, rows[301:])
			requireIdentical(t, snapshot(t, post), problem{c.Config, slices.Delete(rows, 300, 301)}.sample(t))
		})
	}
}

func TestNaNLossesAreCounted(t *testing.T) {
	if s := (problem{config(formula(t, "(y - sqrt(a))^2", "a"), 1, wide), []float64{1}}).sample(t); s.Undefined < 900 {
		t.Errorf("counted %d, though half of the prior is undefined", s.Undefined)
	}
}

func TestNoProperPosteriorIsFlagged(t *testing.T) {
	for _, mean := range []prior.Prior{wide, prior.Cauchy(0, 5)} {
		s := problem{config(loss.Normal(), 1, mean, prior.HalfCauchy(1)), slices.Repeat([]float64{3}, 50)}.sample(t)
		if !slices.Contains(s.Flags, particles.Failed) || s.N >= 50 {
			t.Errorf("%v: tied rows gave n = %d, flags %v", mean, s.N, s.Flags)
		}
	}
}

// countedLoss counts the rows on which a loss is summed, for each point.
type countedLoss struct {
	loss.Loss
	loss.Spiker
	evaluations *atomic.Int64
}

func (l countedLoss) Sum(dst []float64, theta loss.Points, rows loss.Rows) {
	l.evaluations.Add(int64(theta.N * rows.Len()))
	l.Loss.Sum(dst, theta, rows)
}

// With 4 degrees of freedom, a posterior exists only if under four rows in five are equal.
func TestMostlyEqualRowsFailWithoutASearch(t *testing.T) {
	const n = 5000
	for every, wantFailed := range map[int]bool{20: true, 3: false} {
		rows, student := make([]float64, n), loss.Student(0, 4)
		for i, y := range normals(n/every, 0, 1) {
			rows[i*every] = y
		}
		counted := countedLoss{student, student.(loss.Spiker), new(atomic.Int64)}
		s := problem{config(counted, 1, wide, prior.HalfCauchy(1)), rows}.sample(t)
		if perRow := counted.evaluations.Load() / n; slices.Contains(s.Flags, particles.Failed) != wantFailed || wantFailed && perRow > 2048 {
			t.Errorf("one row in %d differs: flags %v after %d evaluations a row", every, s.Flags, perRow)
		}
	}
}

// The sixth row's large feature puts it on trial while there is no posterior.
func TestLeadingEqualTargetsAreKept(t *testing.T) {
	rows := append([]float64{0, 1, 0, 2, 0, 3, 0, 2, 0, 1, 0, 1e4}, normals(800, 0, 1)...)
	p := problem{config(loss.Linear(1), 1, prior.Cauchy(0, 100), prior.Cauchy(0, 100), prior.HalfCauchy(1)), rows}
	s := p.sample(t)
	p.importance(t, s).require(t, s)
}

// The feature's first rows leave particles of weight 0 with losses near 1e134.
func TestALargeFeatureThatStartsLate(t *testing.T) {
	const quiet, n, slope = 4500, 4700, -1e-5
	rng, poisson := newRand(), loss.PoissonRegression(2)
	for range 12 {
		rows := make([]float64, 3*n)
		for i := range n {
			row := rows[3*i:]
			if row[1] = rng.NormFloat64(); i >= quiet {
				row[2] = 20_000 * math.Exp(rng.NormFloat64())
			}
			row[0] = count(rng, row[1]/2+slope*row[2]-1)
		}
		counted := countedLoss{poisson, poisson.(loss.Spiker), new(atomic.Int64)}
		p := problem{config(counted, 0, priors(prior.Cauchy(0, 5), 3)...), rows}
		p.Seed = rng.Uint64()
		s := p.sample(t)
		if b, perRow := s.Summary(2), counted.evaluations.Load()/n; math.Abs(b.Mean-slope) > 5*b.SD || b.SD > 5e-5 || perRow > 100*2048 {
			t.Errorf("slope %.2g ± %.2g after %d evaluations a row", b.Mean, b.SD, perRow)
		}
	}
}

func TestAStuckSensorFailsWithinAFewHalfLives(t *testing.T) {
	p := problem{config(loss.Student(0, 4), 1, wide, prior.HalfCauchy(1)), append(normals(500, 0, 1), make([]float64, 250)...)}
	p.HalfLife = 50
	if s := p.sample(t); !slices.Contains(s.Flags, particles.Failed) {
		t.Errorf("sd %.2g, flags %v", s.Mean()[1], s.Flags)
	}
}

func TestPriorConflict(t *testing.T) {
	for name, c := range map[string]struct {
		problem
		want bool
	}{
		"ten sds away":       {problem{config(loss.Huber(0, 1), 1, prior.Normal(0, 1)), normals(200, 10, 1)}, true},
		"against a bound":    {problem{config(loss.Huber(0, 1), 1, prior.Uniform(-5, 5)), normals(5000, 10, 1)}, true},
		"a heavy tail":       {problem{config(loss.Huber(0, 1), 1, prior.Cauchy(0, 1)), normals(200, 10, 1)}, false},
		"a very rare event":  {problem{config(loss.Binomial(), 1, prior.Beta(1, 1)), []float64{3, 1e6}}, false},
		"a very small scale": {problem{config(loss.Normal(), 1, wide, prior.HalfCauchy(10)), normals(200, 1, 1e-5)}, false},
	} {
		if flags := c.sample(t).Flags; slices.Contains(flags, particles.PriorConflict) != c.want {
			t.Errorf("%s: flags %v", name, flags)
		}
	}
}

func TestAnUnusedFeatureKeepsItsHeavyTailedPrior(t *testing.T) {
	rows := mapColumn(regression(30_000, 2, noisy, steady), 3, 2, func([]float64) float64 { return 0 })
	free := prior.Cauchy(0, 10)
	problem{config(loss.Quantile(2, 0.9), 1, priors(free, 3)...), rows}.follow(t, 5, func(_ problem, s *particles.Snapshot) {
		got := s.Summary(2)
		if mass := free.CDF(got.Q95) - free.CDF(got.Q05); math.Abs(mass-0.9) > 0.04 || !s.Trusted() {
			t.Errorf("n = %d: the 90%% interval holds %.2f of the prior, flags %v", s.N, mass, s.Flags)
		}
	})
}

func TestARareFeatureSwitchesMode(t *testing.T) {
	rows := mapColumn(regression(14_000, 1, noisy, steady), 2, 1, func(row []float64) float64 { return 0 })
	for i, y := range map[int]float64{3000: 20, 3100: 21, 9000: 120, 9010: 121, 9020: 119, 9030: 120.5} {
		rows[2*i], rows[2*i+1] = y, 1
	}
	for run := range uint64(3) {
		cfg := config(loss.Student(1, 4), 1, wide, prior.Normal(0, 200), prior.HalfCauchy(1))
		cfg.Seed += run
		if s := (problem{cfg, rows}).sample(t); math.Abs(s.Mean()[1]-120) > 2 && s.Trusted() {
			t.Errorf("seed %d: four rows say 120 and two say 20, but the mean is %.1f", cfg.Seed, s.Mean()[1])
		}
	}
}

func TestARowImpossibleOnlyUnderTheCloudCounts(t *testing.T) {
	p := problem{config(formula(t, "y < a ? log(a) : 1/0", "a"), 1, prior.LogNormal(2, 2)), append(normals(700, 5, 0.01), 20)}
	p.quadrature(box{-5, 5}).require(t, p.sample(t))
}

func TestACountThatWouldFailLaterIsRefusedNow(t *testing.T) {
	post := start(t, config(loss.Poisson(), 1, prior.Gamma(1, 0.1)))
	if taken, err := post.Observe(t.Context(), []float64{3, 4, 2, 1.7e13}); taken != 3 || !errors.Is(err, particles.ErrImpossible) {
		t.Errorf("took %d rows, with error %v", taken, err)
	}
}

func TestTooManyTrialsAreRefused(t *testing.T) {
	post := start(t, config(loss.Binomial(), 1, prior.Beta(1, 1)))
	rows := slices.Repeat([]float64{0, 1 << 51}, 5000)
	if taken, err := post.Observe(t.Context(), rows); taken != 4 || !errors.Is(err, particles.ErrDomain) || post.N() != 1<<53 {
		t.Errorf("took %d rows, for n = %d, with error %v", taken, post.N(), err)
	}
}

type panickingCheck struct{ loss.Loss }

func (panickingCheck) Check(row []float64) error { return []error{nil}[int(row[0])] }

func TestAPanicInCheckRefusesItsRow(t *testing.T) {
	post := start(t, config(panickingCheck{loss.Huber(0, 1)}, 1, wide))
	taken, err := post.Observe(t.Context(), []float64{0.9, 0.5, 1.5, 0.5})
	if taken != 2 || !errors.Is(err, particles.ErrPanic) || !errors.Is(err, particles.ErrBadRow) {
		t.Errorf("took %d rows, with error %v", taken, err)
	}
}

// The coefficient fits the last row exactly, so there is no posterior with it either, and that is not its fault.
func TestARowIsNotRefusedForAPosteriorThatDidNotExistBefore(t *testing.T) {
	far := prior.Cauchy(0, 100)
	zeros := slices.Repeat([]float64{0, 0, 0, 0, 1, 0}, 7)
	cfg := config(loss.Linear(2), 0, far, far, far, prior.HalfCauchy(100))
	if s := (problem{cfg, slices.Concat(zeros, []float64{2e4, 1, 1.7e4}, normals(3*100, 0, 1))}).sample(t); s.N != 115 {
		t.Errorf("n = %d, flags %v", s.N, s.Flags)
	}
	cfg.Priors[3] = prior.HalfNormal(1)
	if taken, err := start(t, cfg).Observe(t.Context(), append(zeros, 1e150, 0, 0)); taken != 14 || !errors.Is(err, particles.ErrImpossible) {
		t.Errorf("a row that nothing explains: took %d rows, with error %v", taken, err)
	}
}

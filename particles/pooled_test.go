package particles_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// A grouped is rows of one category, with no features.
type grouped struct {
	targets []float64
	levels  []int
}

// groups simulates n rows about effects of this sd. Level k has a share of them in proportion to 1/(k + spread).
func groups(n, levels int, spread, sd float64, y response, intercept drift) (g grouped, effects []float64) {
	rng, shares := newRand(), make([]float64, levels)
	for k := range shares {
		shares[k], effects = 1/(float64(k)+spread), append(effects, sd*rng.NormFloat64())
	}
	pick := distuv.NewCategorical(shares, rng)
	for i := range n {
		k := int(pick.Rand())
		g.levels, g.targets = append(g.levels, k), append(g.targets, y(rng, intercept(float64(i)/float64(n))+effects[k]))
	}
	return g, effects
}

func (g grouped) rows() (rows []float64) {
	for i, y := range g.targets {
		rows = particles.AppendLevel(append(rows, y), strconv.Itoa(g.levels[i]))
	}
	return rows
}

func withTerms(cfg particles.Config, terms ...particles.Term) particles.Config {
	cfg.Terms = terms
	return cfg
}

// moments accumulates those of a weighted variable.
type moments struct{ origin, weight, sum, squares float64 }

func (m *moments) add(weight, x, square float64) {
	m.weight, m.sum, m.squares = m.weight+weight, m.sum+weight*x, m.squares+weight*square
}
func (m moments) mean() float64 { return m.origin + m.sum/m.weight }
func (m moments) sd() float64   { return math.Sqrt(m.squares/m.weight - m.sum/m.weight*m.sum/m.weight) }

// quadrature returns the posterior of the parameters and of each level's effect, and log Z. Given the parameters,
// levels are independent, so each is one integral over its η. A snapshot only says where to put the grids.
func (g grouped) quadrature(cfg particles.Config, around *particles.Snapshot) (parameters []moments, effects map[string]*moments, logZ float64) {
	const etas, sds = 64, 6
	names, d := around.Levels[0].Names, len(around.Theta)
	grids := make([][]float64, d)
	for j := range grids {
		s := around.Summary(j)
		grids[j] = floats.Span(make([]float64, 15), s.Mean-sds*s.SD, s.Mean+sds*s.SD)
		if j > 0 {
			floats.Span(grids[j], max(s.Mean-sds*s.SD, s.Mean/20), s.Mean+sds*s.SD)
		}
	}
	noises := []float64{1}
	if d == 3 {
		noises = grids[1]
	}
	byLevel := map[string]*loss.Rows{}
	for i, k := range g.levels {
		name, weight := strconv.Itoa(k), 1.0
		if byLevel[name] == nil {
			byLevel[name] = &loss.Rows{Stride: 1}
		}
		if cfg.HalfLife > 0 {
			weight = math.Exp2(float64(i+1-len(g.levels)) / cfg.HalfLife)
		}
		byLevel[name].Values, byLevel[name].Weights = append(byLevel[name].Values, g.targets[i]), append(byLevel[name].Weights, weight)
	}
	type node struct {
		theta, means, squares []float64
		logWeight             float64
	}
	var nodes []node
	for _, noise := range noises {
		var points, logLikelihoods [][]float64
		for _, name := range names {
			eta, _ := around.Fitted(nil, []string{name})
			effect, _ := around.Effect(0, name)
			mean, sd := stat.MeanStdDev(floats.AddTo(eta, effect, around.Theta[0]), nil)
			x, sums := floats.Span(make([]float64, etas), mean-sds*sd, mean+sds*sd), make([]float64, etas)
			cfg.Loss.Sum(sums, loss.Points{Values: append(slices.Clone(x), slices.Repeat([]float64{noise}, etas*(d-2))...), N: etas}, *byLevel[name])
			floats.Scale(-cfg.Alpha, sums)
			points, logLikelihoods = append(points, x), append(logLikelihoods, sums)
		}
		for _, intercept := range grids[0] {
			for _, sd := range grids[d-1] {
				n := node{theta: []float64{intercept, sd}, logWeight: cfg.Priors[0].LogProb(intercept) + cfg.Terms[0].Prior.LogProb(sd)}
				if d == 3 {
					n.theta, n.logWeight = []float64{intercept, noise, sd}, n.logWeight+cfg.Priors[1].LogProb(noise)
				}
				for k, x := range points {
					var m moments
					top := floats.Max(logLikelihoods[k])
					for i, eta := range x {
						effect := eta - intercept
						m.add(math.Exp(logLikelihoods[k][i]-top-effect*effect/(2*sd*sd))+1e-300, effect, effect*effect)
					}
					n.logWeight += top + math.Log(m.weight*(x[1]-x[0])/(sd*math.Sqrt(2*math.Pi)))
					n.means, n.squares = append(n.means, m.mean()), append(n.squares, m.squares/m.weight)
				}
				nodes = append(nodes, n)
			}
		}
	}
	top := math.Inf(-1)
	for _, n := range nodes {
		top = max(top, n.logWeight)
	}
	parameters, effects = make([]moments, d), map[string]*moments{}
	for _, name := range names {
		effects[name] = &moments{}
	}
	for _, n := range nodes {
		weight := math.Exp(n.logWeight - top)
		for j, x := range n.theta {
			x -= grids[j][0] // Keeps the digits of the square.
			parameters[j].add(weight, x, x*x)
		}
		for k, name := range names {
			effects[name].add(weight, n.means[k], n.squares[k])
		}
	}
	logZ = top + math.Log(parameters[0].weight)
	for j, grid := range grids {
		parameters[j].origin = grid[0]
		logZ += math.Log(grid[1] - grid[0])
	}
	return parameters, effects, logZ
}

func TestPooledPosteriorsAgreeWithQuadrature(t *testing.T) {
	term, noise := particles.Term{Prior: prior.HalfNormal(2)}, prior.HalfCauchy(1)
	rare := func(float64) float64 { return -4 }
	far := func(float64) float64 { return 1e9 }
	for name, c := range map[string]struct {
		cfg        particles.Config
		n, levels  int
		spread, sd float64
		y          response
		intercept  drift
	}{
		"linear":              {config(loss.Linear(0), 1, wide, noise), 9000, 25, 2, 1, noisy, steady},
		"linear, far off":     {config(loss.Linear(0), 0.5, prior.Cauchy(0, 10), noise), 500, 25, 2, 1, noisy, far},
		"logistic, thin":      {config(loss.Logistic(0), 1, wide), 600, 300, 1000, 2, label, steady},
		"logistic, folded":    {config(loss.Logistic(0), 1, wide), 30_000, 60, 0.5, 0.7, label, steady},
		"logistic, rare":      {config(loss.Logistic(0), 1, prior.Cauchy(0, 1)), 20_000, 300, 30, 0.6, label, rare},
		"logistic, a shift":   {config(loss.Logistic(0), 1, wide), 30_000, 20, 5, 0.5, label, func(s float64) float64 { return 4*math.Floor(1.3*s) - 3 }},
		"logistic, fading":    {fading(config(loss.Logistic(0), 1, wide), 700, false), 20_000, 40, 2, 1, label, seasonal},
		"counts":              {config(loss.PoissonRegression(0), 1, wide), 6000, 80, 1, 1.5, count, steady},
		"quantile":            {config(loss.Quantile(0, 0.9), 2, wide), 14_000, 60, 1, 1, noisy, steady},
		"quantile, a shift":   {config(loss.Quantile(0, 0.5), 1, wide), 14_000, 20, 1, 1, noisy, levelShift},
		"quantile, integers":  {config(loss.Quantile(0, 0.5), 0.3, wide), 5000, 40, 5, 1.5, count, steady},
		"huber":               {config(loss.Huber(0, 1), 1, wide), 6000, 40, 1, 1, heavyTailed, steady},
		"hinge":               {config(loss.Hinge(0), 0.5, wide), 5000, 60, 5, 1, label, steady},
		"student":             {config(loss.Student(0, 4), 1, wide, noise), 9000, 25, 0.3, 1, heavyTailed, steady},
		"student, a few rows": {config(loss.Student(0, 4), 1, wide, noise), 100, 25, 20, 2, heavyTailed, steady},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cfg := withTerms(c.cfg, term)
			g, _ := groups(c.n, c.levels, c.spread, c.sd, c.y, c.intercept)
			s := problem{cfg, g.rows()}.sample(t)
			parameters, effects, logZ := g.quadrature(cfg, s)
			judge := func(what string, got particles.Summary, want moments, tolerance float64) {
				if z, ratio := (got.Mean-want.mean())/want.sd(), got.SD/want.sd(); !(math.Abs(z) < tolerance && math.Abs(math.Log(ratio)) < tolerance) {
					t.Errorf("%s is %.4g ± %.3g, want %.4g ± %.3g", what, got.Mean, got.SD, want.mean(), want.sd())
				}
			}
			for j, want := range parameters {
				judge(fmt.Sprint("parameter ", j), s.Summary(j), want, 0.2)
			}
			for k, name := range s.Levels[0].Names {
				judge("level "+name, s.Levels[0].Summary(k), *effects[name], 0.25)
			}
			// The estimate errs low, by a little for every level, but for chance.
			if gap := logZ - s.LogZ; !(gap > -2 && gap < 1+0.1*float64(c.levels)) || !s.Trusted() {
				t.Errorf("log Z is %.2f, want %.2f; flags %v", s.LogZ, logZ, s.Flags)
			}
		})
	}
}

// Simulation-based calibration (Talts et al. 2018): where the truth is drawn from the prior, its rank
// among the posterior's draws is uniform.
func TestPooledRanksAreUniform(t *testing.T) {
	const rows, bins = 60, 8
	replicates := 120
	if *long {
		replicates = 4000
	}
	cfg := withTerms(config(loss.Logistic(1), 1, prior.Normal(0, 1), prior.Laplace(0, 1)),
		particles.Term{Prior: prior.HalfNormal(1.5)}, particles.Term{Slope: 1, Prior: prior.Exponential(1)})
	cfg.Particles = 64
	rng, ranks := newRand(), make([][bins]float64, 7)
	for range replicates {
		var truth, values []float64
		for _, law := range append(slices.Clone(cfg.Priors), cfg.Terms[0].Prior, cfg.Terms[1].Prior) {
			truth = append(truth, law.Quantile(rng.Float64()))
		}
		a, b := make([]float64, 8), make([]float64, 3)
		for k := range a {
			a[k], b[k%3] = truth[2]*rng.NormFloat64(), truth[3]*rng.NormFloat64()
		}
		for i := range rows {
			x := 1 + rng.NormFloat64()
			values = append(values, label(rng, truth[0]+a[i%8]+(truth[1]+b[i%3])*x), x)
			values = particles.AppendLevel(particles.AppendLevel(values, strconv.Itoa(i%8)), strconv.Itoa(i%3))
		}
		cfg.Seed++
		s := problem{cfg, values}.sample(t)
		fitted, _ := s.Fitted([]float64{2}, []string{"0", "0"})
		truth = append(truth, a[0], b[0], 1/(1+math.Exp(-truth[0]-a[0]-2*(truth[1]+b[0]))))
		for j, draws := range append(slices.Clone(s.Theta), s.Levels[0].At(0), s.Levels[1].At(0), fitted) {
			ranks[j][floats.Count(func(x float64) bool { return x < truth[j] }, draws[1:])*bins/cfg.Particles]++
		}
	}
	even := slices.Repeat([]float64{float64(replicates) / bins}, bins)
	for j, counts := range ranks {
		if p := (distuv.ChiSquared{K: bins - 1}).Survival(stat.ChiSquare(counts[:], even)); p < 0.001 {
			t.Errorf("quantity %d: the ranks %v are not uniform, at p = %.1g", j, counts, p)
		}
	}
}

// The intercept takes up the mean of the true effects, so each level is judged by its whole η.
func TestPooledIntervalsCoverUnderAnAutomaticAlpha(t *testing.T) {
	const levels = 400
	overdispersed := func(rng *rand.Rand, eta float64) float64 { return count(rng, eta+math.Log(rng.ExpFloat64())) }
	belowTheNinth := func(rng *rand.Rand, eta float64) float64 { return eta + rng.ExpFloat64() - math.Log(10) }
	uneven := func(rng *rand.Rand, eta float64) float64 { return eta + math.Exp(math.Sin(1000*eta))*rng.NormFloat64() }
	for name, c := range map[string]struct {
		cfg     particles.Config
		y       response
		repeats int
		weight  float64
	}{
		"overdispersed counts":     {config(loss.PoissonRegression(0), 0, wide), overdispersed, 1, 1},
		"a quantile":               {config(loss.Quantile(0, 0.9), 0, wide), belowTheNinth, 1, 1},
		"noise that levels differ": {config(loss.Linear(0), 0, wide, prior.HalfCauchy(1)), uneven, 1, 1},
		"clusters":                 {config(loss.Logistic(0), 0, wide), label, 3, 1},
		"weights":                  {config(loss.Logistic(0), 0, wide), label, 1, 50},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cfg := withTerms(c.cfg, particles.Term{Prior: prior.HalfNormal(2)})
			cfg.Weighted, cfg.Clustered = c.weight != 1, c.repeats > 1
			g, effects := groups(24_000, levels, 100, 0.8, c.y, steady)
			var rows []float64
			for range c.repeats {
				for i, row := range slices.Collect(slices.Chunk(g.rows(), 1+particles.LevelValues)) {
					if rows = append(rows, row...); cfg.Weighted {
						rows = append(rows, c.weight)
					} else if cfg.Clustered {
						rows = append(rows, float64(i))
					}
				}
			}
			s, covered := problem{cfg, rows}.sample(t), 0.0
			for k, effect := range effects {
				eta, _ := s.Effect(0, strconv.Itoa(k))
				floats.Add(eta, s.Theta[0])
				if q := particles.Summarize(eta, s.Weights); q.Q05 < steady(0)+effect && steady(0)+effect < q.Q95 {
					covered += 1.0 / levels
				}
			}
			if covered < 0.86 || covered > 0.96 || len(s.Flags) > 0 {
				t.Errorf("90%% intervals cover %.3f of the levels, at α = %.3g with flags %v", covered, s.Alpha, s.Flags)
			}
		})
	}
}

// With a few rows a level, the sites of some are straight lines, which say nothing of a far larger sd.
func TestThinLevelsOfAQuantileKeepTheirSD(t *testing.T) {
	for tau, flagged := range map[float64]bool{0.5: false, 0.99: true} {
		cfg := withTerms(config(loss.Quantile(0, tau), 0, wide), particles.Term{Prior: prior.HalfNormal(5)})
		cfg.Particles = 64
		g, _ := groups(2400, 600, 1e6, 0.3, noisy, steady)
		s := problem{cfg, g.rows()}.sample(t)
		if sd := s.Summary(1); sd.Q95 > 1 || !s.Trusted() || slices.Contains(s.Flags, particles.AlphaUnresolved) != flagged {
			t.Errorf("τ = %v: the sd is %+v, with flags %v", tau, sd, s.Flags)
		}
	}
}

// The levels of one stream share the error of their sd, so their coverage is taken over several.
func TestAP90OfTenRowsALevelIsCovered(t *testing.T) {
	const streams, levels = 8, 200
	cfg := withTerms(config(loss.Quantile(0, 0.9), 0, wide), particles.Term{Prior: prior.HalfNormal(2)})
	cfg.Particles = 128
	rng, covered, squaredErrors := newRand(), 0.0, 0.0
	for range streams {
		var g grouped
		var effects []float64
		for k := range levels {
			effects = append(effects, 0.7*rng.NormFloat64())
			for range 10 {
				g.levels, g.targets = append(g.levels, k), append(g.targets, effects[k]+rng.ExpFloat64()-math.Log(10))
			}
		}
		rng.Shuffle(len(g.levels), func(i, j int) {
			g.levels[i], g.levels[j], g.targets[i], g.targets[j] = g.levels[j], g.levels[i], g.targets[j], g.targets[i]
		})
		s := problem{cfg, g.rows()}.sample(t)
		squaredErrors += math.Pow(s.Summary(0).Mean/s.Summary(0).SD, 2) / streams
		for k, effect := range effects {
			eta, _ := s.Fitted(nil, []string{strconv.Itoa(k)})
			if q := particles.Summarize(eta, s.Weights); q.Q05 < effect && effect < q.Q95 {
				covered += 1.0 / levels / streams
			}
		}
	}
	if covered < 0.87 || covered > 0.96 || squaredErrors > 2 {
		t.Errorf("90%% intervals cover %.3f of the levels, and the intercept's mean squared error is %.1f variances", covered, squaredErrors)
	}
}

// The sites of thin levels hold only near the sds at which they were set, so a fit can lose its way.
func TestThinLevelsUnderHeavyTailsFindTheirSD(t *testing.T) {
	const unit = 1e-4
	wild := func(rng *rand.Rand, eta float64) float64 { return eta + rng.NormFloat64()/math.Sqrt(rng.ExpFloat64()) }
	centre, scale := prior.Cauchy(0, 7*unit), prior.HalfNormal(7*unit)
	for name, c := range map[string]struct {
		cfg        particles.Config
		n, levels  int
		spread, sd float64
		y          response
	}{
		"huber, in small units":      {config(loss.Huber(0, unit), 0, centre), 1500, 500, 1e6, 1, wild},
		"student, a few busy levels": {config(loss.Student(0, 4), 0, centre, scale), 3000, 4000, 1, 0.6, wild},
		"a p90, just past a block":   {config(loss.Quantile(0, 0.9), 0, centre), 4200, 600, 1e6, 0.5, heavyTailed},
	} {
		g, _ := groups(c.n, c.levels, c.spread, c.sd, c.y, steady)
		floats.Scale(unit, g.targets)
		c.cfg.Particles = 32
		s := problem{withTerms(c.cfg, particles.Term{Prior: scale}), g.rows()}.sample(t)
		if ratio := s.Summary(len(s.Theta)-1).Mean / unit / c.sd; ratio < 0.5 || ratio > 1.5 || !s.Trusted() {
			t.Errorf("%s: the sd is %.3g times the truth, with flags %v", name, ratio, s.Flags)
		}
	}
}

func TestAHalfLifeLeavesATermsSDAsItIs(t *testing.T) {
	const sd = 0.4
	for name, c := range map[string]struct {
		cfg particles.Config
		y   response
	}{
		"linear": {config(loss.Linear(0), 0, wide, prior.HalfCauchy(1)), noisy},
		"counts": {config(loss.PoissonRegression(0), 0, wide), count},
	} {
		cfg := withTerms(fading(c.cfg, 2000, false), halfNormal)
		cfg.Particles = 128
		g, _ := groups(20_000, 600, 1e6, sd, c.y, steady)
		s := problem{cfg, g.rows()}.sample(t)
		if got := s.Summary(len(s.Theta) - 1); math.Abs(got.Mean/sd-1) > 0.15 || len(s.Flags) > 0 {
			t.Errorf("%s: the sd is %+v at α = %v, with flags %v", name, got, s.Alpha, s.Flags)
		}
	}
}

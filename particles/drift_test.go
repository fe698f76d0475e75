package particles_test

import (
	"math"
	"testing"

	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// A score collects the errors at a stream's checkpoints.
type score struct {
	checkpoints, folded, flagged, missed int
	worst                                float64
}

// add counts a checkpoint. One that is flagged cannot miss.
func (c *score) add(t *testing.T, want answer, s *particles.Snapshot, tolerance float64) {
	c.checkpoints++
	if s.Mode == particles.Folded {
		c.folded++
	}
	if !s.Trusted() {
		c.flagged++
		return
	}
	mean, _, _ := want.errors(s)
	if c.worst = max(c.worst, mean); !(mean <= tolerance) {
		c.missed++
		t.Log(want.shortfall(s))
	}
}

func TestFoldingFollowsLongStreams(t *testing.T) {
	n := 30_000
	if *long {
		n = 1_000_000
	}
	for name, model := range map[string]struct {
		particles.Config
		y response
	}{
		"logistic": {config(loss.Logistic(3), 1, priors(wide, 4)...), label},
		"quantile": {config(loss.Quantile(1, 0.9), 1, priors(wide, 2)...), noisy},
		"student":  {config(loss.Student(1, 4), 1, wide, wide, prior.HalfCauchy(2)), heavyTailed},
	} {
		width := model.Loss.Facts().Fields
		for shape, intercept := range map[string]drift{"steady": steady, "level shift": levelShift, "seasonal": seasonal, "sorted": steady} {
			t.Run(name+"/"+shape, func(t *testing.T) {
				p := problem{model.Config, regression(n, width-1, model.y, intercept)}
				if shape == "sorted" {
					p.rows = sortedBy(p.rows, width, 0)
				}
				var c score
				p.follow(t, 7, func(p problem, s *particles.Snapshot) {
					if s.Mode == particles.Folded || !*long { // Separable labels have no mode to sample about.
						want := p.importance(t, s)
						if c.add(t, want, s, 0.2); s.Trusted() {
							want.require(t, s)
						}
					}
				})
				t.Logf("%+v", c)
				if c.folded < 3 || c.flagged > 1 {
					t.Errorf("%+v: want most checkpoints folded and trusted", c)
				}
			})
		}
	}
}

// Between blocks, these clouds follow drafts. No snapshot may show that.
func TestASnapshotOfALongSortedStreamIsExact(t *testing.T) {
	for name, p := range map[string]problem{
		"logistic": {config(loss.Logistic(2), 1, priors(wide, 3)...), sortedBy(regression(150_000, 2, label, steady), 3, 0)},
		"quantile": {config(loss.Quantile(1, 0.5), 1, priors(wide, 2)...), sortedBy(regression(150_000, 1, noisy, steady), 2, 0)},
	} {
		t.Run(name, func(t *testing.T) {
			s := p.sample(t)
			if p.importance(t, s).require(t, s); s.Mode != particles.Folded {
				t.Errorf("mode %v", s.Mode)
			}
		})
	}
}

func TestAnAnchorOfASortedStreamIsExact(t *testing.T) {
	p := problem{config(loss.Logistic(2), 1, priors(wide, 3)...), sortedBy(regression(150_000, 2, label, steady), 3, 0)}
	anchors := p.sample(t).Anchors
	last := anchors[len(anchors)-1]
	p.rows = p.rows[:3*int(last.Weight)]
	want := p.importance(t, p.sample(t))
	for j, mean := range last.Mean {
		if off := math.Abs(mean-want.mean[j]) / want.sd[j]; !(off < 0.2) {
			t.Errorf("at row %v, mean %d is %.2f sd off", last.Weight, j, off)
		}
	}
}

func TestASwitchOfModeIsFollowedOrFlagged(t *testing.T) {
	rows := append(normals(10_000, 0, 1), normals(13_000, 12, 1)...)
	var c score
	problem{config(formula(t, "log1p((y - a)^2)", "a"), 1, wide), rows}.follow(t, 60, func(p problem, s *particles.Snapshot) {
		if s.N > 18_000 {
			c.add(t, p.quadrature(box{-5, 17}), s, 0.2)
		}
	})
	if c.missed > 0 || c.flagged > 1 {
		t.Errorf("%+v", c)
	}
}

// stamped gives each value a time: ten a second, out of order by up to a second,
// with a long silence in the middle.
func stamped(values []float64) (rows []float64) {
	rng := newRand()
	for i, v := range values {
		rows = append(rows, v, 1.7e9+float64(i)/10-rng.Float64()+1e4*math.Floor(2*float64(i)/float64(len(values))))
	}
	return rows
}

func TestForgettingTracksTheWeightedPosterior(t *testing.T) {
	fading := func(cfg particles.Config, halfLife float64) particles.Config { cfg.HalfLife = halfLife; return cfg }
	timed := func(cfg particles.Config, halfLife float64) particles.Config {
		cfg.Timed = true
		return fading(cfg, halfLife)
	}
	median, sd := config(loss.Quantile(0, 0.5), 1, wide), prior.HalfCauchy(1)
	for name, p := range map[string]problem{
		"quantile, exact":  {fading(median, 20), regression(3000, 0, noisy, seasonal)},
		"quantile, folded": {fading(median, 1000), regression(40_000, 0, noisy, seasonal)},
		"quantile, timed":  {timed(median, 40), stamped(regression(20_000, 0, noisy, seasonal))},
		"logistic, folded": {fading(config(loss.Logistic(2), 1, priors(wide, 3)...), 500), regression(20_000, 2, label, levelShift)},
		"student":          {fading(config(loss.Student(0, 4), 1, wide, sd), 400), regression(10_000, 0, heavyTailed, levelShift)},
		"bernoulli":        {fading(config(loss.Bernoulli(), 1, prior.Beta(1, 1)), 200), regression(10_000, 0, label, seasonal)},
		"normal, timed":    {timed(config(loss.Normal(), 1, wide, sd), 20), stamped(regression(10_000, 0, noisy, seasonal))},
	} {
		t.Run(name, func(t *testing.T) {
			p.follow(t, 13, func(p problem, s *particles.Snapshot) { p.importance(t, s).require(t, s) })
		})
	}
}

// In a gap the pinball loss is flat, so mass appears where no particle is.
func TestAQuantileCrossesAGap(t *testing.T) {
	for _, halfLife := range []float64{100, 1000} {
		for _, tau := range []float64{0.5, 0.9} {
			h := int(halfLife)
			p := problem{config(loss.Quantile(0, tau), 1, prior.Normal(0, 100)), append(normals(5*h, 6, 0.3), normals(3*h/2, 15, 0.3)...)}
			p.HalfLife = halfLife
			var c score
			post := start(t, p.Config)
			observe(t, post, p.rows[:5*h])
			for n, step := 5*h, h/100; n < len(p.rows); n += step {
				observe(t, post, p.rows[n:n+step])
				c.add(t, problem{p.Config, p.rows[:n+step]}.quadrature(box{0, 20}), snapshot(t, post), 0.3)
			}
			if c.missed > 0 || c.flagged > c.checkpoints/20 {
				t.Errorf("half-life %v, τ = %v: %+v", halfLife, tau, c)
			}
		}
	}
}

// Each whole number is an atom, and between two the loss is a straight line. The cloud hops from one to the next.
func TestAQuantileOfDriftingWholeNumbersHasTheRightMean(t *testing.T) {
	p := problem{config(loss.Quantile(0, 0.8), 0.7, wide), normals(60_000, 0, 140)}
	for i, y := range p.rows {
		p.rows[i] = math.Round(y + float64(i)/750 - 200)
	}
	var c score
	p.follow(t, 12, func(p problem, s *particles.Snapshot) { c.add(t, p.quadrature(box{-200, 200}), s, 0.2) })
	if c.missed+c.flagged > 0 {
		t.Errorf("%+v", c)
	}
}

// So small an α leaves the cloud wide for ever, and the summed loss far from quadratic.
func TestAWideCloudIsFoldedAboutASample(t *testing.T) {
	p := problem{config(loss.Logistic(3), 0.001, priors(wide, 4)...), regression(80_000, 3, label, levelShift)}
	p.follow(t, 4, func(p problem, s *particles.Snapshot) {
		if p.importance(t, s).require(t, s); s.Mode != particles.Folded {
			t.Errorf("n = %d: %s mode", s.N, s.Mode)
		}
	})
}

func TestARowDatedAheadDoesNotSilenceTheRest(t *testing.T) {
	cfg := config(loss.Huber(0, 1), 1, wide)
	cfg.HalfLife, cfg.Timed = 60, true
	rows := []float64{-3, 3600}
	for i, y := range normals(500, 2, 1) {
		rows = append(rows, y, float64(i))
	}
	// The others weigh Σ 2^(−k/60), for k up to 499.
	if s := (problem{cfg, rows}).sample(t); math.Abs(s.Weight-86.8) > 0.1 || math.Abs(s.Mean()[0]-2) > 0.2 {
		t.Errorf("weight %v, mean %v", s.Weight, s.Mean())
	}
}

func TestBundledTrialsFadeAsSingleRowsWould(t *testing.T) {
	cfg := config(loss.Binomial(), 1, prior.Beta(1, 1))
	cfg.HalfLife = 1000
	got := problem{cfg, []float64{10, 700, 0, 0, 300, 1300}}.sample(t).Weight
	if want := (1 - 0.25) / (1 - math.Exp2(-0.001)); math.Abs(got-want) > 1e-6 {
		t.Errorf("2000 trials weigh %v, want %v", got, want)
	}
}

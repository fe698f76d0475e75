package concentration

import (
	"math"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/wire"
)

// A certifier evaluates the bounds, and decides which are certificates.
type certifier struct {
	*assessment
	sound       bool // The sampler vouches for its cloud, and the rows look independent.
	floorProved bool // Terms.LowLoss is proved.
}

// withheld returns the reason why no bound can be a certificate, if there is one.
// units is the most independent units that the test of dependence saw.
func (a *assessment) withheld(dependent bool, units int) string {
	switch {
	case dependent:
		return wire.DependentRows
	case !a.Trusted():
		return wire.SamplerDoubt
	case units < testableRows:
		return wire.FewRows
	}
	return ""
}

// put records a bound if it is defined.
func (c certifier) put(bounds map[string]wire.Bound, name string, value float64, proved bool) {
	if num.Finite(value) {
		bounds[name] = wire.Bound{Value: value, Certified: c.sound && proved}
	}
}

// addBounds adds the bounds that can be certificates. Each is one if its inputs are
// proved; docs/monitor.md has the table.
func (c certifier) addBounds(r *wire.Report, prior priorSample) {
	t, law := c.terms, c.cfg.Law
	centreKnown := c.pinned || c.floorProved                                      // L(θ0) is known, or bounded below.
	leadKnown := c.floorProved || c.pinned && t.Rho == t.Alpha                    // So is (α − ρ)·min L.
	fixedWeights := !c.auto() && c.martingale()                                   // Every row keeps the weight α.
	ballKnown := law != nil && (c.finiteSet() || c.facts.Convex || law.HalfLines) // A small ball's prior mass can be measured.

	// The mean, the radius and the exponential bound share their failure probability with the anchors.
	plain, mass := t, 1-c.cfg.Confidence
	if c.mayAnchor() {
		plain.T += math.Ln2
	}
	mean, radius := plain.MeanDivergence(), plain.Radius(mass)
	if c.floorProved || !c.pinned { // Anchors need the floor, and must not displace a certificate that does not.
		anchoredMean, anchoredRadius := c.anchoredBounds(mass)
		mean, radius = min(mean, anchoredMean), min(radius, anchoredRadius)
	}
	c.put(r.Bounds, wire.MeanDivergence, mean, centreKnown)
	c.put(r.Bounds, wire.Radius, radius, leadKnown)
	if c.facts.Bounded {
		variance := c.lossVariance()
		c.put(r.Bounds, wire.RiskVariance, t.RiskVariance(variance.Value), variance.Certified)
		c.put(r.Bounds, wire.RiskWorstCase, t.RiskWorstCase(), true)
		c.put(r.Bounds, wire.RiskHoeffding, t.RiskHoeffding(), true)
		c.put(r.Bounds, wire.RiskRelative, t.RiskRelative(), true)
	}
	var logBall func(float64) float64
	for _, eps := range c.cfg.Epsilon {
		logs := map[string]wire.Bound{}
		c.put(logs, wire.Exponential, plain.Exponential(eps), leadKnown)
		c.put(logs, wire.PriorFactor, t.PriorFactor(eps, prior.outside(eps)), leadKnown && law != nil)
		if entropy, level := c.entropy(eps, prior); num.Finite(entropy.Value) && !c.pooled() {
			if logBall == nil {
				logBall = c.smallBalls(-t.Alpha/2, prior)
			}
			proved := entropy.Certified && fixedWeights
			c.put(logs, wire.Separation, t.Separation(entropy.Value, level), proved && centreKnown)
			c.put(logs, wire.SeparationPrior, t.SeparationPrior(entropy.Value, level, logBall(level/2)), proved && ballKnown)
		}
		r.Balls = append(r.Balls, wire.Ball{Epsilon: eps, LogMassBound: wire.Number(plain.Exponential(eps)), LogBounds: logs})
	}
}

// addZhang adds the bounds on averages over streams, which certify no single one.
// The mass bound and the rate are void once the central condition fails.
func (c certifier) addZhang(r *wire.Report, prior priorSample, centralFails bool) {
	t, complexity := c.terms, c.complexity(prior)
	if !c.pinned { // The minimum leads the truth by k/2 on average.
		t.CentreLoss = t.LowLoss + float64(c.facts.Parameters)/2
	}
	c.put(r.Bounds, wire.ZhangDivergence, t.ZhangDivergence(complexity), false)
	if centralFails {
		return
	}
	for _, ball := range r.Balls {
		c.put(ball.LogBounds, wire.ZhangMass, math.Log(t.ZhangMass(complexity, ball.Epsilon)), false)
	}
	if c.finiteSet() || c.whitening != nil {
		c.put(r.Bounds, wire.ZhangRate, t.ZhangRate(c.smallBalls(0, prior)), false)
	}
}

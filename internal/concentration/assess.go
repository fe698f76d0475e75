package concentration

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/internal/wire"
	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
)

// thinnedPoints is the size of the thinned cloud, whose divergences are estimated.
// It keeps their mean within 1% of the whole cloud's.
const thinnedPoints = 256

// shrinkingFractions are the fractions of the radius bound that are balls too.
var shrinkingFractions = []float64{1.0 / 8, 1.0 / 16, 1.0 / 32, 1.0 / 64, 1.0 / 256}

const (
	parametersPerNat = 6 // The sampler's error in log Z grows by under 1 nat for this many parameters.
	foldingMargin    = 1 // Nats for the error of the folded loss.
)

// An assessment is the working state of one call to Assess.
type assessment struct {
	*particles.Snapshot
	cfg     Config
	loss    rowLoss
	facts   loss.Facts
	draws   *drawCache
	scratch *vec.Scratch // Lasts as long as the assessment.

	all       cloud      // The α-posterior. Nothing else reads the snapshot's particles.
	posterior cloud      // The particles that have weight.
	thinned   cloud      // The same, thinned unless there is a law.
	whitening *whitening // Nil unless the posterior has one smooth mode.

	cachedLogPriors []float64

	sample     loss.Rows // Single observations.
	shares     []float64 // Their weights, which sum to 1.
	sampleSize float64   // Their effective number.
	kinds      kinds

	fitted basePoint // The posterior mean, or the best particle if there is no whitening.
	centre basePoint // The reference, or else the same.
	pinned bool

	clustering designEffect
	terms      Terms
}

func newAssessment(s *particles.Snapshot, cfg Config) *assessment {
	if s.OnRows != nil {
		a := newAssessment(s.OnRows, cfg)
		a.facts.Parameters = len(s.Theta)
		for _, levels := range s.Levels {
			a.facts.Parameters += len(levels.Names)
		}
		return a
	}
	l := newRowLoss(s.Config.Loss, s.Config.Weighted)
	a := &assessment{Snapshot: s, cfg: cfg, loss: l, facts: l.facts(), scratch: vec.Borrow(), clustering: designEffect{1, 1}}
	if s.Config.Clustered {
		a.facts.Bounded = false // A cluster's loss is not in [0, 1].
	}
	if s.Config.Clustered || s.Config.Weighted {
		a.cfg.Lipschitz = 0 // The promise is about the loss of one plain row.
	}
	return a
}

func (a *assessment) zeros(n int) []float64 {
	x := a.scratch.Take(n)
	clear(x)
	return x
}

func (a *assessment) auto() bool      { return a.Config.Alpha == 0 }
func (a *assessment) forgets() bool   { return a.Config.Forgets() }
func (a *assessment) finiteSet() bool { return a.Mode == particles.Finite }

// pooled reports whether the cloud is of some rows' η. The parameters are then too many to whiten, and their prior is not known here.
func (a *assessment) pooled() bool { return a.Mode == particles.Pooled }

// martingale reports whether each new row leaves the past as it was. Otherwise the bounds hold only at each single n.
func (a *assessment) martingale() bool { return !a.forgets() && !a.Config.Clustered }

// Assess measures a snapshot. The same snapshot always gives the same report.
// Before the first row there are no balls and no bounds.
func (m *Monitor) Assess(s *particles.Snapshot) wire.Report {
	a := newAssessment(s, m.cfg)
	defer a.scratch.Release()
	a.draws = &m.draws
	r := wire.Report{
		N: s.N, Confidence: a.cfg.Confidence, Centre: a.chooseCentre(), Flags: []string{},
		Divergence: wire.Divergence{Mean: wire.Undefined, Q50: wire.Undefined, Q90: wire.Undefined, Q99: wire.Undefined, Noise: wire.Undefined},
		Balls:      []wire.Ball{}, ShrinkingBalls: []wire.ShrinkingBall{}, Bounds: map[string]wire.Bound{},
		KL: wire.Number(s.KL), CriticalRho: wire.Undefined, LogEValue: wire.Undefined,
	}
	if !(s.Weight > 0) || !a.takeSample() {
		r.Rho, _ = a.order(math.NaN())
		return r
	}
	secants, onSample := a.locate()
	recent, sample := a.stretches(secants, onSample)
	dependent := a.dependent(recent, sample, onSample)
	a.clustering = a.designEffect(sample, onSample)
	critical := a.criticalRho()
	floorProved := a.setTerms(critical)
	prior := a.priorSample()
	central := a.centralFails(critical, prior)

	r.Rho, r.CriticalRho = a.terms.Rho, wire.Number(critical)
	if a.pinned {
		r.LogEValue = wire.Number(a.logEValue())
	}
	raise := func(flag string, raised bool) {
		if raised {
			r.Flags = append(r.Flags, flag)
		}
	}
	raise(wire.DependentRows, dependent && a.dependenceMatters(recent, sample))
	raise(wire.CentralCondition, central || !a.auto() && a.whitening != nil && a.overconfident(onSample))
	raise(wire.ReferenceBeaten, a.referenceBeaten(float64(r.LogEValue)))

	r.Withheld = a.withheld(dependent, max(recent.units(), sample.units()))
	c := certifier{assessment: a, sound: r.Withheld == "", floorProved: floorProved}
	c.addBounds(&r, prior)
	if c.sound && !r.Bounds[wire.MeanDivergence].Certified {
		r.Withheld = wire.NoFloor
	}
	if a.facts.LogLikelihood && a.terms.Rho < 1 && !a.pooled() {
		c.addZhang(&r, prior, central)
	}
	a.describeDivergences(&r)
	return r
}

// chooseCentre decides what θ0 is. A law counts only with a reference, its truth.
func (a *assessment) chooseCentre() wire.Centre {
	a.pinned = len(a.Config.Reference) > 0 && !math.IsNaN(a.ReferenceLoss)
	switch {
	case !a.pinned:
		a.cfg.Law = nil
		return wire.Minimiser
	case a.cfg.Law == nil:
		return wire.Pinned
	}
	return wire.Truth
}

// takeSample splits the snapshot's sample into single observations, and reports whether
// there are any. Their effective number is (Σw)²/Σw² (Kish 1965).
func (a *assessment) takeSample() bool {
	a.sample = a.loss.singles(a.Sample)
	a.shares = make([]float64, a.sample.Len())
	for i := range a.shares {
		a.shares[i] = a.sample.Weight(i)
	}
	floats.Scale(1/floats.Sum(a.shares), a.shares)
	a.sampleSize = 1 / floats.Dot(a.shares, a.shares)
	a.kinds = kindsOf(a.sample, a.shares)
	return len(a.shares) > 0
}

// locate sets the clouds, the whitening, the fit and the centre. It returns secants
// through the fit, and the loss and its slopes along them on the sample.
func (a *assessment) locate() (secants, series) {
	a.all = cloud{a.Uncalibrated, a.Weights, a.Losses}
	all := a.all
	a.posterior = all.live()
	a.thinned = a.posterior
	if a.cfg.Law == nil {
		a.thinned = a.posterior.thin(thinnedPoints)
	}
	// Summing differences keeps the digits that the bounds need.
	least, _ := extremes(all.losses)
	a.terms.Loss = a.posterior.meanAbout(a.posterior.losses, least)

	// A mean that fits worse than its particles do lies between modes.
	mean := a.posterior.mean()
	if !a.finiteSet() && !a.pooled() && !a.facts.Stepwise && num.Finite(a.MeanLoss) && (a.facts.Convex || a.MeanLoss <= a.terms.Loss) {
		a.whitening = whiteningOf(a.posterior, mean)
	}
	var p secants
	if a.whitening != nil {
		p, a.fitted.loss = a.whitening.secants(a.posterior, mean), a.MeanLoss
	} else if a.pooled() {
		p, a.fitted.loss = secantsTowards(all, mean), a.MeanLoss
	} else {
		p, a.fitted.loss = secantsTowards(all, all.point(nil, floats.MinIdx(all.losses))), least
	}
	onSample := p.on(a.loss, a.sample)
	if a.whitening != nil {
		a.whitening.scores = onSample.covariance(a.shares)
	}
	a.fitted.theta, a.fitted.onSample = p.points[0], onSample[0]
	a.centre = a.fitted
	if a.pinned {
		a.centre = a.basePointAt(a.Config.Reference, a.ReferenceLoss)
	}
	return p, onSample
}

// setTerms fills in the terms, with their allowances for the sampler's error.
// It reports whether LowLoss is proved.
func (a *assessment) setTerms(critical float64) bool {
	t := &a.terms
	t.N, t.Alpha, t.KL = a.Weight, a.Alpha, a.KL+a.margin()
	rho, penalty := a.order(critical)
	t.Rho, t.T = rho, a.cfg.nats()+penalty+a.unionOverRows()
	low := a.floor()
	t.LowLoss, t.CentreLoss = low.Value, low.Value
	if a.pinned {
		t.LowLoss, t.CentreLoss = min(low.Value, a.ReferenceLoss), a.ReferenceLoss
	}
	return low.Certified
}

// margin is how far log Z may be too high, in nats. That is the unsafe side, since
// it lowers every bound. The figures are measured errors of the sampler, not theorems.
func (a *assessment) margin() float64 {
	margin := a.cfg.Margin
	if margin == 0 {
		margin = float64(a.facts.Parameters) / parametersPerNat
	}
	switch a.Mode {
	case particles.Finite:
		return 0
	case particles.Folded, particles.Pooled:
		return margin + foldingMargin
	}
	return margin
}

// describeDivergences adds what the bounds bound: the mean and quantiles of d, and the
// mass outside each ball. The noise is √(E Var(ℓ_θ − ℓ_θ0)/n), the standard error of one d.
func (a *assessment) describeDivergences(r *wire.Report) {
	var d []float64
	c, noise := a.thinned, 0.0
	switch {
	case a.cfg.Law != nil:
		d = a.divergences(c, r.Rho)
	case math.IsInf(a.centre.loss, 1): // Every particle beats an impossible reference.
		d = a.excessRisk(c, a.centre)
	default:
		var variance []float64
		d, variance = a.estimateDivergences(c, a.centre, r.Rho)
		noise = math.Sqrt(floats.Dot(c.weights, variance) / a.Weight)
	}
	q := particles.Quantiles(d, c.weights, 0.5, 0.9, 0.99)
	r.Divergence = wire.Divergence{
		Mean: wire.Number(floats.Dot(c.weights, d)), Noise: wire.Number(noise),
		Q50: wire.Number(q[0]), Q90: wire.Number(q[1]), Q99: wire.Number(q[2]),
	}
	for i := range r.Balls {
		r.Balls[i].MassOutside = wire.Number(c.outside(d, r.Balls[i].Epsilon))
	}
	if radius := r.Bounds[wire.Radius].Value; radius > 0 {
		for _, f := range shrinkingFractions {
			r.ShrinkingBalls = append(r.ShrinkingBalls, wire.ShrinkingBall{
				Fraction: f, Epsilon: f * radius, MassOutside: wire.Number(c.outside(d, f*radius)),
			})
		}
	}
}

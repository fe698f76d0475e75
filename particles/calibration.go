package particles

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/particles/internal/calibrate"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// A Sandwich compares the sampling variance of the posterior mean with the variance of the α-posterior.
type Sandwich struct {
	// Ratios are those of the two along each principal axis: the eigenvalues of α·H⁻¹J, where H is the curvature
	// of the summed loss and J the variance of its slope. J allows for serial correlation, or for clusters.
	Ratios []float64
	Units  float64 // The effective number of independent batches behind them.
}

// A calibration is what a snapshot publishes of the cloud.
type calibration struct {
	u          loss.Points // The calibrated particles. None if they are the cloud's own.
	widening   []float64
	sandwich   *Sandwich
	unresolved bool
}

// calibrate settles an automatic α for a snapshot, and stretches a copy of the cloud to the sandwich.
func (s *step) calibrate() (c calibration) {
	if !s.measured() || s.failed() || s.Weight == 0 {
		return c
	}
	if s.cfg.Alpha != 0 {
		return calibration{sandwich: describe(s.measure())}
	}
	before := s.alpha
	m := s.tune(inSnapshot)
	if s.alpha != before {
		s.mendTails()
	}
	limits := s.rangeGiven(&m)
	c = calibration{sandwich: describe(m), unresolved: m.Unresolved(s.alpha, limits, s.cfg.Clustered) || s.restsOnFewRows()}
	factors := m.Factors(s.alpha, limits)
	if s.objective.Facts.Convex && limits.Neutral == 0 && s.Remembered().Len() <= shortPast {
		m.SpanKinks(s.w, s.sampler.posterior(), s.sampler.potential(), s.sampler.wholePast(), factors)
	}
	if s.objective.Facts.Threshold {
		for k, factor := range factors {
			factors[k] = max(factor, 1)
		}
	}
	if !slices.ContainsFunc(factors, func(f float64) bool { return math.Abs(f-1) > 1e-9 }) {
		return c
	}
	if u := m.Stretch(s.w, &s.cloud, s.cfg.Priors, factors); !m.Multimodal && s.keepOnRidge(u, factors) {
		c.u, c.widening = u, m.Widening(factors)
		return c
	}
	// Several modes, or a bent ridge, keep their places only if α itself widens them.
	if mean := floats.Sum(factors) / float64(s.d); mean > 1.1 {
		start := s.backUp(s.w)
		if s.sampler.setAlpha(max(s.alpha/mean, limits.Least)) != nil {
			s.rollBack(&start)
			c.unresolved = true
		}
		if c.sandwich != nil {
			floats.Scale(s.alpha/start.alpha, c.sandwich.Ratios)
		}
	}
	return c
}

// keepOnRidge reports whether stretched particles are where a wider posterior would have them, and takes back the
// few that are not. Stretching a normal law by the factors f raises its mean energy by Σ(f − 1)/2.
func (s *step) keepOnRidge(stretched loss.Points, factors []float64) bool {
	if facts := s.objective.Facts; facts.Convex && facts.Finite || s.conjugate != nil {
		return true
	}
	w := s.w
	defer w.Release(w.Mark())
	expected := 0.0
	for _, f := range factors {
		expected += math.Abs(f-1) / 2
	}
	faults, potential, astray := s.faults, w.Take(stretched.N), 0.0
	s.sampler.potential().Eval(w, potential, stretched)
	s.faults = faults // These are no particles of the posterior.
	for i, weight := range s.cloud.Weights(w) {
		rise := s.alpha * (potential[i] - s.cloud.Potential[i])
		if weight > 0 && !(rise < 4*expected+1) {
			astray += weight
		}
		if !(rise < 100*expected+10) {
			work.CopyPoint(stretched, i, s.cloud.U, i)
		}
	}
	return astray < 1.0/3
}

func describe(m calibrate.Sandwich) *Sandwich {
	if m.Axes == nil {
		return nil
	}
	return &Sandwich{m.Ratios(), m.Units}
}

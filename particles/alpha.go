package particles

import (
	"cmp"
	"math"
	"slices"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/calibrate"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// tuning is the state of an automatic α.
type tuning struct {
	surprised   bool    // A surprise has brought the next measurement forward.
	falseAlarms int64   // Surprises since the last scheduled measurement that left α much as it was.
	changedAt   int64   // Near this row a surprise cut α. Measurements thin out from there.
	spreads     float64 // Σ over the warm-up's rows of the loss's spread under the prior.
	unresolved  bool
}

const (
	maxTuningRounds = 20
	settledSpan     = 1 << 15 // Past this, α is measured each time the rows double, not at every half as many again.

	// Below this scatter the cloud is far wider than the rows. They then look like one
	// atom at every α, so no measurement leads back. An automatic α keeps above it.
	leastScatter = 0.25
	maxZooms     = 16
	finestZoom   = 1e-9 // Of a parameter's size: finer scatter is taken for rounding.
)

func (p *problem) capped() bool { return calibrate.Capped(p.objective.Facts) }

// batchesStatistics reports whether α is measured on a sufficient statistic for each batch of rows.
func (p *problem) batchesStatistics() bool { return p.cfg.Alpha == 0 && p.objective.Sufficient != nil }

// alphaUnresolved reports whether the last measurement found no α, or a loss with units has too few rows for one.
func (s *step) alphaUnresolved() bool {
	tooFew := s.schedule.measureAt == s.firstMeasurement() || s.Rows > s.warmUp() && s.Span < float64(s.warmUp())
	return s.tuning.unresolved || s.cfg.Alpha == 0 && !s.capped() && s.Rows > 0 && tooFew
}

// priorAlpha returns the α of the warm-up, at which one row is worth about one nat across the prior.
func (s *step) priorAlpha() float64 {
	if alpha := float64(min(s.Rows, s.warmUp())) / s.tuning.spreads; alpha > 0 && num.Finite(alpha) {
		return alpha
	}
	return cmp.Or(s.cfg.Alpha, 1)
}

// warmUpAlpha adds rows just entered to the warm-up. A row's spread is scaled up from the best quarter of
// the prior, as the rest may explode. That quarter may be a plateau, so the spread is at least a tenth of its height.
func (s *step) warmUpAlpha(rows loss.Rows) float64 {
	w, o := s.w, s.objective
	defer w.Release(w.Mark())
	for losses := range slices.Chunk(o.Each(w, o.Constrain(w, s.priorDraws(w)), rows), loss.Tile) {
		losses = slices.DeleteFunc(losses, func(v float64) bool { return !num.Finite(v) })
		if slices.Sort(losses); len(losses) > 0 {
			quartile := losses[len(losses)/4]
			s.tuning.spreads += max(5*(quartile-losses[len(losses)/50]), math.Abs(quartile)/10)
		}
	}
	return s.priorAlpha()
}

// hastenMeasurement brings the next measurement forward after a surprise or a silence.
//
// At the right α, a block's α·loss has an sd of √(d·share) across the cloud. Each false alarm doubles the
// limit on that. After a block that spans two half-lives, the rows that set α are all but forgotten.
func (s *step) hastenMeasurement(b *block, sd float64) {
	if s.cfg.Alpha != 0 || s.Rows <= s.warmUp() || s.Rows >= s.schedule.measureAt {
		return
	}
	limit := 1 + 5*math.Sqrt(float64(s.d)*b.Weight/s.Weight)
	if s.alpha*sd > math.Ldexp(limit, int(s.tuning.falseAlarms)) {
		s.schedule.measureAt, s.tuning.surprised = s.Rows, true
	} else if b.carry < 0.25 {
		s.schedule.measureAt = s.Rows
	}
}

// alphaRange returns the limits of an automatic α. Below the floor the posterior would be
// little but the prior, and too far from normal for a measurement to bring α back.
func (s *step) alphaRange() (low, high float64) {
	switch facts, nats := s.objective.Facts, s.cloud.MeanPotential(s.w)+s.offset; {
	case !s.capped():
		return s.alpha / max(s.scatter()/leastScatter, 1), math.Inf(1)
	case !facts.LogLikelihood:
	case facts.Role(s.d-1) == loss.Scale: // A scale needs a few rows' worth of weight.
		low = float64(s.d+6) / s.Weight
	case nats >= 0: // Labels and counts need a few events' worth of loss, however many rows that takes.
		low = float64(8*(s.d+1)) / nats
	}
	return min(low, 1), 1
}

// tune measures and adjusts α until the tightest parameter's variance is right.
func (s *step) tune() {
	defer s.w.Release(s.w.Mark())
	if err := s.sampler.audit(); err != nil { // A cloud that its trust region holds back would mislead the measurement.
		if s.restart(err); s.failed() {
			return
		}
	}
	t, before := &s.tuning, s.alpha
	t.unresolved = !s.searchAlpha()
	switch {
	case !t.surprised:
		t.falseAlarms = 0
	case s.alpha > before/2:
		t.falseAlarms++
	default:
		t.changedAt = s.Rows - int64(min(s.Span/8, past.SegmentRows))
	}
	wait := min(float64(s.Rows-t.changedAt)/2, 2*s.Span*math.Ln2)
	if s.Span > settledSpan {
		wait = min(float64(s.Rows-t.changedAt), s.Span)
	}
	s.schedule.measureAt, t.surprised = s.Rows+max(s.firstMeasurement()/2, int64(wait)), false
}

// tuneCopy is tune for a snapshot whose open rows, from this row number on, were a surprise.
func (s *step) tuneCopy(from int64) {
	if s.batchesStatistics() {
		s.batches = new(*s.batches)
		s.batches.Values = slices.Clone(s.batches.Values)
		s.batches.Add(s.w, s.log.Since(from), &s.Totals)
	}
	s.tune()
}

func (s *step) measure() calibrate.Measurement {
	w := s.w
	defer w.Release(w.Mark())
	batches := s.batches.At(w, s.Clock)
	if !s.batchesStatistics() {
		batches = work.New(w, calibrate.LoggedBatches{Objective: s.objective, Rows: s.sampler.logged(), Span: s.Span})
	}
	subject := calibrate.Subject{Objective: s.objective, Cloud: &s.cloud, Target: s.sampler.posterior(), Potential: s.sampler.potential(), Batches: batches, Span: s.Span}
	return subject.Measure(w)
}

// searchAlpha reports whether it has found an α that the rows support.
func (s *step) searchAlpha() bool {
	s.zoomIn()
	low, high := s.alphaRange()
	m, gain := s.measure(), 2.0/3 // The gain is halved at each overshoot.
	for range maxTuningRounds {
		if m.Variance == 0 {
			return false
		}
		factor := min(max(math.Pow(m.Ratio, -gain), 1.0/16), max(16, 0.25/math.Sqrt(m.Ratio)))
		// After many rows the ratio is proportional to α, and a short step needs no second pass.
		last := s.Span > settledSpan && 0.75 <= m.Ratio && m.Ratio <= 1/0.75
		if last {
			factor = 1 / m.Ratio
		}
		alpha := min(max(factor*s.alpha, low), high)
		if factor = alpha / s.alpha; 0.9 <= m.Ratio && m.Ratio <= 1.1 || math.Abs(factor-1) < 0.02 {
			return m.Ratio < 2 && !m.Lopsided
		}
		mark, before := s.w.Mark(), s.backUp(s.w)
		if s.sampler.setAlpha(alpha) != nil {
			s.rollBack(&before)
			return false
		}
		if last {
			return !m.Lopsided
		}
		next := s.measure()
		// On an atom of the data a higher α sharpens nothing, and would grow without end.
		if factor > 1.2 && next.Variance < m.Variance*math.Pow(factor, 0.25) {
			s.rollBack(&before)
			return m.Ratio >= 0.5 && !m.Lopsided
		}
		// A wider cloud may reach steeper losses, and α would then fall without end.
		if factor < 0.5 && next.Ratio > m.Ratio {
			s.rollBack(&before)
			return false
		}
		if (m.Ratio > 1) != (next.Ratio > 1) {
			gain /= 2
		}
		m = next
		s.w.Release(mark)
	}
	return false
}

// scatter returns about how many nats the rows cost at the best θ, for each parameter;
// the cloud's own width costs up to one more. It is +Inf if the loss has no known zero.
func (s *step) scatter() float64 {
	if !s.objective.Facts.NonNegative || s.capped() {
		return math.Inf(1)
	}
	return s.alpha*(s.cloud.MeanPotential(s.w)+s.offset)/float64(s.d) - 1
}

// zoomIn raises α from the scale of a wide prior until a short past shows its scatter.
// If it never does, the rows do lie on an atom, and nothing changes.
func (s *step) zoomIn() {
	shows := func() bool { return s.scatter() > leastScatter/2 }
	if shows() || s.Remembered().Len() > past.RecentRows || !s.log.Varies() {
		return
	}
	defer s.w.Release(s.w.Mark())
	before := s.backUp(s.w)
	for range maxZooms {
		if s.sampler.setAlpha(16*s.alpha) != nil || smc.Whiten(s.w, &s.cloud).ThinnerThan(finestZoom) {
			break
		}
		if shows() {
			return
		}
	}
	s.rollBack(&before)
}

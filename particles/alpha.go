package particles

import (
	"cmp"
	"math"
	"slices"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/calibrate"
	"example.com/gibbs/particles/internal/modes"
	"example.com/gibbs/particles/internal/optimise"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/loss"
)

// tuning is the state of an automatic α. It only has to be of the right order, since a snapshot corrects the rest.
type tuning struct {
	spreads float64 // Σ over the warm-up's rows of the loss's spread under the prior.
	atom    float64 // The typical ratio on an atom of the data. Until it grows, passes to try a higher α are wasted.
}

const (
	maxTuningRounds = 24
	maxStep         = 16   // The most by which one round changes α.
	maxZooms        = 16   // Steps towards rows that show no scatter yet.
	finestZoom      = 1e-9 // Of a parameter's size: finer scatter is taken for rounding.
)

// A tolerance is the factors by which α may be too low and too high. The first is the smaller, since a cloud can
// always be widened, but not always narrowed.
type tolerance struct{ low, high float64 }

var (
	betweenBlocks = tolerance{1.25, 1.5}
	inSnapshot    = tolerance{1.6, 4} // Its work is thrown away.
)

func (s *step) alphaRange() calibrate.Range { return calibrate.RangeOf(s.objective.Facts, s.Sizes) }

// rangeGiven is alphaRange, but a written loss is treated as a likelihood if a measurement agrees with that. It also
// is if the measurement asks for a higher α on thin grounds, since counts with few events or none always do.
func (s *step) rangeGiven(m *calibrate.Sandwich) calibrate.Range {
	const fewestUnits = 8 // With fewer, nearly any α would agree.
	if !s.mayBeLikelihood() || m.Axes == nil {
		return s.alphaRange()
	}
	r := calibrate.RangeOf(loss.Facts{Parameters: s.d, LogLikelihood: true}, s.Sizes)
	next := m.NextAlpha(s.alpha, calibrate.Range{Most: math.Inf(1), Neutral: r.Neutral})
	agrees := next == r.Neutral && m.Typical.Value > 0 && m.Units >= fewestUnits
	agrees = agrees || next > r.Neutral && m.Units >= fewestUnits && m.NoisiestAgrees(s.alpha, r.Neutral)
	if agrees || next >= r.Neutral && s.alpha <= maxStep*r.Neutral && s.fewEvents(m) {
		return r
	}
	return s.alphaRange()
}

// fewEvents reports whether a few batches decide the slopes, or the rows rule out part of the prior and leave the rest free.
func (s *step) fewEvents(m *calibrate.Sandwich) bool {
	const fewBatches, ruledOut = 1.0 / 8, 0.3                     // A share of the batches, and nats.
	if m.Typical.Units < fewBatches*m.Units && m.ShowsScatter() { // An event costs a few nats.
		return true
	}
	defer s.w.Release(s.w.Mark())
	shape, free := smc.Whiten(s.w, &s.cloud), false
	for j, law := range s.cfg.Priors {
		free = free || shape.SD(j) > smc.PriorWidth(law)/4
	}
	return free && -s.cloud.LogZ-s.alpha*s.cloud.MeanPotential(s.w) > ruledOut
}

// fitsPerfectly reports whether labels cost under a nat for each parameter in all, as when they are separable or all alike.
// Their slopes then come from a few particles at the cloud's edge, and say nothing of α.
func (s *step) fitsPerfectly() bool {
	return s.link != nil && s.objective.Facts.Unitless && s.alpha*s.cloud.MeanPotential(s.w) < float64(s.d) && s.Span > float64(s.warmUp())
}

// priorAlpha returns the α at which one row is worth about one nat across the prior.
func (s *step) priorAlpha() float64 {
	if alpha := float64(min(s.Rows, s.warmUp())) / s.tuning.spreads; alpha > 0 && num.Finite(alpha) {
		return alpha
	}
	return cmp.Or(s.cfg.Alpha, s.alphaRange().Neutral, 1)
}

// warmUpAlpha returns the α for rows that come before the first measurement.
//
// For a loss with units, a row's spread is scaled up from the best quarter of the prior, as the rest may explode.
// That quarter may be a plateau, so the spread is at least a tenth of its height.
func (s *step) warmUpAlpha(rows loss.Rows) float64 {
	w, o := s.w, s.objective
	if neutral := s.alphaRange().Neutral; neutral > 0 {
		return neutral
	}
	defer w.Release(w.Mark())
	rows = rows.Slice(0, int(min(max(s.warmUp()-s.start.Rows, 0), int64(rows.Len()))))
	all := o.Each(w, o.Constrain(w, s.priorDraws(w)), rows)
	for i := range rows.Len() {
		losses := slices.DeleteFunc(all[i*loss.Tile:][:loss.Tile], func(v float64) bool { return !num.Finite(v) })
		if num.Sort(losses); len(losses) > 0 {
			quartile := losses[len(losses)/4]
			s.tuning.spreads += o.WeightOf(rows.Row(i)) * max(5*(quartile-losses[len(losses)/50]), math.Abs(quartile)/10)
		}
	}
	return s.priorAlpha()
}

// measure returns the sandwich of the cloud.
func (s *step) measure() calibrate.Sandwich {
	defer s.w.Release(s.w.Mark())
	return s.batches.Measure(s.w, &calibrate.Subject{
		Cloud: &s.cloud, Target: s.sampler.posterior(), Potential: s.sampler.potential(),
		Totals: s.Totals, Rows: s.sampler.logged(), Reservoir: s.reservoir, SinceChange: s.shareSinceChange(),
	})
}

// retune is the scheduled measurement of α.
func (s *step) retune() {
	if s.audit(); s.failed() { // A cloud that its trust region holds back would mislead it.
		return
	}
	if s.cfg.Alpha == 0 {
		s.tune(betweenBlocks)
	} else {
		s.measure() // So that a snapshot finds slopes that serve.
	}
	s.scheduleMeasurement()
}

// tune measures and adjusts α until a typical parameter's variance is right, and returns the last measurement.
func (s *step) tune(within tolerance) calibrate.Sandwich {
	m := s.measure()
	gain, overshot := 1.0, false // The step after an overshoot goes half of the way.
	ceiling := s.alphaCeiling(&m)
	for range maxTuningRounds {
		limits := s.rangeGiven(&m)
		next := min(m.NextAlpha(s.alpha, limits), ceiling)
		factor := next / s.alpha
		if factor > 1 && m.Typical.Value < 2*s.tuning.atom {
			break
		}
		if factor < 1 && s.alpha <= limits.Neutral && s.fitsPerfectly() {
			break
		}
		if within == betweenBlocks && factor > 0.5 && limits.Neutral == 0 && m.RestsOnOneRow() && s.Rows <= past.RecentRows {
			break // More rows will soon say more, and until then a snapshot tries for itself.
		}
		if limits.Neutral == 0 && !overshot && m.MayBeFarTooWide() { // The ratio then says little of how far to go.
			factor, next = maxStep, maxStep*s.alpha
		} else if 1/within.high < factor && factor < within.low && (next != limits.Neutral || math.Abs(factor-1) < 0.05) {
			break
		} else if step := min(max(math.Pow(factor, gain), 1.0/maxStep), maxStep); step != factor {
			next = step * s.alpha
		}
		if s.sampler.refuseDrafts() { // A draft smooths over any atom, so α is not changed on its word.
			if s.audit(); s.failed() {
				break
			}
			m = s.measure()
			continue
		}
		after, ok := s.tryAlpha(next, m)
		if !ok {
			break
		}
		if gain = 1; (factor > 1) != (after.NextAlpha(s.alpha, s.rangeGiven(&after)) > s.alpha) {
			gain, overshot = 0.5, true
		}
		m = after
	}
	return m
}

// alphaCeiling returns the most to which a tuning that starts with this measurement may raise α.
//
// For a stepwise loss the right α does not grow with the rows: it usually falls as their cube root (Kim and Pollard 1990).
// A call for more then comes from a cloud that sits in one dip. A rise would sink it deeper, and bring another call.
func (s *step) alphaCeiling(m *calibrate.Sandwich) float64 {
	const farTooWide = 0.1
	if s.objective.Facts.Stepwise && !s.cfg.Forgets() && s.Rows > past.RecentRows && m.Typical.Value > farTooWide {
		return s.alpha
	}
	return math.Inf(1)
}

// tryAlpha moves to a new α and measures there. It goes back if that fails, or if a higher α has gained nothing.
//
// The ratio may fail to rise with α for two reasons. The cloud may sit on one row, or on an atom of the data, and α
// would grow without end. Or it is still far wider than the rows, which then look like one atom. A short past is
// then followed until they scatter. If other rows lie far off, as with a median near a gap, their scatter is no
// sign of that, and the loss itself must show it.
func (s *step) tryAlpha(alpha float64, before calibrate.Sandwich) (after calibrate.Sandwich, ok bool) {
	defer s.w.Release(s.w.Mark())
	start, factor, limits := s.backUp(s.w), alpha/s.alpha, s.alphaRange()
	long := s.Remembered().Len() > past.RecentRows
	hidden := factor > 1 && optimise.HasUnits(s.objective.Facts) && !s.objective.Facts.Stepwise && before.MayBeFarTooWide() &&
		modes.HidesScatter(s.w, &s.cloud, s.sampler.posterior(), s.sampler.potential())
	for zooms := 0; zooms < maxZooms && s.sampler.setAlpha(alpha) == nil; zooms, alpha = zooms+1, maxStep*alpha {
		after = s.measure()
		gained, scattered := after.Gains(&before, factor)
		if factor < 1 || hidden || alpha <= limits.Neutral || gained && (scattered || long) || scattered && zooms > 0 {
			s.tuning.atom = 0
			return after, true
		}
		if scattered && long && before.MayBeFarTooWide() {
			start.tuning.atom = before.Typical.Value
		}
		if scattered || long || maxStep*alpha > limits.Most || smc.Whiten(s.w, &s.cloud).ThinnerThan(finestZoom) {
			break
		}
	}
	s.rollBack(&start)
	return before, false
}

package particles

import (
	"cmp"
	"math"
	"slices"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/calibrate"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/loss"
)

// tuning is the state of an automatic α. It only has to be of the right order, since a snapshot corrects the rest.
type tuning struct {
	spreads float64 // Σ over the warm-up's rows of the loss's spread under the prior.
	atom    float64 // If the last attempt to raise α found the posterior on an atom of the data, the typical ratio there.
}

const (
	maxTuningRounds = 20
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
	all := o.Each(w, o.Constrain(w, s.priorDraws(w)), rows)
	for i := range rows.Len() {
		losses := slices.DeleteFunc(all[i*loss.Tile:][:loss.Tile], func(v float64) bool { return !num.Finite(v) })
		if slices.Sort(losses); len(losses) > 0 {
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
		Totals: s.Totals, Rows: s.sampler.logged(), Reservoir: s.reservoir,
	})
}

// retune is the scheduled measurement of α.
func (s *step) retune() {
	if err := s.sampler.audit(); err != nil { // A cloud that its trust region holds back would mislead it.
		if s.restart(err); s.failed() {
			return
		}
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
	m, limits, gain := s.measure(), s.alphaRange(), 1.0 // The gain is halved at each overshoot.
	for range maxTuningRounds {
		next := m.NextAlpha(s.alpha, limits)
		factor := next / s.alpha
		settled := 1/within.high < factor && factor < within.low && (next != limits.Neutral || math.Abs(factor-1) < 0.05)
		if settled || factor > 1 && m.Typical.Value < 2*s.tuning.atom {
			break
		}
		// Across a cloud that is wider than the rows, the ratio can grow as fast as α².
		if step := min(max(math.Pow(factor, gain), 1.0/16), max(4, math.Sqrt(factor)), 1024); step != factor {
			next = step * s.alpha
		}
		after, ok := s.tryAlpha(next, m)
		if !ok {
			break
		}
		if (factor > 1) != (after.NextAlpha(s.alpha, limits) > s.alpha) {
			gain /= 2
		}
		m = after
	}
	return m
}

// tryAlpha moves to a new α and measures there. It goes back if that fails, or if a higher α has gained nothing.
//
// The ratio may fail to rise with α for two reasons. On an atom of the data, α would grow without end. Or the cloud is
// still far wider than the rows, which then look like one atom, and a short past is worth following until they scatter.
func (s *step) tryAlpha(alpha float64, before calibrate.Sandwich) (after calibrate.Sandwich, ok bool) {
	defer s.w.Release(s.w.Mark())
	start, factor := s.backUp(s.w), alpha/s.alpha
	for zooms := 0; zooms < maxZooms && s.sampler.setAlpha(alpha) == nil; zooms, alpha = zooms+1, 16*alpha {
		after = s.measure()
		limits := s.alphaRange()
		if factor < 2 || alpha <= limits.Neutral || after.Typical.Value > 0.1 && !before.ShowsScatter {
			s.tuning.atom = 0
			return after, true
		}
		if !after.ShowsScatter && s.Remembered().Len() <= past.RecentRows {
			if 16*alpha > limits.Most || smc.Whiten(s.w, &s.cloud).ThinnerThan(finestZoom) {
				break
			}
			continue
		}
		if after.Typical.Value > before.Typical.Value*math.Pow(factor, 0.25) || after.ShowsScatter && !before.ShowsScatter {
			s.tuning.atom = 0
			return after, true
		}
		if before.ShowsScatter {
			start.tuning.atom = before.Typical.Value
		}
		break
	}
	s.rollBack(&start)
	return before, false
}

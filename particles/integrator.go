package particles

import (
	"errors"
	"math"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/quadrature"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// An integrator is a [sampler] that needs no tempering while θ is one number, and a sum over the past is cheap.
// It finds each target afresh by quadrature, and keeps it as a small cloud of weighted nodes. That cloud follows
// from the potential, α and the core's guess, so it need not be stored.
type integrator struct{ sampler }

// integrable reports whether the posterior has one parameter, and no peak but the loss's and the prior's.
func (p *problem) integrable() bool {
	if facts := p.objective.Facts; p.d > 1 || p.finite() || !facts.Convex || !facts.Finite {
		return false
	}
	_, known := p.cfg.Priors[0].Landmarks()
	return known
}

// cheap reports whether quadrature suits the present past.
func (c *core) cheap(p *problem) bool {
	return (c.statistic != nil || !c.fold.Folded() && c.Remembered().Len() < past.SegmentRows) && p.integrable()
}

// condensed reports whether the cloud is the nodes of a quadrature.
func (c *core) condensed() bool { return c.guess.Scale > 0 }

// mayWait reports whether a measurement of α that is due may be put off. For a young posterior it costs more than
// the rest, and gains little, since a snapshot tunes α for itself. So it waits for the rows to treble, and a loss with
// no units keeps its natural α at first. Under a half-life each measurement is a pass, which waits until the rows are all but renewed.
func (s *state) mayWait(p *problem) bool {
	const young, first = past.RecentRows, 64
	if s.Rows >= young {
		return s.condensed() && s.statistic == nil && p.objective.Forgets() && !s.schedule.hastened && s.schedule.unmeasured < 0.98*s.Span
	}
	facts := p.objective.Facts
	natural := s.Rows < first && (facts.Unitless || facts.LogLikelihood) && s.alpha == 1
	return s.condensed() && (natural || !s.schedule.hastened && s.schedule.unmeasured < 0.66*s.Span)
}

// integrates reports whether the next target is found by quadrature. If the past has just grown long, it is the last.
func (s *integrator) integrates() bool { return s.condensed() || s.cheap(s.problem) }

func (s *integrator) absorb(b *block, alpha float64, faded bool) (smc.Info, error) {
	if !s.integrates() {
		return s.sampler.absorb(b, alpha, faded)
	}
	defer s.w.Release(s.w.Mark())
	losses := s.w.Take(s.cloud.U.N)
	b.potential.Eval(s.w, losses, s.cloud.U)
	mean, sd := moments(losses, s.cloud.Weights(s.w))
	s.skip(b, alpha)
	return smc.Info{Mean: mean, SD: sd}, s.integrate()
}

// errOnAtom says that a higher α has only shrunk the posterior onto one value of the data.
var errOnAtom = errors.New("the posterior rests on an atom")

// setAlpha refuses a small rise that narrows the posterior by about all of its factor, where a smooth loss would give the root.
// On an atom every α looks alike, so exact measurements would ask for the same rise without end. A large rise is judged by what it gains.
func (s *integrator) setAlpha(alpha float64) error {
	if !s.integrates() {
		return s.sampler.setAlpha(alpha)
	}
	factor, condensed := alpha/s.alpha, s.condensed()
	s.alpha = alpha
	if err := s.integrate(); err != nil || !condensed || !s.condensed() {
		return err
	}
	if 1 < factor && factor < 2 && s.guess.Scale > math.Pow(factor, 0.9)*quadrature.PlaceOf(&s.cloud).Scale {
		return errOnAtom
	}
	return nil
}

func (s *integrator) followWindow(path smc.Path) error {
	if !s.integrates() {
		return s.sampler.followWindow(path)
	}
	return s.integrate()
}

func (s *integrator) restart(why error) error {
	if !s.integrates() {
		return s.sampler.restart(why)
	}
	return s.integrate()
}

func (s *integrator) restartFrom(origin smc.Origin) error {
	if !s.integrates() {
		return s.sampler.restartFrom(origin)
	}
	return s.integrate()
}

// integrate makes the cloud that of the whole past. Once that is long, the cloud has all its particles, for tempering to go on with.
func (s *integrator) integrate() error {
	s.forgetOldRows()
	s.unfold()
	if s.condensed() {
		if place := quadrature.PlaceOf(&s.cloud); !place.Collapsed() {
			s.guess = place
		}
	} else {
		marks, _ := s.cfg.Priors[0].Landmarks()
		s.guess = quadrature.Place{Centre: marks[1], Scale: marks[2]/2 - marks[0]/2}
	}
	if err := s.condense(); err != nil {
		return err
	}
	if quadrature.PlaceOf(&s.cloud).Collapsed() {
		return smc.ErrCollapsed
	}
	if !s.cheap(s.problem) {
		s.cloud = smc.NewCloud(s.cfg.Particles, 1)
		err := s.fill(quadrature.Fine, (*quadrature.Grid).Stratify)
		if s.guess = (quadrature.Place{}); err != nil {
			return err
		}
	}
	return s.checkPrecision()
}

// condense makes the cloud of nodes.
func (s *integrator) condense() error {
	if s.cloud.U.N != quadrature.Nodes {
		s.cloud = smc.NewCloud(quadrature.Nodes, 1)
	}
	return s.fill(quadrature.Rough, (*quadrature.Grid).Condense)
}

// fill has the posterior's grid place the cloud's particles.
func (s *integrator) fill(within quadrature.Tolerance, place func(*quadrature.Grid, *work.Space, *smc.Cloud)) error {
	w, target, potential := s.w, s.posterior(), s.potential()
	defer w.Release(w.Mark())
	marks, _ := s.cfg.Priors[0].Landmarks()
	undefined := s.faults.Undefined
	defer func() { s.faults.Undefined = undefined }() // The far nodes are no particles.
	grid, err := quadrature.New(w, s.guess, marks, within, func(dst, u []float64) {
		defer w.Release(w.Mark())
		points := loss.Points{Values: u, N: len(u)}
		potential.Eval(w, dst, points)
		copy(dst, target.LogDensity(w, points, dst))
	})
	if err == nil {
		place(work.New(w, grid), w, &s.cloud)
		potential.Eval(w, s.cloud.Potential, s.cloud.U)
	}
	return err
}

// expand replaces a cloud of nodes by one of all the particles, for a snapshot. It calibrates them as the nodes were,
// which with one parameter is a linear map.
func (s *step) expand(calibrated *calibration) {
	if !s.condensed() || s.failed() {
		return
	}
	nodes, stretched := s.cloud, calibrated.u.Values
	s.cloud = smc.ScratchCloud(s.w, s.cfg.Particles, 1)
	if s.sampler.fill(quadrature.Fine, (*quadrature.Grid).Stratify) != nil {
		s.cloud = nodes
	} else if stretched != nil {
		const middle = quadrature.Nodes / 2
		calibrated.u = s.w.PointsLike(s.cloud.U)
		vec.Affine(calibrated.u.Values, s.cloud.U.Values, 1, -nodes.U.Values[middle])
		vec.Affine(calibrated.u.Values, calibrated.u.Values, calibrated.widening[0], stretched[middle])
	}
}

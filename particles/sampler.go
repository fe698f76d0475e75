package particles

import (
	"math"
	"math/rand/v2"

	"example.com/gibbs/particles/internal/fold"
	"example.com/gibbs/particles/internal/optimise"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/quadratic"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// A sampler carries the cloud from one target to the next, and keeps its potential true to the rows.
// It changes only the core of the state. After an error the cloud is of no further use, and the [step]
// decides what follows.
type sampler struct {
	*problem
	*core
	w      *work.Space
	rng    *rand.Rand // Draws from the core's source.
	events *eventLog

	publishing bool // The cloud must end whole, and not as a pilot.
	strict     bool // It must not rest on a draft.

	// It only reads these.
	log       *past.Log
	reservoir *past.Reservoir
	start     *core // As it was when the step began, but for the arrays that change in place.
}

// A block is the rows that one step absorbs.
type block struct {
	rows      loss.Rows // Weighted as at the newest one's clock.
	statistic []float64 // Theirs, if the loss has one.
	potential past.Potential
	carry     float64 // The factor by which the past fades during the block.

	past.Sizes
	count         int64 // Observations.
	referenceLoss float64
}

// posterior returns the target without the trust region's penalty.
func (s *sampler) posterior() smc.Target { return smc.Target{Laws: s.cfg.Priors, Alpha: s.alpha} }

// target returns what the cloud follows.
func (s *sampler) target() smc.Target {
	return smc.Target{Laws: s.cfg.Priors, Alpha: s.alpha, Penalty: s.fold.Penalty()}
}

// potential returns the one that the cloud follows.
func (s *sampler) potential() smc.Potential {
	switch {
	case s.statistic != nil:
		return s.objective.Statistic(s.w, s.statistic)
	case s.fold.Folded():
		return s.fold.Potential(s.w, s.objective)
	}
	return s.objective.Logged(s.w, s.log, s.exact)
}

// wholePast returns the exact potential of every row that is absorbed and not forgotten.
func (s *sampler) wholePast() past.Potential {
	if s.statistic != nil {
		return s.objective.Statistic(s.w, s.statistic)
	}
	return s.logged()
}

func (s *sampler) logged() *past.Logged { return s.objective.Logged(s.w, s.log, s.Remembered()) }

// unfold makes the cloud's potential the exact one.
func (s *sampler) unfold() {
	s.fold.Surrogate = fold.Surrogate{}
	s.fold.DropRegion()
	if s.statistic == nil {
		s.exact = s.Remembered()
	}
}

func (s *sampler) site() fold.Site {
	return fold.Site{Objective: s.objective, Link: s.link, Cloud: &s.cloud, Alpha: s.alpha, Rand: s.rng}
}

// stay returns the path from the cloud's target to itself, for the caller to change.
func (s *sampler) stay() smc.Path {
	path := smc.Path{From: s.target(), To: s.target(), Base: s.potential(), Added: smc.Zero{}, Carry: 1, Moves: smc.ShortPath}
	if s.conjugate != nil || s.drawsFunnel() {
		path.Moves = 0 // A fresh draw is cheaper, and surer.
	}
	return path
}

// temper carries the cloud along a path.
func (s *sampler) temper(path smc.Path) error {
	_, err := s.follow(path)
	return err
}

// follow is temper, with what it has learnt of the added potential.
func (s *sampler) follow(path smc.Path) (smc.Info, error) {
	if path.Charter = s.charter(); path.Charter == nil && s.guided() && !s.funnelled() {
		path.Guide, path.Pilot, path.Modal = s, !s.publishing, s.mayHideModes()
	}
	path.Costly = !s.fold.Folded() && s.longPast()
	info, err := s.kernel.Temper(s.w, s.rng, &s.cloud, path)
	if info.Unfenced {
		s.fold.Follow(s.w, &s.cloud)
	}
	return info, err
}

// NearestNormal implements [smc.Guide].
func (s *sampler) NearestNormal(w *work.Space, path *smc.Path, start smc.Whitening) (smc.Whitening, bool) {
	const farthest = 1000 // In sds. Past that, a surrogate is more likely to have run away than to be right.
	law, ok := quadratic.NearestNormal(w, &quadratic.Energy{Path: path, Link: s.link}, start)
	return law, ok && (path.To.Penalty == nil || start.Distance(w, law.Mean) < farthest)
}

// charter returns nil if the posterior cannot be a bent ridge: if its loss is convex, built in, or fitted by a quadratic.
func (s *sampler) charter() smc.Charter {
	if !s.optimisable() || !s.mayHideModes() || s.fold.Folded() {
		return nil
	}
	return s
}

// Chart implements [smc.Charter].
func (s *sampler) Chart(w *work.Space, u loss.Points) smc.Chart {
	if !optimise.Bends(s.cfg.Loss) {
		return nil
	}
	sample := s.sample(s.alpha)
	return sample.Chart(w, u)
}

// makeWhole gives a pilot all of its particles.
func (s *sampler) makeWhole() error {
	if !s.cloud.IsPilot() {
		return nil
	}
	return s.temper(s.stay())
}

// checkPrecision fails if float64 can no longer tell the particles' losses apart.
func (s *sampler) checkPrecision() error {
	if math.Abs(s.alpha*s.cloud.MeanPotential(s.w)) <= smc.MaxEnergy {
		return nil
	}
	return causePrecision
}

// absorb adds a block, which the totals already count, to the potential, and brings the cloud to it at a
// new α. If the past has all but faded, the prior is the nearer start, and the cloud is left to a restart.
func (s *sampler) absorb(b *block, alpha float64, faded bool) (info smc.Info, err error) {
	surrogate, added := fold.Surrogate{Kept: b.rows}, smc.Potential(b.potential)
	if s.fold.Folded() {
		surrogate = s.fold.Block(s.w, s.site(), b.rows, b.carry)
		s.smoothIfOutrun(&surrogate)
		added = surrogate.Potential(s.w, s.objective)
	}
	path := s.stay()
	path.To.Alpha, path.Added, path.Carry = alpha, added, b.carry
	if !s.fold.Folded() && s.longPast() && path.Moves > 0 { // Every move reads all of it, and a restart needs few such moves.
		path.Moves, path.LeastStep = s.fewMoves(), 0.01
	}
	switch {
	case faded:
		err = causeFaded
	case s.shortAndImproper(alpha, 0):
		err = causeImproper
	default:
		info, err = s.follow(path)
	}
	if s.extend(b, &surrogate, alpha); err != nil {
		return info, err
	}
	if err := s.checkPrecision(); err != nil {
		return info, err
	}
	if s.cloud.Unmixed && s.improper() {
		return info, causeImproper
	}
	return info, s.keepUp()
}

// fewMoves returns about as many as a restart takes.
func (s *sampler) fewMoves() int { return 4 + s.d/2 }

// skip adds a block to the potential, and leaves the cloud behind.
func (s *sampler) skip(b *block, alpha float64) { s.extend(b, &fold.Surrogate{Kept: b.rows}, alpha) }

func (s *sampler) extend(b *block, surrogate *fold.Surrogate, alpha float64) {
	s.alpha = alpha
	switch {
	case s.statistic != nil:
		s.objective.Sufficient.Discount(s.statistic, b.carry)
		s.objective.Sufficient.Merge(s.statistic, b.statistic)
	case s.fold.Folded():
		s.fold.Merge(s.w, b.carry, surrogate)
	default:
		s.exact = s.Remembered()
	}
}

// setAlpha brings the cloud to a new α.
func (s *sampler) setAlpha(alpha float64) error {
	path := s.stay()
	path.To.Alpha, s.alpha = alpha, alpha
	if s.conjugate != nil {
		return s.drawExactly()
	} else if s.drawsFunnel() {
		return s.drawFunnel()
	}
	if err := s.temper(path); err != nil {
		return err
	}
	if alpha < path.From.Alpha/4 { // Weights can hide that a much wider target's tails are empty.
		if err := s.spread(); err != nil {
			return err
		}
	}
	if err := s.checkPrecision(); err != nil {
		return err
	}
	return s.audit()
}

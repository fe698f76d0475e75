package particles

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/modes"
	"example.com/gibbs/particles/internal/optimise"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// A loss that the user has written may fit only at scales that the prior barely reaches, and tempering never
// finds those. So an optimiser looks for the best fit: before the first block, in each search for modes, and
// before a restart. The cloud is then tempered from there, on the exact loss.

// A finding is what the optimiser has found on a sample of the past.
type finding struct {
	sample optimise.Problem // Its Alpha is the one that suits the best fit.
	modes  []optimise.Mode  // Those with mass, the heaviest first. None if the loss is nowhere finite.
	others []optimise.Fit   // Lower fits, which may yet overtake them.
}

// sample returns the posterior at an α, on at most [modes.SearchRows] of the rows.
func (s *sampler) sample(alpha float64) optimise.Problem {
	o := s.objective
	p := optimise.Problem{Loss: o.Loss, Priors: s.cfg.Priors, Copies: 1, Alpha: alpha}
	if n := s.Remembered().Len(); n <= modes.SearchRows {
		p.Rows = o.Weigh(s.w, s.log.Recent(n), s.Clock)
	} else {
		p.Rows, p.Copies = modes.Thin(s.rng, o.WithOwnWeights(s.w, s.reservoir.Before(s.Rows, s.Clock))), s.Mass/modes.SearchRows
	}
	return p
}

// findBestFit searches for it. The incumbent is the coordinates of the best point so far, or nil.
//
// An automatic α that was set at a far worse fit is no guide. So a loss with units is judged at each point's own
// scatter, and if the best fit halves the incumbent's loss, α becomes (n − d)/(2·scatter). That is right for squares,
// and of the right order for the rest.
func (s *step) findBestFit(alpha float64, incumbent []float64, brief bool) (f finding) {
	f.sample = s.sampler.sample(alpha)
	if f.sample.Brief = brief; brief && s.Remembered().Len() > modes.SearchRows {
		f.sample.Thin(briefThinning)
	}
	p, known, before := &f.sample, [][]float64(nil), math.Inf(1)
	if incumbent != nil {
		known = append(known, s.valuesAt(incumbent))
		before = past.At(s.w, s.objective.Held(s.w, p.Rows, p.Copies), known[0])
	}
	free := s.Span - float64(s.d)
	if s.cfg.Alpha == 0 && optimise.HasUnits(s.objective.Facts) && free >= 1 {
		p.Alpha = 0
	}
	fits := p.Search(s.w, &s.rng, known...)
	if p.Alpha == 0 {
		if p.Alpha = alpha; len(fits) > 0 && !(fits[0].Loss > before/2) {
			if scatter := p.Scatter(s.w, fits[0]); scatter > 0 {
				p.Alpha = free / (2 * scatter)
			}
		}
		fits = p.Polish(s.w, fits)
	}
	for _, m := range p.Modes(s.w, fits) {
		if len(f.modes) == 0 || m.LogMass > f.modes[0].LogMass-massMargin {
			f.modes = append(f.modes, m)
		}
	}
	for _, fit := range fits {
		if fit.Energy > fits[0].Energy+massMargin {
			f.others = append(f.others, fit)
		}
	}
	return f
}

// briefThinning is the factor by which a brief search cuts the sample of a long past.
const briefThinning = 4

// massMargin is [modes.NearTie], and an allowance for the error of Laplace's method.
const massMargin = modes.NearTie + 2

// shareable reports whether there may be several modes, and they are broad enough for tempering from the prior to share
// the mass out among them. If they are not, the cloud holds the heaviest, and is flagged. Without residuals to guide
// it, the search is the likelier to have missed one.
func (f *finding) shareable() bool {
	const farthest = 20 // The log of the prior's volume over the mode's.
	_, guided := f.sample.Loss.(loss.Curve)
	several := len(f.modes) > 1 || len(f.modes) == 1 && !guided && !f.sample.Loss.Facts().Convex
	return several && -f.modes[0].LogMass-f.sample.Alpha*f.modes[0].Loss < farthest
}

// valuesAt returns the parameters' values at one point's coordinates.
func (s *step) valuesAt(u []float64) []float64 {
	return s.w.Point(loss.Points(s.objective.Constrain(s.w, s.w.Repeat(u))), 0)
}

// candidates returns up to n points: the modes in which a cloud has no particle, and then lower fits.
func (f *finding) candidates(w *work.Space, c *smc.Cloud, n int) (points [][]float64) {
	for k, m := range f.modes {
		// The heaviest stays a candidate, in case a restart loses it.
		if k == 0 || !(floats.Min(m.Law.SquaredDistances(w, c.U)) < float64(c.Dim())) {
			points = append(points, m.Law.Mean)
		}
	}
	for _, fit := range f.others {
		points = append(points, f.sample.Coordinates(w, fit.Theta))
	}
	return points[:min(n, len(points))]
}

// origin returns a law that covers the posterior near a mode of a sample. It is twice as wide as the mode, and
// wider by as much as the sample's fit may differ from that of all the rows.
func (s *step) origin(sample *optimise.Problem, law smc.Whitening) smc.Origin {
	law = smc.Whitening{Mean: law.Mean, Factor: s.w.Clone(law.Factor)}
	floats.Scale(2*math.Sqrt(max(1, s.Span/float64(sample.Rows.Len()))), law.Factor)
	return s.kernel.About(law)
}

// moveTo draws the cloud afresh about the heaviest mode found, at the α that suits it.
func (s *step) moveTo(f *finding) error {
	if s.alpha != f.sample.Alpha {
		s.alpha, s.schedule.hastened = f.sample.Alpha, true
	}
	return s.sampler.restartFrom(s.origin(&f.sample, f.modes[0].Law))
}

// absorbFirst absorbs a block that comes before α is first measured. If one mode has all the mass, and
// reweighting the cloud would not find it, the cloud starts there. Otherwise tempering shares the mass out.
func (s *step) absorbFirst(b *block, alpha float64) (info smc.Info) {
	defer s.w.Release(s.w.Mark())
	var f finding
	if s.cfg.Alpha == 0 && s.mayBeLikelihood() {
		f = s.findBestFit(s.Span/s.Mass, nil, false)
	}
	if len(f.modes) == 0 || f.sample.Alpha*math.Abs(f.modes[0].Loss) > extremeEnergy*s.Span { // No likelihood is so large.
		f = s.findBestFit(alpha, nil, false)
	}
	alpha = f.sample.Alpha
	s.scheduleSearch()
	var err error
	if len(f.modes) > 0 && !f.shareable() && s.Span > float64(2*s.d) && s.reweightedLogZ(alpha) < f.modes[0].LogMass-modes.NearTie {
		s.sampler.skip(b, alpha)
		if err = s.moveTo(&f); err != nil {
			err = s.sampler.restart(err)
		}
	} else if info, err = s.sampler.absorb(b, alpha, false); err != nil {
		err = s.recover(err, &f)
	}
	if s.settleRestart(err); err == nil && s.mayHideModes() {
		s.weigh(&f, nil)
	}
	return info
}

// reweightedLogZ returns log Z for the whole past at an α, as the cloud's particles alone estimate it.
func (s *step) reweightedLogZ(alpha float64) float64 {
	w, c := s.w, &s.cloud
	defer w.Release(w.Mark())
	logW := w.Take(c.U.N)
	s.sampler.wholePast().Eval(w, logW, c.U)
	vec.Affine(logW, logW, -alpha, c.LogZ)
	vec.Add(logW, logW, c.LogW)
	vec.AddScaled(logW, c.Potential, s.alpha)
	num.ReplaceNonFinite(logW, math.Inf(-1))
	logZ, _ := smc.Normalise(w, logW)
	return logZ
}

// recover replaces a cloud that has failed: from the best fit, or else from the prior.
func (s *step) recover(why error, f *finding) error {
	if len(f.modes) > 0 && !s.sampler.improper() {
		alpha := s.alpha
		s.sampler.events.add(Restart, why)
		if s.sampler.forgetOldRows(); s.moveTo(f) == nil {
			return nil
		}
		s.alpha = alpha
	}
	return s.sampler.restart(why)
}

// weigh makes candidates of what was found and of some more points, and moves the cloud if one has more mass.
// A cloud that has not mixed cannot say how much it has, so where there is one mode it gives way to a cloud that does mix.
func (s *step) weigh(f *finding, more [][]float64) {
	w := s.w
	points := append(f.candidates(w, &s.cloud, loss.Lanes-len(more)), more...)
	if s.candidates = (modes.Candidates{}); len(points) == 0 {
		return
	}
	s.candidates.Follow(w, work.Gather(w, points), s.sampler.wholePast())
	if rescaled := s.alpha != f.sample.Alpha; len(f.modes) > 0 && rescaled || len(f.modes) == 1 && s.cloud.Unmixed {
		before := s.backUp(w)
		s.sampler.events.add(Restart, causeMode)
		if s.moveTo(f) != nil || !rescaled && (s.cloud.Unmixed || s.cloud.LogZ < before.cloud.LogZ-modes.NearTie) {
			s.rollBack(&before)
		}
	}
	s.reviewCandidates()
}

// refit is the search for modes of a loss that can be optimised. It also fits the latest rows alone, where a new mode shows first.
func (s *step) refit(brief bool) {
	w := s.w
	defer w.Release(w.Mark())
	best := s.cloud.Best(w, s.sampler.posterior())
	f, more := s.findBestFit(s.alpha, best, brief), [][]float64(nil)
	if leader, _ := s.candidates.Leader(w, &s.cloud, s.sampler.posterior()); leader != nil {
		more = append(more, leader)
	}
	if latest := min(modes.SearchRows/briefThinning, int64(s.Span/4)); latest >= min(4*s.warmUp(), modes.SearchRows/briefThinning) {
		p := f.sample
		p.Rows, p.Copies, p.Brief = s.objective.WithOwnWeights(w, s.log.Recent(latest)), 1, true
		fits := p.Search(w, &s.rng, s.valuesAt(best))
		for _, fit := range fits[:min(len(fits), loss.Lanes/4)] {
			more = append(more, p.Coordinates(w, fit.Theta))
		}
	}
	s.weigh(&f, more)
}

// restsOnFewRows reports whether a curve with units is fixed by no more rows than it has parameters, as when it passes
// through a few outliers. Those rows have no residuals, so nothing shows how uncertain it is. A row's leverage is in
// proportion to the variance of its residual across the cloud.
func (s *step) restsOnFewRows() bool {
	curve, ok := s.cfg.Loss.(loss.Curve)
	if !ok || !s.mayHideModes() || !optimise.HasUnits(s.objective.Facts) {
		return false
	}
	w := s.w
	defer w.Release(w.Mark())
	rows, theta := s.sampler.sample(s.alpha).Rows, s.objective.Constrain(w, s.cloud.Thin(w, loss.Lanes, 0.5))
	residuals := w.Take(rows.Len() * loss.Lanes)
	work.AbortOn(past.Guard(func() { curve.Residuals(residuals, loss.Points(theta), rows) }))
	var sum, squares float64
	for row := range slices.Chunk(residuals, loss.Lanes) {
		leverage := stat.Variance(row, nil)
		sum, squares = sum+leverage, squares+leverage*leverage
	}
	linear, nonlinear := curve.Parameters()
	return sum*sum < (float64(len(linear)+len(nonlinear))+0.25)*squares
}

package particles

import (
	"math/rand/v2"
	"slices"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/conjugate"
	"example.com/gibbs/particles/internal/fold"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// A problem is what follows from a Config. It never changes.
type problem struct {
	cfg       Config
	d         int // Parameters.
	objective *past.Objective
	kernel    smc.Kernel
	link      *loss.Link       // The config's, unless the loss is sufficient.
	fitter    *fitter          // Nil if the loss has no fitted values.
	conjugate *conjugate.Model // Nil unless the posterior can be drawn from without moves.
}

// newProblem takes a checked config, and the place for the faults of its sums.
func newProblem(cfg Config, faults *past.Faults) problem {
	schema := cfg.schema(cfg.Loss)
	o := past.NewObjective(cfg.Loss, cfg.Priors, schema, faults)
	p := problem{cfg: cfg, d: o.Facts.Parameters, objective: o, kernel: smc.NewKernel(cfg.Priors), fitter: newFitter(cfg.Loss)}
	if o.Sufficient != nil {
		p.conjugate = conjugate.New(cfg.Loss, cfg.Priors)
	} else {
		p.link = cfg.link()
	}
	return p
}

// schema returns the layout of the rows of a loss.
func (c Config) schema(l loss.Loss) past.Schema {
	fading := past.Fading{HalfLife: c.HalfLife, Window: c.Window, TrustTimes: c.TrustTimes}
	return past.NewSchema(l, fading, past.Extras{Weight: c.Weighted, Cluster: c.Clustered, Time: c.Timed})
}

// link returns nil unless the loss is a convex function of an η that is linear in the coordinates.
func (c Config) link() *loss.Link {
	bounded := func(p prior.Prior) bool {
		low, high := p.Support()
		return num.Finite(low) || num.Finite(high)
	}
	if !c.Loss.Facts().Convex || slices.ContainsFunc(c.Priors, bounded) {
		return nil
	}
	link, _ := loss.LinkOf(c.Loss)
	return link
}

// mayFold reports whether a long enough past may be folded.
func (p *problem) mayFold() bool {
	return p.needsHistory() && fold.Possible(p.link, p.d, fold.LeastRows)
}

// finite reports whether θ is one of a finite set of hypotheses.
func (p *problem) finite() bool { return p.cfg.Hypotheses != nil }

// needsHistory reports whether the potential is a sum over past rows.
func (p *problem) needsHistory() bool { return p.objective.Sufficient == nil && !p.finite() }

// keepsHistory reports whether past rows are ever read again.
func (p *problem) keepsHistory() bool { return p.needsHistory() || p.cfg.windowed() }

// measured reports whether the rows are kept in batches, for a sandwich.
func (p *problem) measured() bool { return (p.cfg.Alpha == 0 || p.cfg.Clustered) && !p.finite() }

// mayHideModes reports whether the posterior may have a mode that the cloud does not see.
func (p *problem) mayHideModes() bool {
	return !p.objective.Facts.Convex && p.conjugate == nil && !p.finite()
}

// guided reports whether the posterior becomes normal as rows arrive, and is worth a leap.
func (p *problem) guided() bool {
	return !p.objective.Facts.Stepwise && !p.objective.Facts.Threshold && p.conjugate == nil
}

// optimisable reports whether the loss is one that the user has written, for which the best fit is searched.
// The built-in losses are finite everywhere and linear in the features, and tempering finds their fits.
func (p *problem) optimisable() bool {
	return p.needsHistory() && !p.objective.Facts.Finite && !p.objective.Facts.Stepwise
}

// mayBeLikelihood reports whether the loss is a written one with no known zero, which is most often a likelihood that does not say so.
func (p *problem) mayBeLikelihood() bool {
	f := p.objective.Facts
	return p.optimisable() && !f.NonNegative && !f.LogLikelihood && !f.Unitless
}

// startsAtBestFit reports whether the first block needs the optimiser. Tempering finds a convex loss's fit, but an α on the
// prior's scale may never rise to that of a likelihood.
func (p *problem) startsAtBestFit() bool {
	return p.optimisable() && p.mayHideModes() || p.cfg.Alpha == 0 && p.mayBeLikelihood()
}

// Purposes of the generators that a seed gives.
const (
	forSampling = iota
	forPriorDraws
	forReservoir
	forSearch
)

// generator returns one that depends on the seed and its purpose, and on no row.
func (c Config) generator(purpose uint64) *rand.PCG { return rand.NewPCG(num.Mix(c.Seed), purpose) }

func (p *problem) generator(purpose uint64) *rand.PCG { return p.cfg.generator(purpose) }

// priorDraws returns the same tile of draws from the prior at every call.
func (p *problem) priorDraws(w *work.Space) loss.Points {
	u, rng := w.Points(loss.Tile, p.d), rand.New(p.generator(forPriorDraws))
	for i := range u.Values {
		u.Values[i] = p.cfg.Priors[i/u.N].Draw(rng)
	}
	return u
}

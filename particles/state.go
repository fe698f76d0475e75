package particles

import (
	"cmp"
	"math"
	"math/rand/v2"

	"example.com/gibbs/particles/internal/calibrate"
	"example.com/gibbs/particles/internal/fold"
	"example.com/gibbs/particles/internal/modes"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/quadrature"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
)

// state is all that a step may change. A copy of the struct, with the arrays that each part keeps in the
// undo log, is a full backup: every other slice in it is only ever replaced or appended to.
type state struct {
	core
	schedule   schedule
	candidates modes.Candidates
	tuning     tuning
	batches    calibrate.State
	anchors    []Anchor
	record     record
	oldest     float64 // The least clock of a row in a fixed window.

	// These two are the Totals' own, unless the sampler has failed. They then describe the last good cloud.
	coveredCount  int64
	coveredWeight float64

	offset        float64 // The weighted constants that the loss leaves out.
	referenceLoss float64 // The weighted loss at Config.Reference.
	regret        Regret
}

// core is the part of the state that a [sampler] may change: the cloud, and the target that it follows.
type core struct {
	past.Totals // They move on even while the sampler has failed.
	faults      past.Faults
	forgotAt    float64 // The clock when old rows were last dropped.

	alpha  float64
	source rand.PCG
	cloud  smc.Cloud
	guess  quadrature.Place // Where the quadrature that made the cloud began. Zero if none did.

	// The cloud's potential is the first of these that is set.
	statistic []float64
	fold      fold.State
	exact     past.Range
}

func newState(p *problem) state {
	s := state{
		core:    core{alpha: cmp.Or(p.cfg.Alpha, 1), source: *p.generator(forSampling)},
		batches: calibrate.NewState(p.objective, p.link),
	}
	s.fold.ReviewAt, s.Edge, s.oldest = fold.LeastRows, math.Inf(-1), math.Inf(1)
	if sufficient := p.objective.Sufficient; sufficient != nil {
		s.statistic = make([]float64, sufficient.StatisticSize())
	}
	return s
}

// failed reports whether the cloud is only the last good estimate.
func (s *state) failed() bool { return s.schedule.retryAt > 0 }

// A backup is a state to return to. It lives in scratch memory.
type backup struct {
	state
	arrays work.Undo
}

func (s *state) backUp(w *work.Space) backup {
	mark := w.Mark()
	s.cloud.Keep(w)
	s.fold.Keep(w)
	s.candidates.Keep(w)
	s.batches.Keep(w)
	w.Keep(s.statistic)
	return backup{*s, w.KeptSince(mark)}
}

func (s *state) rollBack(b *backup) {
	*s = b.state
	b.arrays.Restore()
}

// oldCloud returns the cloud as it was, in the backup's own memory.
func (b *backup) oldCloud() smc.Cloud { return b.cloud.AsKept(b.arrays) }

// rollBackCloud returns to the backup's cloud and α alone.
func (s *state) rollBackCloud(b *backup) {
	old := b.oldCloud()
	s.cloud, s.guess = b.cloud, b.guess
	s.cloud.CopyFrom(&old)
	s.alpha, s.coveredCount, s.coveredWeight = b.alpha, b.coveredCount, b.coveredWeight
}

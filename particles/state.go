package particles

import (
	"cmp"
	"math/rand/v2"

	"example.com/gibbs/internal/vec"
)

// state is all that absorbing a block may change. A copy of the struct and of
// its arrays is a full backup: every other slice in it is only ever replaced or
// appended to.
type state struct {
	ledger
	alpha    float64
	source   rand.PCG
	cloud    cloud
	tally    tally // The summed loss that the cloud targets.
	folding  folding
	tuning   tuning
	scouting scouting

	blockEnd  int64 // The open block closes at this row number.
	retryAt   int64 // While failed, the row number of the next restart; otherwise 0.
	lostUntil int64 // A pass has missed rows before this row number.
	undefined int64 // Times that a loss was NaN.
}

// ledger accounts for the rows absorbed. It moves on even while the sampler has failed.
type ledger struct {
	rows          int64   // rows absorbed
	first         int64   // Rows before this one are forgotten.
	count         int64   // observations in the rows absorbed
	weight        float64 // Σ weights of those observations
	span          float64 // Σ weights of those rows
	clock         float64 // the latest row's clock, at which a weight is 1
	offset        float64 // weighted constants that the loss leaves out
	referenceLoss float64
	regret        Regret
}

func newState(s *setup) state {
	n := s.cfg.Particles
	st := state{
		alpha:  cmp.Or(s.cfg.Alpha, 1),
		source: *s.fixedRand(0),
		cloud:  cloud{u: matrix{Values: vec.Make(n * s.d), N: n}, logW: vec.Make(n), loss: vec.Make(n)},
	}
	if s.sufficient != nil {
		st.tally.statistic = make([]float64, s.sufficient.StatisticSize())
	}
	st.tuning.next = s.firstTuning()
	st.folding.next = foldFrom
	return st
}

// arrays lists what is changed in place.
func (s *state) arrays() [9][]float64 {
	q := &s.tally.quadratic
	return [...][]float64{
		s.cloud.u.Values, s.cloud.logW, s.cloud.loss,
		s.tally.statistic, q.frame.mean, q.frame.factor, q.terms, s.folding.outposts.residuals, s.scouting.loss,
	}
}

func (s *state) failed() bool { return s.retryAt > 0 }
func (s *state) folded() bool { return s.tally.quadratic.terms != nil }

// A backup is a state to return to. It lives in the worker's arena.
type backup struct {
	state  state
	arrays [9][]float64
}

func (w *worker) backup() backup {
	b := backup{state: w.state}
	for i, array := range w.arrays() {
		b.arrays[i] = w.clone(array)
	}
	return b
}

func (w *worker) rollBack(b *backup) {
	w.state = b.state
	for i, array := range w.arrays() {
		copy(array, b.arrays[i])
	}
}

// cloud returns the cloud as it was, in the backup's own memory.
func (b *backup) cloud() cloud {
	c := b.state.cloud
	c.u.Values, c.logW, c.loss = b.arrays[0], b.arrays[1], b.arrays[2]
	return c
}

// rollBackCloud returns to the backup's cloud alone.
func (w *worker) rollBackCloud(b *backup) {
	w.cloud, w.alpha = b.state.cloud, b.state.alpha
	old := b.cloud()
	copy(w.cloud.u.Values, old.u.Values)
	copy(w.cloud.logW, old.logW)
	copy(w.cloud.loss, old.loss)
}

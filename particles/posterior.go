package particles

import (
	"context"
	"fmt"

	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/quadrature"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/loss"
)

// A Posterior follows a Gibbs posterior as rows arrive. Its results depend only
// on its Config and on the rows in order: never on how they were batched, on
// reads, or on the number of cores. It is not safe for concurrent use.
type Posterior struct {
	pooled *pooled // Nil unless the config has terms. It then does all the work, and only events is used here.

	problem problem
	state   state

	// These follow the rows, and a step that is aborted leaves them as they are.
	log       past.Log
	memory    past.MemoryStore // The log's store, if the config names none.
	reservoir past.Reservoir
	gate      gate
	lookout   lookout
	notices   []Notice
	events    eventLog
	settled   bool // No upkeep is due.
}

// New returns the prior, ready to observe rows.
func New(cfg Config) (*Posterior, error) {
	p, err := allocate(cfg)
	if err != nil || p.pooled != nil {
		return p, err
	}
	return p, p.transact(context.Background(), func(s *step) {
		s.scheduleBlock(s.problem)
		if s.integrable() && s.sampler.integrate() == nil {
			return
		}
		if s.cloud, s.guess = smc.NewCloud(s.cfg.Particles, s.d), (quadrature.Place{}); s.finite() {
			weighHypotheses(s.w, &s.cloud, s.cfg.Hypotheses, s.alpha)
		} else {
			s.cloud.Draw(&s.rng, s.cfg.Priors)
		}
	})
}

// allocate returns a posterior with no cloud yet.
func allocate(cfg Config) (*Posterior, error) {
	cfg, err := cfg.checked()
	if err != nil {
		return nil, err
	}
	p := new(Posterior)
	if len(cfg.Terms) > 0 {
		if p.pooled, err = newPooled(cfg, &p.events); err != nil {
			return nil, err
		}
		return p, nil
	}
	p.problem = newProblem(cfg, &p.state.faults)
	p.state = newState(&p.problem)
	var store past.Store
	if p.problem.keepsHistory() {
		if store = cfg.History; store == nil {
			p.memory = past.MemoryStore{}
			store = p.memory
		}
	}
	schema := &p.problem.objective.Schema
	p.log, p.reservoir = past.NewLog(schema, store), past.NewReservoir(schema, p.problem.generator(forReservoir).Uint64())
	p.gate, p.lookout.changes.Roles = newGate(p.problem.objective), p.problem.signalRoles()
	return p, nil
}

// Observe takes rows laid end to end, and returns how many it took. It keeps no
// reference to them.
//
// It stops at a row that it must refuse, with an error that matches [ErrBadRow];
// that row has changed nothing, and the caller may go on with the rows after it.
// After any other error nothing is lost: call again with the rows not taken.
func (p *Posterior) Observe(ctx context.Context, rows []float64) (taken int, err error) {
	if p.pooled != nil {
		return p.pooled.observe(ctx, rows)
	}
	width := p.problem.objective.Width
	all := loss.Rows{Values: rows, Stride: width}
	total := all.Len()
	if total*width != len(rows) {
		return 0, fmt.Errorf("%d values are not whole rows of %d", len(rows), width)
	}
	for p.notices = p.notices[:0]; ; {
		if err := p.settle(ctx); err != nil || taken == total {
			return taken, err
		}
		p.refreshLookout()
		before := p.tally(taken)
		room := int(min(p.state.schedule.blockEnd-before.rows, lookoutRows-before.rows%lookoutRows))
		n, err := p.admit(ctx, all.Slice(taken, min(total, taken+room)))
		if taken += n; err != nil {
			return taken, err
		}
		p.look(before)
	}
}

// settle closes the open block if it is full, and does any upkeep that is due.
// Each step either completes or changes nothing, so that after an error the next
// call takes the same path.
func (p *Posterior) settle(ctx context.Context) error {
	if p.log.Doubted { // The next row may give the last another clock.
		p.state.schedule.blockEnd = max(p.state.schedule.blockEnd, p.log.Len()+1)
	}
	if p.log.Len() >= p.state.schedule.blockEnd {
		if err := p.closeBlock(ctx, func(s *step) { s.absorb(s.alpha) }); err != nil {
			return err
		}
	}
	if p.settled {
		return nil
	}
	if p.state.upkeepDue(&p.problem) && !p.state.mayWait(&p.problem) {
		if err := p.transact(ctx, (*step).upkeep); err != nil {
			return err
		}
	}
	if err := p.log.Seal(ctx, p.state.Remembered()); err != nil {
		return err
	}
	p.settled = true
	return nil
}

// closeBlock runs a step that absorbs the open rows.
func (p *Posterior) closeBlock(ctx context.Context, absorb func(*step)) error {
	begins := p.state.Rows == 0 || p.lookout.changes.Start > p.state.First
	err := p.transact(ctx, func(s *step) {
		absorb(s)
		if s.takeAnchor(); s.reservoir != &p.reservoir { // The window has moved, and nothing can fail now.
			p.reservoir = *s.reservoir
		}
	})
	if err != nil {
		return err
	}
	p.settled, p.gate.fresh, p.log.Doubted = false, false, false
	if cfg := &p.problem.cfg; begins && cfg.AutoWindow && cfg.Timed {
		p.refuseEarlierRows()
	}
	return nil
}

// N returns the number of observations taken so far.
func (p *Posterior) N() int64 {
	if p.pooled != nil {
		return p.pooled.log.Count
	}
	return p.log.Count
}

// Light reports whether the posterior holds no cloud of particles and has put nothing in its history. What Save writes
// is then small, and is all that is needed to give the same snapshot again, at little cost.
func (p *Posterior) Light() bool {
	return p.pooled == nil && p.remakeable() && (p.log.Len() < past.SegmentRows || !p.problem.keepsHistory())
}

// Bytes returns roughly how much memory the posterior holds.
func (p *Posterior) Bytes() int {
	if p.pooled != nil {
		return p.pooled.bytes()
	}
	const fixed = 3072
	values := (p.problem.d+2)*p.state.cloud.U.N + 3*loss.Lanes*p.problem.d + cap(p.state.statistic) + cap(p.state.candidates.Potential) +
		cap(p.log.Tail) + cap(p.reservoir.Rows.Values) + cap(p.reservoir.Numbers) + cap(p.lookout.changes.Values) + cap(p.lookout.changes.Blocks)
	return fixed + 8*values + p.state.fold.Bytes() + p.state.batches.Bytes() + p.memory.Bytes()
}

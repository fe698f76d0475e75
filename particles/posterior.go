package particles

import (
	"context"
	"fmt"
	"math/rand/v2"

	"example.com/gibbs/particles/loss"
)

// A Posterior follows a Gibbs posterior as rows arrive. Its results depend only
// on its Config and on the rows in order: never on how they were batched, on
// reads, or on the number of cores. It is not safe for concurrent use.
type Posterior struct {
	setup
	state
	log       history
	reservoir reservoir
	chunks    chunks
	gate      gate
	settled   bool // No upkeep is due.
}

// setup is what follows from the Config, worked out once.
type setup struct {
	cfg         Config
	facts       loss.Facts
	d           int       // parameters
	width       int       // values in a row as observed
	stride      int       // values in a row as logged: the fields and, under forgetting, a clock
	direct      bool      // The posterior can be drawn from without moves.
	priorWidths []float64 // Interquartile ranges, in coordinates.
	checker     loss.Checker
	bundler     loss.Bundler
	sufficient  loss.Sufficient
}

// New returns the prior, ready to observe rows.
func New(cfg Config) (*Posterior, error) {
	p, err := allocate(cfg)
	if err != nil {
		return nil, err
	}
	return p, p.transact(context.Background(), func(w *worker) {
		if p.cfg.Hypotheses != nil {
			w.weighHypotheses()
		} else {
			w.drawFrom(&w.cloud, w.cfg.Priors)
		}
		w.scheduleBlock(0)
	})
}

// allocate returns a posterior with room for its state, and no cloud drawn yet.
func allocate(cfg Config) (*Posterior, error) {
	cfg, err := cfg.checked()
	if err != nil {
		return nil, err
	}
	s := setup{cfg: cfg, facts: cfg.Loss.Facts()}
	s.d, s.width, s.stride = s.facts.Parameters, s.facts.Fields, s.facts.Fields
	if cfg.Timed {
		s.width++
	}
	if s.forgets() {
		s.stride++
	}
	for _, law := range cfg.Priors {
		s.priorWidths = append(s.priorWidths, law.Coordinate(law.Quantile(0.75))-law.Coordinate(law.Quantile(0.25)))
	}
	s.checker, _ = cfg.Loss.(loss.Checker)
	s.bundler, _ = cfg.Loss.(loss.Bundler)
	s.sufficient, _ = cfg.Loss.(loss.Sufficient)
	s.direct = s.sufficient != nil && canDrawDirectly(cfg)
	p := &Posterior{setup: s, state: newState(&s), log: newHistory(&s), reservoir: newReservoir(&s)}
	p.gate.reach = make([]float64, s.facts.Fields)
	p.chunks.size = chunkHeader + len(p.tally.statistic)
	return p, nil
}

func (s *setup) forgets() bool { return s.cfg.HalfLife > 0 }

// needsHistory reports whether past rows are ever read again.
func (s *setup) needsHistory() bool { return s.sufficient == nil && s.cfg.Hypotheses == nil }

// fixedRand returns a generator that depends on the seed and its purpose, and on no row.
func (s *setup) fixedRand(purpose uint64) *rand.PCG { return rand.NewPCG(mix(s.cfg.Seed), purpose) }

// Observe takes rows laid end to end, and returns how many it took. It keeps no
// reference to them.
//
// It stops at a row that it must refuse, with an error that matches [ErrBadRow];
// that row has changed nothing, and the caller may go on with the rows after it.
// After any other error nothing is lost: call again with the rows not taken.
func (p *Posterior) Observe(ctx context.Context, rows []float64) (taken int, err error) {
	all := loss.Rows{Values: rows, Stride: p.width}
	total := all.Len()
	if total*p.width != len(rows) {
		return 0, fmt.Errorf("%d values are not whole rows of %d", len(rows), p.width)
	}
	for {
		if err := p.settle(ctx); err != nil || taken == total {
			return taken, err
		}
		room := int(p.blockEnd - p.log.rows())
		n, err := p.admit(ctx, all.Slice(taken, min(total, taken+room)))
		taken += n
		if err != nil {
			return taken, err
		}
	}
}

// settle closes the open block if it is full, and does any upkeep that is due.
// Each step either completes or changes nothing, so that after an error the next
// call takes the same path.
func (p *Posterior) settle(ctx context.Context) error {
	if p.log.rows() >= p.blockEnd {
		if err := p.closeBlock(ctx, false); err != nil {
			return err
		}
	}
	if p.settled {
		return nil
	}
	if p.upkeepDue() {
		if err := p.transact(ctx, (*worker).upkeep); err != nil {
			return err
		}
	}
	if err := p.log.seal(ctx, p.first, p.rows); err != nil {
		return err
	}
	p.settled = true
	return nil
}

// N returns the number of observations taken so far.
func (p *Posterior) N() int64 { return p.log.count }

// Bytes returns roughly how much memory the posterior holds.
func (p *Posterior) Bytes() int {
	values := cap(p.log.tail) + cap(p.reservoir.rows.Values) + cap(p.reservoir.numbers) + cap(p.chunks.values) +
		cap(p.tally.rows.Values) + cap(p.tally.rows.Weights) + 3*loss.Lanes*p.d
	for _, array := range p.arrays() {
		values += cap(array)
	}
	return 2048 + 8*values + p.log.memory.bytes()
}

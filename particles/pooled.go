package particles

import (
	"context"
	"fmt"
	"math"
	"slices"

	"example.com/gibbs/particles/internal/change"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/pool"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// ErrLevels says that a row's new level would pass [MaxLevels] or [MaxOtherParameters]. It matches [ErrBadRow].
var ErrLevels error = refusal("too many levels")

// A pooled posterior is that of a config with terms. It keeps no cloud: rows are folded into sites block by
// block, and each snapshot draws its particles afresh.
type pooled struct {
	cfg       Config
	model     pool.Model
	objective *past.Objective // Of rows whose levels are numbers.
	gate      gate
	scoring   *problem

	state     pooledState
	faults    past.Faults
	log       past.Log // Its tail holds the open block.
	memory    past.MemoryStore
	reservoir past.Reservoir
	levels    []dictionary // For each term.
	events    *eventLog
	lookout   pooledLookout

	numbered []float64 // Room for a row whose levels are numbers.
}

func newPooled(cfg Config, events *eventLog) (*pooled, error) {
	model, err := cfg.pooledModel()
	if err != nil {
		return nil, err
	}
	p := &pooled{cfg: cfg, model: model, events: events, levels: make([]dictionary, len(cfg.Terms))}
	p.scoring, p.lookout.changes.Roles = scoring(&model), slices.Repeat([]change.Role{change.Feature}, model.Link.Features())
	p.state.Edge, p.state.oldest = math.Inf(-1), math.Inf(1)
	l := levelled{cfg.Loss, cfg.Loss.Facts().Fields, len(cfg.Terms)}
	schema := cfg.schema(l)
	schema.Bundler, _ = cfg.Loss.(loss.Bundler)
	p.objective = past.NewObjective(l, nil, schema, &p.faults)
	var store past.Store = cfg.History
	if cfg.History == nil {
		p.memory = past.MemoryStore{}
		store = p.memory
	}
	p.gate, p.log = newGate(p.objective), past.NewLog(&p.objective.Schema, store)
	p.reservoir = past.NewReservoir(&p.objective.Schema, cfg.generator(forReservoir).Uint64())
	for t := range p.levels {
		p.levels[t].forget(0)
	}
	p.numbered = make([]float64, schema.Width)
	return p, nil
}

// width returns the number of values in a row as it is observed.
func (p *pooled) width() int { return p.objective.Width + len(p.levels)*(LevelValues-1) }

func (p *pooled) observe(ctx context.Context, rows []float64) (taken int, err error) {
	all := loss.Rows{Values: rows, Stride: p.width()}
	if all.Len()*all.Stride != len(rows) {
		return 0, fmt.Errorf("%d values are not whole rows of %d", len(rows), all.Stride)
	}
	for p.lookout.notices = p.lookout.notices[:0]; ; {
		if err := p.settle(ctx); err != nil || taken == all.Len() {
			return taken, err
		}
		for logged := p.log.Len(); taken < all.Len() && logged < p.nextStop(); taken++ {
			if err := p.admit(all.Row(taken)); err != nil {
				return taken, err
			}
			if p.looksOut() && p.log.Len() > logged {
				p.look(taken)
			}
			logged = p.log.Len()
		}
	}
}

// nextStop returns the number of rows at which settle has work to do.
func (p *pooled) nextStop() int64 {
	if p.looksOut() {
		return min(max(p.lookout.estimateAt, firstEstimate), p.state.blockEnd())
	}
	return p.state.blockEnd()
}

// admit logs a row with its levels as numbers, or refuses it and changes nothing.
func (p *pooled) admit(row []float64) error {
	terms := len(p.levels)
	fields := p.objective.Fields - terms
	numbered, numbers := loss.Rows{Values: p.numbered, Stride: len(p.numbered)}, p.numbered[fields:][:terms]
	copy(p.numbered, row[:fields])
	copy(p.numbered[fields+terms:], row[fields+terms*LevelValues:])
	var text [MaxLevelBytes + 1]byte
	total, largest, fresh := len(p.model.Coefficients), 0, -1
	for t := range p.levels {
		name, ok := readLevel(&text, row[fields+t*LevelValues:])
		if !ok {
			return fmt.Errorf("%w: term %s has no level: want a name that is not empty, from AppendLevel", ErrDomain, p.cfg.termName(t))
		}
		size, number := p.levels[t].size(name)
		if size > MaxLevels {
			return fmt.Errorf("%w: %s has %d, which is the limit, and %q is new", ErrLevels, p.cfg.termName(t), MaxLevels, string(name))
		}
		if number < 0 && (fresh < 0 || size < len(p.levels[fresh].names)) {
			fresh = t
		}
		numbers[t], total, largest = float64(number), total+size, max(largest, size)
	}
	if total-largest > MaxOtherParameters {
		name, _ := readLevel(&text, row[fields+fresh*LevelValues:])
		return fmt.Errorf("%w: %q is new to %s, and beside the largest term there are %d parameters, which is the limit",
			ErrLevels, string(name), p.cfg.termName(fresh), MaxOtherParameters)
	}
	if err := p.gate.check(p.numbered); err != nil {
		return err
	}
	if p.log.Room(numbered) == 0 {
		return errTooMany
	}
	at, count := p.log.Len(), int64(p.objective.Observations(p.numbered))
	for t := range p.levels {
		d := &p.levels[t]
		if numbers[t] < 0 {
			name, _ := readLevel(&text, row[fields+t*LevelValues:])
			numbers[t] = float64(d.add(string(name)))
		}
		d.counts[int(numbers[t])] += count
		d.last[int(numbers[t])] = at
	}
	before := p.log
	p.log.Append(numbered)
	p.reservoir.Follow(&p.log, &before)
	return nil
}

// settle closes the open block if it is full, and seals the rows that are absorbed. After an error it may be called again.
func (p *pooled) settle(ctx context.Context) error {
	if p.log.Len() >= p.state.blockEnd() {
		var next pooledState
		faults := p.faults
		if err := work.Run(ctx, func(w *work.Space) { next, _ = p.advance(w, toKeep) }); err != nil {
			p.faults = faults
			return err
		}
		if next.First > p.state.First {
			for t := range p.levels {
				p.levels[t].forget(next.First)
			}
		}
		p.reservoir, next.sample = *p.sampleOf(&next), nil
		p.state, p.log.Doubted = next, false // An absorbed row keeps its clock.
	}
	for sealed := false; !sealed; sealed = p.log.Sealed >= p.state.Rows/past.SegmentRows {
		if err := p.log.Seal(ctx, p.state.Remembered()); err != nil {
			return err
		}
	}
	return p.refreshLookout(ctx)
}

// sizes returns the number of effects of each term. One with no level yet has the effect that its first will get.
func (p *pooled) sizes() (sizes []int) {
	for _, d := range p.levels {
		sizes = append(sizes, max(1, len(d.names)))
	}
	return sizes
}

func (p *pooled) bytes() int {
	const fixed, perLevel = 2048, 128
	values := cap(p.log.Tail) + cap(p.reservoir.Rows.Values) + cap(p.reservoir.Numbers) +
		cap(p.lookout.ranked) + cap(p.lookout.unranked) + cap(p.lookout.signals) + cap(p.lookout.changes.Values) + cap(p.lookout.changes.Blocks)
	bytes := fixed + 8*values + p.state.fold.Bytes() + p.memory.Bytes()
	for _, n := range p.sizes() {
		bytes += perLevel * n
	}
	return bytes
}

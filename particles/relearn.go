package particles

import (
	"context"
	"errors"
	"slices"

	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/loss"
)

// KeepsRows reports whether a posterior stores its rows. Otherwise it has only their statistic, or each hypothesis's loss.
func (c Config) KeepsRows() bool {
	return len(c.Terms) > 0 || new(newProblem(c, new(past.Faults))).keepsHistory()
}

// KeepsBatches reports whether a posterior that has only a statistic also has that of each batch, as an automatic α needs.
func (c Config) KeepsBatches() bool { return new(newProblem(c, new(past.Faults))).measured() }

// Rows are those of a posterior's history from From up to To. They are counted from its end, so −1 is the last.
type Rows struct{ From, To int64 }

// Len returns how many there are.
func (r Rows) Len() int64 { return r.To - r.From }

// Within returns those among the n rows from first on, counted from there.
func (r Rows) Within(first, n int64) Rows {
	return Rows{min(max(r.From-first, 0), n), min(max(r.To-first, 0), n)}
}

// Late returns how many rows were dated too long ago to weigh anything, and so are not in the history.
func (p *Posterior) Late() int64 {
	log, _, _ := p.remembered()
	return log.Late
}

// Relearn returns the posterior under cfg of what old has observed, less some rows, and how many of its rows cfg refuses.
// It may share memory with old, which is of no further use. Value j of a row under cfg is value columns[j] of the row as old observed it.
//
// If old keeps its rows, the result is that of observing them, as far back as it remembers. Otherwise none can be left out, and cfg must have
// the same loss, or for a [loss.Projector] fewer features, and the same kind of clock. It may need batches only if old has them.
func Relearn(ctx context.Context, old *Posterior, cfg Config, columns []int, without Rows) (p *Posterior, refused int64, err error) {
	if p, err = New(cfg); err != nil {
		return nil, 0, err
	}
	if old.pooled == nil && !old.problem.keepsHistory() && old.log.TailFrom > 0 {
		return p, 0, p.inheritStatistic(ctx, old, columns)
	}
	forgotten, err := old.Forgotten(ctx)
	if err != nil {
		return nil, 0, err
	}
	log, _, first := old.remembered()
	p.countUnseen(forgotten - without.Within(-log.Len(), first).Len())
	var values []float64
	next := first - log.Len()
	err = old.reread(ctx, func(rows loss.Rows) error {
		cut := without.Within(next, int64(rows.Len()))
		next += int64(rows.Len())
		values = past.Select(past.Select(values[:0], rows.Slice(0, int(cut.From)), columns), rows.Slice(int(cut.To), rows.Len()), columns)
		for rest := values; len(rest) > 0; {
			taken, err := p.Observe(ctx, rest)
			if errors.Is(err, ErrBadRow) {
				taken, refused = taken+1, refused+1
			} else if err != nil {
				return err
			}
			rest = rest[taken*len(columns):]
		}
		return nil
	})
	return p, refused, err
}

// remembered returns the log, its rows' schema, and the first row that is not forgotten.
func (p *Posterior) remembered() (*past.Log, *past.Schema, int64) {
	if p.pooled != nil {
		return &p.pooled.log, &p.pooled.objective.Schema, p.pooled.state.First
	}
	return &p.log, &p.problem.objective.Schema, p.state.First
}

// Forgotten returns how many of the observations are no longer stored, if the posterior keeps its rows.
func (p *Posterior) Forgotten(ctx context.Context) (int64, error) {
	log, schema, first := p.remembered()
	if schema.Bundler == nil {
		return log.Count - (log.Len() - first), nil
	}
	forgotten := log.Count
	err := log.Reread(ctx, first, func(rows loss.Rows) error {
		for i := range rows.Len() {
			forgotten -= int64(schema.Observations(rows.Row(i)))
		}
		return nil
	})
	return forgotten, err
}

// countUnseen has a new posterior's N include observations that it will not be given.
func (p *Posterior) countUnseen(n int64) {
	if p.pooled != nil {
		p.pooled.log.Count, p.pooled.state.Count = n, n
	} else {
		p.log.Count, p.state.Count = n, n
	}
}

// reread hands visit the remembered rows as they were observed. Any time is read from the clock, which is logged in its place.
func (p *Posterior) reread(ctx context.Context, visit func(loss.Rows) error) error {
	log, schema, first := p.remembered()
	if p.pooled == nil {
		return log.Reread(ctx, first, visit)
	}
	terms := p.pooled.levels
	fields := schema.Fields - len(terms)
	named := loss.Rows{Stride: schema.Stride + len(terms)*(LevelValues-1)}
	return log.Reread(ctx, first, func(rows loss.Rows) error {
		named.Values = named.Values[:0]
		for i := range rows.Len() {
			row := rows.Row(i)
			named.Values = append(named.Values, row[:fields]...)
			for t := range terms {
				named.Values = AppendLevel(named.Values, terms[t].names[int(row[fields+t])])
			}
			named.Values = append(named.Values, row[schema.Fields:]...)
		}
		return visit(named)
	})
}

// CopyHistory puts the posterior's history in another store, so that what Save writes can be restored with that.
func (p *Posterior) CopyHistory(ctx context.Context, to Store) error {
	log, _, _ := p.remembered()
	return log.CopySegments(ctx, to)
}

// inheritStatistic gives a new posterior the statistic of another, and tempers its cloud from the prior to that.
func (p *Posterior) inheritStatistic(ctx context.Context, old *Posterior, columns []int) error {
	from, to := old.problem.objective, p.problem.objective
	projector, projects := from.Loss.(loss.Projector)
	convert := func(dst, statistic []float64) { copy(dst, statistic) }
	switch fields := columns[:to.Fields]; {
	case from.Sufficient == nil || to.Sufficient == nil || p.problem.keepsHistory() || from.Forgets() != to.Forgets() ||
		p.problem.measured() && !old.problem.measured():
		return errors.New("the new config needs rows, and only their statistic is stored")
	case to.Fields == from.Fields && slices.IsSorted(fields):
		p.lookout, p.state.record = old.lookout, old.state.record
	case projects:
		p.lookout.startAt(old.log.Len())
		convert = func(dst, statistic []float64) { projector.Project(dst, statistic, fields) }
	default:
		return errors.New("the stored statistic is of other fields")
	}
	logged := slices.Clone(columns[:max(to.Fields-1, to.Weight, to.Cluster)+1])
	if to.Clock != past.None {
		logged = append(logged, from.Clock)
	}
	p.log.Inherit(&old.log, logged)
	p.reservoir.Inherit(&old.reservoir, logged)

	s := &p.state
	s.Totals, s.offset, s.forgotAt = old.state.Totals, old.state.offset, old.state.forgotAt
	if convert(s.statistic, old.state.statistic); p.problem.measured() {
		s.batches.Batches.Inherit(&old.state.batches.Batches, convert)
	}
	if p.problem.cfg.Alpha == 0 {
		s.alpha = old.state.alpha
	}
	err := p.transact(ctx, func(s *step) {
		if s.cfg.Reference != nil {
			s.followNewReference()
		}
		s.restart(causeRetry)
		s.cover()
		s.schedule.hastened = s.measured()
	})
	if err != nil {
		return err
	}
	p.refreshLookout()
	err = p.closeBlock(ctx, func(s *step) {
		if s.scheduleBlock(s.problem); s.Rows < s.log.Len() {
			s.absorb(s.alpha)
		}
	})
	if err != nil {
		return err
	}
	return p.settle(ctx)
}

package particles

import (
	"context"
	"errors"
	"fmt"

	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/loss"
)

// Why Observe refuses a row. ErrDomain and ErrImpossible both match ErrBadRow.
var (
	ErrBadRow           = errors.New("bad row")
	ErrDomain     error = refusal("outside the loss's domain")
	ErrImpossible error = refusal("impossible under the model")
)

var errTooMany = fmt.Errorf("%w: with this row the observations would number over %d", ErrDomain, past.MaxCount)

// ErrPanic is matched by the error that replaces a panic in a loss.
var ErrPanic = past.ErrPanic

type refusal string

func (r refusal) Error() string        { return string(r) }
func (r refusal) Is(target error) bool { return target == ErrBadRow }

// probeRows is the most rows that are probed in one call.
const probeRows = 128

// admit takes some leading rows, at least one unless it returns an error. The
// open block must have room for all of them.
func (p *Posterior) admit(ctx context.Context, rows loss.Rows) (int, error) {
	g, s := &p.gate, &p.state
	if n := g.countFamiliar(rows); n > 0 {
		return p.append(rows.Slice(0, n))
	}
	if err := g.check(rows.Row(0)); err != nil {
		return 0, err
	}
	valid := 1
	for !g.objective.Facts.Finite && valid < min(rows.Len(), probeRows) && g.check(rows.Row(valid)) == nil {
		valid++
	}
	n, err := g.countOrdinary(ctx, rows.Slice(0, valid), &s.cloud, s.alpha)
	if errors.Is(err, ErrPanic) && valid > 1 {
		n, err = g.countOrdinary(ctx, rows.Slice(0, 1), &s.cloud, s.alpha)
	}
	switch {
	case errors.Is(err, ErrPanic):
		return 0, fmt.Errorf("%w: %w", ErrDomain, err)
	case err != nil:
		return 0, err
	case n == 0:
		return p.admitExtreme(ctx, rows.Slice(0, 1))
	}
	if n, err = p.append(rows.Slice(0, n)); err == nil {
		g.widen(rows.Row(0))
	}
	return n, err
}

// append adds rows to the open block, as many as can still be counted.
func (p *Posterior) append(rows loss.Rows) (int, error) {
	before, n := p.log, p.log.Room(rows)
	if n == 0 {
		return 0, errTooMany
	}
	n = p.log.Append(rows.Slice(0, n))
	p.reservoir.Follow(&p.log, &before)
	return n, nil
}

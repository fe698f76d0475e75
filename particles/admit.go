package particles

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/loss"
)

// Why Observe refuses a row. ErrDomain and ErrImpossible both match ErrBadRow.
var (
	ErrBadRow           = errors.New("bad row")
	ErrDomain     error = refusal("outside the loss's domain")
	ErrImpossible error = refusal("impossible under the model")

	errNoFiniteLoss = fmt.Errorf("%w: no particle has a finite loss", ErrImpossible)
	errUnsampleable = fmt.Errorf("%w: with this row the posterior could not be sampled", ErrImpossible)
)

type refusal string

func (r refusal) Error() string        { return string(r) }
func (r refusal) Is(target error) bool { return target == ErrBadRow }

const (
	// A row is wild if its α·loss is this large, or not finite, at some probe. It
	// ends its block, which is absorbed on trial, so that the row can still be refused.
	wildEnergy = 1e9
	probeRows  = 128 // Rows probed in one call.
)

// The gate tells routine rows from wild ones, by the rows and the cloud alone.
type gate struct {
	reach  []float64 // Per field, a size up to which a finite loss needs no probing.
	probes tiles     // A few particles of the last closed block,
	fresh  bool      // if this is set.
}

// admit takes some leading rows, at least one unless it returns an error. The
// open block must have room for all of them.
func (p *Posterior) admit(ctx context.Context, rows loss.Rows) (int, error) {
	if n := p.countFamiliar(rows); n > 0 {
		p.append(rows.Slice(0, n))
		return n, nil
	}
	if err := p.check(rows.Row(0)); err != nil {
		return 0, err
	}
	n := 1
	for !p.facts.Finite && n < min(rows.Len(), probeRows) && p.check(rows.Row(n)) == nil {
		n++
	}
	tame, err := p.countTame(ctx, rows.Slice(0, n))
	if errors.Is(err, ErrPanic) && n > 1 {
		tame, err = p.countTame(ctx, rows.Slice(0, 1))
	}
	switch {
	case errors.Is(err, ErrPanic):
		return 0, fmt.Errorf("%w: %w", ErrDomain, err)
	case err != nil:
		return 0, err
	case tame == 0:
		return p.admitWild(ctx, rows.Slice(0, 1))
	}
	p.gate.widen(rows.Row(0))
	p.append(rows.Slice(0, tame))
	return tame, nil
}

// countFamiliar counts the leading rows that are valid and no larger than earlier ones.
func (p *Posterior) countFamiliar(rows loss.Rows) int {
	if !p.facts.Finite {
		return 0
	}
	reach, n := p.gate.reach, 0
	for rest := rows.Values; len(rest) > 0; rest, n = rest[p.width:], n+1 {
		row := rest[:len(reach)]
		for j, limit := range reach {
			if !(math.Abs(row[j]) <= limit) {
				return n
			}
		}
		if !finite(rest[p.width-1]) || p.checker != nil && p.checker.Check(row) != nil {
			return n
		}
	}
	return n
}

func (g *gate) widen(row []float64) {
	for j, limit := range g.reach {
		g.reach[j] = max(limit, min(2*math.Abs(row[j]), math.MaxFloat64))
	}
}

func (p *Posterior) check(row []float64) error {
	for j, v := range row {
		if !finite(v) {
			return fmt.Errorf("%w: value %d is %v, want a finite number", ErrDomain, j+1, v)
		}
	}
	if p.checker != nil {
		if err := p.checker.Check(row[:p.facts.Fields]); err != nil {
			return fmt.Errorf("%w: %w", ErrDomain, err)
		}
	}
	return nil
}

// countTame counts the leading rows that are not wild.
func (p *Posterior) countTame(ctx context.Context, rows loss.Rows) (n int, err error) {
	err = p.inspect(ctx, func(w *worker) {
		if g := &w.gate; !g.fresh {
			probes := w.constrain(w.thin(loss.Lanes, 0.5))
			probes.values = append(g.probes.values[:0], probes.values...)
			g.probes, g.fresh = probes, true
		}
		limit := wildEnergy / w.alpha
		for losses := w.each(w.gate.probes, rows); n < rows.Len(); n++ {
			if row := losses[n*loss.Lanes:][:loss.Lanes]; !(math.Sqrt(vec.Dot(row, row)) < limit) {
				return
			}
		}
	})
	return n, err
}

// priorDraws returns the same tile of draws from the prior at every call.
func (w *worker) priorDraws() matrix {
	u, rng := w.matrix(loss.Tile, w.d), rand.New(w.fixedRand(1))
	for i := range u.Values {
		u.Values[i] = w.cfg.Priors[i/u.N].Draw(rng)
	}
	return u
}

// append adds admitted rows to the open block.
func (p *Posterior) append(rows loss.Rows) {
	from := p.log.rows()
	p.log.append(&p.setup, rows)
	p.reservoir.offer(p.log.open(from), from)
}

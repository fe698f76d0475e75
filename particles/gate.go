package particles

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// A row is extreme if its α·loss is this large, or not finite, at any of a few particles.
const extremeEnergy = 1e9

// leastWeight and its inverse bound a row's weight, so that products with the least decay stay above zero.
const leastWeight = 1e-30

// A gate tells ordinary rows from invalid and extreme ones, by the rows and the cloud alone.
type gate struct {
	objective *past.Objective
	checker   loss.Checker // Nil if the loss takes any finite row.

	ordinary []float64  // For each field and the weight, a size up to which a finite loss needs no probing.
	probes   past.Tiles // A few particles of the last closed block,
	fresh    bool       // if this is set.
}

func newGate(o *past.Objective) gate {
	checker, _ := o.Loss.(loss.Checker)
	return gate{objective: o, checker: checker, ordinary: make([]float64, max(o.Fields, o.Weight+1))}
}

// countFamiliar counts the leading rows that are valid and no larger than earlier ones.
func (g *gate) countFamiliar(rows loss.Rows) (n int) {
	if !g.objective.Facts.Finite {
		return 0
	}
	_ = past.Guard(func() { // A panic ends the count at its row, which check then refuses.
		for rest := rows.Values; len(rest) > 0 && g.familiar(rest[:rows.Stride]); rest = rest[rows.Stride:] {
			n++
		}
	})
	return n
}

func (g *gate) familiar(row []float64) bool {
	for j, limit := range g.ordinary {
		if !(math.Abs(row[j]) <= limit) {
			return false
		}
	}
	for _, v := range row[len(g.ordinary):] {
		if !num.Finite(v) {
			return false
		}
	}
	return g.objective.WeightOf(row) >= leastWeight && (g.checker == nil || g.checker.Check(row[:g.objective.Fields]) == nil)
}

// widen makes rows up to twice the size of this ordinary one familiar.
func (g *gate) widen(row []float64) {
	for j, limit := range g.ordinary {
		g.ordinary[j] = max(limit, min(2*math.Abs(row[j]), math.MaxFloat64))
	}
}

// check says why a row is outside the loss's domain, or returns nil.
func (g *gate) check(row []float64) error {
	for j, v := range row {
		if !num.Finite(v) {
			return fmt.Errorf("%w: value %d is %v, want a finite number", ErrDomain, j+1, v)
		}
	}
	if weight := g.objective.WeightOf(row); !(leastWeight <= weight && weight <= 1/leastWeight) {
		return fmt.Errorf("%w: the weight is %v, want a positive number from %v to %v", ErrDomain, weight, leastWeight, 1/leastWeight)
	}
	var err error
	if g.checker != nil {
		panicked := past.Guard(func() { err = g.checker.Check(row[:g.objective.Fields]) })
		err = cmp.Or(panicked, err)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrDomain, err)
	}
	return nil
}

// countOrdinary counts the leading rows that are not extreme under a cloud.
func (g *gate) countOrdinary(ctx context.Context, rows loss.Rows, c *smc.Cloud, alpha float64) (n int, err error) {
	err = work.Run(ctx, func(w *work.Space) {
		if !g.fresh {
			probes := g.objective.Constrain(w, c.Thin(w, loss.Lanes, 0.5))
			probes.Values = append(g.probes.Values[:0], probes.Values...)
			g.probes, g.fresh = probes, true
		}
		limit := extremeEnergy / alpha
		for losses := g.objective.Each(w, g.probes, rows); n < rows.Len(); n++ {
			if row := losses[n*loss.Lanes:][:loss.Lanes]; !(g.objective.WeightOf(rows.Row(n))*math.Sqrt(vec.Dot(row, row)) < limit) {
				return
			}
		}
	})
	return n, err
}

package particles

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"example.com/gibbs/particles/internal/optimise"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// ErrNoFit says that a search found no θ at which the loss is finite on every row.
var ErrNoFit = errors.New("no values of the parameters give a finite loss on every row")

// A BestFit is the θ with the least loss, which is a guide to choosing priors.
type BestFit struct {
	Theta []float64
	SD    []float64 // Rough standard errors. +Inf where the rows fix only a combination of parameters.
	Loss  float64

	// Mirrors are nearby values of θ that give the same curve, such as a width with its sign changed, or two
	// peaks that have swapped. They differ from Theta only where a prior should tell the two apart.
	Mirrors [][]float64
}

// FindBestFit searches for the least loss on some rows, with no priors and no starting values. Of mirror
// images it picks the one with the fewest negative values, and of aliased frequencies the slowest. The
// cost grows with the rows, of which a few hundred are enough.
func FindBestFit(ctx context.Context, l loss.Loss, rows loss.Rows) (best BestFit, err error) {
	if rows.Len() == 0 || rows.Stride < l.Facts().Fields {
		return best, fmt.Errorf("%d rows of %d values, want some with %d", rows.Len(), rows.Stride, l.Facts().Fields)
	}
	err = work.Run(ctx, func(w *work.Space) {
		p, rng := &optimise.Problem{Loss: l, Rows: rows, Copies: 1}, rand.New(rand.NewPCG(1, forSearch))
		fits := p.Search(w, rng)
		if len(fits) == 0 {
			work.AbortOn(ErrNoFit)
		}
		fit := fits[0]
		if smooth := p.Interpolated().Search(w, rng, fit.Theta); len(smooth) > 0 {
			if polished := p.Polish(w, smooth[:1]); len(polished) > 0 && polished[0].Energy < fit.Energy+optimise.SameFit {
				fit = polished[0]
			}
		}
		best.Loss = fit.Loss
		best.Theta, best.Mirrors = p.Simplest(w, fit.Theta)
		law := p.Laplace(w, best.Theta)
		for j, redundant := range p.Redundant(w, best.Theta) {
			if best.SD = append(best.SD, law.SD(j)); redundant {
				best.SD[j], best.Mirrors = math.Inf(1), nil
			}
		}
	})
	return best, err
}

package particles

import (
	"context"
	"fmt"
	"math"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// A witness tells one loss or prior from another, where they are Go code and have no text to compare.
// It holds their sizes at the first few particles or across a quadrature, and for the loss on the last few rows.
type witness struct{ loss, priors float64 }

func (p *Posterior) witness(ctx context.Context) (found witness, err error) {
	if p.pooled != nil {
		return p.pooled.witness(), nil
	}
	err = work.Run(ctx, func(w *work.Space) {
		o, u, density := p.problem.objective, w.Points(loss.Lanes, p.problem.d), w.Take(loss.Lanes)
		for i := range u.N {
			if s := &p.state; s.condensed() {
				u.Values[i] = s.guess.Centre + s.guess.Scale*float64(i-u.N/2)/8
			} else {
				work.CopyPoint(u, i, s.cloud.U, i)
			}
		}
		rows := int64(loss.Lanes)
		if p.state.condensed() { // So many would cost more than all the rest.
			rows = 4
		}
		found.loss = sizeOf(o.Each(w, o.Constrain(w, u), p.log.Recent(rows)))
		for j, law := range o.Priors {
			law.LogDensity(density, u.Parameter(j))
			found.priors += float64(j+1) * sizeOf(density)
		}
	})
	return found, err
}

// sizeOf sums the finite values on a scale that keeps a huge one from hiding the rest.
func sizeOf(values []float64) (size float64) {
	for _, v := range values {
		if num.Finite(v) {
			size += math.Asinh(math.Abs(v))
		}
	}
	return size
}

func (w *witness) code(c *codec) {
	if c.floats(&w.loss); c.version == 1 {
		w.priors = math.NaN() // Unknown, so it differs from nothing.
	} else {
		c.floats(&w.priors)
	}
}

// match compares a saved witness with the present one, allowing for another CPU's rounding.
func (w *witness) match(now witness) error {
	differ := func(saved, now float64) bool { return math.Abs(now-saved) > 1e-6*math.Abs(saved) }
	switch {
	case differ(w.loss, now.loss):
		return fmt.Errorf("%w: the loss is another function", ErrMismatch)
	case differ(w.priors, now.priors):
		return fmt.Errorf("%w: a prior is another law", ErrMismatch)
	}
	return nil
}

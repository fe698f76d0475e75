package concentration

import (
	"slices"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/loss"
)

// A rowLoss is the loss of a row as the bounds see it: the model's loss, times the row's
// own weight if it has one. That weight is the value after the loss's fields.
type rowLoss struct {
	loss     loss.Loss
	fields   int
	weighted bool
	bundler  loss.Bundler // Nil if each row is one observation.
}

func newRowLoss(l loss.Loss, weighted bool) rowLoss {
	bundler, _ := l.(loss.Bundler)
	return rowLoss{l, l.Facts().Fields, weighted, bundler}
}

// facts leaves out what a weight makes untrue.
func (l rowLoss) facts() loss.Facts {
	f := l.loss.Facts()
	if l.weighted {
		f.Bounded, f.LogLikelihood, f.Unitless = false, false, false
	}
	return f
}

func (l rowLoss) weight(row []float64) float64 {
	if !l.weighted {
		return 1
	}
	return row[l.fields]
}

// each is like the Each of a [loss.Loss].
func (l rowLoss) each(dst []float64, theta loss.Points, rows loss.Rows) {
	l.loss.Each(dst, theta, rows)
	for r := 0; l.weighted && r < rows.Len(); r++ {
		losses := dst[r*theta.N:][:theta.N]
		vec.Affine(losses, losses, l.weight(rows.Row(r)), 0)
	}
}

// unweighted returns a series on these rows as it would be without their weights.
func (l rowLoss) unweighted(s series, rows loss.Rows) series {
	if !l.weighted {
		return s
	}
	out := make(series, len(s))
	for j := range s {
		out[j] = slices.Clone(s[j])
		for i := range out[j] {
			out[j][i] /= l.weight(rows.Row(i))
		}
	}
	return out
}

// singles splits rows into single observations, each with its row's own weight.
func (l rowLoss) singles(rows loss.Rows) loss.Rows {
	switch {
	case l.bundler == nil:
		return rows
	case !l.weighted:
		return l.bundler.Unbundle(rows)
	}
	out := loss.Rows{Stride: l.fields + 1}
	for r := range rows.Len() {
		parts := l.bundler.Unbundle(rows.Slice(r, r+1))
		for i := range parts.Len() {
			out.Values = append(append(out.Values, parts.Row(i)[:l.fields]...), l.weight(rows.Row(r)))
			out.Weights = append(out.Weights, parts.Weight(i))
		}
	}
	return out
}

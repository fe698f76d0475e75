package loss

import "example.com/gibbs/internal/vec"

// A Link is a regression loss as a function of its linear predictor η, for a caller that computes η itself.
type Link struct {
	regression        regression
	offset            *offsetRegression // Nil unless the loss leaves out the constants of huge rows.
	gaussian, bundled bool
}

// LinkOf returns the link of a regression loss that is built in and has no formula. For any other, ok is false.
func LinkOf(l Loss) (_ *Link, ok bool) {
	of, ok := l.(interface{ family() regression })
	if !ok || of.family().formula != nil {
		return nil, false
	}
	link := &Link{regression: of.family()}
	link.offset, _ = l.(*offsetRegression)
	_, link.gaussian = l.(Gaussian)
	_, link.bundled = l.(Bundler)
	return link, true
}

// Facts returns those of the loss.
func (l *Link) Facts() Facts { return l.regression.facts }

// Features returns the number of features, which follow the target in a row.
func (l *Link) Features() int { return l.regression.features() }

// Scaled reports whether the loss's last parameter is the sd of its noise.
func (l *Link) Scaled() bool { return l.regression.scale != nil }

// Gaussian reports whether the loss is log(sd·√(2π)) + (y − η)²/(2·sd²).
func (l *Link) Gaussian() bool { return l.gaussian }

// Margin returns the value of (2y − 1)·η past which a classifier's loss is 0, to within 2e-12. For any other loss, ok is false.
func (l *Link) Margin() (margin float64, ok bool) {
	return l.regression.margin, l.regression.classifies
}

// A Noise is an sd for each of [Lanes] points, in the form that [Link.Each] reads.
type Noise struct{ inverse, base [Lanes]float64 }

// Noise prepares [Lanes] sds. It ignores them unless the loss is scaled.
func (l *Link) Noise(sd []float64) (n Noise) {
	if l.Scaled() {
		s := vec.Borrow()
		defer s.Release()
		inverse, base := l.regression.scale.terms(s, sd[:Lanes])
		n.inverse, n.base = [Lanes]float64(inverse), [Lanes]float64(base)
	}
	return n
}

// Each sets dst[r*Lanes+i] to the loss of row r at eta[r*Lanes+i], less the row's [Link.Constant].
// dst may not overlap eta.
func (l *Link) Each(dst, eta []float64, rows Rows, noise *Noise) {
	n := rows.Len()
	b := block{eta: eta[:n*Lanes], rows: n, inverse: noise.inverse[:], base: noise.base[:]}
	b.y = vec.Column{Values: rows.Values, Stride: rows.Stride}
	b.size = vec.Column{Values: rows.Values[l.regression.facts.Fields-1:], Stride: rows.Stride}
	l.regression.each(dst[:n*Lanes], b)
	if l.offset == nil || allSmall(rows) {
		return
	}
	for r := range n {
		if l.offset.isHuge(rows.Row(r)) {
			l.offset.huge.each(dst[r*Lanes:][:Lanes], b.slice(r, r+1))
		}
	}
}

// Constant returns the part of a row's loss that [Link.Each] leaves out, not counting an [Offsetter]'s.
func (l *Link) Constant(row []float64) float64 {
	if l.regression.constant == nil {
		return 0
	}
	return l.regression.constant(l.regression.outcome(row))
}

// Guess returns a finite η that suits one row alone.
func (l *Link) Guess(row []float64) float64 {
	if l.regression.link == nil {
		return row[0]
	}
	return l.regression.link(l.regression.outcome(row))
}

// Fit turns values of η into fitted values. Their number is a multiple of [Lanes].
func (l *Link) Fit(eta []float64) {
	if l.regression.fit != nil {
		l.regression.fit(eta, eta)
	}
}

// Tabulated returns the loss whose parameters are so many values of η, and then sd if it is scaled. Its rows have
// one feature, the number of their own η from 0. It suits a few rows of a model with very many parameters.
func (l *Link) Tabulated(etas int) Loss {
	t := tabulated{*l}
	t.link.offset = nil
	facts := &t.link.regression.facts
	facts.Fields, facts.Parameters, facts.Roles = facts.Fields-l.Features()+1, etas, nil
	if l.Scaled() {
		*facts = facts.withScale()
	}
	if l.bundled {
		return tabulatedTrials{t}
	}
	return t
}

type tabulated struct{ link Link }

func (t tabulated) Facts() Facts { return t.link.Facts() }

func (t tabulated) Each(dst []float64, theta Points, rows Rows) {
	for point := 0; point < theta.N; point += Lanes {
		noise := t.link.Noise(theta.Parameter(t.Facts().Parameters - 1)[point:])
		for r := range rows.Len() {
			row, losses := rows.Row(r), dst[r*theta.N+point:][:Lanes]
			t.link.Each(losses, theta.Parameter(int(row[1]))[point:], rows.Slice(r, r+1), &noise)
			vec.Affine(losses, losses, 1, t.link.Constant(row))
		}
	}
}

func (t tabulated) Sum(dst []float64, theta Points, rows Rows) {
	losses := make([]float64, theta.N)
	for r := range rows.Len() {
		t.Each(losses, theta, rows.Slice(r, r+1))
		vec.AddScaled(dst[:theta.N], losses, rows.Weight(r))
	}
}

type tabulatedTrials struct{ tabulated }

func (t tabulatedTrials) Count(row []float64) float64 { return row[t.Facts().Fields-1] }
func (t tabulatedTrials) Unbundle(rows Rows) Rows     { return singleTrials(rows, t.Facts().Fields) }

// Package fold replaces a long past by a surrogate potential, whose cost does not grow with the stream.
//
// Across a narrow cloud, most rows' losses are almost quadratic in the parameters. Those rows are folded:
// summed at about d² points, through which a quadratic is fitted. The few other rows are kept as they are.
// The surrogate is good only near where it was made, so it comes with a trust region, and is audited
// against the exact potential whenever the cloud leaves that.
//
// The package changes only its own [State]. It reads the cloud, and its caller moves it.
package fold

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

const (
	LeastRows     = 512 // Fewer rows are not worth folding.
	MaxParameters = 64  // The most for which rows are folded: a fit needs about d² points.
)

// Possible reports whether a past of so many rows may be folded.
func Possible(parameters int, rows int64) bool {
	return parameters <= MaxParameters && rows >= LeastRows
}

// UsesDesign reports whether the rows of a loss with this link, which may be nil, are folded at the points of a design.
func UsesDesign(_ *loss.Link, parameters int) bool { return parameters <= MaxParameters }

// A Site is where folding is done: a loss, and the cloud across which it must be right.
type Site struct {
	Objective *past.Objective
	Cloud     *smc.Cloud
	Alpha     float64
	Rand      *rand.Rand
}

// State is a surrogate and what is known of its error. The zero State folds nothing.
// A copy of the struct, with the arrays that Keep names, is a full backup.
type State struct {
	Surrogate
	Region *TrustRegion // Nil unless folded.
	Checks CheckPoints

	Misfit    float64 // Found by the last audit or rebuild.
	LookAhead float64 // How many sds out to set the next check points.
	AuditedAt int64   // The row number of the last audit or rebuild.
	Unaudited bool    // The region has been moved since then.
	Moving    bool    // The audits did not catch up with the cloud.

	Screening Screening // That of the last rebuild, which new blocks use too.
	KeptThen  int64     // Rows that the last rebuild kept.
	ReviewAt  int64     // The row number of the next review.
}

// Keep adds the arrays that change in place to the undo log.
func (f *State) Keep(w *work.Space) {
	q := &f.Quadratic
	w.Keep(q.Basis.Mean, q.Basis.Factor, q.Terms, f.Checks.Residuals)
}

// Bytes returns the memory that the state holds.
func (f *State) Bytes() int {
	q := &f.Quadratic
	return 8 * (cap(f.Kept.Values) + cap(f.Kept.Weights) + cap(q.Basis.Mean) + cap(q.Basis.Factor) + cap(q.Terms) + cap(f.Checks.Residuals))
}

// DropRegion forgets where the surrogate was checked, as when the cloud starts afresh.
func (f *State) DropRegion() {
	f.Region, f.Checks, f.Misfit, f.Moving, f.Unaudited = nil, CheckPoints{}, 0, false, false
}

// A Surrogate stands for a summed loss: a quadratic, plus Scale times the loss of the kept rows.
type Surrogate struct {
	Quadratic Quadratic
	Kept      loss.Rows
	Scale     float64
}

// Folded reports whether the surrogate has a quadratic.
func (s *Surrogate) Folded() bool { return s.Quadratic.Terms != nil }

// Potential returns the surrogate as a potential, which shares its arrays. The surrogate must be folded.
func (s *Surrogate) Potential(w *work.Space, o *past.Objective) smc.Potential {
	return work.New(w, potential{o, *s})
}

type potential struct {
	objective *past.Objective
	Surrogate
}

func (p *potential) Eval(w *work.Space, dst []float64, u loss.Points) {
	defer w.Release(w.Mark())
	clear(dst)
	if p.Kept.Len() > 0 {
		p.objective.Held(w, p.Kept, p.Scale).Sum(w, dst, p.objective.Constrain(w, u))
	}
	p.Quadratic.addTo(w, dst, u)
	p.objective.RuleOutUndefined(dst)
}

// Block returns the surrogate of a block of new rows, in scratch memory, and adds its error to the check
// points. The past is about to be multiplied by carry.
func (f *State) Block(w *work.Space, at Site, rows loss.Rows, carry float64) Surrogate {
	basis, z, checks := smc.Whiten(w, at.Cloud), designFor(at.Cloud.Dim()).z, &f.Checks
	s := newScreen(w, at, basis, w.Join(basis.Colour(w, z), checks.U), f.Screening)
	kept := roomFor(w, rows)
	s.add(w, rows, func(row []float64, weight float64) { past.AppendRow(&kept, row, weight) })
	if !num.Finite(vec.Sum(s.sums[:z.N])) {
		kept = rows
		clear(s.sums)
	}
	q, fitted := Quadratic{basis, fit(w, basis.Dim(), s.sums[:z.N])}, w.Zeros(checks.U.N)
	q.addTo(w, fitted, checks.U)
	num.ReplaceNonFinite(s.sums[z.N:], math.Inf(1))
	for i, exact := range s.sums[z.N:] {
		checks.Residuals[i] = carry*checks.Residuals[i] + exact - fitted[i]
	}
	return Surrogate{q, kept, 1}
}

// Merge sets s to carry·s + block. The old quadratic moves to the block's coordinates by being fitted
// there, which is exact.
func (s *Surrogate) Merge(w *work.Space, carry float64, block *Surrogate) {
	defer w.Release(w.Mark())
	if q, basis := &s.Quadratic, block.Quadratic.Basis; block.Folded() {
		z, level := designFor(basis.Dim()).z, q.Terms[0]
		values := w.Zeros(z.N)
		q.Terms[0] = 0
		q.addTo(w, values, basis.Colour(w, z))
		floats.AddScaledTo(q.Terms, block.Quadratic.Terms, carry, fit(w, basis.Dim(), values))
		q.Terms[0] += carry * level
		copy(q.Basis.Mean, basis.Mean)
		copy(q.Basis.Factor, basis.Factor)
	}
	s.Scale *= carry
	for i := range block.Kept.Len() {
		past.AppendRow(&s.Kept, block.Kept.Row(i), block.Kept.Weight(i)/s.Scale)
	}
}

// roomFor returns no rows, with room for all of these.
func roomFor(w *work.Space, rows loss.Rows) loss.Rows {
	room := loss.Rows{Values: w.Take(len(rows.Values))[:0], Stride: rows.Stride}
	if rows.Weights != nil {
		room.Weights = w.Take(rows.Len())[:0]
	}
	return room
}

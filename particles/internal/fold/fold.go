// Package fold replaces a long past by a surrogate potential, whose cost does not grow with the stream.
//
// Across a narrow cloud, most rows' losses are almost quadratic in the parameters. Those rows are folded:
// one quadratic is fitted to their sum. The few other rows are kept as they are.
// The surrogate is good only near where it was made, so it comes with a trust region, and is audited
// against the exact potential whenever the cloud leaves that.
//
// The package changes only its own [State]. It reads the cloud, and its caller moves it.
package fold

import (
	"math"
	"math/rand/v2"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/quadratic"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// LeastRows is the fewest that are worth folding.
const LeastRows = 512

// Possible reports whether a past of so many rows may be folded. The link is as in a [Site].
func Possible(link *loss.Link, parameters int, rows int64) bool {
	return (link != nil || UsesDesign(link, parameters)) && rows >= LeastRows
}

// UsesDesign reports whether rows are folded at the points of a design. With a link, that is faster only for a few parameters.
func UsesDesign(link *loss.Link, parameters int) bool {
	return parameters <= 10 || link == nil && parameters <= quadratic.MaxDesign
}

// A Site is where folding is done: a loss, and the cloud across which it must be right.
type Site struct {
	Objective *past.Objective
	Link      *loss.Link // Nil unless the loss is a function of an η that is linear in the coordinates.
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
	AuditedAt int64   // The row number of the last audit, draft or try at a rebuild.
	Unaudited bool    // The region has been moved since then, or the surrogate is a draft.
	Moving    bool    // The audits did not catch up with the cloud.

	Screening Screening // That of the last rebuild or draft, which new blocks use too.
	KeptThen  int64     // Rows that it kept.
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
	Quadratic quadratic.Form
	Kept      loss.Rows
	Scale     float64
}

// Folded reports whether the surrogate has a quadratic.
func (s *Surrogate) Folded() bool { return s.Quadratic.Terms != nil }

// Potential returns the surrogate as a potential, which may share its arrays. The surrogate must be folded.
func (s *Surrogate) Potential(w *work.Space, o *past.Objective) smc.Potential {
	p := work.New(w, potential{o, *s})
	if s.Kept.Len() > 0 {
		p.Kept = o.MergeEqual(w, s.Kept)
	}
	return p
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
	p.Quadratic.AddTo(w, dst, u)
	p.objective.RuleOutUndefined(dst)
}

// Split implements [quadratic.Split].
func (p *potential) Split(w *work.Space) (*quadratic.Form, *past.Held) {
	return &p.Quadratic, p.objective.Held(w, p.Kept, p.Scale)
}

// Block returns the surrogate of a block of new rows, in scratch memory, and adds its error to the check
// points. The past is about to be multiplied by carry.
func (f *State) Block(w *work.Space, at Site, rows loss.Rows, carry float64) Surrogate {
	checks := &f.Checks
	s := newScreen(w, at, smc.Whiten(w, at.Cloud), checks.U, f.Screening)
	kept := past.RoomFor(w, rows)
	s.add(w, rows, func(row []float64, weight float64) { past.AppendRow(&kept, row, weight) })
	q, sums := s.result(w)
	if !num.AllFinite(q.Terms) {
		kept = rows
		clear(q.Terms)
		clear(sums)
	}
	fitted := w.Zeros(checks.U.N)
	q.AddTo(w, fitted, checks.U)
	num.ReplaceNonFinite(sums, math.Inf(1))
	for i, exact := range sums {
		checks.Residuals[i] = carry*checks.Residuals[i] + exact - fitted[i]
	}
	return Surrogate{q, kept, 1}
}

// Merge sets s to carry·s + block, in the block's coordinates.
func (s *Surrogate) Merge(w *work.Space, carry float64, block *Surrogate) {
	defer w.Release(w.Mark())
	if q := &s.Quadratic; block.Folded() {
		sum := quadratic.Form{Basis: block.Quadratic.Basis, Terms: w.Clone(block.Quadratic.Terms)}
		sum.Add(w, q, carry)
		copy(q.Terms, sum.Terms)
		q.Basis.CopyFrom(sum.Basis)
	}
	s.Scale *= carry
	for i := range block.Kept.Len() {
		past.AppendRow(&s.Kept, block.Kept.Row(i), block.Kept.Weight(i)/s.Scale)
	}
}

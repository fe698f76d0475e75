// Package calibrate makes a posterior's intervals cover as they claim.
//
// The variance of an α-posterior is about (αH)⁻¹, where H is the curvature of the summed loss. The sampling
// variance of its mean is the sandwich H⁻¹JH⁻¹, where J is the variance of that loss's slope (Huber 1967).
// No single α makes the two agree in every direction. So α is set by a typical parameter (after Lyddon, Holmes
// and Walker 2019), and what is left is corrected in the published cloud (after Shaby 2014).
//
// J comes from batch means: the rows are cut into batches, and the slopes of the batches' losses are compared.
// A slope is taken by regression over particles, which makes it the batch's influence on the posterior mean,
// as in the infinitesimal jackknife (Giordano and Broderick 2023). That holds at a kink or a wall of the loss too.
//
// The package changes only its own [State]. It reads the cloud, and returns a [Sandwich].
package calibrate

import (
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// State holds a summary of each batch of rows, so that a measurement seldom needs a pass over them. The summary
// is the sufficient statistic if the loss has one, and otherwise the slope at some probes.
//
// A copy of the struct, with the arrays that Keep names, is a full backup.
type State struct {
	link *loss.Link

	Batches Batches
	Probes  Probes // None for a sufficient loss, or while a pass is cheap. No slopes are then kept.
}

// NewState returns the state before any row. The link is nil unless the loss is a function of an η that is linear in the coordinates.
func NewState(o *past.Objective, link *loss.Link) State {
	return State{link: link, Batches: newBatches(o)}
}

// Keep adds the arrays that change in place to the undo log.
func (s *State) Keep(w *work.Space) { w.Keep(s.Batches.open()) }

// Bytes returns the memory that the state holds.
func (s *State) Bytes() int {
	return 8 * (cap(s.Batches.Values) + cap(s.Probes.U.Values) + cap(s.Probes.Basis.Factor))
}

// Add files a block of logged rows. The past, with them, has this span.
func (s *State) Add(w *work.Space, rows loss.Rows, span float64) {
	defer w.Release(w.Mark())
	switch o := s.Batches.objective; {
	case o.Sufficient != nil:
		s.Batches.add(w, work.New(w, statistic{o.Sufficient}), rows, span)
	case s.Probes.U.N > 0:
		s.Batches.add(w, s.Probes.sloper(w, o, s.link), rows, span)
	}
}

// Consistent reports whether a state that was read has the shapes that the code relies on.
func (s *State) Consistent(rows int64) bool {
	o, p := s.Batches.objective, &s.Probes
	d := o.Facts.Parameters
	none := p.U.Values == nil && (o.Sufficient != nil || len(s.Batches.Values) == 0)
	whole := p.U.N > 0 && p.U.N%loss.Lanes == 0 && len(p.U.Values) == d*p.U.N && len(p.Basis.Mean) == d && len(p.Basis.Factor) == d*d
	return (none || whole) && s.Batches.consistent(rows)
}

// A Subject is a posterior to measure.
type Subject struct {
	Cloud     *smc.Cloud
	Target    smc.Target
	Potential smc.Potential // The one that the cloud follows.

	Totals      past.Totals
	Rows        *past.Logged // Unread for a sufficient loss.
	Reservoir   *past.Reservoir
	SinceChange float64 // The share of the rows' weight that follows a known change, or 0.
}

package particles

import (
	"math"
	"math/bits"

	"example.com/gibbs/particles/internal/fold"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/smc"
)

// A schedule says when work is due. It goes by the rows alone, so that batching never matters.
type schedule struct {
	blockEnd int64 // The open block closes at this row.
	retryAt  int64 // While the sampler has failed, the row of the next restart. Otherwise 0.
	searchAt int64 // Other modes are searched for once the rows have passed this.

	unmeasured float64 // The part of the span that has come since an automatic α was last measured.
	surprise   float64 // The largest surprise since the last measurement that was due anyway.
	hastened   bool    // A surprise has brought the next measurement forward.
}

// forgetEvery is how often old rows are dropped, in half-lives.
const forgetEvery = 4

// shortMemoryBlock is the most rows to which a block is lengthened under a short memory. Its rows are scored against the cloud before it.
const shortMemoryBlock = 256

// warmUp returns the number of rows before α can be measured.
func (p *problem) warmUp() int64 { return int64(max(8, 4*p.d)) }

// firstMeasurement returns the row at which it is. A few bundles already show whether their rates differ.
// A curve waits longer, the more so the more terms it has. Its first rows often cover only part of it, and their
// posterior is far harder to follow than the final one.
func (p *problem) firstMeasurement() int64 {
	if p.optimisable() && p.mayHideModes() {
		return int64(min(max(16*p.d*p.d, 32), past.SegmentRows))
	}
	if p.objective.Bundler != nil {
		return 3
	}
	return p.warmUp()
}

// scheduleBlock sets where the next block ends.
//
// One long tempering needs far fewer moves than many short ones, so a block is half of the past. It is an
// eighth where moves are cheap, or where it is folded for good: a fold is only right near the cloud at
// which it is made. No block crosses a segment's end, or the row at which α is first measured.
//
// A cloud that is made afresh costs as much for a short block as for a long one, so under a short half-life its blocks are longer.
func (s *state) scheduleBlock(p *problem) {
	share := 2.0
	if s.fold.Folded() && !p.objective.Forgets() && p.cfg.Window == 0 || s.failed() || !p.needsHistory() && s.Rows >= 64 {
		share = 8
	}
	if s.fold.Folded() && !s.cloud.IsPilot() && p.d > smc.ManyCoordinates { // Each block then costs a leap with every particle.
		share = min(share, 3)
	}
	size := max(2*p.warmUp()-s.Rows, p.firstMeasurement()-s.Rows, int64(s.Span/share), 1)
	if afresh := s.cloud.IsPilot() || s.condensed() || p.conjugate != nil; afresh && p.objective.Forgets() && s.Span < float64(s.Rows)/4 {
		size = max(size, min(int64(1.5*s.Span), shortMemoryBlock))
	}
	end := min(s.Rows+size, (s.Rows/past.SegmentRows+1)*past.SegmentRows)
	if p.cfg.Alpha == 0 && s.Rows < p.firstMeasurement() {
		end = min(end, p.firstMeasurement())
	}
	s.schedule.blockEnd = end
}

// scheduleSearch sets the next one for when the rows have grown by a quarter, or within a half-life.
func (s *state) scheduleSearch() { s.schedule.searchAt = s.Rows + min(s.Rows/4, int64(s.Span/2)) }

// thoroughSearchDue reports whether the search that is due follows a surprise, or is the first since the rows
// passed a power of 4. The others are brief.
func (s *state) thoroughSearchDue() bool {
	last := s.schedule.searchAt - min(s.schedule.searchAt/5, int64(s.Span/2))
	return (bits.Len64(uint64(last))+1)/2 < (bits.Len64(uint64(s.Rows))+1)/2
}

// scheduleRetry follows a failed restart. The wait is as long again as the cloud has been stale, from a
// tenth to a half of the past. An exact draw is cheap enough to try at the next block.
func (s *state) scheduleRetry(p *problem) {
	s.schedule.retryAt = s.Rows + 1
	if p.conjugate == nil {
		s.schedule.retryAt += min(max(s.Count-s.coveredCount, int64(s.Span/10)), int64(s.Span/2))
	}
}

func (s *state) upkeepDue(p *problem) bool {
	return !s.failed() && (s.reviewDue(p) || s.searchDue(p) || s.measurementDue(p))
}

func (s *state) searchDue(p *problem) bool { return p.mayHideModes() && s.Rows > s.schedule.searchAt }

// measurementDue reports whether the rows have about doubled, or been renewed as much, or held a surprise.
func (s *state) measurementDue(p *problem) bool {
	return p.measured() && s.Rows >= p.firstMeasurement() && !s.keepsNaturalAlpha(p) && (s.schedule.hastened || s.schedule.unmeasured > 0.48*s.Span)
}

// keepsNaturalAlpha reports whether labels are still so few for their many parameters that tuning α between blocks
// would only chase noise, at a leap for each round. A snapshot tunes its own.
func (s *state) keepsNaturalAlpha(p *problem) bool {
	const rowsPerParameter = 32
	return p.d > smc.ManyCoordinates && p.link != nil && p.objective.Facts.Unitless && s.alpha == 1 && s.Rows < int64(rowsPerParameter*p.d)
}

// noteBlock counts a block towards the next measurement, given the sd of its α·loss across the cloud.
//
// At the right α that is about √(d·share), for a block with this share of the weight. Far more is a surprise, as when
// the noise has grown. Each must be twice the last, which bounds their number on a stream that keeps drifting.
func (s *state) noteBlock(p *problem, b *block, sd float64) {
	if !p.measured() {
		return
	}
	due := &s.schedule
	due.unmeasured = b.carry*due.unmeasured + b.Span
	if surprise := s.surprise(p, b, sd); surprise > max(1, 2*due.surprise) {
		due.surprise, due.hastened = surprise, true
	}
}

func (s *state) surprise(p *problem, b *block, sd float64) float64 {
	return sd / (1 + 5*math.Sqrt(float64(p.d)*b.Weight/s.Weight))
}

// hastenSearch makes one due after a surprise in a short past, where a block may show a new part of a curve.
func (s *state) hastenSearch(p *problem, b *block, sd float64) {
	if p.optimisable() && s.Span <= past.ReservoirRows && s.surprise(p, b, sd) > 1 {
		s.schedule.searchAt = 0
	}
}

// scheduleMeasurement follows a measurement.
func (s *state) scheduleMeasurement() {
	if s.schedule.unmeasured = 0; !s.schedule.hastened {
		s.schedule.surprise = 0
	}
	s.schedule.hastened = false
}

// reviewDue reports whether the potential is due a look, although the cloud has not strayed.
func (c *core) reviewDue(p *problem) bool {
	// Each leap on an exact potential takes a few passes, so a try at folding costs no more than waiting would.
	leaping := c.cloud.IsPilot() && !c.fold.Folded() && c.Remembered().Len() > 2*past.SegmentRows
	foldingDue := c.foldable(p) && (c.Rows >= c.fold.ReviewAt || leaping && c.Rows > c.fold.AuditedAt)
	return !c.condensed() && (c.forgettingDue(p) || foldingDue || c.fold.Overfull())
}

func (c *core) foldable(p *problem) bool {
	return p.needsHistory() && fold.Possible(p.link, p.d, c.Remembered().Len())
}

func (c *core) forgettingDue(p *problem) bool {
	return p.objective.Forgets() && p.needsHistory() && math.Abs(c.Clock-c.forgotAt) >= forgetEvery*p.cfg.HalfLife
}

// auditDue reports whether the past has grown by an eighth since the last pass over it. Waiting for that bounds the cost
// per row. It waits for a quarter if the cloud would soon stray again: if it is adrift, or has many directions to stray in.
func (c *core) auditDue(adrift bool) bool {
	share := 8.0
	if adrift || c.cloud.Dim() > smc.ManyCoordinates {
		share = 4
	}
	return float64(c.Rows-c.fold.AuditedAt) >= c.Span/share
}

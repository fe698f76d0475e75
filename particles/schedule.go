package particles

import (
	"math"

	"example.com/gibbs/particles/internal/fold"
	"example.com/gibbs/particles/internal/past"
)

// A schedule says when work is due. It goes by row numbers alone, so that batching never matters.
type schedule struct {
	blockEnd  int64 // The open block closes at this row.
	retryAt   int64 // While the sampler has failed, the row of the next restart. Otherwise 0.
	searchAt  int64 // Other modes are searched for once the rows have passed this.
	measureAt int64 // An automatic α is measured at this row.
}

// forgetEvery is how often old rows are dropped, in half-lives.
const forgetEvery = 4

// warmUp returns the number of rows before α can be measured.
func (p *problem) warmUp() int64 { return int64(max(8, 4*p.d)) }

// firstMeasurement returns the row at which it is. A few bundles already show whether their rates differ.
func (p *problem) firstMeasurement() int64 {
	if p.objective.Bundler != nil {
		return 3
	}
	return p.warmUp()
}

// scheduleBlock sets where the next block ends.
//
// One long tempering needs far fewer moves than many short ones, so a block is half of the past. It is an
// eighth where moves are cheap, or where it is folded for good: a fold is only right near the cloud at
// which it is made. No block crosses a segment's end, or a row at which α is to be measured.
func (s *state) scheduleBlock(p *problem) {
	share := 2.0
	if s.fold.Folded() && !p.objective.Forgets() || s.failed() || !p.needsHistory() {
		share = 8
	}
	size := max(2*p.warmUp()-s.Rows, int64(s.Span/share), 1)
	end := min(s.Rows+size, (s.Rows/past.SegmentRows+1)*past.SegmentRows)
	if p.cfg.Alpha == 0 && s.schedule.measureAt > s.Rows {
		end = min(end, s.schedule.measureAt)
	}
	s.schedule.blockEnd = end
}

// scheduleSearch sets the next one for when the rows have grown by a quarter, or within a half-life.
func (s *state) scheduleSearch() { s.schedule.searchAt = s.Rows + min(s.Rows/4, int64(s.Span/2)) }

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

func (s *state) measurementDue(p *problem) bool {
	return p.cfg.Alpha == 0 && s.Rows >= s.schedule.measureAt
}

// reviewDue reports whether the potential is due a look, although the cloud has not strayed.
func (c *core) reviewDue(p *problem) bool {
	return c.forgettingDue(p) || c.foldable(p) && c.Rows >= c.fold.ReviewAt || c.fold.Overfull()
}

func (c *core) foldable(p *problem) bool {
	return p.needsHistory() && fold.Possible(p.d, c.Remembered().Len())
}

func (c *core) forgettingDue(p *problem) bool {
	return p.objective.Forgets() && p.needsHistory() && math.Abs(c.Clock-c.forgotAt) >= forgetEvery*p.cfg.HalfLife
}

// auditDue reports whether the past has grown by an eighth since the last pass over it. Waiting for that
// bounds the cost per row on a stream that keeps drifting.
func (c *core) auditDue() bool { return float64(c.Rows-c.fold.AuditedAt) >= c.Span/8 }

package model

import (
	"sync"
	"time"
)

// The CPU budgets of the whole process, however many models and keys it has.
var (
	refreshBudget = budget{share: 0.25, burst: 250 * time.Millisecond}
	monitorBudget = budget{share: 0.09, burst: 500 * time.Millisecond}
)

// A budget holds work to a share of one core, after an opening burst. Work is
// paid for once done, in wall time, which is never less than its time on a core.
type budget struct {
	share float64
	burst time.Duration

	mu     sync.Mutex
	paidAt time.Time // When the work done so far will have been earned.
}

func (b *budget) earning(work time.Duration) time.Duration {
	return time.Duration(float64(work) / b.share)
}

func (b *budget) open(now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.paidAt.Before(now.Add(b.earning(b.burst)))
}

// minRest is the shortest time between two refreshes, or assessments, of one key.
const minRest = 100 * time.Millisecond

// spend pays for work on one key that has just ended, and returns when that key
// may ask again. One key takes half the share at most, which keeps the burst for others.
func (b *budget) spend(start, now time.Time) time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.paidAt.Before(start) {
		b.paidAt = start
	}
	cost := b.earning(now.Sub(start))
	b.paidAt = b.paidAt.Add(cost)
	return now.Add(max(minRest, 2*cost))
}

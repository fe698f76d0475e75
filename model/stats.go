package model

import (
	"math"
	"sync/atomic"

	"example.com/gibbs/internal/wire"
)

// counters are the parts of a Set that anyone reads without a lock.
type counters struct {
	observations, filtered  atomic.Int64
	rejected                map[Reason]*atomic.Int64
	queuedBytes, queuedRows atomic.Int64
	lag                     atomic.Int64
	gap                     atomic.Bool
	revision                atomic.Int64 // Advances whenever a view changes or goes.
	standings               atomic.Pointer[[]wire.Standing]
}

// Stats describes a Set. Its counts start with [New], and are not stored.
type Stats struct {
	Keys         int
	Observations int64 // Rows learnt; trials, where a row has them.
	Filtered     int64
	Rejected     map[Reason]int64 // Every reason is present.
	Lag          int64            // Messages not yet read, or read and still queued.
	QueuedRows   int64
	MemoryBytes  int64 // Held by posteriors, roughly.
}

// SetLag tells the Set how many messages are waiting to be ingested.
func (s *Set) SetLag(messages int64) { s.lag.Store(messages) }

// Stats returns the Set's counts.
func (s *Set) Stats() Stats {
	stats := Stats{
		Keys: len(s.list()), Observations: s.observations.Load(), Filtered: s.filtered.Load(),
		Rejected: map[Reason]int64{}, Lag: s.lag.Load(), QueuedRows: s.queuedRows.Load(),
	}
	for reason, n := range s.rejected {
		stats.Rejected[reason] = n.Load()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	stats.MemoryBytes = s.memory
	if stats.QueuedRows > 0 { // Queues hold rows, so their messages are reckoned from the average.
		stats.Lag += int64(math.Ceil(float64(stats.QueuedRows) * float64(s.commits+1) / float64(s.committedRows+1)))
	}
	return stats
}

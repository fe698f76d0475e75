package model

import (
	"sync/atomic"
	"time"

	"example.com/gibbs/internal/wire"
	"example.com/gibbs/particles"
)

// counters are the parts of a Set that anyone reads without a lock.
type counters struct {
	filtered  atomic.Int64
	rejected  map[Reason]*atomic.Int64 // By admission, since New. The scheduler counts all others.
	lag       atomic.Int64
	gap       atomic.Bool
	recorded  atomic.Int64 // What total was at the last cut.
	revision  atomic.Int64 // Advances whenever a view changes or goes.
	standings atomic.Pointer[[]wire.Standing]
	events    eventCounter

	latestRejections latestRejections

	lastMessage atomic.Uint64 // The sequence of the last that was ingested.
}

func newCounters(index storedIndex) *counters {
	c := &counters{rejected: map[Reason]*atomic.Int64{}}
	for _, reason := range reasons {
		c.rejected[reason] = new(atomic.Int64)
	}
	c.filtered.Store(index.Filtered)
	c.gap.Store(index.Gap)
	c.lastMessage.Store(index.LastMessage)
	c.recorded.Store(c.total())
	return c
}

// total rises whenever anything changes that recordCounts stores.
func (c *counters) total() int64 {
	total := c.filtered.Load()
	for _, n := range c.rejected {
		total += n.Load()
	}
	if c.gap.Load() {
		total++
	}
	return total
}

func (c *counters) countsChanged() bool { return c.total() != c.recorded.Load() }

// recordCounts puts the counts in an index. No row may be admitted meanwhile.
func (c *counters) recordCounts(index *storedIndex) {
	c.recorded.Store(c.total())
	index.Filtered, index.Gap = c.filtered.Load(), c.gap.Load()
	index.LastMessage = c.lastMessage.Load()
	for reason, n := range c.rejected {
		index.Counts.Reject(string(reason), n.Load())
	}
}

// Stats describes a Set. Its counts of rows are stored with each [Cut], and carry on from there.
type Stats struct {
	Keys         int
	Observations int64 // Rows learnt; trials, where a row has them.
	Filtered     int64
	Rejected     map[Reason]int64 // Every reason is present.
	Lag          int64            // Messages not yet read, or read and still queued.
	QueuedRows   int64
	MemoryBytes  int64         // Held by posteriors, roughly.
	Staleness    time.Duration // How long the oldest row that is in no published answer has waited since it was read.

	Events []particles.Event // Of all keys, since [New]. They are not stored.

	EventsWaiting int   // Each [Event] that has yet to be delivered.
	EventsSkipped int64 // Changes and surprises that a storm kept from being announced, since [New].
}

// SetLag tells the Set how many messages are waiting to be ingested.
func (s *Set) SetLag(messages int64) { s.lag.Store(messages) }

// Stats returns the Set's counts.
func (s *Set) Stats() Stats {
	work := s.scheduler.Stats()
	stats := Stats{
		Keys: len(s.keys.list()), Observations: work.Observations, Filtered: s.filtered.Load(), Rejected: map[Reason]int64{},
		Lag: s.lag.Load() + work.QueuedMessages, QueuedRows: work.QueuedRows, MemoryBytes: work.ResidentBytes, Staleness: work.Staleness,
		Events: s.events.read(),
	}
	for reason, n := range s.rejected {
		stats.Rejected[reason] = n.Load() + work.Rejected[string(reason)]
	}
	if s.ledger != nil {
		counts := s.ledger.Counts()
		stats.EventsWaiting, stats.EventsSkipped = counts.Waiting, counts.Skipped
	}
	return stats
}

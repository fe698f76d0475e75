package schedule

import (
	"context"
	"time"
)

// A Key is the work to be done for one key. Calls come one at a time, and an error
// fails the Scheduler.
//
// The context of Learn and Refresh may be cancelled to interrupt them. They must then
// lose nothing: the key is saved, and the call is repeated with the rows not taken.
type Key interface {
	// Fetch restores a key that was added with [Scheduler.Resume], and returns the rows that were saved with it.
	Fetch(ctx context.Context) (Batch, error)
	// Learn takes rows from the front of a batch, which it may change, until the deadline.
	// It takes at least one unless it fails, and returns what it did even then.
	Learn(ctx context.Context, rows Batch, deadline time.Time) (taken int, counts Counts, err error)
	// Refresh publishes the answer after the rows learnt. Latest is from the key's last [Run].
	// It returns nil if the answer has been assessed already.
	Refresh(ctx context.Context, latest float64) (Assessment, error)
	// Save returns the key's state, with these rows still to be learnt.
	Save(ctx context.Context, backlog Packed) ([]byte, error)
	// Light reports whether the state that Save has just returned needs no history, and was never saved alone.
	Light() bool
	// Standby returns a copy of the key's present state, which stays fit to restore from until it is released.
	Standby(ctx context.Context) (Standby, error)
	// Evict moves the key out of memory. Any later call brings it back.
	Evict(ctx context.Context) error
	// Free releases all that a dropped key holds. It is the last call.
	Free(ctx context.Context)
	// Bytes returns the memory that Evict would free.
	Bytes() int64
}

// An Assessment examines one published answer. It may run at the same time as calls of its Key.
type Assessment func() error

// A Standby is a key's state from before a slow step.
type Standby interface {
	// State is [Key.Save] for the copy. It may be called at any time, even after Release.
	State(backlog Packed) []byte
	// Release says that no checkpoint begun from now on will use the copy.
	Release() error
}

// Counts says what became of rows that have left their backlogs.
type Counts struct {
	Observations int64            `json:"observations,omitzero"`
	Rejected     map[string]int64 `json:"rejected,omitempty"` // By reason.
}

// Reject counts n more rows as rejected.
func (c *Counts) Reject(reason string, n int64) {
	if n == 0 {
		return
	}
	if c.Rejected == nil {
		c.Rejected = map[string]int64{}
	}
	c.Rejected[reason] += n
}

// Add adds more to c.
func (c *Counts) Add(more Counts) {
	c.Observations += more.Observations
	for reason, n := range more.Rejected {
		c.Reject(reason, n)
	}
}

func (c Counts) clone() (clone Counts) {
	clone.Add(c)
	return clone
}

// An Entry is a Scheduler's record of one key. There may be a million, so it is kept small.
type Entry struct {
	// What each new row touches comes first.
	backlog  backlog
	arrivals arrivals
	bundle   *bundle // Nil if it is in none.
	answered int64   // What backlog.learnt was at its last refresh.
	latest   float64 // From its last Run.

	met       bool // It counts among the Scheduler's keys.
	alone     bool // Its state has outgrown its bundle.
	partly    bool // An answer has covered some of the rows for which it is behind.
	busy      bool // A worker holds it.
	assessing bool // Its Assessment is running, which does not hold it.
	inStorage bool // It has yet to be fetched.
	restored  bool // It has been fetched, and not yet refreshed.
	evicted   bool
	dropped   bool
	freed     bool

	slowLearn, slowRefresh bool // The last such step was slow, so the next gets a standby.

	savedBytes uint32 // The size of its last saved state, without the backlog.
	bytes      int64  // Its part of Scheduler.residentBytes.

	places
	key Key
	id  uint64

	refreshing, assessment pace
	assess                 Assessment // Of its last refresh, if that was kept.

	owed      *debt // Set while a checkpoint waits for its state.
	savedRows int64 // Of the backlog in its last saved state.
}

// unfetchedRows counts those that come before the backlog, until the key has been fetched.
func (e *Entry) unfetchedRows() int64 {
	if e.inStorage {
		return e.savedRows
	}
	return 0
}

// unanswered counts the rows, learnt or not, that are in no published answer.
func (e *Entry) unanswered() int64 { return e.backlog.learnt + e.backlog.rows - e.answered }

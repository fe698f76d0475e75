package model

import (
	"context"
	"errors"
	"sync"
	"time"

	"example.com/gibbs/model/internal/announce"
	"example.com/gibbs/model/internal/schedule"
)

// A Cut is a checkpoint: the state of a Set between two messages. Index, with the state last
// saved for each id not since dropped, is all that [WithStorage] needs to resume there.
type Cut struct {
	Index   []byte   // The keys, counts and settings, with a version and a checksum. Wait sets it.
	Dropped []uint64 // The ids that ended since the previous cut. Some may never have been saved.
	States  int      // How many calls of save it takes.
	Forgot  bool     // A key was forgotten since the previous cut, so no earlier cut should be kept.

	checkpoint *schedule.Checkpoint // Nil if the Set has no Storage.
	index      storedIndex          // Without its keys, and what the checkpoint has yet to count.
	listKeys   func(map[uint64][]schedule.Page) []storedKey
	set        *Set

	finish func(context.Context) error // Saves what must follow the keys' states, or is nil.
}

var errNoStorage = errors.New("a cut needs a Storage: without WithStorage, the keys' history would not outlast the Set")

// Changed estimates the bytes that a cut would now save. It is 0 only if the previous cut still stands.
func (s *Set) Changed() int64 {
	bytes := s.scheduler.Changed()
	if s.options.storage != nil && (s.countsChanged() || s.ledger != nil && s.ledger.Unsaved()) {
		bytes++
	}
	return bytes
}

// Cut starts to save the Set as it stands after the messages ingested so far, and returns at once.
// Save is handed the state of each id that changed since the previous cut, one call at a time, and
// may keep it. An error of save fails the Set. A state includes the key's backlog, so a cut
// waits neither for rows to be learnt nor, for more than a moment, for a slow step to end.
//
// The previous cut must be complete. Without a [Storage] nothing is saved, and Wait says so.
func (s *Set) Cut(save func(ctx context.Context, id uint64, state []byte) error) *Cut {
	if s.options.storage == nil {
		return &Cut{}
	}
	s.admission.pause()
	defer s.admission.resume()
	checkpoint := s.scheduler.Checkpoint(save)
	c := &Cut{Dropped: checkpoint.Dropped, States: checkpoint.States, checkpoint: checkpoint, set: s, index: storedIndex{Settings: s.settings(), LastPage: checkpoint.LastPage}}
	c.listKeys = s.keys.record(&c.index)
	c.index.Handover, c.Forgot, s.admission.forgot = s.admission.handover, s.admission.forgot, false
	s.recordCounts(&c.index)
	return c
}

// Wait returns nil once everything has been saved, and Index is set.
func (c *Cut) Wait(ctx context.Context) (err error) {
	if c.checkpoint == nil {
		return errNoStorage
	}
	if err := c.checkpoint.Wait(ctx); err != nil || c.Index != nil {
		return err
	}
	if c.index.Keys = c.listKeys(c.checkpoint.Pages); c.finish != nil {
		if err := c.finish(ctx); err != nil {
			return err
		}
	}
	c.index.Counts.Add(c.checkpoint.Counts)
	if c.set.ledger != nil {
		c.index.Events = c.saveLedger(ctx)
	}
	c.Index, err = c.index.encode()
	return err
}

// farewellTime is how long a cut waits for the events that end a forgotten key's states. Until they are delivered, the ledger names it.
const farewellTime = time.Second

// saveLedger leaves out the names of keys that have ended, and of which all has been said.
func (c *Cut) saveLedger(ctx context.Context) *announce.Saved {
	ledger := c.set.ledger
	exists := sync.OnceValue(func() map[string]bool {
		names := make(map[string]bool, len(c.index.Keys))
		for _, k := range c.index.Keys {
			names[k.Name] = true
		}
		return names
	})
	if c.Forgot {
		ctx, cancel := context.WithTimeout(ctx, farewellTime)
		defer cancel()
		ledger.Sweep(c.index.LastMessage, func(name string) bool { return exists()[name] || c.set.keys.find(name) != nil })
		_ = ledger.Drain(ctx) // What is left waits in the ledger.
	}
	saved := ledger.Save()
	for name, a := range saved.Accounts {
		if len(a.States) == 0 && a.Owed == nil && a.Last.Sequence <= c.index.LastMessage && !exists()[name] {
			delete(saved.Accounts, name)
		}
	}
	return saved
}

// RaiseGap raises the flag input_gap on every key, for good.
func (s *Set) RaiseGap() { s.gap.Store(true) }

// HasGap reports whether the flag input_gap is raised.
func (s *Set) HasGap() bool { return s.gap.Load() }

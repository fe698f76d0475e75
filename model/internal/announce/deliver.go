package announce

import (
	"context"
	"slices"
	"time"

	"example.com/gibbs/internal/wire"
)

// A Log keeps events in order. A bookmark is a place in it, and 0 is its start.
// Calls come one at a time, and one that fails is made again.
type Log interface {
	// Append stores events, in any order, since each is of a different key. It returns the bookmark after them.
	Append(ctx context.Context, events []wire.Event) (bookmark uint64, err error)
	// Read hands over the events that follow a bookmark, in order, and returns the bookmark after them.
	Read(ctx context.Context, after uint64, found func(wire.Event)) (bookmark uint64, err error)
}

const (
	maxBatch   = 64 // About 25 kB, which does not clog a slow link.
	retryPause = 250 * time.Millisecond
)

// Run reads what the log has gained since the checkpoint, calls recalled, and then delivers events until ctx ends.
func (l *Ledger) Run(ctx context.Context, recalled func()) {
	if !l.persist(ctx, l.recall) {
		return
	}
	recalled()
	for ctx.Err() == nil {
		if batch := l.nextBatch(); len(batch) > 0 {
			l.persist(ctx, func(ctx context.Context) error { return l.deliver(ctx, batch) })
			continue
		}
		select {
		case <-ctx.Done():
		case <-l.wake:
		}
	}
}

// persist calls op until it succeeds, and reports whether it did before ctx ended.
func (l *Ledger) persist(ctx context.Context, op func(context.Context) error) bool {
	for {
		err := op(ctx)
		l.mu.Lock()
		close(l.progress)
		l.failing, l.progress = err != nil, make(chan struct{})
		l.mu.Unlock()
		if err == nil {
			return true
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(retryPause):
		}
	}
}

func (l *Ledger) recall(ctx context.Context) error {
	var events []wire.Event
	bookmark, err := l.log.Read(ctx, l.bookmark, func(e wire.Event) {
		// Only what an account records is kept, since after a reset this is the whole log.
		events = append(events, wire.Event{
			ID: e.ID, Key: e.Key, Kind: e.Kind, Name: e.Name, State: e.State, Expired: e.Expired,
			Incarnation: e.Incarnation, N: e.N, Sequence: e.Sequence, BaselineN: e.BaselineN,
		})
	})
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	queued, now := ids(l.queue), time.Now()
	for _, e := range events {
		a := l.account(e.Key)
		if !queued[e.ID] { // Otherwise it is entered already, and so may later ones be.
			a.reach(markOf(e))
			a.record(e, now)
		}
		a.floor = a.Last
	}
	l.dequeue(events)
	l.bookmark, l.recalled = bookmark, true
	return nil
}

// nextBatch returns the oldest waiting event of each of the first keys.
func (l *Ledger) nextBatch() (batch []wire.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	keys := map[string]bool{}
	for _, e := range l.queue {
		if !keys[e.Key] && len(batch) < maxBatch {
			keys[e.Key], batch = true, append(batch, e)
		}
	}
	return batch
}

func (l *Ledger) deliver(ctx context.Context, batch []wire.Event) error {
	bookmark, err := l.log.Append(ctx, batch)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dequeue(batch)
	l.bookmark = bookmark
	return nil
}

func (l *Ledger) dequeue(delivered []wire.Event) {
	done := ids(delivered)
	l.queue = slices.DeleteFunc(l.queue, func(e wire.Event) bool {
		if done[e.ID] {
			l.kinds[e.Kind].waiting--
		}
		return done[e.ID]
	})
	l.unsaved = l.unsaved || len(delivered) > 0
}

func ids(events []wire.Event) map[string]bool {
	set := make(map[string]bool, len(events))
	for _, e := range events {
		set[e.ID] = true
	}
	return set
}

// Drain returns once the log has been read and no event awaits delivery, or the log is failing, or ctx has ended.
func (l *Ledger) Drain(ctx context.Context) error {
	for {
		l.mu.Lock()
		done, progress := l.failing || l.recalled && len(l.queue) == 0, l.progress
		l.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-progress:
		}
	}
}

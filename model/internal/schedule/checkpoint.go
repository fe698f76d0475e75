package schedule

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"
)

// slowStep is the longest that a checkpoint waits for a key to finish a step.
const slowStep = 500 * time.Millisecond

// changes lists what the next checkpoint must record.
type changes struct {
	changed queue
	dropped []uint64
	last    *Checkpoint

	standbys map[*Entry]Standby // Of the keys that are in a step that is expected to be slow.
}

func (s *Scheduler) markChanged(e *Entry) {
	switch {
	case !s.cfg.Checkpoints || e.dropped:
	case e.bundled():
		s.markBundle(e.bundle)
	default:
		s.changed.push(e)
	}
}

func (s *Scheduler) markDropped(id uint64) {
	if s.cfg.Checkpoints {
		s.dropped = append(s.dropped, id)
	}
}

// Changed estimates the bytes that a checkpoint would now save. It leaves out pages,
// which are saved only once, and is 0 only if the last checkpoint still stands.
func (s *Scheduler) Changed() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	bytes := valueBytes * int64(len(s.dropped))
	size := func(e *Entry) int64 { return cmp.Or(int64(e.savedBytes), s.cfg.StateBytes, 1) + e.backlog.bytes() }
	for e := range s.changed.all() {
		bytes += size(e)
	}
	for _, b := range s.changedBundles {
		if bytes++; len(b.members) > 0 { // One key stands for them all. Even the smallest takes time to save.
			bytes += int64(len(b.members)) * min(max(size(b.members[0]), 2*s.cfg.StateBytes), bundledBytes)
		}
	}
	return bytes
}

// A SaveFunc stores the state of a key, or a page, under its id. It may keep the bytes.
type SaveFunc func(ctx context.Context, id uint64, state []byte) error

// A Checkpoint is the state of all keys after the rows enqueued before it began.
type Checkpoint struct {
	Dropped  []uint64          // The ids of keys and pages that ended since the last one.
	Pages    map[uint64][]Page // For each key that has any: the rest of its backlog, after the rows in its state.
	LastPage uint64
	States   int // How many states, bundles and pages it saves, besides the states that outgrow their bundles.

	Counts Counts // Of the rows that are in no backlog. It is final once Wait has returned nil.

	scheduler *Scheduler
	left      int // States, bundles and pages yet to be saved.

	saving sync.Mutex // Makes calls of save come one at a time.
	save   SaveFunc
}

// A debt is a state that a key owes to a checkpoint. The key begins no step until it has paid.
type debt struct {
	checkpoint *Checkpoint
	backlog    *Batch // A copy of the head of its backlog, or nil,
	packed     Packed // and then these rows,
	packedRows int64  // which are so many.
	inPile     chain  // Stands for packed, until they are copied out.
}

func (d *debt) copyOut(p *pile) {
	if d.inPile.size > 0 { // Otherwise a save may be reading packed.
		d.packed, d.inPile = p.appendTo(make(Packed, 0, d.inPile.size), d.inPile), chain{}
	}
}

func (d *debt) head() Batch { return *cmp.Or(d.backlog, &Batch{}) }

func (d *debt) rows(width int) Packed {
	if d.backlog == nil {
		return d.packed
	}
	return append(d.backlog.Pack(width), d.packed...)
}

// charge has a key owe its state to a checkpoint.
func (s *Scheduler) charge(c *Checkpoint, e *Entry) {
	if b := &e.backlog; b.unpacked == nil {
		e.owed = &debt{checkpoint: c, inPile: b.packed, packedRows: b.rows}
	} else {
		e.owed = &debt{checkpoint: c, backlog: new(concat(b.head.Batch, Batch{}))}
	}
	if s.standbys[e] != nil {
		s.saveStandby(e)
	} else if !e.in(owingKind) {
		s.makeReady(e)
	}
}

// Checkpoint begins to save the keys that have changed since the last checkpoint, and returns at once.
// A state includes the key's backlog, so a checkpoint never waits for rows to be learnt.
// The last checkpoint must be complete.
func (s *Scheduler) Checkpoint(save SaveFunc) *Checkpoint {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last != nil && s.last.left > 0 {
		s.cfg.Fail(errors.New("a checkpoint began before the last one was complete"))
	}
	c := &Checkpoint{scheduler: s, save: save, Dropped: s.dropped, Counts: s.counts.clone()}
	s.last, s.dropped = c, nil
	s.savePages(c)
	for e := range s.changed.all() {
		e.leave(changedKind)
		c.left++
		s.charge(c, e)
	}
	if s.saveBundles(c); s.owing.len > 0 {
		s.hire()
		s.wake()
	}
	c.States = c.left
	return c
}

// Wait returns nil once everything has been saved.
func (c *Checkpoint) Wait(ctx context.Context) error {
	c.scheduler.mu.Lock()
	defer c.scheduler.mu.Unlock()
	return c.scheduler.await(ctx, func() bool { return c.left == 0 })
}

// SavedRows returns the rows of backlog in the key's saved state. Call it only between a checkpoint's end and the next one's start.
func (e *Entry) SavedRows() int64 { return e.savedRows }

// write runs without the Scheduler's lock.
func (c *Checkpoint) write(id uint64, state []byte) error {
	c.saving.Lock()
	defer c.saving.Unlock()
	if err := context.Cause(c.scheduler.life); err != nil {
		return err
	}
	return c.save(c.scheduler.life, id, state)
}

// inBackground runs work in a goroutine of its own, with the lock held.
func (s *Scheduler) inBackground(work func()) {
	if s.life.Err() != nil {
		return
	}
	s.running.Go(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		defer s.progress.Broadcast()
		work()
	})
}

// save pays the debt of a key that the caller holds, and reports whether it could.
func (s *Scheduler) save(e *Entry) bool {
	d, stays := e.owed, e.bundled()
	d.copyOut(&s.pile)
	var rows Packed
	var state []byte
	if !s.unlocked(e, func() (err error) {
		rows = d.rows(s.cfg.Width)
		if state, err = e.key.Save(s.life, rows); err != nil {
			return err
		}
		if stays = stays && e.key.Light() && len(state)-len(rows) <= bundledBytes; stays {
			return nil
		}
		return d.checkpoint.write(e.id, state)
	}) {
		return false
	}
	if e.savedBytes = uint32(len(state) - len(rows)); stays {
		e.bundle.states = append(e.bundle.states, Member{e.id, state})
	}
	s.discharge(e, stays)()
	s.progress.Broadcast()
	return true
}

// discharge ends a key's debt. What it returns tells the checkpoint, once the state is written or in its bundle.
func (s *Scheduler) discharge(e *Entry, stays bool) (paid func()) {
	c, bundled := e.owed.checkpoint, e.bundled()
	e.savedRows = int64(len(e.owed.head().Values)/s.cfg.Width) + e.owed.packedRows
	e.owed, e.alone = nil, !stays
	e.leave(owingKind)
	if bundled && !stays && e.bundle.changed { // Its own rows may be why.
		s.markChanged(e)
	}
	return func() {
		if bundled {
			s.settleBundle(c, e.bundle)
		} else {
			c.left--
		}
	}
}

// saveStandby pays the debt of a key that is in mid-step, with its state from before that step.
func (s *Scheduler) saveStandby(e *Entry) {
	e.owed.copyOut(&s.pile)
	c, rows, standby := e.owed.checkpoint, e.owed.rows(s.cfg.Width), s.standbys[e]
	paid := s.discharge(e, false)
	s.inBackground(func() {
		if s.unlocked(nil, func() error { return c.write(e.id, standby.State(rows)) }) {
			paid()
		}
	})
}

// takeStep makes a call of a Key that may take any length of time, and reports whether it succeeded.
// Prepare, if not nil, runs just before, and with no release of the lock between.
//
// A checkpoint cannot wait for such a call. Copying the state before each would cost more than most of them
// do, so the first slow one is interrupted instead, and *slow is set. That has a standby made before
// the call is repeated, and so it is not interrupted again. The caller must release the standby.
func (w *worker) takeStep(e *Entry, slow *bool, prepare func(), call func(context.Context) error) (ok bool) {
	for e.owed != nil { // To write a bundle may end one checkpoint, and so let the next begin.
		if !w.save(e) {
			return false
		}
	}
	if e.dropped || *slow && !w.makeStandby(e) {
		return false
	}
	if prepare != nil {
		prepare()
	}
	w.step, w.stepBegun = e, time.Now()
	w.unlocked(e, func() error {
		err := call(w.ctx)
		if ok = err == nil; w.ctx.Err() != nil {
			return nil //nolint:nilerr // It was interrupted. Any other error will come again.
		}
		return err
	})
	w.step, *slow = nil, w.cfg.Checkpoints && time.Since(w.stepBegun) > slowStep
	if w.ctx.Err() != nil {
		w.ctx, w.interrupt = context.WithCancel(w.life)
	}
	return ok
}

// interruptSlowSteps cancels the steps that are keeping a checkpoint waiting.
func (s *Scheduler) interruptSlowSteps() {
	for _, w := range s.workers {
		if w.step != nil && w.step.owed != nil && s.clock.Sub(w.stepBegun) > slowStep {
			w.interrupt()
		}
	}
}

func (s *Scheduler) makeStandby(e *Entry) bool {
	var standby Standby
	if !s.unlocked(e, func() (err error) {
		standby, err = e.key.Standby(s.life)
		return err
	}) {
		return false
	}
	if s.standbys[e] = standby; e.owed != nil {
		s.saveStandby(e)
	}
	return true
}

func (s *Scheduler) releaseStandby(e *Entry) {
	if standby := s.standbys[e]; standby != nil {
		delete(s.standbys, e)
		s.unlocked(e, standby.Release)
	}
}

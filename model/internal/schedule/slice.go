package schedule

import (
	"context"
	"time"
)

const (
	timeSlice   = 20 * time.Millisecond // A key learns for about this long before the next one does.
	sliceValues = 1 << 15               // The most values that a key is given in one time slice.
	spareValues = 1 << 18               // The largest buffer that an idle key keeps for its next rows.
)

// unlocked runs a call without the lock, and reports whether it succeeded. An error fails the
// Scheduler, unless the call was for a key, e, that has been dropped and is not needed, since its stores may then be gone.
func (s *Scheduler) unlocked(e *Entry, call func() error) bool {
	s.mu.Unlock()
	err := call()
	s.mu.Lock()
	if err != nil && (e == nil || !e.dropped || e.owed != nil) {
		s.cfg.Fail(err)
	}
	return err == nil
}

// do gives a key its time slice.
func (w *worker) do(j job) {
	e, start := j.entry, time.Now()
	e.busy = true
	var assess Assessment
	if e.inStorage && (!e.dropped || e.owed != nil) {
		w.fetch(e)
	}
	switch {
	case e.dropped && e.owed == nil:
		w.free(e)
	case e.inStorage: // The Scheduler has failed.
	case j.refresh || j.assess || e.restored && !j.inBulk:
		assess = w.answer(j)
	case e.owed != nil:
		w.save(e)
	case !e.in(deferredKind) || j.inBulk:
		w.learn(e)
	}
	e.busy = false
	w.weigh(e)
	if e.restored && !e.dropped && !j.inBulk {
		w.ready.pushFront(e) // Queries are waiting for its first answer.
	} else if e.needsSlice() {
		w.ready.push(e)
	}
	if j.assess && assess != nil {
		w.runAssessment(e, assess)
		w.unassessed.finish(e, j.paid, start, time.Now())
	}
}

// needsSlice reports whether a key has work that no tick or refresh will bring round.
func (e *Entry) needsSlice() bool {
	unscheduledRows := !e.backlog.empty() && !e.in(waitingKind) && !e.in(deferredKind)
	return unscheduledRows || e.owed != nil && !e.in(owingKind) || e.dropped && !e.freed
}

// answer refreshes a key unless the job is an assessment that is at hand, and returns the assessment, or nil.
func (w *worker) answer(j job) Assessment {
	e, start := j.entry, time.Now()
	if e.in(deferredKind) {
		if w.learn(e); w.flushing && !e.backlog.empty() { // It comes back once it has caught up.
			w.stale.push(e)
			return nil
		}
	}
	if j.refresh || e.assess == nil || e.restored {
		if !w.refresh(e) {
			w.stale.push(e)
			return nil
		}
		w.stale.finish(e, j.paid && !j.assess, start, time.Now())
	}
	assess := e.assess
	if j.assess || assess == nil {
		e.leave(unassessedKind)
	} else {
		w.unassessed.push(e)
	}
	if j.assess || w.unassessed.len() > fewKeys {
		e.assess = nil
	}
	return assess
}

func (w *worker) refresh(e *Entry) bool {
	var assess Assessment
	latest := e.latest
	e.leave(staleKind)
	ok := w.takeStep(e, &e.slowRefresh, nil, func(ctx context.Context) (err error) {
		assess, err = e.key.Refresh(ctx, latest)
		return err
	})
	w.releaseStandby(e)
	if !ok {
		return false
	}
	e.assess, e.restored, e.answered = assess, false, e.backlog.learnt
	e.leave(storedKind)
	e.arrivals.publish(&e.backlog)
	if e.partly = len(e.arrivals) > 0; !e.partly {
		e.leave(behindKind)
	}
	return true
}

// runAssessment does not hold the key, so that other workers may go on with it.
func (s *Scheduler) runAssessment(e *Entry, assess Assessment) {
	e.assessing, s.assessors, s.assessmentBegun = true, s.assessors+1, time.Now()
	s.unlocked(e, assess)
	e.assessing, s.assessors = false, s.assessors-1
}

// learn has a key learn from a copy of the front of its backlog. The rows stay there until
// they have been learnt, so the backlog can overflow or be saved however long that takes.
func (w *worker) learn(e *Entry) {
	b, width := &e.backlog, w.cfg.Width
	if e.leave(deferredKind); b.empty() {
		return
	}
	if w.unpack(e); b.head.Empty() {
		if len(b.pages) > 0 {
			w.turnPage(e)
		}
		return
	}
	var taken int
	var counts Counts
	copyRows := func() { w.rows = b.head.copyFront(w.rows, w.sliceRows(), width) }
	w.takeStep(e, &e.slowLearn, copyRows, func(ctx context.Context) (err error) {
		taken, counts, err = e.key.Learn(ctx, w.rows, time.Now().Add(timeSlice))
		return err
	})
	if taken > 0 {
		b.rowTime = time.Since(w.stepBegun) / time.Duration(taken)
		w.count(e, taken, counts)
	}
	if caughtUp := taken > 0 && taken*width == len(w.rows.Values) && len(b.pages) == 0 && len(b.head.Values) < eagerValues; caughtUp && !b.empty() && !w.flushing {
		w.waiting.push(e) // The few rows that came meanwhile wait for the next tick, like any others.
	}
	w.releaseStandby(e)
	if b.empty() && (w.resident.len > fewKeys || cap(b.head.memory.Values) > spareValues) {
		b.unpacked = nil
	}
}

func (s *Scheduler) sliceRows() int { return max(sliceValues/s.cfg.Width, 1) }

// count takes rows that a key has learnt out of its backlog.
func (s *Scheduler) count(e *Entry, rows int, counts Counts) {
	before := e.backlog.bytes()
	e.backlog.advance(rows, s.cfg.Width)
	s.queuedBytes.Add(e.backlog.bytes() - before)
	s.queuedRows -= int64(rows)
	s.stale.push(e)
	if d := e.owed; d != nil { // The checkpoint began during the step, and will get the state after it.
		d.backlog.Advance(rows, s.cfg.Width)
		d.checkpoint.Counts.Add(counts)
	} else {
		s.markChanged(e)
	}
	if !e.dropped { // Otherwise Drop has counted the rows.
		s.counts.Add(counts)
	}
}

// fetch restores a key from its checkpoint.
func (s *Scheduler) fetch(e *Entry) {
	var rows Batch
	if !s.unlocked(e, func() (err error) {
		rows, err = e.key.Fetch(s.life)
		return err
	}) {
		return
	}
	if e.inStorage, e.restored = false, true; rows.Empty() {
		return
	}
	s.markBehind(e)
	if s.keys > manyKeys && e.backlog.unpacked == nil && len(rows.Values) < eagerValues {
		s.deferred.push(e)
		s.stale.push(e)
	} else {
		s.unpack(e)
		s.bulky.push(e)
	}
	before := e.backlog.bytes()
	s.prependRows(e, rows)
	s.queuedBytes.Add(e.backlog.bytes() - before)
	s.queuedRows += int64(len(rows.Values) / s.cfg.Width)
	if e.owed != nil {
		e.owed.backlog = new(concat(rows, e.owed.head()))
	}
}

// free releases all that a dropped key holds.
func (s *Scheduler) free(e *Entry) {
	if e.freed {
		return
	}
	pages := e.backlog.allPages()
	s.queuedBytes.Add(-e.backlog.bytes())
	s.queuedRows -= e.backlog.rows
	s.pile.release(&e.backlog.packed)
	e.backlog, e.arrivals, e.assess, e.inStorage, e.restored, e.freed = backlog{}, nil, nil, false, false, true
	for kind := range queueKinds {
		e.leave(kind)
	}
	for _, p := range pages {
		s.release(p)
	}
	s.unlocked(e, func() error {
		e.key.Free(s.life)
		return nil
	})
}

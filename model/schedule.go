package model

import (
	"sync"
	"time"

	"example.com/gibbs/internal/cores"
)

const (
	tick        = 10 * time.Millisecond
	pauseTicks  = 10   // Input has paused after this many ticks without a row.
	stuckTicks  = 5    // Workers are stuck after this many ticks without a new job.
	maxWorkers  = 64   // Beyond one for each core, when they are stuck on slow keys.
	eagerValues = 8192 // A queue this long is worth waking a worker before the next tick.
)

// A scheduler decides what workers do next. Workers start when there is work
// and end when there is none, so an idle Set has just one sleeping goroutine.
type scheduler struct {
	waiting    []*key // Keys with new rows, which the next tick makes ready.
	deferred   line   // Evicted keys with a few new rows, which are not worth loading until their refresh.
	ready      line   // Keys to learn, save or free, in turn.
	stored     line   // Keys that are still in Storage.
	stale      line   // Keys whose view is behind their posterior.
	unassessed line   // Keys whose report is behind their view.
	resident   line   // Keys in memory, the least recently used first.

	memory     int64
	cores      int
	workers    int
	assessors  int // Workers that are assessing.
	flushing   bool
	ticking    bool
	quietTicks int // Since the last row was queued.
	idleTicks  int // Since a worker last took a job.

	commits, committedRows int64

	progress sync.Cond     // Signalled after each job.
	alarm    chan struct{} // Restarts the ticks.
}

// enqueue appends rows to a key's queue. Like most of this file, it needs s.mu.
func (s *Set) enqueue(k *key, values []float64, from origin) {
	if k.dropped {
		s.observations.Add(from.Rows)
		return
	}
	before := k.queue.bytes()
	k.queue.values, k.queue.origins = append(k.queue.values, values...), append(k.queue.origins, from)
	k.latest = k.time
	s.account(k, k.queue.bytes()-before, from.Rows)
	s.markChanged(k)
	switch {
	case len(k.queue.values) >= eagerValues:
		s.deferred.leave(k)
		s.schedule(k)
	case before > 0: // The key is in a line already.
	case k.evicted && k.queued == k.queue.bytes():
		s.deferred.join(k)
		s.stale.join(k)
	case !k.waiting:
		k.waiting, s.waiting = true, append(s.waiting, k)
	}
}

// account notes a change in the size of a key's backlog.
func (s *Set) account(k *key, bytes, rows int64) {
	k.queued += bytes
	s.queuedBytes.Add(bytes)
	s.queuedRows.Add(rows)
}

func (s *Set) schedule(k *key) {
	if s.ready.join(k); !k.busy {
		s.hire()
	}
	s.wake()
}

// promote makes every waiting key ready.
func (s *Set) promote() {
	for _, k := range s.waiting {
		if k.waiting = false; !k.queue.empty() {
			s.schedule(k)
		}
	}
	clear(s.waiting)
	s.waiting = s.waiting[:0]
}

// recall makes every deferred key ready, to empty the queues.
func (s *Set) recall() {
	for s.deferred.len() > 0 {
		k := s.deferred.first()
		s.deferred.leave(k)
		s.schedule(k)
	}
}

// hire starts a worker, if a core is free.
func (s *Set) hire() {
	if s.workers < s.cores {
		s.startWorker()
	}
}

func (s *Set) startWorker() {
	if s.life.Err() == nil {
		s.workers++
		s.running.Go(s.work)
	}
}

func (s *Set) wake() {
	if !s.ticking {
		s.ticking = true
		s.alarm <- struct{}{}
	}
}

// settled reports whether every row has been learnt, published and assessed.
func (s *Set) settled() bool {
	return s.workers == 0 && len(s.waiting)+s.ready.len()+s.stored.len()+s.stale.len()+s.unassessed.len() == 0
}

// keepTime ticks for as long as there is work.
func (s *Set) keepTime() {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-s.life.Done():
			return
		case <-s.alarm:
			ticker.Reset(tick)
		case <-ticker.C:
			if !s.onTick() {
				ticker.Stop()
			}
		}
	}
}

func (s *Set) onTick() (more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.quietTicks++
	s.idleTicks++
	s.cores = cores.Count()
	s.promote()
	pending := s.ready.len() + s.stored.len()
	if !s.options.onDemand || s.flushing {
		pending += s.stale.len() + s.unassessed.len()
	}
	if stuck := s.idleTicks > stuckTicks && s.workers < s.cores+maxWorkers; pending > 0 && stuck {
		s.startWorker()
	} else if pending > 0 {
		s.hire()
	}
	s.ticking = pending+s.workers > 0
	return s.ticking
}

// A job is one turn of a worker with a key.
type job struct {
	key             *key
	refresh, assess bool // With neither, the turn goes to the key's rows.
	paid            bool // It is charged to a budget.
}

// nextJob picks, in order: what the budgets allow, rows, and then what is worth
// doing only because a worker is free. Its key is nil if there is nothing to do.
func (s *Set) nextJob() job {
	now, background := time.Now(), !s.options.onDemand && !s.flushing
	if background && s.stale.len() > 0 && refreshBudget.open(now) {
		if k := s.stale.take(func(k *key) bool { return !now.Before(k.refreshAt) }); k != nil {
			return job{key: k, refresh: true, paid: true}
		}
	}
	paused := s.quietTicks >= pauseTicks
	if background && s.unassessed.len() > 0 && s.assessors == 0 && monitorBudget.open(now) {
		due := func(k *key) bool { return !now.Before(k.assessAt) || paused && k.queued == 0 && !s.stale.has(k) }
		if k := s.unassessed.take(due); k != nil {
			return job{key: k, assess: true, paid: true}
		}
	}
	if k := s.ready.take(anyKey); k != nil {
		return job{key: k}
	}
	if k := s.stored.take(anyKey); k != nil {
		return job{key: k}
	}
	caughtUp := func(k *key) bool { return (k.queued == 0 || s.deferred.has(k)) && (!s.flushing || !k.assessing) }
	if s.flushing || background && paused {
		if k := s.stale.take(caughtUp); k != nil {
			return job{key: k, refresh: true, assess: s.flushing}
		}
	}
	if s.flushing {
		return job{key: s.unassessed.take(caughtUp), assess: true}
	}
	return job{}
}

// work does jobs until there are none, or until the slow keys that it was started for are done.
func (s *Set) work() {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.progress.Broadcast()
	for s.life.Err() == nil {
		j := s.nextJob()
		if j.key == nil {
			break
		}
		s.idleTicks = 0
		start := time.Now()
		s.do(j)
		s.trim()
		s.progress.Broadcast()
		if time.Since(start) > stuckTicks*tick && s.workers > s.cores {
			break
		}
	}
	s.workers--
}

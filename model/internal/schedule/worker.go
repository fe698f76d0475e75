package schedule

import (
	"context"
	"slices"
	"time"

	"example.com/gibbs/internal/cores"
)

const (
	tick         = 10 * time.Millisecond
	pauseTicks   = 10                    // Input has paused after this many ticks without a row.
	stuckAfter   = 50 * time.Millisecond // Workers are stuck if none has begun a job for this long.
	extraWorkers = 64                    // The most that start, beyond one for each core, while they are stuck.

	// Keys are refreshed in turn, which takes seconds if there are thousands. One refresh in
	// this many goes to the key with the most new rows, whose answer is likeliest to have moved.
	busiestEvery = 4

	// While a checkpoint saves bundles, one job in this many goes to other work. More would have keys pay
	// out of turn, and their states wait in memory for the rest of their bundles.
	othersEvery = 16
)

// A pool is the workers of a Scheduler.
type pool struct {
	cores     int
	held      bool
	workers   []*worker
	spare     []*worker // Ended, and kept for their buffers.
	lastBegun time.Time // When a worker last began a job.

	jobs            int
	assessors       int
	assessmentBegun time.Time
}

// A worker is a goroutine that does one job after another.
type worker struct {
	*Scheduler
	rows Batch // A copy of the rows that it is learning.

	step      *Entry // The key that it is learning or refreshing, if any,
	stepBegun time.Time
	ctx       context.Context // and the context of that call.
	interrupt context.CancelFunc
}

// A job is one time slice for one key. With neither refresh nor assess, it goes to the key's rows.
type job struct {
	entry           *Entry
	refresh, assess bool
	paid            bool // A budget is charged for it.
	inBulk          bool // It is one of many, so a restored key's first answer is left for later.
}

// Hold lets no worker start until release is called, so that none competes with the resuming of many keys.
func (s *Scheduler) Hold() (release func()) {
	hold := func(held bool) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.held = held
	}
	hold(true)
	return func() { hold(false) }
}

// hire starts a worker, if a core is free.
func (s *Scheduler) hire() {
	if len(s.workers) < s.cores {
		s.startWorker()
	}
}

func (s *Scheduler) startWorker() {
	if s.life.Err() != nil || s.held || len(s.workers) >= s.maxWorkers() {
		return
	}
	var w *worker
	if n := len(s.spare); n > 0 {
		w, s.spare = s.spare[n-1], s.spare[:n-1]
	} else {
		w = &worker{Scheduler: s}
		w.ctx, w.interrupt = context.WithCancel(s.life)
	}
	s.workers = append(s.workers, w)
	s.running.Go(w.work)
}

// work does jobs until there are none, or until the slow job for which an extra worker was started is done.
// It takes the lock itself.
func (w *worker) work() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.makeRoom(); w.life.Err() == nil; {
		start := time.Now()
		j := w.nextJob(start)
		if j.entry == nil {
			break
		}
		w.lastBegun = start
		w.do(j)
		w.makeRoom()
		w.progress.Broadcast()
		if len(w.workers) > w.cores && time.Since(start) > stuckAfter {
			break
		}
	}
	w.workers = slices.DeleteFunc(w.workers, func(other *worker) bool { return other == w })
	if len(w.spare) < w.cores {
		w.spare = append(w.spare, w)
	} else {
		w.interrupt()
	}
	w.progress.Broadcast()
}

// nextJob picks, in order: what the budgets allow, bundles, rows, stored keys, and then what is
// worth doing only because a worker is free. Its entry is nil if there is nothing to do.
func (s *Scheduler) nextJob(now time.Time) job {
	// A key that is being assessed has one worker already, and must leave the last for other keys.
	last := len(s.workers) >= s.maxWorkers()
	fair := func(e *Entry) bool { return !last || !e.assessing || e.owed != nil }
	background, paused := !s.cfg.OnDemand && !s.flushing, s.quietTicks >= pauseTicks

	if background {
		if s.busiest != nil && s.paidRefreshes%busiestEvery == 0 {
			s.busiest.favour(staleKind)
		}
		if e := s.stale.takePaid(now, func(e *Entry) bool { return fair(e) && instantOf(now) >= e.refreshing.next() }); e != nil {
			s.paidRefreshes++
			return job{entry: e, refresh: true, paid: true}
		}
	}
	if background && s.mayAssess(now) {
		due := func(e *Entry) bool {
			return !e.assessing && (instantOf(now) >= e.assessment.next() || paused && e.backlog.empty() && !e.in(staleKind))
		}
		if e := s.unassessed.takePaid(now, due); e != nil {
			return job{entry: e, assess: true, paid: true}
		}
	}
	if s.jobs++; s.jobs%othersEvery != 0 || s.ready.len == 0 && !s.crowded() {
		if e := s.owing.take(anyEntry); e != nil {
			return job{entry: e, inBulk: true}
		}
	}
	if e := s.ready.take(fair); e != nil {
		return job{entry: e}
	}
	if s.crowded() {
		if e := s.deferred.take(anyEntry); e != nil {
			return job{entry: e, inBulk: true}
		}
	}
	if e := s.stored.take(anyEntry); e != nil {
		return job{entry: e}
	}
	caughtUp := func(e *Entry) bool {
		return (e.backlog.empty() || e.in(deferredKind)) && fair(e) && (!s.flushing || !e.assessing)
	}
	if s.flushing || background && paused {
		if e := s.stale.take(caughtUp); e != nil {
			return job{entry: e, refresh: true, assess: s.flushing}
		}
	}
	if s.flushing {
		return job{entry: s.unassessed.take(caughtUp), assess: true}
	}
	return job{}
}

func (s *Scheduler) crowded() bool { return s.queuedBytes.Load() > s.crowdedAt.Load() }

// mayAssess allows one assessment at a time, and a second if that one is stuck.
func (p *pool) mayAssess(now time.Time) bool {
	return p.assessors == 0 || p.assessors == 1 && now.Sub(p.assessmentBegun) > stuckAfter
}

// pending counts the jobs that a worker will come to.
func (s *Scheduler) pending() int {
	n := s.ready.len + s.stored.len + s.owing.len
	if s.crowded() {
		n += s.deferred.len
	}
	if !s.cfg.OnDemand || s.flushing {
		n += s.stale.len() + s.unassessed.len()
	}
	return n
}

// wake has the ticks go on.
func (s *Scheduler) wake() {
	if !s.ticking {
		s.ticking, s.clock = true, time.Now()
		s.alarm <- struct{}{}
	}
}

// keepTime ticks for as long as there is work. It runs without the lock.
func (s *Scheduler) keepTime() {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for ticker.Stop(); ; {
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

// onTick takes the lock itself, and reports whether there is more to do.
func (s *Scheduler) onTick() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clock, s.cores = time.Now(), cores.Count()
	s.quietTicks++
	s.promote(&s.waiting)
	s.interruptSlowSteps()
	pending := s.pending()
	if pending > 0 && s.clock.Sub(s.lastBegun) > stuckAfter {
		s.startWorker()
	} else if pending > 0 {
		s.hire()
	}
	s.progress.Broadcast()
	s.ticking = pending+len(s.workers) > 0
	return s.ticking
}

package schedule

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"example.com/gibbs/internal/cores"
)

// Config describes a Scheduler.
type Config struct {
	Width int // Values in a row.

	// OnDemand turns off refreshes and assessments in the background, so that only Flush does them.
	OnDemand bool

	Memory       int64 // For the keys that are in memory and the workers, together.
	KeyMemory    int64 // What any key holds, in memory or not.
	WorkerMemory int64 // The most that one worker needs, with the key that it holds.

	Pages       PageStore
	Checkpoints bool   // Keep the list of changes that a checkpoint needs.
	Counts      Counts // To carry on from.
	LastPage    uint64 // To carry on from.

	// Bundle joins states into the one that is saved under their [BundleOf]. Nil has each saved alone.
	Bundle     func([]Member) []byte
	StateBytes int64 // Stands for the size of a state that has never been saved.

	// Fail is given an error that the Scheduler cannot go on from. It must cancel the Scheduler's context.
	Fail func(error)
}

// A Scheduler runs the keys of one model. It is safe for concurrent use.
//
// Workers start when there is work and end when there is none, so an idle Scheduler has one sleeping goroutine.
type Scheduler struct {
	cfg     Config
	life    context.Context
	running sync.WaitGroup
	alarm   chan struct{} // Restarts the ticks.

	queuedBytes atomic.Int64 // Of the rows in memory. It is written under mu, and read without.
	crowdedAt   atomic.Int64 // Past so many, deferred keys learn theirs.

	mu       sync.Mutex
	progress sync.Cond // Signalled after each time slice and each tick.

	waiting    queue      // Keys with new rows, which the next tick makes ready.
	deferred   queue      // Keys out of memory with a few new rows, which are not worth loading until their refresh.
	ready      queue      // Keys that need a time slice.
	stored     queue      // Resumed keys that have yet to be published.
	stale      pacedQueue // Keys that have learnt rows since their last refresh.
	unassessed pacedQueue // Keys whose last refresh has not been assessed.
	resident   queue      // Keys in memory, the least recently used first.
	behind     queue      // Keys with rows that are in no published answer.

	busiest       *Entry // The key with the most rows that are in no answer, as far as Enqueue has seen.
	paidRefreshes int

	pool
	changes
	bundling
	paging
	pile          pile
	scratch       Packed
	keys          int
	residentBytes int64

	flushing   bool
	ticking    bool
	clock      time.Time // Of the last tick.
	quietTicks int       // Since the last row was queued.

	counts                 Counts
	queuedRows             int64
	enqueues, enqueuedRows int64
}

// New starts a Scheduler, which runs until ctx ends.
func New(ctx context.Context, cfg Config) *Scheduler {
	s := &Scheduler{
		cfg: cfg, life: ctx, alarm: make(chan struct{}, 1),
		pool:     pool{cores: cores.Count()},
		changes:  changes{standbys: map[*Entry]Standby{}},
		counts:   cfg.Counts.clone(),
		paging:   paging{lastPage: cfg.LastPage},
		bundling: bundling{bundles: map[uint64]*bundle{}},
	}
	r := newRoll()
	for kind, q := range map[queueKind]*queue{
		waitingKind: &s.waiting, deferredKind: &s.deferred, readyKind: &s.ready, storedKind: &s.stored, owingKind: &s.owing,
		residentKind: &s.resident, changedKind: &s.changed, behindKind: &s.behind, bulkyKind: &s.bulky, pagedKind: &s.paged,
	} {
		r.open(q, kind)
	}
	s.stale.open(r, staleKind, refreshBudget, func(e *Entry) *pace { return &e.refreshing })
	s.unassessed.open(r, unassessedKind, assessmentBudget, func(e *Entry) *pace { return &e.assessment })
	s.crowdedAt.Store(math.MaxInt64)
	s.progress.L = &s.mu
	s.running.Go(s.keepTime)
	return s
}

// NewEntry returns the record of a new key. The id is what a checkpoint saves it under.
func NewEntry(key Key, id uint64) *Entry { return &Entry{key: key, id: id} }

// Resume has a key of an earlier checkpoint fetched in the background, before those resumed so far.
// Its savedRows and pages are from that [Checkpoint], and latest is as in a [Run].
func (s *Scheduler) Resume(e *Entry, savedRows int64, pages []Page, latest float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wake()
	s.meet(e)
	e.inStorage, e.savedRows, e.latest = true, savedRows, latest
	s.stored.pushFront(e)
	for _, p := range pages {
		s.markBehind(e)
		s.unpack(e)
		s.paged.push(e)
		e.backlog.pages = append(e.backlog.pages, &page{Page: p, saved: true, users: 1})
		e.backlog.rows += p.Rows
		s.queuedRows += p.Rows
		s.pagedBytes += p.Bytes
	}
}

// A Run is consecutive rows of one key.
type Run struct {
	Entry *Entry
	Origin
	Latest float64 // The latest time of the key's rows so far, which is passed on to [Key.Refresh].
}

// eagerValues is a backlog that is worth starting a worker for before the next tick.
const eagerValues = 8192

// Enqueue appends runs to their keys' backlogs. Their rows lie end to end in values, which is not kept.
func (s *Scheduler) Enqueue(runs []Run, values []float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wake()
	s.quietTicks = 0
	s.enqueues++
	var bytes int64
	for _, run := range runs {
		e, rows := run.Entry, values[:int(run.Rows)*s.cfg.Width]
		values, s.enqueuedRows = values[len(rows):], s.enqueuedRows+run.Rows
		if e.dropped {
			s.counts.Observations += run.Rows
			continue
		}
		if !e.met {
			s.meet(e)
		}
		first, away := e.backlog.empty(), e.evicted || e.bytes == 0 && s.keys > manyKeys
		eager := (e.backlog.rows+run.Rows)*int64(s.cfg.Width) >= eagerValues
		if eager || first && !away {
			s.unpack(e)
		}
		if !away || len(e.arrivals) == 0 {
			s.markBehind(e)
		}
		s.markChanged(e)
		bytes -= e.backlog.bytes()
		s.appendRows(&e.backlog, rows, run.Origin)
		bytes += e.backlog.bytes()
		e.latest = run.Latest
		if s.busiest == nil || e.unanswered() > s.busiest.unanswered() {
			s.busiest = e
		}
		s.queuedRows += run.Rows
		switch {
		case eager:
			s.bulky.push(e)
			e.leave(deferredKind)
			s.makeReady(e)
		case !first: // The key is in a queue already, or a worker will put it in one.
		case away:
			s.deferred.push(e)
			s.stale.push(e)
		default:
			s.waiting.push(e)
		}
	}
	s.queuedBytes.Add(bytes)
}

// markBehind notes that rows are about to join a key's backlog.
func (s *Scheduler) markBehind(e *Entry) {
	e.arrivals.add(e.backlog.learnt+e.backlog.rows, instantOf(s.clock))
	s.behind.push(e)
}

func (s *Scheduler) makeReady(e *Entry) {
	if s.ready.push(e); !e.busy {
		s.hire()
	}
	s.wake()
}

// promote makes every key of a queue ready.
func (s *Scheduler) promote(q *queue) {
	for e := range q.all() {
		if e.leave(q.kind); !e.backlog.empty() {
			s.makeReady(e)
		}
	}
}

// Drop ends a key. The rows in its backlog count as observed.
func (s *Scheduler) Drop(e *Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e.dropped = true
	s.counts.Observations += e.unfetchedRows() + e.backlog.rows
	s.markDropped(e.id)
	s.part(e)
	for _, p := range e.backlog.allPages() {
		if p.saved {
			s.markDropped(p.ID)
		}
	}
	e.leave(changedKind)
	e.leave(pagedKind)
	s.makeReady(e)
}

// Favour moves a key that someone is asking about to the front of the queues that it waits in.
func (s *Scheduler) Favour(e *Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e.favour(staleKind)
	e.favour(unassessedKind)
	if e.inStorage || e.restored {
		s.makeReady(e)
		e.favour(readyKind)
	}
}

// AwaitPublished returns once a refresh of a key has covered the rows that it has been given so far, or the key has ended.
func (s *Scheduler) AwaitPublished(ctx context.Context, e *Entry) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	given := e.backlog.learnt + e.backlog.rows + e.unfetchedRows()
	return s.await(ctx, func() bool {
		e.favour(staleKind)
		return e.answered >= given || e.dropped
	})
}

// Flush returns once every row has been learnt, and every key that changed has been refreshed
// and assessed, heedless of the budgets. No rows may be enqueued meanwhile.
func (s *Scheduler) Flush(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flushing = true
	defer func() { s.flushing = false }()
	s.promote(&s.waiting)
	for range s.cores {
		s.hire()
	}
	s.wake()
	return s.await(ctx, func() bool { return len(s.workers)+s.waiting.len+s.pending() == 0 })
}

// await waits until done holds, ctx ends or the Scheduler does.
func (s *Scheduler) await(ctx context.Context, done func() bool) error {
	wake := func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.progress.Broadcast()
	}
	defer context.AfterFunc(ctx, wake)()
	defer context.AfterFunc(s.life, wake)()
	for s.life.Err() == nil && ctx.Err() == nil && !done() {
		s.progress.Wait()
	}
	if err := context.Cause(s.life); err != nil {
		return err
	}
	return ctx.Err()
}

// Wait returns once all work has stopped, which the end of the Scheduler's context must have asked for.
// After the grace period it leaves behind any step that pays no heed to its context.
func (s *Scheduler) Wait(grace time.Duration) {
	stopped := make(chan struct{})
	s.mu.Lock() // No goroutine starts after this.
	go func() {
		s.running.Wait()
		close(stopped)
	}()
	s.mu.Unlock()
	select {
	case <-stopped:
	case <-time.After(grace):
	}
}

// Stats describes a Scheduler at one moment.
type Stats struct {
	Counts
	QueuedRows     int64
	QueuedMessages int64         // Calls of Enqueue whose rows are still queued, reckoned from their average size.
	ResidentBytes  int64         // Held by the keys that are in memory.
	Staleness      time.Duration // How long the oldest row that is in no published answer has waited.
}

// Stats returns the Scheduler's counts.
func (s *Scheduler) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats, now := Stats{Counts: s.counts.clone(), QueuedRows: s.queuedRows, ResidentBytes: s.residentBytes}, time.Now()
	stats.QueuedMessages = int64(math.Ceil(float64(s.queuedRows) * float64(s.enqueues+1) / float64(s.enqueuedRows+1)))
	for e := range s.behind.all() {
		stats.Staleness = max(stats.Staleness, time.Duration(instantOf(now)-e.arrivals[0].at))
		if !e.partly { // The rest fell behind later.
			break
		}
	}
	return stats
}

package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"example.com/gibbs/model/internal/announce"
	"example.com/gibbs/model/internal/schedule"
)

// ErrClosed is the error of a [Set] after Close.
var ErrClosed = errors.New("the model is closed")

// closeGrace is how long Close waits for work that cannot be cancelled.
const closeGrace = 2 * time.Second

// A Set holds the posteriors of a model, by key. It is safe for concurrent use.
//
// Rows pass through three stages. Admission, on the caller's goroutine, decides in
// order which rows count and for which key. The scheduler's workers have each key's
// learner learn its rows, and publish a view of it. Queries read only those views.
type Set struct {
	*plan
	options   options
	width     int // Values in a row.
	keys      *keyTable
	admission *admission
	scheduler *schedule.Scheduler
	scratch   *scratchFile
	ledger    *announce.Ledger      // Nil if nobody takes the events.
	prior     func() (*view, error) // The view of a key with no rows.

	life    context.Context // Ends with the first failure, or with Close.
	fail    context.CancelCauseFunc
	running sync.WaitGroup

	rejecting sync.Mutex // Serialises calls of options.onReject.
	ranking   sync.Mutex // Serialises updates of the standings.

	inbox inbox

	watchers   sync.Pool // Of *watcher.
	predictors sync.Pool // Of *predictor.

	read    atomic.Uint64 // The input has been taken in up to this sequence.
	waiters atomic.Int64  // Queries that wait for a later one.

	*counters

	latestClock atomic.Pointer[float64] // Of any key that has been published.
}

// New starts a model. The caller must Close it. With [WithStorage], the error matches
// [particles.ErrMismatch] if the spec has changed, [particles.ErrCorrupt] if the index is damaged,
// and [particles.ErrNewer] if a newer release wrote it.
func New(spec Spec, opts ...Option) (*Set, error) {
	p, err := newPlan(spec)
	if err != nil {
		return nil, err
	}
	s := &Set{plan: p, options: options{partition: -1}, width: p.stride()}
	for _, apply := range opts {
		apply(&s.options)
	}
	if s.options.partition >= p.Partitions {
		return nil, fmt.Errorf("%s has no partition %d", p.Name, s.options.partition)
	}
	index, err := s.openIndex()
	if err != nil {
		return nil, err
	}
	s.life, s.fail = context.WithCancelCause(context.Background())
	s.counters, s.scratch = newCounters(index), &scratchFile{dir: s.options.dir}
	s.prior = sync.OnceValues(s.viewPrior)
	s.scheduler = s.newScheduler(index)
	s.keys = s.newKeyTable(len(index.Keys))
	if log := s.options.eventLog; log != nil {
		s.ledger = announce.New(s.Name, ownEvents{log, s.keys.owns}, index.Events)
	}
	release := s.scheduler.Hold()
	s.keys.resume(index, func(k *key, stored storedKey) { s.scheduler.Resume(&k.entry, stored.Queued, stored.Pages, k.time) })
	release()
	s.admission = &admission{plan: p, keys: s.keys, queues: s.scheduler, counters: s.counters, notify: s.tellRejection, overflow: !s.options.onDemand}
	s.admission.handover = index.Handover
	if p.Compare != nil && !s.options.onDemand {
		s.running.Go(s.keepStandings)
	}
	if s.ledger != nil {
		s.startAnnouncing()
	}
	return s, nil
}

// openIndex returns the index to resume from, which is empty for a fresh start.
func (s *Set) openIndex() (storedIndex, error) {
	if s.options.index == nil {
		return storedIndex{}, nil
	}
	if s.options.storage == nil {
		return storedIndex{}, fmt.Errorf("model %s: an index needs the Storage that it was saved in", s.Name)
	}
	index, err := decodeIndex(s.options.index)
	if err != nil {
		return index, fmt.Errorf("the index of model %s: %w", s.Name, err)
	}
	return index, s.checkSettings(index.Settings)
}

func (s *Set) newScheduler(index storedIndex) *schedule.Scheduler {
	cfg := schedule.Config{
		StateBytes:   64 << 10,
		Width:        s.width,
		OnDemand:     s.options.onDemand,
		Memory:       cmp.Or(max(s.options.memory, 0), int64(s.ownShare(DefaultMemory))),
		KeyMemory:    KeyMemory,
		WorkerMemory: s.workerMemory(),
		Pages:        &pageStore{width: s.width, storage: s.options.storage, scratch: scratchStore{file: s.scratch}},
		Checkpoints:  s.options.storage != nil,
		Counts:       index.Counts,
		LastPage:     index.LastPage,
		Fail:         func(err error) { s.fail(fmt.Errorf("model %s: %w", s.Name, err)) },
	}
	if s.mayBeLight() {
		cfg.Bundle, cfg.StateBytes = encodeBundle, 512
	}
	return schedule.New(s.life, cfg)
}

func (s *Set) newKeyTable(keys int) *keyTable {
	shared := &learning{plan: s.plan, life: s.life, storage: s.options.storage, scratch: s.scratch, publish: s.publish, review: s.review, refused: s.tellRejection, takeEvents: s.takeEvents,
		noticed: s.noticed, scoresAll: s.options.onScore != nil && s.Scores,
		shelf: newShelf(s.scratch), describe: s.describe, keepsAnswers: s.options.onDemand, watchNames: sortedKeys(s.watches), quantityNames: s.quantities()}
	shared.many = func() bool { return s.keys.size.Load() > int64(shared.recent.clouds.most) }
	shared.recent.open(s.plan)
	return &keyTable{
		partition: s.options.partition, maxKeys: s.spec.MaxKeys, room: s.share(s.spec.MaxKeys), ttl: s.spec.KeyTTL, fields: len(s.Key),
		counts: make([]int, s.Partitions), byName: newDirectory(keys), partitionOf: s.PartitionOf,
		started: func(k *key) {
			k.learner = learner{learning: shared, name: k.name, id: k.id(), view: &k.view}
			k.entry = *schedule.NewEntry(&k.learner, k.id())
			k.view.of = &k.learner
		},
		ended: func(k *key) {
			s.scheduler.Drop(&k.entry)
			s.revision.Add(1)
		},
		lagging: func() bool { return s.lag.Load() > 0 },
	}
}

// ownShare returns the part of a model's limit that falls to this Set.
func (s *Set) ownShare(limit int) int {
	if s.options.partition < 0 {
		return limit
	}
	return s.share(limit)
}

// Close abandons the rows that are still queued, and returns once all work has stopped. After two
// seconds it stops waiting for an assessment, or a call of a custom loss, which then ends by itself.
func (s *Set) Close() error {
	s.fail(ErrClosed)
	s.scheduler.Wait(closeGrace)
	s.running.Wait()
	return s.scratch.close()
}

// Done is closed once the Set has failed or been closed. It fails on an error
// of a store, or a panic in a loss; it then takes no more rows, but still answers.
func (s *Set) Done() <-chan struct{} { return s.life.Done() }

// Err says why Done is closed, and is nil until then.
func (s *Set) Err() error { return context.Cause(s.life) }

// Flush learns every row given so far, and publishes and assesses each key that changed, heedless of any CPU budget.
// It waits for the events that follow, unless their log is failing. It changes no later result.
func (s *Set) Flush(ctx context.Context) error {
	if err := s.inbox.await(ctx); err != nil {
		return err
	}
	s.admission.pause()
	defer s.admission.resume()
	if err := s.scheduler.Flush(ctx); err != nil {
		return err
	}
	if s.Compare != nil && (!s.options.onDemand || s.ledger != nil) {
		s.updateStandings(ctx)
	}
	if s.ledger != nil {
		return s.flushEvents(ctx)
	}
	return nil
}

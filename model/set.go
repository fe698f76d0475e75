package model

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"example.com/gibbs/internal/cores"
	"example.com/gibbs/internal/rows"
)

// ErrClosed is the error of a [Set] after Close.
var ErrClosed = errors.New("the model is closed")

// A Set holds the posteriors of a model, by key. It is safe for concurrent use.
//
// Rows pass through three hands. Admission, on the caller's goroutine, decides
// in order which rows count and for which key. Workers learn each key's queue,
// and publish views of it. Queries read only those views.
type Set struct {
	*plan
	options options
	width   int // Values in a row.
	scratch *scratchFile
	prior   func() (*view, error) // The view of a key with no rows.

	life    context.Context // Ends with the first failure, or with Close.
	fail    context.CancelCauseFunc
	running sync.WaitGroup

	admitting sync.Mutex // Guards this group.
	messages  *Feed
	stage     stage
	lastID    uint64
	counts    []int     // Keys, by partition.
	silence   list.List // Keys that can expire, the longest silent first.

	listing sync.Mutex // Guards sorted, and keys against all but admission, which alone writes it.
	keys    map[string]*key
	sorted  []*key // Nil when out of date.

	mu sync.Mutex // Guards the scheduler and the ledger. It is taken last, and never held for long.
	scheduler
	ledger

	rejecting sync.Mutex // Serialises calls of options.onReject.
	saving    sync.Mutex // Serialises calls of a cut's save function.
	ranking   sync.Mutex // Serialises updates of the standings.

	watchers   sync.Pool // Of *watcher.
	predictors sync.Pool // Of *predictor.

	counters
}

// New starts a model. The caller must Close it. With [WithStorage], the error matches
// [particles.ErrMismatch] if the spec has changed, [particles.ErrCorrupt] if the index is damaged,
// and [particles.ErrNewer] if a newer release wrote it.
func New(spec Spec, opts ...Option) (*Set, error) {
	p, err := newPlan(spec)
	if err != nil {
		return nil, err
	}
	s := &Set{plan: p, options: options{partition: -1}, width: p.stride(), keys: map[string]*key{}, counts: make([]int, p.Partitions)}
	for _, apply := range opts {
		apply(&s.options)
	}
	if s.options.partition >= p.Partitions {
		return nil, fmt.Errorf("%s has no partition %d", p.Name, s.options.partition)
	}
	if s.options.memory <= 0 {
		s.options.memory = int64(s.ownShare(DefaultMemory))
	}
	s.scratch = &scratchFile{dir: s.options.dir}
	s.prior = sync.OnceValues(s.viewPrior)
	s.messages = s.Feed(rows.NewMessageReader(p.Fields), "")
	s.progress.L, s.alarm, s.cores, s.ticking = &s.mu, make(chan struct{}, 1), cores.Count(), true
	s.rejected = map[Reason]*atomic.Int64{}
	for _, reason := range reasons {
		s.rejected[reason] = new(atomic.Int64)
	}
	if s.options.index != nil {
		if err := s.resume(s.options.index); err != nil {
			return nil, err
		}
	}
	s.life, s.fail = context.WithCancelCause(context.Background())
	s.running.Go(s.keepTime)
	if p.Compare != nil && !s.options.onDemand {
		s.running.Go(s.keepStandings)
	}
	return s, nil
}

// ownShare returns the part of a model's limit that falls to this Set.
func (s *Set) ownShare(limit int) int {
	if s.options.partition < 0 {
		return limit
	}
	return s.share(limit)
}

// Close abandons the rows that are still queued, and returns once all work has stopped.
func (s *Set) Close() error {
	s.mu.Lock() // No worker starts after this.
	s.fail(ErrClosed)
	s.mu.Unlock()
	s.running.Wait()
	return s.scratch.close()
}

// Done is closed once the Set has failed or been closed. It fails on an error
// of a store, or a panic in a loss; it then takes no more rows, but still answers.
func (s *Set) Done() <-chan struct{} { return s.life.Done() }

// Err says why Done is closed, and is nil until then.
func (s *Set) Err() error { return context.Cause(s.life) }

// Flush learns every row given so far, and publishes and assesses each key that
// changed, heedless of any CPU budget. It changes no later result.
func (s *Set) Flush(ctx context.Context) error {
	s.admitting.Lock()
	defer s.admitting.Unlock()
	s.commit()
	if err := s.drain(ctx); err != nil {
		return err
	}
	if s.Compare != nil && !s.options.onDemand {
		s.updateStandings(ctx)
	}
	return nil
}

func (s *Set) drain(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flushing = true
	defer func() { s.flushing = false }()
	s.promote()
	for range s.cores {
		s.hire()
	}
	s.wake()
	return s.await(ctx, s.settled)
}

// await waits, with s.mu held, until done holds, ctx ends or the Set fails.
func (s *Set) await(ctx context.Context, done func() bool) error {
	wake := func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.progress.Broadcast()
	}
	defer context.AfterFunc(ctx, wake)()
	defer context.AfterFunc(s.life, wake)()
	for s.Err() == nil && ctx.Err() == nil && !done() {
		s.progress.Wait()
	}
	if err := s.Err(); err != nil {
		return err
	}
	return ctx.Err()
}

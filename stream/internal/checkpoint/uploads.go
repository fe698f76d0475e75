package checkpoint

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"example.com/gibbs/stream/internal/jet"
)

// uploadMemory bounds the segments of one slot that are on their way. It is twice the largest window, so as to keep that full.
const uploadMemory = 2 * jet.MaxWindow

// uploads are the segments that are being written while their keys go on learning.
type uploads struct {
	memory *semaphore.Weighted

	mu      sync.Mutex
	pending uploadList // Under way, or failed.
}

type upload struct {
	Part
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

type uploadList []*upload

func newUploads() *uploads { return &uploads{memory: semaphore.NewWeighted(uploadMemory)} }

// start has write called with a copy of data, in the background. It waits only if too
// much is on its way already. The upload outlasts ctx, until it is dropped.
func (s *uploads) start(ctx context.Context, p Part, data []byte, write func(context.Context, []byte) error) error {
	if err := s.ofPart(p).wait(ctx); err != nil {
		return err
	}
	weight := int64(min(len(data), uploadMemory))
	if err := s.memory.Acquire(ctx, weight); err != nil {
		return err
	}
	u, data := &upload{Part: p, done: make(chan struct{})}, slices.Clone(data)
	ctx, u.cancel = context.WithCancel(context.WithoutCancel(ctx))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending = append(s.pending, u)
	go func() {
		defer s.memory.Release(weight)
		defer close(u.done)
		defer u.cancel()
		if u.err = write(ctx, data); u.err == nil {
			s.drop(func(other *upload) bool { return other == u })
		}
	}()
	return nil
}

// drop cancels and forgets the uploads that match.
func (s *uploads) drop(match func(*upload) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, u := range s.pending {
		if match(u) {
			u.cancel()
		}
	}
	s.pending = slices.DeleteFunc(s.pending, match)
}

func (s *uploads) ofKey(id uint64) uploadList {
	return s.matching(func(u *upload) bool { return u.ID == id })
}

func (s *uploads) ofPart(p Part) uploadList {
	return s.matching(func(u *upload) bool { return u.Part == p })
}

func (s *uploads) matching(match func(*upload) bool) (found uploadList) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, u := range s.pending {
		if match(u) {
			found = append(found, u)
		}
	}
	return found
}

// wait returns nil once all are stored.
func (l uploadList) wait(ctx context.Context) error {
	for _, u := range l {
		select {
		case <-u.done:
			if u.err != nil {
				return u.err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

package checkpoint

import (
	"context"
	"sync/atomic"

	"example.com/gibbs/stream/internal/input"
)

// A Draft is a checkpoint whose states are being written.
type Draft struct {
	store   *Store
	states  *outbox
	passed  map[uint64][]int64
	written atomic.Int64
}

// Begin starts a checkpoint. Call it before the model's cut, and Close the draft.
func (s *Store) Begin(ctx context.Context) *Draft {
	return &Draft{store: s, states: newOutbox(ctx, s.cache.dir), passed: s.passed()}
}

// Save has a key's state written once its history is. It does not wait for the link.
func (d *Draft) Save(id uint64, state []byte) error {
	segments := d.store.uploads.ofKey(id)
	return d.states.post(state, func(ctx context.Context, state []byte) error {
		if err := segments.wait(ctx); err != nil {
			return err
		}
		defer d.written.Add(1)
		return d.store.save(ctx, id, state, d.passed[id])
	})
}

// Written counts the states that have been written so far.
func (d *Draft) Written() int64 { return d.written.Load() }

// Close gives up whatever is not yet written.
func (d *Draft) Close() { d.states.close() }

// Commit writes the manifest once the states are written, and makes it the current checkpoint.
// With keepSpare the one that was current becomes the spare. Otherwise nothing of it is kept.
func (d *Draft) Commit(ctx context.Context, at input.Position, index []byte, dropped []uint64, keepSpare bool) error {
	if err := d.states.wait(); err != nil {
		return err
	}
	s := d.store
	m := s.nextManifest(index, dropped)
	data, err := m.Encode()
	if err != nil {
		return err
	}
	ref, err := s.blobs.Write(ctx, data)
	if err != nil {
		return err
	}
	next, named := &Commit{Position: at, Manifest: ref}, s.adopt(ref, m)
	if keepSpare {
		return s.swapIn(ctx, next, named, true)
	}
	if err := s.holder.Swap(ctx, func(h *Head) { h.Current, h.Previous, h.Scrubbing = next, next, true }); err != nil {
		return err
	}
	s.current, s.previous = named, named
	return nil
}

// Advance moves the current checkpoint past messages that changed nothing.
// With rotate, the spare gives way to what was current.
func (s *Store) Advance(ctx context.Context, to input.Position, rotate bool) error {
	next := *s.holder.Head().Current
	next.Position = to
	return s.swapIn(ctx, &next, s.current, rotate)
}

func (s *Store) swapIn(ctx context.Context, next *Commit, named map[BlobRef]bool, rotate bool) error {
	before := s.holder.Head()
	previous := before.Previous
	if rotate {
		previous = before.Current
	}
	if err := s.holder.Swap(ctx, func(h *Head) { h.Current, h.Previous = next, previous }); err != nil {
		return err
	}
	if rotate {
		s.previous = s.current
	}
	s.current = named
	return nil
}

package stream

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/stream/internal/checkpoint"
	"example.com/gibbs/stream/internal/fault"
	"example.com/gibbs/stream/internal/input"
)

// cacheBytes bounds the history that one model keeps in local files.
const cacheBytes = 2 << 30

// restore returns the newest state that is sound, as its store, the model's index and
// its position: a checkpoint, or else an empty state at the origin if the input is all still there.
func (t *tenure) restore(ctx context.Context, m *runningModel, dir string) (*checkpoint.Store, []byte, input.Position, error) {
	var state jetstream.Stream
	err := t.faults.Retry(ctx, "opening the store", func(ctx context.Context) (err error) {
		_, state, err = t.service.ensureStores(ctx)
		return err
	})
	if err != nil {
		return nil, nil, input.Position{}, err
	}
	stored := checkpoint.NewBlobs(t.service.js, state, t.slot, t.service.windows, t.faults)
	store := checkpoint.NewStore(stored, t, dir, cacheBytes/int64(m.description.Partitions))
	resumed, err := store.Resume(ctx)
	if err != nil {
		return nil, nil, input.Position{}, err
	} else if resumed.Commit != nil {
		return store, resumed.Index, resumed.Commit.Position, nil
	}
	if m.stage == building && m.generation.Refit {
		index, at, err := t.refit(ctx, m, store)
		return store, index, at, err
	}
	origin, err := t.origin(ctx, m, stored, resumed.Damage)
	if err == nil {
		err = t.Swap(ctx, func(h *checkpoint.Head) { h.Origin, h.Current, h.Previous = &origin, nil, nil })
	}
	return store, nil, origin, err
}

// origin returns where a slot with no sound checkpoint begins. If damage is why it has
// none, that must give back every row.
func (t *tenure) origin(ctx context.Context, m *runningModel, stored *checkpoint.Blobs, damage error) (input.Position, error) {
	h := t.lease.Head()
	if damage == nil && h.Origin != nil {
		return *h.Origin, nil
	}
	if m.stage == building && m.generation.Start != nil {
		return m.generation.Start[m.input(t.slot.Partition)], nil
	}
	if h.Origin == nil && !h.Reset && m.stage == serving {
		if orphans, err := t.hasOrphans(ctx, stored); err != nil {
			return input.Position{}, err
		} else if orphans {
			damage = fmt.Errorf("the bucket %s is %w: the store holds checkpoints, but their head is missing", checkpoint.HeadBucket, checkpoint.ErrDamaged)
		}
	}
	var first input.Position
	var whole bool
	err := t.faults.Retry(ctx, "opening the input", func(ctx context.Context) error {
		stream, err := m.source(t.slot.Partition).Find(ctx, "")
		if err != nil {
			return err
		}
		if first = input.Start(stream.CachedInfo()); damage == nil {
			first = input.FreshStart(stream.CachedInfo())
		} else if h.Origin != nil && h.Origin.Created == first.Created {
			first.Backlog, first.Holes = h.Origin.Backlog, h.Origin.Holes
		}
		whole = first.Sequence == 0 || h.Origin != nil && first.Sequence <= h.Origin.Sequence
		if h.Current != nil {
			_, gap, err := input.Locate(ctx, t.service.js, stream, h.Current.Position)
			whole = whole && gap == nil && h.Current.Position.After == 0
			return err
		}
		return nil
	})
	switch {
	case err != nil || damage == nil:
		return first, err
	case !whole:
		return first, beyondRepair(t.slot.Model, fmt.Errorf("%w, and the input no longer holds all the rows", damage))
	}
	t.faults.Report(fault.Checkpoint, "no checkpoint is sound: replaying the whole input", damage)
	return first, nil
}

// hasOrphans reports whether the store holds blobs that a slot with no head should have known of.
func (t *tenure) hasOrphans(ctx context.Context, stored *checkpoint.Blobs) (found bool, err error) {
	own, err := stored.List(ctx)
	if err != nil || len(own) > 0 || t.slot.Generation > 0 {
		return len(own) > 0, err
	}
	if d := t.service.deployed()[t.slot.Model]; d != nil && d.next != nil {
		return false, nil
	}
	err = t.faults.Retry(ctx, "listing the store", func(ctx context.Context) (err error) {
		found, err = checkpoint.HasLaterGenerations(ctx, t.service.js, t.slot.Model)
		return err
	})
	return found, err
}

func beyondRepair(model string, damage error) error {
	return fmt.Errorf(`%w; "updater reset %s" starts again from the input that NATS holds`, damage, model)
}

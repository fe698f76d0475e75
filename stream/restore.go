package stream

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/nats-io/nats.go/jetstream"
)

// restore returns the newest state that is sound, as its storage, the model's index and
// its position: the current checkpoint, else the previous one, else an empty state at the
// origin if the input is all still there.
func (t *tenure) restore(ctx context.Context, dir string) (*storage, []byte, position, error) {
	var state jetstream.Stream
	err := t.trouble.retry(ctx, "opening the store", func(ctx context.Context) (err error) {
		_, state, err = t.service.ensureStores(ctx)
		return err
	})
	if err != nil {
		return nil, nil, position{}, err
	}
	store := newStorage(newBlobs(t.service.js, state, t.slot, t.service.windows, t.trouble), &cache{dir: dir})
	store.blobs.renew = t.renew
	store.cache.room.Store(cacheBytes / int64(t.model.description.Partitions))

	h := t.lease.head()
	var damage error
	for _, c := range []*checkpoint{h.Current, h.Previous} {
		if c == nil {
			continue
		}
		m, err := store.blobs.verified(ctx, c.Manifest, store.keepIfFar)
		if errors.Is(err, errDamaged) {
			damage = fmt.Errorf("the checkpoint at message %d is %w", c.Position.Sequence, err)
			continue
		} else if err != nil {
			return nil, nil, position{}, err
		}
		store.live, store.current = maps.Clone(m.parts), store.adopt(c.Manifest, m)
		if damage != nil {
			t.trouble.report(faultCheckpoint, "falling back on the previous checkpoint", damage)
			err = t.swap(ctx, func(h *head) { h.Current, h.Previous = c, nil })
		} else if h.Previous != nil {
			err = t.keepPrevious(ctx, store, h.Previous)
		}
		return store, m.index, c.Position, err
	}

	origin, err := t.origin(ctx, store, damage)
	if err == nil {
		err = t.swap(ctx, func(h *head) { h.Origin, h.Current, h.Previous = &origin, nil, nil })
	}
	return store, nil, origin, err
}

func (t *tenure) keepPrevious(ctx context.Context, store *storage, previous *checkpoint) error {
	m, err := store.blobs.manifest(ctx, previous.Manifest)
	if errors.Is(err, errDamaged) {
		t.trouble.report(faultCheckpoint, "dropping the previous checkpoint", err)
		return t.swap(ctx, func(h *head) { h.Previous = nil })
	} else if err == nil {
		store.previous = store.adopt(previous.Manifest, m)
	}
	return err
}

// origin returns where a slot with no sound checkpoint begins. If damage is why it has
// none, that must give back every row.
func (t *tenure) origin(ctx context.Context, store *storage, damage error) (position, error) {
	h := t.lease.head()
	if damage == nil && h.Origin != nil {
		return *h.Origin, nil
	}
	if h.Origin == nil && !h.Reset {
		if orphans, err := store.blobs.list(ctx); err != nil {
			return position{}, err
		} else if len(orphans) > 0 {
			damage = fmt.Errorf("the bucket %s is %w: the store holds checkpoints, but their head is missing", headBucket, errDamaged)
		}
	}
	var first position
	var whole bool
	err := t.trouble.retry(ctx, "opening the input", func(ctx context.Context) error {
		stream, err := t.service.findInput(ctx, t.model, "")
		if err != nil {
			return err
		}
		if first = start(stream.CachedInfo()); damage == nil {
			first = freshStart(stream.CachedInfo())
		} else if h.Origin != nil && h.Origin.Created == first.Created {
			first.Backlog, first.Holes = h.Origin.Backlog, h.Origin.Holes
		}
		whole = first.Sequence == 0 || h.Origin != nil && first.Sequence <= h.Origin.Sequence
		if h.Current != nil {
			_, gap, err := locate(ctx, t.service.js, stream, h.Current.Position)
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
	t.trouble.report(faultCheckpoint, "no checkpoint is sound: replaying the whole input", damage)
	return first, nil
}

func beyondRepair(model string, damage error) error {
	return fmt.Errorf(`%w; "updater reset %s" starts again from the input that NATS holds`, damage, model)
}

package checkpoint

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

// ClearOldGenerations deletes the slots that the model's lineage no longer names, but for those that are in use.
// It reports whether none is left.
//
// A generation is in the lineage before it stores anything. So whatever was stored before the lineage
// is read, and is not of a generation in it, is of one that has ended.
func ClearOldGenerations(ctx context.Context, js jetstream.JetStream, heads jetstream.KeyValue, model string, inUse func(Slot) bool) (done bool, err error) {
	state, err := js.Stream(ctx, StateStream)
	if err != nil {
		return false, err
	}
	stored, err := ListHeads(ctx, js, heads, model)
	if err != nil {
		return false, err
	}
	lineage, err := ReadLineage(ctx, js, model)
	if err != nil || lineage.Serving == nil {
		return false, err
	}
	done = true
	for _, s := range stored {
		switch {
		case lineage.Has(s.Slot.Generation) || s.Head.Retired:
		case inUse(s.Slot):
			done = false
		default:
			if err := retire(ctx, heads, state, s); err != nil {
				return false, err
			}
		}
	}
	return done, nil
}

// retire deletes a slot's blobs, and then its head, by which they are found.
func retire(ctx context.Context, heads jetstream.KeyValue, state jetstream.Stream, s StoredHead) error {
	if err := purgeBlobs(ctx, state, s.Slot.String()); err != nil {
		return err
	}
	if s.Slot.Generation > 0 {
		return heads.Delete(ctx, s.Slot.String(), jetstream.LastRevision(s.Revision))
	}
	value, err := Head{Retired: true}.Encode()
	if err == nil {
		_, err = heads.Update(ctx, s.Slot.String(), value, s.Revision)
	}
	return err
}

// purgeBlobs deletes what was stored under a model or a slot when the state stream was last looked at.
func purgeBlobs(ctx context.Context, state jetstream.Stream, under string) error {
	seen := state.CachedInfo().State
	if seen.Msgs == 0 {
		return nil
	}
	return state.Purge(ctx, jetstream.WithPurgeSubject(StatePrefix+under+".>"), jetstream.WithPurgeSequence(seen.LastSeq+1))
}

// Reset deletes all of a model's generations, and reports whether it had any. The spans that were forgotten stay so.
func Reset(ctx context.Context, js jetstream.JetStream, heads jetstream.KeyValue, model string) (found bool, err error) {
	// Looked at first, so that the purge spares what a new owner writes.
	state, err := js.Stream(ctx, StateStream)
	if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return false, err
	}
	keys, err := HeadKeys(ctx, js, model+".>")
	if err != nil || len(keys) == 0 {
		return false, err
	}
	for _, key := range keys {
		if key != lineageKey(model) {
			if err := heads.Delete(ctx, key); err != nil {
				return true, err
			}
		}
	}
	if state != nil {
		if err := purgeBlobs(ctx, state, model); err != nil {
			return true, err
		}
	}
	for {
		old, err := ReadLineage(ctx, js, model)
		if err != nil && !IsUnreadable(err) {
			return true, err
		}
		fresh := Lineage{Forgotten: old.Forgotten, Base: old.Base, Revision: old.Revision}
		if err := fresh.Write(ctx, heads, model); !IsConflict(err) {
			return true, err
		} else if old.Revision == 0 { // The server hides a record that fails its own checksum.
			return true, heads.Delete(ctx, lineageKey(model))
		}
	}
}

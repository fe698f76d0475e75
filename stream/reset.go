package stream

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/stream/internal/checkpoint"
	"example.com/gibbs/stream/internal/input"
)

// ErrNoState means that nothing is stored for a model.
var ErrNoState = errors.New("nothing is stored for it")

// Reset deletes the checkpoints and history of a model, directly in the store, and leaves its
// input alone. The model then starts again from the input that NATS still holds: at once, in
// processes that are running it.
func Reset(ctx context.Context, js jetstream.JetStream, model string) error {
	if err := reset(ctx, js, model); err != nil {
		return fmt.Errorf("model %s: %w", model, err)
	}
	return nil
}

func reset(ctx context.Context, js jetstream.JetStream, model string) error {
	if !input.IsName(model) {
		return ErrNoState
	}
	heads, err := js.KeyValue(ctx, checkpoint.HeadBucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		return ErrNoState
	} else if err != nil {
		return err
	}
	// Looked at first, so that the purge spares what a new owner writes.
	state, err := js.Stream(ctx, checkpoint.StateStream)
	if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	keys, err := checkpoint.HeadKeys(ctx, js, model+".*")
	if err != nil {
		return err
	}
	if len(keys) == 0 {
		return ErrNoState
	}
	for _, key := range keys {
		if err := heads.Delete(ctx, key); err != nil {
			return err
		}
	}
	if state == nil || state.CachedInfo().State.Msgs == 0 {
		return nil
	}
	return state.Purge(ctx, jetstream.WithPurgeSubject(checkpoint.StatePrefix+model+".>"), jetstream.WithPurgeSequence(state.CachedInfo().State.LastSeq+1))
}

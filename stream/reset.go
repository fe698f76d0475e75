package stream

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/stream/internal/checkpoint"
)

// ErrNoState means that nothing is stored for a model.
var ErrNoState = errors.New("nothing is stored for it")

// Reset deletes the checkpoints and history of a model, directly in the store, and leaves its
// input alone. The model then starts again from the input that NATS still holds: at once, in
// processes that are running it.
func Reset(ctx context.Context, js jetstream.JetStream, name string) error {
	s, err := look(ctx, js, name)
	if err == nil {
		var found bool
		if found, err = checkpoint.Reset(ctx, js, s.heads, name); err == nil && !found {
			err = ErrNoState
		}
	}
	return aboutModel(name, err)
}

// aboutModel names the model in an error, if there is one.
func aboutModel(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("model %s: %w", name, err)
}

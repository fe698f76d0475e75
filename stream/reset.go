package stream

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/model"
	"example.com/gibbs/stream/internal/checkpoint"
	"example.com/gibbs/stream/internal/input"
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
	if err != nil {
		return fmt.Errorf("model %s: %w", name, err)
	}
	return nil
}

// look returns a Service that only looks at what is stored for a model.
func look(ctx context.Context, js jetstream.JetStream, name string) (*Service, error) {
	if !input.IsName(name) {
		return nil, ErrNoState
	}
	s, err := New(js, Config{})
	if err != nil {
		return nil, err
	}
	return s, s.openHeads(ctx)
}

// storedModel returns the serving generation of a model, from its stored settings alone, and its lineage.
func (s *Service) storedModel(ctx context.Context, name string) (*runningModel, checkpoint.Lineage, error) {
	// Any valid spec will do, as the stored settings replace its own.
	w := &wish{spec: model.Spec{Name: name, Loss: "bernoulli", Target: "y", Priors: map[string]string{"p": "beta(1, 1)"}}}
	lineage, err := s.readLineage(ctx, w)
	if err != nil {
		return nil, lineage, err
	} else if lineage.Serving.Settings == nil {
		return nil, lineage, ErrNoState
	}
	m, err := s.newModel(w, *lineage.Serving, lineage.Forgotten)
	if errors.Is(err, ErrConfigChanged) {
		err = errors.New("its stored settings are of Go code, or of a newer release")
	}
	return m, lineage, err
}

// CountLoss says how many of a model's rows [Reset] would lose, as of its last checkpoints.
func CountLoss(ctx context.Context, js jetstream.JetStream, name string) (Loss, error) {
	s, err := look(ctx, js, name)
	if err != nil {
		return Loss{}, err
	}
	m, _, err := s.storedModel(ctx, name)
	if err != nil {
		return Loss{}, err
	}
	all, err := s.readStored(ctx, m.slots())
	if err != nil {
		return Loss{}, err
	}
	return countLoss(ctx, m, all)
}

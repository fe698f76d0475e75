package stream

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/model"
	"example.com/gibbs/stream/internal/checkpoint"
	"example.com/gibbs/stream/internal/input"
	"example.com/gibbs/stream/internal/jet"
)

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

// anySpec is for a model whose stored settings are to replace those of its spec.
func anySpec(name string) model.Spec {
	return model.Spec{Name: name, Loss: "bernoulli", Target: "y", Priors: map[string]string{"p": "beta(1, 1)"}}
}

// storedModel returns the serving generation of a model, from its stored settings alone, and its lineage.
func (s *Service) storedModel(ctx context.Context, name string) (*runningModel, checkpoint.Lineage, error) {
	w := &wish{spec: anySpec(name)}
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

// openHeads is for a Service that only looks, and is never run.
func (s *Service) openHeads(ctx context.Context) (err error) {
	s.heads, err = s.js.KeyValue(ctx, checkpoint.HeadBucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		s.heads = nil
		return ErrNoState
	} else if jet.LacksJetStream(err) {
		return noJetStream(s.js.Options().Domain)
	}
	return err
}

// lookAtInput returns the present state of a model's input stream, or nil if that has yet to be created.
func lookAtInput(ctx context.Context, source input.Source, last string) (*jetstream.StreamInfo, error) {
	source.ReadOnly = true
	stream, err := source.Find(ctx, last)
	if errors.Is(err, input.ErrNotYet) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return stream.CachedInfo(), nil
}

// readLineage returns a model's lineage or, if it has none, the one that it would be given.
func (s *Service) readLineage(ctx context.Context, w *wish) (checkpoint.Lineage, error) {
	lineage, err := checkpoint.ReadLineage(ctx, s.js, w.spec.Name)
	if err == nil && lineage.Serving == nil {
		var first checkpoint.Generation
		first, _, err = s.firstGeneration(ctx, w)
		first.Spans, lineage.Serving = len(lineage.Forgotten), &first
	}
	return lineage, err
}

// firstGeneration describes what is stored for a model with no lineage: by the settings in its checkpoints, or else by
// the wish. It also returns the heads that are of another number of partitions, and have read nothing.
func (s *Service) firstGeneration(ctx context.Context, w *wish) (first checkpoint.Generation, idle []checkpoint.StoredHead, err error) {
	first = w.firstGeneration()
	heads, err := checkpoint.ListHeads(ctx, s.js, s.heads, w.spec.Name)
	if err != nil {
		return first, nil, err
	}
	for _, h := range heads {
		if h.Slot.Generation > 0 || h.Head.Retired || h.Err != nil {
			continue
		}
		if h.Head.Current == nil && h.Head.Partitions != first.Partitions {
			idle = append(idle, h)
		}
		_, summary, err := s.openCheckpoint(ctx, h.Slot, h.Head)
		if err == nil && summary.Settings != nil {
			return checkpoint.Generation{Settings: summary.Settings, Partitions: h.Head.Partitions}, nil, nil
		} else if err != nil && !isUnreadable(err) { // What is unreadable is left to the slot's owner, which may recover from it.
			return first, nil, err
		}
	}
	return first, idle, nil
}

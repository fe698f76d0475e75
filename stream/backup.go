package stream

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/stream/internal/checkpoint"
)

// A Copy describes one model in a backup.
type Copy struct {
	Model string
	Until time.Time // When the last message that it covers was stored. Zero if it has read none.

	// Uncovered counts the messages that were in its input before [Backup] began, and that it lacks,
	// as no service was committing them. With several partitions, it is the most for any.
	Uncovered int64
	// Skipped says that [Restore] has left the model alone, as the store already has state for it.
	Skipped bool
}

func copyOf(name string, heads []checkpoint.Head) Copy {
	c := Copy{Model: name}
	for _, h := range heads {
		if at := h.Reached(); at != nil && at.Time != 0 && time.Unix(0, at.Time).After(c.Until) {
			c.Until = time.Unix(0, at.Time)
		}
	}
	return c
}

// Backup writes all that every model has learnt: its settings, checkpoints and history, but not its input or events.
// The service may be running, and is not held up. Backup then waits for checkpoints that cover every row acknowledged so far.
func Backup(ctx context.Context, js jetstream.JetStream, to io.Writer) (copies []Copy, err error) {
	s, err := New(js, Config{})
	if err == nil {
		err = s.openHeads(ctx)
	}
	if errors.Is(err, ErrNoState) {
		return nil, errNoModels
	} else if err != nil {
		return nil, err
	}
	names, err := checkpoint.Models(ctx, js)
	if err != nil {
		return nil, err
	}
	inputs, err := listStreams(ctx, js)
	if err != nil {
		return nil, err
	}
	backup, err := checkpoint.NewBackup(ctx, js, to)
	if err != nil {
		return nil, err
	}
	defer backup.Stop(ctx)
	for _, name := range names {
		c, err := s.backUp(ctx, backup, name, inputs)
		for errors.Is(err, checkpoint.ErrReplaced) {
			c, err = s.backUp(ctx, backup, name, inputs)
		}
		if err == nil {
			copies = append(copies, c)
		} else if !errors.Is(err, ErrNoState) {
			return nil, aboutModel(name, err)
		}
	}
	if copies == nil {
		return nil, errNoModels
	}
	return copies, backup.Finish()
}

var errNoModels = errors.New("the store holds no model")

func (s *Service) backUp(ctx context.Context, backup *checkpoint.Backup, name string, inputs map[string]*jetstream.StreamInfo) (Copy, error) {
	lineage, err := s.readLineage(ctx, &wish{spec: anySpec(name)})
	if err != nil {
		return Copy{}, err
	} else if lineage.Serving.Settings == nil {
		return Copy{}, ErrNoState
	}
	uncovered, err := s.awaitCheckpoints(ctx, lineage.Serving.Slots(name), inputs)
	if err != nil {
		return Copy{}, err
	}
	heads, err := backup.Add(ctx, name, lineage)
	c := copyOf(name, heads)
	c.Uncovered = uncovered
	return c, err
}

// Restore puts a backup's models in a store, but for those that already have state there. Of cfg it uses Replicas and StateBytes.
// A model reads on from where it was if its input stream is the same one, and otherwise from the start of the new.
func Restore(ctx context.Context, js jetstream.JetStream, cfg Config, from io.ReaderAt, size int64) (copies []Copy, err error) {
	archives, err := checkpoint.OpenBackup(from, size)
	if err != nil {
		return nil, err
	}
	s, err := New(js, cfg)
	if err != nil {
		return nil, err
	}
	if _, err := s.prepareStores(ctx); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(archives)) {
		c := copyOf(name, slices.Collect(maps.Values(archives[name].Heads)))
		present, err := checkpoint.ListHeads(ctx, js, s.heads, name)
		if c.Skipped = len(present) > 0; err == nil && !c.Skipped {
			err = archives[name].Restore(ctx, js, s.heads, name, patiently)
		}
		if err != nil {
			return copies, aboutModel(name, err)
		}
		copies = append(copies, c)
	}
	return copies, nil
}

package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/stream/internal/checkpoint"
	"example.com/gibbs/stream/internal/input"
	"example.com/gibbs/stream/internal/jet"
)

// A Forgetting is the removal of a key, or of the rows that were stored in a span of time, from a model.
type Forgetting struct {
	Model string

	Key      *string   // Nil for a span.
	From, To time.Time // By the NATS server's clock. From is in the span, and To is not.
}

// Forgotten says what a [Forgetting] has left behind.
type Forgotten struct {
	Stream    string    // The model's input, which is not changed. For a span in several streams, the first.
	HeldSince time.Time // When the oldest message that it holds was stored. The rows from then on are still in it.
}

// Forget removes rows from a model's answers, checkpoints and history, and returns once they are gone from the store.
// That takes a running service. If ctx ends first, the removal is still made when one next runs the model.
//
// A key is forgotten by a message in the model's input, so that any replay agrees, and later rows of the key start it afresh.
// A span is forgotten by reading the input again without it, while the old answer is served. That is refused unless the input is whole.
func Forget(ctx context.Context, js jetstream.JetStream, f Forgetting) (left Forgotten, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("model %s: %w", f.Model, err)
		}
	}()
	s, err := look(ctx, js, f.Model)
	if err != nil {
		return left, err
	}
	m, lineage, err := s.storedModel(ctx, f.Model)
	if err != nil {
		return left, err
	}
	source := m.sources[0]
	if f.Key != nil {
		source = m.source(m.description.PartitionOf(*f.Key))
	}
	info, err := lookAtInput(ctx, source, s.lastInput(ctx, f.Model))
	if err != nil || info == nil {
		return left, cmp.Or(err, input.ErrNotYet)
	}
	if left.Stream = info.Config.Name; info.State.Msgs > 0 {
		left.HeldSince = info.State.FirstTime
	}
	if f.Key != nil {
		return left, s.forgetKey(ctx, m, *f.Key, info)
	}
	return left, s.forgetSpan(ctx, m, lineage, input.Span{From: f.From, To: f.To}, info)
}

func (s *Service) forgetKey(ctx context.Context, m *runningModel, key string, info *jetstream.StreamInfo) error {
	name := m.spec.Name
	subject, err := SubjectOf(m.description, key)
	if err != nil {
		return err
	}
	if to, err := findTarget(ctx, s.js, subject); err != nil {
		return err
	} else if to.Stream != info.Config.Name || to.NoAck {
		return fmt.Errorf("a key is forgotten by a message on %s, and stream %s acknowledges none there; set key_ttl, or reset the model", subject, info.Config.Name)
	}
	ack, err := s.js.PublishMsg(ctx, input.ForgetMessage(subject, name, key))
	if err != nil {
		return err
	}
	return s.await(ctx, name, func(lineage checkpoint.Lineage, heads []checkpoint.StoredHead) (bool, error) {
		m, err := s.newModel(&wish{spec: m.spec}, *lineage.Serving, nil)
		if err != nil || lineage.Next != nil {
			return false, err
		}
		at := m.slot(m.description.PartitionOf(key))
		i := slices.IndexFunc(heads, func(h checkpoint.StoredHead) bool { return h.Slot == at })
		if i < 0 {
			return false, nil
		}
		h := heads[i].Head
		return h.Current != nil && h.Current.Position.Sequence >= ack.Sequence && !h.Scrubbing, nil
	})
}

func (s *Service) forgetSpan(ctx context.Context, m *runningModel, lineage checkpoint.Lineage, span input.Span, info *jetstream.StreamInfo) error {
	switch now := cmp.Or(info.TimeStamp, time.Now()); {
	case !span.From.Before(span.To):
		return errors.New("the span is empty")
	case span.To.After(now):
		return fmt.Errorf("the span must end in the past, and the NATS server's time is %s", now.UTC().Format(time.RFC3339))
	case lineage.Next != nil:
		return errors.New("another change is under way; try again when it is complete")
	}
	all, err := s.readStored(ctx, m.slots())
	if err != nil {
		return err
	}
	start, err := all.replayStart(ctx, m)
	if err != nil {
		return err
	} else if start == nil {
		loss, err := countLoss(ctx, m, all)
		if err != nil {
			return err
		}
		return fmt.Errorf("a span is forgotten by reading the input again, and NATS no longer holds it all: that would lose %s", loss)
	}
	next := *lineage.Serving
	lineage.Forgotten = append(lineage.Forgotten, span)
	next.Number, next.Spans, next.Refit, next.Start = lineage.Revision+1, len(lineage.Forgotten), false, start
	lineage.Next = &next
	if err := lineage.Write(ctx, s.heads, m.spec.Name); err != nil {
		return err
	}
	return s.await(ctx, m.spec.Name, func(now checkpoint.Lineage, _ []checkpoint.StoredHead) (bool, error) {
		if len(now.Forgotten) < next.Spans {
			return false, errors.New("the service gave up forgetting the span; its log says why")
		}
		return now.Serving.Spans >= next.Spans, nil
	})
}

// await returns once done holds, and no old generation of a model is stored.
func (s *Service) await(ctx context.Context, name string, done func(checkpoint.Lineage, []checkpoint.StoredHead) (bool, error)) error {
	for {
		var finished bool
		err := jet.Attempt(ctx, startPatience, func(ctx context.Context) error {
			lineage, err := checkpoint.ReadLineage(ctx, s.js, name)
			if err != nil || lineage.Serving == nil {
				return err
			}
			heads, err := checkpoint.ListHeads(ctx, s.js, s.heads, name)
			if err != nil || slices.ContainsFunc(heads, func(h checkpoint.StoredHead) bool { return !h.Head.Retired && !lineage.Has(h.Slot.Generation) }) {
				return err
			}
			finished, err = done(lineage, heads)
			return err
		})
		if finished || err != nil && !jet.IsTransient(err) {
			return err
		} else if !jet.Sleep(ctx, 2*jet.RetryPause) {
			return ctx.Err()
		}
	}
}

package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/model"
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

// Forgotten says what a [Forgetting] takes, and what it leaves behind.
type Forgotten struct {
	Rows *int64 // In a span. Nil if the store cannot count them, and for a key.

	// FromHistory says that a span is taken out of the stored rows, since the input no longer holds all the others.
	// If the model drops old rows, those that the span's have pushed out do not come back.
	FromHistory bool

	Stream    string    // The model's input, which is not changed. For a span in several streams, the first.
	HeldSince time.Time // When the oldest message that it holds was stored, or zero if it holds none of the rows.
}

// Forget removes rows from a model's answers, checkpoints and history, and returns once they are gone from the store.
// That takes a running service. If ctx ends first, the removal is still made when one next runs the model.
//
// A key is forgotten by a message in the model's input, so that any replay agrees, and later rows of the key start it afresh.
// For a span the model is built again without it, while the old answer is served: from the input if that is whole, and
// otherwise from the history. If it has neither, the error says what can be done instead.
func Forget(ctx context.Context, js jetstream.JetStream, f Forgetting) (Forgotten, error) {
	left, forget, err := planForgetting(ctx, js, f)
	if err == nil {
		err = forget()
	}
	return left, aboutModel(f.Model, err)
}

// PreviewForget returns what [Forget] would, and changes nothing.
func PreviewForget(ctx context.Context, js jetstream.JetStream, f Forgetting) (Forgotten, error) {
	left, _, err := planForgetting(ctx, js, f)
	return left, aboutModel(f.Model, err)
}

func planForgetting(ctx context.Context, js jetstream.JetStream, f Forgetting) (left Forgotten, forget func() error, err error) {
	s, err := look(ctx, js, f.Model)
	if err != nil {
		return left, nil, err
	}
	m, lineage, err := s.storedModel(ctx, f.Model)
	if err != nil {
		return left, nil, err
	}
	source := m.sources[0]
	if f.Key != nil {
		source = m.source(m.description.PartitionOf(*f.Key))
	}
	info, err := lookAtInput(ctx, source, s.lastInput(ctx, f.Model))
	if err != nil || info == nil {
		return left, nil, cmp.Or(err, input.ErrNotYet)
	}
	if left.Stream = info.Config.Name; info.State.Msgs > 0 && (f.Key != nil || info.State.FirstTime.Before(f.To)) {
		left.HeldSince = info.State.FirstTime
	}
	switch now := cmp.Or(info.TimeStamp, time.Now()); {
	case lineage.Next != nil && (f.Key == nil || lineage.Next.Moved):
		return left, nil, errChanging
	case f.Key != nil:
		return left, func() error { return s.forgetKey(ctx, m, *f.Key, info) }, nil
	case !f.From.Before(f.To):
		return left, nil, errors.New("the span is empty")
	case f.To.After(now):
		return left, nil, fmt.Errorf("the span must end in the past, and the NATS server's time is %s", now.UTC().Format(time.RFC3339))
	}
	span, next := model.Span{From: f.From, To: f.To}, *lineage.Serving
	if next.Start, left.Rows, err = s.findSpan(ctx, m, span); err != nil {
		return left, nil, err
	}
	left.FromHistory = next.Start == nil
	lineage.Forgotten = append(lineage.Forgotten, span)
	next.Number, next.Spans, next.Refit, next.Moved = lineage.NextNumber(), len(lineage.Forgotten), left.FromHistory, false
	lineage.Next = &next
	return left, func() error { return s.forgetSpan(ctx, f.Model, lineage) }, nil
}

var errChanging = errors.New("another change is under way; try again when it is complete")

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
		if h.Current == nil || h.Current.Position.Restored { // The sequence may be one of another stream.
			return false, nil
		}
		return h.Current.Position.Sequence >= ack.Sequence && !h.Scrubbing, nil
	})
}

// findSpan returns where a replay would begin, or nil if the input is not whole, and the rows of a span in the
// history, or nil if they cannot be found there. With neither, it returns an error.
func (s *Service) findSpan(ctx context.Context, m *runningModel, span model.Span) (start []input.Position, rows *int64, err error) {
	inputs, err := listStreams(ctx, s.js)
	if err == nil {
		_, err = s.awaitCheckpoints(ctx, m.slots(), inputs)
	}
	if err != nil {
		return nil, nil, err
	}
	all, err := s.readStored(ctx, m.slots())
	if err != nil {
		return nil, nil, err
	}
	var total int64
	var unfound error
	for _, from := range all.checkpoints {
		n, err := from.CountSpan(ctx, m.spec, span)
		total, unfound = total+n, cmp.Or(unfound, err)
	}
	if start, err = all.replayStart(ctx, m); unfound == nil {
		return start, &total, err
	} else if start != nil || err != nil {
		return start, nil, err
	}
	lost, err := countLostRows(ctx, m, all)
	return nil, nil, cmp.Or(err, fmt.Errorf("the input no longer holds every row, and %w; you can forget whole keys, or reset the model, which loses %s", unfound, lost))
}

// forgetSpan stores a lineage whose next generation leaves a span out, and waits for that to take over.
func (s *Service) forgetSpan(ctx context.Context, name string, lineage checkpoint.Lineage) error {
	if err := lineage.Write(ctx, s.heads, name); checkpoint.IsConflict(err) {
		return errChanging
	} else if err != nil {
		return err
	}
	return s.await(ctx, name, func(now checkpoint.Lineage, _ []checkpoint.StoredHead) (bool, error) {
		if len(now.Forgotten) < lineage.Next.Spans {
			return false, errors.New("the service gave up forgetting the span; its log says why")
		}
		return now.Serving.Spans >= lineage.Next.Spans, nil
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

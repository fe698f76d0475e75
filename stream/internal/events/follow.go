package events

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/model"
	"example.com/gibbs/stream/internal/jet"
)

// followBatch is the most events that a reader asks for at once.
const followBatch = 256

// A Span says which of the stream's events to read.
type Span struct {
	Model  string    // Empty means all.
	Since  time.Time // Zero means from the oldest.
	Follow bool      // Wait for more, in place of ending at the last.
}

// Each hands events to found in order, until that returns false, ctx ends or the span does.
func Each(ctx context.Context, js jetstream.JetStream, span Span, found func(model.Event) bool) error {
	cfg := jetstream.OrderedConsumerConfig{FilterSubjects: []string{prefix + cmp.Or(span.Model, "*") + ".>"}, InactiveThreshold: time.Minute}
	if !span.Since.IsZero() {
		cfg.DeliverPolicy, cfg.OptStartTime = jetstream.DeliverByStartTimePolicy, &span.Since
	}
	stream, err := js.Stream(ctx, Stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return fmt.Errorf("there is no stream %s; an updater creates it when it starts, or else logs why it cannot", Stream)
	} else if err != nil {
		return fmt.Errorf("stream %s: %w", Stream, err)
	}
	consumer, err := stream.OrderedConsumer(ctx, cfg)
	if err != nil {
		return fmt.Errorf("stream %s: %w", Stream, err)
	}
	defer jet.Discard(ctx, js, stream, consumer, jet.RequestTimeout)
	info := consumer.CachedInfo()
	if !span.Follow && info.NumPending == 0 {
		return nil
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(min(followBatch, cmp.Or(info.Config.MaxRequestBatch, followBatch))))
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for {
		message, err := messages.Next()
		if err != nil {
			return cmp.Or(ctx.Err(), err)
		}
		meta, err := message.Metadata()
		if err != nil {
			return err
		}
		if e, ok := decode(message.Data()); ok && !found(e) || !span.Follow && meta.NumPending == 0 {
			return nil
		}
	}
}

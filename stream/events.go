package stream

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"example.com/gibbs/model"
	"example.com/gibbs/stream/internal/checkpoint"
	"example.com/gibbs/stream/internal/events"
	"example.com/gibbs/stream/internal/input"
	"example.com/gibbs/stream/internal/jet"
)

// EventStream is the name of the JetStream stream that holds every model's events, on gibbs.event.>.
const EventStream = events.Stream

// prepareEvents comes after the other streams, which have the first claim to an account's room. It is
// tried once: the service runs without events if it must, and each partition goes on trying, and reports the fault.
func (s *Service) prepareEvents(ctx context.Context, replicas int) {
	s.eventReplicas = replicas
	err := jet.Attempt(ctx, jet.RequestTimeout, func(ctx context.Context) error { return events.Prepare(ctx, s.js, replicas) })
	if err != nil && ctx.Err() == nil {
		s.cfg.Logger.Warn("could not set up the stream of events", "error", err)
	}
}

func (t *tenure) eventLog() *events.Log {
	s := t.service
	return &events.Log{
		JS: s.js, Model: t.slot.Model, Replicas: s.eventReplicas,
		Fence: checkpoint.EventFence{Lease: t.lease, JS: s.js, Slot: t.slot}, Patience: s.cfg.Lease, Faults: t.faults, Logger: t.log,
		Stored: func(e model.Event) { s.metrics.announced.WithLabelValues(e.Model, string(e.Kind)).Inc() },
	}
}

// An EventFilter chooses events. Its zero value chooses all that are stored.
type EventFilter struct {
	Model  string            // Empty means all.
	Key    string            // Empty means all.
	Kinds  []model.EventKind // Empty means all.
	Since  time.Time         // By the NATS server's clock. Zero means from the oldest.
	Follow bool              // After the stored events, wait for new ones, through any outage of NATS.
}

// Events yields events in the order in which they were stored. An error is the last thing that it yields, and is that of ctx if ctx ends.
// It keeps no place in the stream: to miss nothing across your own restarts, make a durable consumer of [EventStream].
func (c *Client) Events(ctx context.Context, filter EventFilter) iter.Seq2[model.Event, error] {
	return func(yield func(model.Event, error) bool) {
		if filter.Model != "" && !input.IsName(filter.Model) {
			yield(model.Event{}, fmt.Errorf("%q cannot be the name of a model", filter.Model))
			return
		}
		err := events.Each(ctx, c.js, events.Span{Model: filter.Model, Since: filter.Since, Follow: filter.Follow}, func(e model.Event) bool {
			chosen := (filter.Key == "" || e.Key == filter.Key) && (len(filter.Kinds) == 0 || slices.Contains(filter.Kinds, e.Kind))
			return !chosen || yield(e, nil)
		})
		if err != nil {
			yield(model.Event{}, err)
		}
	}
}

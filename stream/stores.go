package stream

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/stream/internal/checkpoint"
	"example.com/gibbs/stream/internal/jet"
)

// ensureStores creates the bucket of heads and the stream of blobs, if they are missing.
func (s *Service) ensureStores(ctx context.Context) (jetstream.KeyValue, jetstream.Stream, error) {
	return checkpoint.EnsureStores(ctx, s.js, s.cfg.Replicas, s.cfg.StateBytes)
}

// mendStores re-creates the bucket and the state stream, in case they were deleted.
// If that is not the cause, whoever met it reports it.
func (s *Service) mendStores(ctx context.Context) {
	_ = jet.Attempt(ctx, jet.RequestTimeout, func(ctx context.Context) error {
		_, _, err := s.ensureStores(ctx)
		return err
	})
}

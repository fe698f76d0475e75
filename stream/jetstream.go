package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	headBucket  = "gibbs"
	stateStream = "GIBBS_STATE"

	// Sizes for an account that requires one of every stream. A head takes under 1 KiB.
	requiredBucketBytes = 8 << 20
	requiredStateBytes  = 1 << 30
)

// ensureStores creates the bucket of heads and the stream of blobs, if they are missing.
func (s *Service) ensureStores(ctx context.Context) (jetstream.KeyValue, jetstream.Stream, error) {
	heads, err := s.js.KeyValue(ctx, headBucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		cfg := jetstream.KeyValueConfig{
			Bucket:      headBucket,
			Description: "Who owns each partition, and its last checkpoints",
			Replicas:    s.cfg.Replicas,
		}
		if heads, err = s.js.CreateKeyValue(ctx, cfg); errorCode(err) == codeSizeRequired {
			cfg.MaxBytes = requiredBucketBytes
			heads, err = s.js.CreateKeyValue(ctx, cfg)
		}
	}
	if err != nil {
		return nil, nil, fmt.Errorf("bucket %s: %w", headBucket, err)
	}
	state, err := s.ensureStream(ctx, jetstream.StreamConfig{
		Name:        stateStream,
		Description: "Checkpoints and history",
		Subjects:    []string{statePrefix + ">"},
		MaxBytes:    s.cfg.StateBytes,
		AllowDirect: true,
	})
	return heads, state, err
}

// mendStores re-creates the bucket and the state stream, in case they were deleted.
// If that is not the trouble, whoever met it reports it.
func (s *Service) mendStores(ctx context.Context) {
	_ = attempt(ctx, requestTimeout, func(ctx context.Context) error {
		_, _, err := s.ensureStores(ctx)
		return err
	})
}

// ensureStream creates a stream that refuses new messages when full, if it is missing.
func (s *Service) ensureStream(ctx context.Context, cfg jetstream.StreamConfig) (jetstream.Stream, error) {
	stream, err := s.js.Stream(ctx, cfg.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		cfg.Discard, cfg.Replicas = jetstream.DiscardNew, s.cfg.Replicas
		if stream, err = s.js.CreateStream(ctx, cfg); errorCode(err) == codeSizeRequired { // Only the state stream may have none.
			cfg.MaxBytes = requiredStateBytes
			stream, err = s.js.CreateStream(ctx, cfg)
		}
	}
	return stream, explainSize(cfg, err)
}

// explainSize names the stream in an error from creating or changing it, and the remedy if its size was refused.
func explainSize(cfg jetstream.StreamConfig, err error) error {
	flag := "--stream-size"
	if cfg.Name == stateStream {
		flag = "--state-size"
	}
	switch {
	case err == nil:
		return nil
	case errorCode(err) == codeSizeOverLimit:
		return fmt.Errorf("stream %s: its size of %d bytes is over the account's disk_max_stream_bytes; "+
			"raise that, or lower the stream size with %s: %w", cfg.Name, cfg.MaxBytes, flag, err)
	case isFull(err):
		return fmt.Errorf("stream %s: JetStream has no room for it; raise the server's max_file_store or the account's max_file, "+
			"or lower the stream sizes with --stream-size and --state-size: %w", cfg.Name, err)
	}
	return fmt.Errorf("stream %s: %w", cfg.Name, err)
}

// resize gives one of our streams the configured replicas and, unless it is zero, the size.
func (s *Service) resize(ctx context.Context, name string, size int64) error {
	stream, err := s.js.Stream(ctx, name)
	if err != nil {
		return fmt.Errorf("stream %s: %w", name, err)
	}
	info := stream.CachedInfo()
	cfg := info.Config
	cfg.Replicas, cfg.MaxBytes = cmp.Or(s.cfg.Replicas, cfg.Replicas), cmp.Or(size, cfg.MaxBytes)
	switch {
	case cfg.Replicas == info.Config.Replicas && cfg.MaxBytes == info.Config.MaxBytes:
		return nil
	case size > 0 && info.State.Bytes > uint64(size):
		// The server would delete the oldest messages to make it fit.
		return fmt.Errorf("stream %s holds %d bytes, more than the new size of %d", name, info.State.Bytes, size)
	}
	_, err = s.js.UpdateStream(ctx, cfg)
	return explainSize(cfg, err)
}

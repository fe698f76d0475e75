package jet

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// requiredBytes is the size of a stream that should have no limit, in an account that requires one.
const requiredBytes = 1 << 30

// A Sizing is what the user asks of a stream of ours. A zero field leaves an existing stream as it is.
type Sizing struct {
	Replicas int
	Bytes    int64
	Flag     string // The flag that sets Bytes, for errors to name.
}

// EnsureStream creates a stream that refuses new messages when full, if it is missing. cfg has its default size.
func EnsureStream(ctx context.Context, js jetstream.JetStream, cfg jetstream.StreamConfig, size Sizing) (jetstream.Stream, error) {
	stream, err := js.Stream(ctx, cfg.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		cfg.Discard, cfg.Replicas, cfg.MaxBytes = jetstream.DiscardNew, size.Replicas, cmp.Or(size.Bytes, cfg.MaxBytes)
		if stream, err = js.CreateStream(ctx, cfg); ErrorCode(err) == CodeSizeRequired {
			cfg.MaxBytes = requiredBytes
			stream, err = js.CreateStream(ctx, cfg)
		}
	}
	return stream, explainSize(cfg, size.Flag, err)
}

// explainSize names the stream in an error from creating or changing it, and the remedy if its size was refused.
func explainSize(cfg jetstream.StreamConfig, flag string, err error) error {
	switch {
	case err == nil:
		return nil
	case ErrorCode(err) == codeSizeOverLimit:
		return fmt.Errorf("stream %s: its size of %d bytes is over the account's disk_max_stream_bytes; "+
			"raise that, or lower the stream size with %s: %w", cfg.Name, cfg.MaxBytes, flag, err)
	case IsFull(err):
		return fmt.Errorf("stream %s: JetStream has no room for it; raise the server's max_file_store or the account's max_file, "+
			"or lower the stream sizes with --stream-size and --state-size: %w", cfg.Name, err)
	}
	return fmt.Errorf("stream %s: %w", cfg.Name, err)
}

// Resize gives an existing stream of ours its replicas and size.
func Resize(ctx context.Context, js jetstream.JetStream, name string, size Sizing) error {
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return fmt.Errorf("stream %s: %w", name, err)
	}
	info := stream.CachedInfo()
	cfg := info.Config
	cfg.Replicas, cfg.MaxBytes = cmp.Or(size.Replicas, cfg.Replicas), cmp.Or(size.Bytes, cfg.MaxBytes)
	switch {
	case cfg.Replicas == info.Config.Replicas && cfg.MaxBytes == info.Config.MaxBytes:
		return nil
	case size.Bytes > 0 && info.State.Bytes > uint64(size.Bytes):
		// The server would delete the oldest messages to make it fit.
		return fmt.Errorf("stream %s holds %d bytes, more than the new size of %d", name, info.State.Bytes, size.Bytes)
	}
	_, err = js.UpdateStream(ctx, cfg)
	return explainSize(cfg, size.Flag, err)
}

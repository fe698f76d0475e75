package checkpoint

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/stream/internal/jet"
)

// The names of the stores.
const (
	HeadBucket  = "gibbs"
	StateStream = "GIBBS_STATE"
	StatePrefix = "gibbs.state."
)

const (
	// The stream in which NATS keeps the bucket, and what begins the subject of each key.
	headStream = "KV_" + HeadBucket
	headPrefix = "$KV." + HeadBucket + "."

	sizeFlag = "--state-size"
	// requiredBucketBytes is for an account that requires a size of every stream. A head takes under 1 KiB, but for its pledged events.
	requiredBucketBytes = 8 << 20
)

// EnsureStores creates the bucket of heads and the stream of blobs, if they are missing.
func EnsureStores(ctx context.Context, js jetstream.JetStream, replicas int, stateBytes int64) (jetstream.KeyValue, jetstream.Stream, error) {
	heads, err := js.KeyValue(ctx, HeadBucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		cfg := jetstream.KeyValueConfig{
			Bucket:      HeadBucket,
			Description: "Who owns each partition, and its last checkpoints",
			Replicas:    replicas,
		}
		if heads, err = js.CreateKeyValue(ctx, cfg); jet.ErrorCode(err) == jet.CodeSizeRequired {
			cfg.MaxBytes = requiredBucketBytes
			heads, err = js.CreateKeyValue(ctx, cfg)
		}
	}
	if err != nil {
		return nil, nil, fmt.Errorf("bucket %s: %w", HeadBucket, err)
	}
	state, err := jet.EnsureStream(ctx, js, jetstream.StreamConfig{
		Name:        StateStream,
		Description: "Checkpoints and history",
		Subjects:    []string{StatePrefix + ">"},
		AllowDirect: true,
	}, jet.Sizing{Replicas: replicas, Bytes: stateBytes, Flag: sizeFlag})
	return heads, state, err
}

// ResizeStores gives the stores their replicas, and the stream of blobs its size. Zero changes nothing.
func ResizeStores(ctx context.Context, js jetstream.JetStream, replicas int, stateBytes int64) error {
	return errors.Join(
		jet.Resize(ctx, js, headStream, jet.Sizing{Replicas: replicas, Flag: sizeFlag}),
		jet.Resize(ctx, js, StateStream, jet.Sizing{Replicas: replicas, Bytes: stateBytes, Flag: sizeFlag}),
	)
}

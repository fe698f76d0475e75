package stream

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	headBucket  = "gibbs"
	stateStream = "GIBBS_STATE"
)

// ensureStores creates the bucket of heads and the stream of blobs, if they are missing.
func (s *Service) ensureStores(ctx context.Context) (jetstream.KeyValue, jetstream.Stream, error) {
	heads, err := s.js.KeyValue(ctx, headBucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		heads, err = s.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{
			Bucket:      headBucket,
			Description: "Who owns each partition, and its last checkpoints",
			Replicas:    s.cfg.Replicas,
		})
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
		stream, err = s.js.CreateStream(ctx, cfg)
	}
	switch {
	case isFull(err):
		return nil, fmt.Errorf("stream %s: JetStream has no room for it; raise the server's storage limit or lower the stream size: %w", cfg.Name, err)
	case err != nil:
		return nil, fmt.Errorf("stream %s: %w", cfg.Name, err)
	}
	return stream, nil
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
	if _, err := s.js.UpdateStream(ctx, cfg); err != nil {
		return fmt.Errorf("stream %s: %w", name, err)
	}
	return nil
}

// A lookup names one stored message: the one at a sequence, the first from it
// that matches a subject, or the last on a subject.
type lookup struct {
	Sequence uint64 `json:"seq,omitempty"`
	NextFor  string `json:"next_by_subj,omitempty"`
	LastFor  string `json:"last_by_subj,omitempty"`
}

type storedMessage struct {
	Sequence uint64    `json:"seq"`
	Time     time.Time `json:"time"`
	Data     []byte    `json:"data"`
}

// askLeader returns a stored message, or nil if there is none. The client library
// asks any replica where a stream allows it, and one that lags would deny the message.
func askLeader(ctx context.Context, js jetstream.JetStream, stream string, which lookup) (*storedMessage, error) {
	prefix := cmp.Or(strings.TrimSuffix(js.Options().APIPrefix, "."), "$JS.API")
	if domain := js.Options().Domain; domain != "" {
		prefix = "$JS." + domain + ".API"
	}
	body, err := json.Marshal(which)
	if err != nil {
		return nil, err
	}
	raw, err := js.Conn().RequestWithContext(ctx, prefix+".STREAM.MSG.GET."+stream, body)
	if err != nil {
		return nil, err
	}
	var reply struct {
		Message *storedMessage
		Error   *jetstream.APIError
	}
	if err := json.Unmarshal(raw.Data, &reply); err != nil {
		return nil, err
	}
	if reply.Error != nil && reply.Error.ErrorCode != jetstream.JSErrCodeMessageNotFound {
		return nil, reply.Error
	}
	return reply.Message, nil
}

func listSubjects(ctx context.Context, js jetstream.JetStream, name, filter string) (map[string]uint64, error) {
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return nil, err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(filter))
	if err != nil {
		return nil, err
	}
	return info.State.Subjects, nil
}

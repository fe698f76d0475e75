package input

import (
	"context"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// A stream of ours is closed when the only model that reads it moves to other streams, so that a late publisher gets an
// error and not an acknowledgement. No row fits its limit on a message's size. Unlike NATS's seal, that can be undone.
const (
	ClosedSize = 1
	closedBy   = "Closed by the model "
)

// Close closes a stream, unless it is not ours or another model reads it.
func Close(ctx context.Context, js jetstream.JetStream, cfg jetstream.StreamConfig, model string, floors []Floor) error {
	if !isOurs(cfg.Name) || cfg.MaxMsgSize == ClosedSize || readByOthers(floors, cfg.Name, model) {
		return nil
	}
	cfg.MaxMsgSize, cfg.Description = ClosedSize, closedBy+model
	_, err := js.UpdateStream(ctx, cfg)
	return err
}

func readByOthers(floors []Floor, stream, model string) bool {
	return slices.ContainsFunc(floors, func(f Floor) bool {
		return f.At != nil && f.At.Stream == stream && !strings.HasPrefix(f.Partition, model+".")
	})
}

// Closed returns the streams that a model has closed.
func Closed(ctx context.Context, js jetstream.JetStream, model string) (closed []jetstream.StreamConfig, _ error) {
	lister := js.ListStreams(ctx)
	for info := range lister.Info() {
		if isOurs(info.Config.Name) && info.Config.Description == closedBy+model {
			closed = append(closed, info.Config)
		}
	}
	return closed, lister.Err()
}

// Reopen undoes Close.
func Reopen(ctx context.Context, js jetstream.JetStream, cfg jetstream.StreamConfig) error {
	cfg.MaxMsgSize, cfg.Description = -1, description
	_, err := js.UpdateStream(ctx, cfg)
	return err
}

// Abandon deletes a closed stream that its model no longer reads. If another has begun to, it reopens it.
func Abandon(ctx context.Context, js jetstream.JetStream, cfg jetstream.StreamConfig, model string, floors []Floor) error {
	if readByOthers(floors, cfg.Name, model) {
		return Reopen(ctx, js, cfg)
	}
	return js.DeleteStream(ctx, cfg.Name)
}

package stream

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/stream/internal/jet"
)

// kindTarget is the query with which a Writer learns its target. Its body is the subject.
const kindTarget = "target"

// A target is what a Writer must know of the stream that holds its subject.
type target struct {
	Stream          string        `json:"stream"` // Empty if none holds it.
	NoAck           bool          `json:"no_ack"`
	MaxMessageBytes int           `json:"max_msg_size"`     // No limit unless positive.
	DuplicateWindow time.Duration `json:"duplicate_window"` // Zero if unknown.
}

func findTarget(ctx context.Context, js jetstream.JetStream, subject string) (target, error) {
	name, err := js.StreamNameBySubject(ctx, subject)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return target{}, nil
	} else if err != nil {
		return target{}, err
	}
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return target{}, err
	}
	cfg := stream.CachedInfo().Config
	return target{name, cfg.NoAck, int(cfg.MaxMsgSize), cfg.Duplicates}, nil
}

// askTarget asks an updater if one is running, as a publisher need not be allowed to ask JetStream.
func askTarget(ctx context.Context, js jetstream.JetStream, subject string) (to target, err error) {
	ctx, cancel := context.WithTimeout(ctx, jet.RequestTimeout)
	defer cancel()
	switch reply, failure := request(ctx, js.Conn(), queryPrefix+kindTarget, []byte(subject), jet.RequestTimeout); failure {
	case nil:
		err = json.Unmarshal(reply, &to)
		return to, err
	case errNoUpdater:
		return findTarget(ctx, js, subject)
	default:
		return to, failure
	}
}

func answerTarget(js jetstream.JetStream, subject string) answer {
	return func(ctx context.Context) ([]byte, error) {
		to, err := findTarget(ctx, js, subject)
		if err != nil {
			return nil, err
		}
		return json.Marshal(to)
	}
}

// Package events keeps the models' events in a JetStream stream, and reads them back.
package events

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/model"
	"example.com/gibbs/stream/internal/jet"
)

// Stream is the name of the stream of all models' events.
const Stream = "GIBBS_EVENTS"

const (
	prefix = "gibbs.event."

	usualBytes = 32 << 20 // About 60,000 events.
	leastBytes = 256 << 10
	// accountShare leaves most of an account's room to checkpoints, which the service cannot do without.
	accountShare = 20
)

// Subject returns the subject of an event. In its key, what a subject cannot hold is written as an underscore.
func Subject(e model.Event) string {
	subject := prefix + e.Model + "." + string(e.Kind)
	if e.Key == "" {
		return subject
	}
	for token := range strings.SplitSeq(e.Key, ".") {
		if token == "" || token == "*" || token == ">" {
			token = "_"
		}
		subject += "." + strings.Map(func(r rune) rune {
			if unicode.IsSpace(r) || unicode.IsControl(r) {
				return '_'
			}
			return r
		}, token)
	}
	return subject
}

// Ensure creates the stream if it is missing. When it is full, it drops its oldest events.
func Ensure(ctx context.Context, js jetstream.JetStream, replicas int) (jetstream.Stream, error) {
	stream, err := js.Stream(ctx, Stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		var account *jetstream.AccountInfo
		if account, err = js.AccountInfo(ctx); err == nil {
			stream, err = js.CreateStream(ctx, jetstream.StreamConfig{
				Name: Stream, Description: "Watches, flags, verdicts, changes and surprises",
				Subjects: []string{prefix + ">"}, Discard: jetstream.DiscardOld,
				Replicas: replicas, MaxBytes: sizeFor(account, max(replicas, 1)),
			})
		}
	}
	if err != nil {
		return nil, fmt.Errorf("stream %s: %w", Stream, err)
	}
	return stream, nil
}

// Prepare is [Ensure], and also gives an existing stream these replicas.
func Prepare(ctx context.Context, js jetstream.JetStream, replicas int) error {
	if _, err := Ensure(ctx, js, replicas); err != nil {
		return err
	}
	return jet.Resize(ctx, js, Stream, jet.Sizing{Replicas: replicas})
}

func sizeFor(account *jetstream.AccountInfo, replicas int) int64 {
	tier, ok := account.Tiers[fmt.Sprint("R", replicas)]
	if !ok {
		tier = account.Tier
	}
	size := int64(usualBytes)
	if limit := tier.Limits.MaxStore; limit > 0 {
		free := limit - int64(max(tier.Store, tier.ReservedStore))
		size = min(size, max(free/accountShare/int64(replicas), leastBytes))
	}
	return min(size, cmp.Or(max(tier.Limits.StoreMaxStreamBytes, 0), size))
}

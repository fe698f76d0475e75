package events

import (
	"context"
	"encoding/json"
	"reflect"

	"example.com/gibbs/stream/internal/jet"
)

// A Fence keeps a partition's last owner from contradicting its next. NATS may store an event long after its sender
// was cut off. So each event is first pledged, which only the owner can do, and the next owner sends what
// is pledged before anything of its own. The late copy is then a duplicate, by its id.
type Fence interface {
	// Superseded reports whether another may be announcing the partition's keys by now.
	Superseded() bool
	// Pledge records events in place of those that were pledged before.
	Pledge(ctx context.Context, events []json.RawMessage) error
	// Inherited returns what earlier owners have pledged, and whether that is all: one may still be at work.
	Inherited(ctx context.Context) (events []json.RawMessage, all bool, err error)
}

// pledgeBytes bounds a pledge, since it is sent with every renewal of the lease while it stands.
const pledgeBytes = 16 << 10

// fitting returns how many of the first bodies fit in room, and at least one.
func fitting(bodies []json.RawMessage, room int) int {
	for i, body := range bodies {
		if room -= len(body); room < 0 {
			return max(i, 1)
		}
	}
	return len(bodies)
}

func (l *Log) pledge(ctx context.Context, bodies []json.RawMessage) error {
	return l.retry(ctx, func(ctx context.Context) error { return l.Fence.Pledge(ctx, bodies) })
}

// redeem sends what earlier owners have pledged, until none of them can pledge more.
func (l *Log) redeem(ctx context.Context) error {
	var sent []json.RawMessage
	for all := false; ; {
		var pledged []json.RawMessage
		err := l.retry(ctx, func(ctx context.Context) (err error) {
			pledged, all, err = l.Fence.Inherited(ctx)
			return err
		})
		if err == nil && len(pledged) > 0 && !reflect.DeepEqual(pledged, sent) {
			sent = pledged
			_, err = l.publishAll(ctx, pledged)
		}
		switch {
		case err != nil:
			return err
		case all && len(pledged) > 0:
			return l.pledge(ctx, nil)
		case all || !jet.Sleep(ctx, jet.RetryPause):
			return ctx.Err()
		}
	}
}

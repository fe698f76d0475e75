package checkpoint

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/stream/internal/jet"
)

var errSilenced = errors.New("a later generation announces the events")

// An EventFence keeps a slot's pledged events in its head, which only its owner can change.
type EventFence struct {
	Lease *Lease
	JS    jetstream.JetStream
	Slot  Slot
}

// Superseded reports whether another owner, or a later generation, may be announcing the slot's keys by now.
func (f EventFence) Superseded() bool { return f.Lease.Overdue() || f.Lease.Head().Silenced }

// Pledge records the events that are about to be sent, in place of the last ones.
func (f EventFence) Pledge(ctx context.Context, events []json.RawMessage) error {
	var refusal error
	err := jet.Attempt(ctx, jet.RequestTimeout, func(ctx context.Context) error {
		return f.Lease.Swap(ctx, func(h *Head) {
			if h.Silenced {
				refusal = errSilenced
			} else {
				h.Pledged = events
			}
		})
	})
	return errors.Join(err, refusal)
}

// Inherited returns the events that are pledged in this slot and in those of earlier generations,
// and whether all of the latter have stopped pledging.
func (f EventFence) Inherited(ctx context.Context) (events []json.RawMessage, all bool, err error) {
	events, all = slices.Clone(f.Lease.Head().Pledged), true
	if f.Slot.Generation == 0 {
		return events, all, nil
	}
	keys, err := HeadKeys(ctx, f.JS, f.Slot.Model+".>")
	slices.Sort(keys)
	for _, key := range keys {
		if at, ok := ParseSlot(key); ok && at.Generation < f.Slot.Generation {
			h, _, err := ReadHead(ctx, f.Lease.heads, key)
			if err != nil && !IsUnreadable(err) {
				return nil, false, err
			}
			events, all = append(events, h.Pledged...), all && (h.Owner == "" || h.Silenced)
		}
	}
	return events, all, err
}

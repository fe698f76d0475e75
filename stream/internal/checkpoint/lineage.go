package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/model"
	"example.com/gibbs/stream/internal/input"
	"example.com/gibbs/stream/internal/jet"
)

// A Generation is a model's state under one set of settings. A change of settings makes a new generation,
// in slots of its own, while the old one answers.
type Generation struct {
	Number     uint64         `json:"number"` // 0 for the first. Later ones rise, and none is used twice.
	Settings   model.Settings `json:"settings"`
	Partitions int            `json:"partitions"`
	Spans      int            `json:"spans,omitempty"` // How many of the lineage's forgotten spans it leaves out.

	// A later generation either is refitted from the one before, or replays the input from Start. With neither, it starts as a new model does.
	Refit bool             `json:"refit,omitempty"`
	Moved bool             `json:"moved,omitempty"` // It is refitted, and reads other streams than the one before.
	Start []input.Position `json:"start,omitempty"` // For each partition, if each has a stream. Otherwise there is one.
}

// Slots returns those of a model's generation.
func (g Generation) Slots(model string) []Slot {
	slots := make([]Slot, g.Partitions)
	for i := range slots {
		slots[i] = Slot{Model: model, Generation: g.Number, Partition: i}
	}
	return slots
}

// A Lineage says which generation of a model answers, and which is to follow it. It changes only
// by compare-and-swap, so all partitions change over at once.
//
// It is stored beside the heads and sealed as they are, and shares no member's name with them. So [Floors]
// reads it as an empty head, and so does the first release.
type Lineage struct {
	Serving   *Generation  `json:"serving,omitempty"` // Nil for a model that is new, reset, or stored by the first release.
	Next      *Generation  `json:"next,omitempty"`
	Forgotten []model.Span `json:"forgotten,omitempty"` // Messages stored in these spans are left out.
	Base      uint64       `json:"base,omitempty"`      // The highest number that was used in another bucket, before a restore.

	Revision uint64 `json:"-"` // Of what was read.
}

// Has reports whether a generation is in use.
func (l Lineage) Has(generation uint64) bool {
	return l.Serving != nil && l.Serving.Number == generation || l.Next != nil && l.Next.Number == generation
}

// NextNumber returns the number of a generation that is added to the lineage as it was read.
func (l Lineage) NextNumber() uint64 { return l.Base + l.Revision + 1 }

func lineageKey(model string) string { return model + ".lineage.json" }

// ReadLineage asks the bucket's leader, since what a stale lineage does not name might be deleted.
// With an error that satisfies [IsUnreadable], Revision is still set.
func ReadLineage(ctx context.Context, js jetstream.JetStream, model string) (Lineage, error) {
	l, revision, err := askLeader[Lineage](ctx, js, lineageKey(model))
	l.Revision = revision
	return l, err
}

// askLeader returns a sealed record of the bucket, or the zero value if there is none, and its revision.
func askLeader[T any](ctx context.Context, js jetstream.JetStream, key string) (value T, revision uint64, err error) {
	message, err := jet.AskLeader(ctx, js, headStream, jet.Lookup{LastFor: headPrefix + key})
	if message == nil {
		return value, 0, err
	}
	if len(message.Data) > 0 { // A deletion leaves an empty one.
		if value, err = unseal[T](message.Data); err != nil {
			err = fmt.Errorf("the record %s in bucket %s is %w", key, HeadBucket, err)
		}
	}
	return value, message.Sequence, err
}

// Models returns the names of those that have, or have had, a record in the bucket, in order.
func Models(ctx context.Context, js jetstream.JetStream) ([]string, error) {
	names, err := HeadKeys(ctx, js, ">")
	for i, key := range names {
		names[i], _, _ = strings.Cut(key, ".")
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// Write stores the lineage, unless it has changed since it was read: see [IsConflict].
func (l *Lineage) Write(ctx context.Context, heads jetstream.KeyValue, model string) error {
	value, err := seal(formatVersion, l)
	if err != nil {
		return err
	}
	revision, err := heads.Update(ctx, lineageKey(model), value, l.Revision)
	if err == nil {
		l.Revision = revision
	}
	return err
}

// IsConflict reports whether a swap failed because another came first.
func IsConflict(err error) bool {
	return errors.Is(err, jetstream.ErrKeyExists) || errors.Is(err, jetstream.ErrKeyRevisionMismatch)
}

// A StoredHead is a head as it was read.
type StoredHead struct {
	Slot     Slot
	Head     Head
	Revision uint64
	Err      error // Why it is unreadable, if it is.
}

// ListHeads returns the heads of all of a model's generations, in no order.
func ListHeads(ctx context.Context, js jetstream.JetStream, heads jetstream.KeyValue, model string) (all []StoredHead, err error) {
	keys, err := HeadKeys(ctx, js, model+".>")
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		at, ok := ParseSlot(key)
		if !ok {
			continue
		}
		h, revision, err := ReadHead(ctx, heads, key)
		if err != nil && !IsUnreadable(err) {
			return nil, err
		} else if revision != 0 {
			all = append(all, StoredHead{at, h, revision, err})
		}
	}
	return all, nil
}

// HasLaterGenerations reports whether the store holds blobs of any generation of a model but the first.
func HasLaterGenerations(ctx context.Context, js jetstream.JetStream, model string) (bool, error) {
	subjects, err := jet.ListSubjects(ctx, js, StateStream, StatePrefix+model+".*.*.*.*")
	return len(subjects) > 0, err
}

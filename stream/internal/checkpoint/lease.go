package checkpoint

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/stream/internal/jet"
)

// ErrLeaseLost means that another process has claimed the slot, or its head was deleted.
var ErrLeaseLost = errors.New("lease lost")

// A Lease is the ownership of a slot, proved anew by each swap of its head.
type Lease struct {
	heads  jetstream.KeyValue
	key    string
	period time.Duration

	swapping sync.Mutex
	revision uint64
	last     atomic.Pointer[renewal]
}

// A renewal is a swap that succeeded.
type renewal struct {
	record Head
	sent   time.Time
}

// Claim takes a slot, if its head is still at the revision that was seen.
func Claim(ctx context.Context, heads jetstream.KeyValue, s Slot, h Head, revision uint64, owner string, period time.Duration) (*Lease, error) {
	l := &Lease{heads: heads, key: s.String(), period: period, revision: revision}
	h.Owner, h.Claim, h.Epoch = owner, rand.Text(), h.Epoch+1
	err := l.write(ctx, h, l.update)
	if revision == 0 && errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
		h.Reset = true // Create succeeds only over the marker that a deletion leaves.
		err = l.write(ctx, h, func(ctx context.Context, value []byte) (uint64, error) { return heads.Create(ctx, l.key, value) })
	}
	return l, err
}

// Head returns the head as last written.
func (l *Lease) Head() Head { return l.last.Load().record }

// Overdue reports whether another process may have claimed the slot by now.
func (l *Lease) Overdue() bool { return time.Since(l.last.Load().sent) > l.period }

// Swap tries once to change the head. After an error other than ErrLeaseLost the
// change may or may not have been made; the next swap that succeeds settles it.
func (l *Lease) Swap(ctx context.Context, change func(*Head)) error {
	l.swapping.Lock()
	defer l.swapping.Unlock()
	next := l.Head()
	change(&next)
	sent, refusal := time.Now(), l.write(ctx, next, l.update)
	if !errors.Is(refusal, jetstream.ErrKeyRevisionMismatch) && !jet.IsFull(refusal) {
		return refusal
	}
	found, revision, err := ReadHead(ctx, l.heads, l.key)
	switch {
	case err != nil && !IsUnreadable(err):
		return err
	case err != nil:
		return fmt.Errorf("%w: %w", ErrLeaseLost, err)
	case revision == 0:
		return fmt.Errorf("%w: the head was deleted", ErrLeaseLost)
	case found.Claim != next.Claim:
		return fmt.Errorf("%w: the partition was claimed by %q", ErrLeaseLost, found.Owner)
	case jet.IsFull(refusal): // A full account refuses every other process's claim as well, so the lease stands.
		l.last.Store(&renewal{l.Head(), sent})
		return refusal
	}
	// An earlier swap of ours was stored, and its acknowledgement lost.
	l.revision = max(l.revision, revision)
	return l.write(ctx, next, l.update)
}

func (l *Lease) update(ctx context.Context, value []byte) (uint64, error) {
	return l.heads.Update(ctx, l.key, value, l.revision)
}

func (l *Lease) write(ctx context.Context, h Head, put func(context.Context, []byte) (uint64, error)) error {
	value, err := h.Encode()
	if err != nil {
		return err
	}
	sent := time.Now()
	revision, err := put(ctx, value)
	if err == nil {
		l.revision = revision
		l.last.Store(&renewal{h, sent})
	}
	return err
}

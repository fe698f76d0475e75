package stream

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

var errLeaseLost = errors.New("lease lost")

// A lease is the ownership of a slot, proved anew by each swap of its head.
type lease struct {
	heads  jetstream.KeyValue
	key    string
	period time.Duration

	swapping sync.Mutex
	revision uint64
	last     atomic.Pointer[renewal]
}

// A renewal is a swap that succeeded.
type renewal struct {
	head head
	sent time.Time
}

// claim takes a slot, if its head is still at the revision that was seen.
func claim(ctx context.Context, heads jetstream.KeyValue, s slot, h head, revision uint64, cfg Config) (*lease, error) {
	l := &lease{heads: heads, key: s.String(), period: cfg.Lease, revision: revision}
	h.Owner, h.Claim, h.Epoch = cfg.Name, rand.Text(), h.Epoch+1
	err := l.write(ctx, h, l.update)
	if revision == 0 && errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
		h.Reset = true // Create succeeds only over the marker that a deletion leaves.
		err = l.write(ctx, h, func(ctx context.Context, value []byte) (uint64, error) { return heads.Create(ctx, l.key, value) })
	}
	return l, err
}

// head returns the head as last written.
func (l *lease) head() head { return l.last.Load().head }

// overdue reports whether another process may have claimed the slot by now.
func (l *lease) overdue() bool { return time.Since(l.last.Load().sent) > l.period }

// swap tries once to change the head. After an error other than errLeaseLost the
// change may or may not have been made; the next swap that succeeds settles it.
func (l *lease) swap(ctx context.Context, change func(*head)) error {
	l.swapping.Lock()
	defer l.swapping.Unlock()
	next := l.head()
	change(&next)
	sent, refusal := time.Now(), l.write(ctx, next, l.update)
	if !errors.Is(refusal, jetstream.ErrKeyRevisionMismatch) && !isFull(refusal) {
		return refusal
	}
	found, revision, err := readHead(ctx, l.heads, l.key)
	switch {
	case err != nil && !isUnreadable(err):
		return err
	case err != nil:
		return fmt.Errorf("%w: %w", errLeaseLost, err)
	case revision == 0:
		return fmt.Errorf("%w: the head was deleted", errLeaseLost)
	case found.Claim != next.Claim:
		return fmt.Errorf("%w: the partition was claimed by %q", errLeaseLost, found.Owner)
	case isFull(refusal): // A full account refuses every other process's claim as well, so the lease stands.
		l.last.Store(&renewal{l.head(), sent})
		return refusal
	}
	// An earlier swap of ours was stored, and its acknowledgement lost.
	l.revision = max(l.revision, revision)
	return l.write(ctx, next, l.update)
}

func (l *lease) update(ctx context.Context, value []byte) (uint64, error) {
	return l.heads.Update(ctx, l.key, value, l.revision)
}

func (l *lease) write(ctx context.Context, h head, put func(context.Context, []byte) (uint64, error)) error {
	value, err := h.encode()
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

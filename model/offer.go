package model

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// ErrFull is the error of [Set.Offer] when rows come faster than the model learns them.
var ErrFull = errors.New("the model is too far behind to take more rows")

const (
	inboxBytes      = 16 << 20 // As much again as the keys' queues.
	bytesPerMessage = 128      // Beside its rows.
)

// An inbox holds the messages that have been offered, until a goroutine of its own has ingested them.
type inbox struct {
	mu      sync.Mutex
	waiting []Message
	bytes   int           // Of those, and of the ones being ingested.
	taken   chan struct{} // Is closed once all of waiting has been ingested.
	taking  chan struct{} // The same for the messages before those. Nil while there is no goroutine.
}

func (m Message) bytes() int { return bytesPerMessage + len(m.Key) + len(m.Data) + 8*len(m.Values) }

// Offer is [Set.Ingest] for a caller that must not wait, such as a request's handler. It copies m and returns at once.
// While 16 MiB of offered messages are waiting, it takes nothing and returns [ErrFull].
//
// Offered messages keep their order. [Set.Flush] covers them, but a [Cut] covers only those that have been ingested by then.
func (s *Set) Offer(m Message) error {
	if err := errors.Join(s.Err(), s.checkValues(m)); err != nil {
		return err
	}
	if m.Data, m.Values = slices.Clone(m.Data), slices.Clone(m.Values); m.Time.IsZero() {
		m.Time = time.Now()
	}
	if m.Forget != nil {
		m.Forget = new(*m.Forget)
	}
	in := &s.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.bytes >= inboxBytes {
		return ErrFull
	}
	if in.waiting == nil {
		in.taken = make(chan struct{})
	}
	in.waiting, in.bytes = append(in.waiting, m), in.bytes+m.bytes()
	if in.taking == nil {
		in.taking = in.taken
		go s.ingestOffered()
	}
	return nil
}

func (s *Set) ingestOffered() {
	in := &s.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	for in.waiting != nil {
		messages, done, size := in.waiting, in.taken, 0
		in.waiting, in.taking = nil, done
		in.mu.Unlock()
		for _, m := range messages {
			if size += m.bytes(); s.Err() == nil {
				if err := s.Ingest(s.life, m); err != nil {
					s.fail(err) // Nobody else could hear that the message is lost.
				}
			}
		}
		close(done)
		in.mu.Lock()
		in.bytes -= size
	}
	in.taking = nil
}

// await returns once the messages offered so far have been ingested.
func (in *inbox) await(ctx context.Context) error {
	in.mu.Lock()
	taken := in.taken
	in.mu.Unlock()
	if taken == nil {
		return nil
	}
	select {
	case <-taken:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

package model

import (
	"context"
	"fmt"
	"strconv"
	"time"
)

const (
	afterLimit   = 5 * time.Second // The longest that a query waits for a message.
	afterPoll    = 2 * time.Millisecond
	afterWaiters = 16 // More at once would keep the service's other queries waiting too.
)

// SetRead tells the Set that the input has been read up to a sequence, though perhaps by messages that were not for it.
func (s *Set) SetRead(sequence uint64) { s.read.Store(sequence) }

// awaitSequence returns once a key's published answer covers the message with this sequence, and all before it.
func (s *Set) awaitSequence(ctx context.Context, name, after string) error {
	sequence, err := strconv.ParseUint(after, 10, 64)
	if err != nil {
		return badRequest("after is %q, want the sequence in a publisher's acknowledgement", clip(after, 64))
	}
	defer s.waiters.Add(-1)
	if s.waiters.Add(1) > afterWaiters {
		return &Error{CodeUnavailable, fmt.Sprintf("%d queries are already waiting for their rows", afterWaiters)}
	}
	ctx, cancel := context.WithTimeout(ctx, afterLimit)
	defer cancel()
	for s.read.Load() < sequence && ctx.Err() == nil {
		time.Sleep(afterPoll)
	}
	if k := s.keys.find(name); k != nil && ctx.Err() == nil {
		err = s.scheduler.AwaitPublished(ctx, &k.entry)
	}
	if ctx.Err() != nil {
		return &Error{CodeTimeout, fmt.Sprintf("the answer does not cover message %d yet; the input has been read up to %d", sequence, s.read.Load())}
	}
	return err
}

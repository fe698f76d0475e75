package stream

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// A position is a place in an input stream. Times are in nanoseconds since 1970.
type position struct {
	Stream   string `json:"stream"`
	Created  int64  `json:"created"`         // When the stream was.
	Sequence uint64 `json:"sequence"`        // Of the last message that is behind us.
	Time     int64  `json:"time"`            // When the last message read was stored; zero before the first.
	After    int64  `json:"after,omitempty"` // In a replaced stream, messages stored up to this time were read before.

	// A stream that is already dropping its oldest messages may drop more before a new slot has read
	// its first. Until then this is the last one stored when the slot began, and those up to it are no gap.
	Backlog uint64 `json:"backlog,omitempty"`
}

// start returns the position just before the first message that a stream holds.
func start(info *jetstream.StreamInfo) position {
	return position{Stream: info.Config.Name, Created: info.Created.UnixNano(), Sequence: max(info.State.FirstSeq, 1) - 1}
}

// dropped returns the gap that passing over messages leaves, if it leaves one.
func dropped(from, to position) error {
	if to.Sequence <= from.Backlog {
		return nil
	}
	return fmt.Errorf("stream %s dropped messages %d to %d before they were read", to.Stream, from.Sequence+1, to.Sequence)
}

// locate checks a position against the stream as it now is, and returns where to go
// on from. gap says why rows may have been missed, if they may.
//
// NATS gives no sign that a stream was re-created, or rolled back to an older copy, and
// its sequences used again. The message at the position does: its time differs. Such a stream
// is read from its start, passing over all that was stored before the last message read.
func locate(ctx context.Context, js jetstream.JetStream, stream jetstream.Stream, at position) (next position, gap, err error) {
	info, err := stream.Info(ctx)
	if err != nil {
		return at, nil, err
	}
	first := start(info)
	var anchor *storedMessage
	if at.Sequence > 0 {
		if anchor, err = askLeader(ctx, js, first.Stream, lookup{Sequence: at.Sequence}); err != nil {
			return at, nil, err
		}
	}
	if anchor != nil && anchor.Time.UnixNano() != at.Time || anchor == nil && (first.Created != at.Created || info.State.LastSeq < at.Sequence) {
		first.After = max(at.Time, at.After)
		return first, fmt.Errorf("stream %s was re-created or rolled back after message %d was read", first.Stream, at.Sequence), nil
	}

	next = at
	next.Stream, next.Created = first.Stream, first.Created
	if info.State.LastSeq > at.Sequence {
		// A consumer shows a gap only by the message after it.
		unread, err := askLeader(ctx, js, first.Stream, lookup{Sequence: at.Sequence + 1, NextFor: ">"})
		if err != nil {
			return at, nil, err
		} else if unread == nil {
			next.Sequence = info.State.LastSeq
			return next, dropped(at, next), nil
		}
	}
	return next, nil, nil
}

package input

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/stream/internal/jet"
)

// A Position is a place in an input stream. Times are in nanoseconds since 1970.
type Position struct {
	Stream   string `json:"stream"`
	Created  int64  `json:"created"`            // When the stream was.
	Sequence uint64 `json:"sequence"`           // Of the last message that is behind us.
	Time     int64  `json:"time"`               // When the last message read was stored; zero before the first.
	After    int64  `json:"after,omitempty"`    // In a replaced stream, messages stored up to this time were read before.
	Absent   bool   `json:"absent,omitempty"`   // The message at Sequence is known to be gone.
	Restored bool   `json:"restored,omitempty"` // It is from a backup, so a stream that has been replaced is no gap.

	// What went missing before a slot began is no gap. Backlog is the last message stored by then, if any before it
	// were missing. Up to it, the slot may pass over Holes messages, and any that go before it has read its first.
	Backlog uint64 `json:"backlog,omitempty"`
	Holes   uint64 `json:"holes,omitempty"`
}

// Start returns the position just before the first message that a stream holds.
func Start(info *jetstream.StreamInfo) Position {
	return Position{Stream: info.Config.Name, Created: info.Created.UnixNano(), Sequence: max(info.State.FirstSeq, 1) - 1}
}

// FreshStart is [Start] for a slot that has learnt nothing, and so misses nothing that is gone already.
func FreshStart(info *jetstream.StreamInfo) Position {
	at := Start(info)
	if state := info.State; state.Msgs < state.LastSeq {
		at.Backlog, at.Holes = state.LastSeq, uint64(max(Distance(at.Sequence, state.LastSeq)-int64(state.Msgs), 0))
	}
	return at
}

// Unread counts the sequences that a stream has beyond the position. info is nil if there is no such stream.
func (p *Position) Unread(info *jetstream.StreamInfo) int64 {
	switch {
	case info == nil:
		return 0
	case p.Restored && p.Created != info.Created.UnixNano(): // The sequence is one of another stream.
		return Distance(Start(info).Sequence, info.State.LastSeq)
	}
	return Distance(p.Sequence, info.State.LastSeq)
}

// passOver moves past messages that are gone, up to a sequence. It returns the gap that this leaves, if any.
func (p *Position) passOver(last uint64) (gap error) {
	switch missing := last - p.Sequence; {
	case missing == 0:
		return nil
	case last <= p.Backlog && p.Time == 0:
	case last <= p.Backlog && missing <= p.Holes:
		p.Holes -= missing
	default:
		gap = fmt.Errorf("stream %s dropped messages %d to %d before they were read", p.Stream, p.Sequence+1, last)
	}
	p.Sequence, p.Absent = last, true
	return gap
}

// pass moves past the next message.
func (p *Position) pass(message jet.Mark) {
	p.Sequence, p.Time, p.Absent = message.Sequence, message.Time, false
	if p.Sequence >= p.Backlog {
		p.Backlog, p.Holes = 0, 0
	}
}

// Locate checks a position against the stream as it now is, and returns where to go
// on from. gap says why rows may have been missed, if they may.
//
// NATS gives no sign that a stream was re-created, or rolled back to an older copy, and its sequences
// used again. The message at the position, the anchor, does: its time differs. Such a stream is
// read from its start, passing over all that was stored before the last message read.
func Locate(ctx context.Context, js jetstream.JetStream, stream jetstream.Stream, at Position) (next Position, gap, err error) {
	info, err := stream.Info(ctx)
	if err != nil {
		return at, nil, err
	}
	first := Start(info)
	var found jet.Mark
	if at.Sequence > 0 {
		if found, err = jet.Peek(ctx, js, stream, at.Sequence); err != nil {
			return at, nil, err
		}
	}
	anchored := at.Sequence > 0 && found.Sequence == at.Sequence
	if anchored && found.Time != at.Time || !anchored && (first.Created != at.Created || info.State.LastSeq < at.Sequence) {
		if first.After = max(at.Time, at.After); at.Restored {
			return first, nil, nil
		}
		return first, fmt.Errorf("stream %s was re-created or rolled back after message %d was read", first.Stream, at.Sequence), nil
	}

	next = at
	next.Stream, next.Created, next.Restored = first.Stream, first.Created, false
	if !anchored && !at.Absent && first.Sequence < at.Sequence && !thinsItself(info.Config) {
		// A server that finds a damaged record cuts its file there, and later messages go with no trace.
		// The older ones are looked for afresh, as they may have expired together with the anchor.
		oldest, err := jet.Peek(ctx, js, stream, 1)
		if err != nil {
			return at, nil, err
		} else if 0 < oldest.Sequence && oldest.Sequence < at.Sequence {
			next.Absent = true
			gap = fmt.Errorf("stream %s has lost message %d but holds older ones, so its file may have been cut short", first.Stream, at.Sequence)
		}
	}
	if info.State.LastSeq > at.Sequence {
		// A consumer shows a gap only by the message after it.
		unread, err := jet.Peek(ctx, js, stream, at.Sequence+1)
		if err != nil {
			return at, nil, err
		} else if unread.Sequence == 0 {
			gap = errors.Join(gap, next.passOver(info.State.LastSeq))
		}
	}
	return next, gap, nil
}

// thinsItself reports whether a stream, in normal use, deletes messages while it keeps older ones.
func thinsItself(cfg jetstream.StreamConfig) bool {
	return cfg.MaxMsgsPerSubject > 0 || cfg.AllowRollup || cfg.AllowMsgTTL
}

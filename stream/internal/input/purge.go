package input

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/stream/internal/fault"
	"example.com/gibbs/stream/internal/jet"
)

// Beyond crowdedFill of its size, an input stream of ours is purged of what no checkpoint needs.
const (
	crowdedFill = 0.7
	fullFill    = 0.95
)

func fill(info *jetstream.StreamInfo) float64 {
	if !isOurs(info.Config.Name) || info.Config.MaxBytes <= 0 {
		return 0
	}
	return float64(info.State.Bytes) / float64(info.Config.MaxBytes)
}

// refusing reports whether one of our streams is all but full, or has no room for a Writer's batch.
func refusing(info *jetstream.StreamInfo) bool {
	return fill(info) > fullFill || info.Config.MaxBytes-int64(info.State.Bytes) < BatchBytes+HeaderRoom
}

// Fill returns the share of the stream's size that is in use, or 0 if the stream is not ours.
func (r *Reader) Fill() float64 { return math.Float64frombits(r.fill.Load()) }

// Crowded reports whether the stream needs room, which only commits can make.
func (r *Reader) Crowded() bool { return r.Fill() >= crowdedFill }

// A Floor is the earliest position from which a partition may have to read again.
type Floor struct {
	Partition string
	At        *Position // Nil if it has an owner that has not begun to read.
}

// relieve notes how full the input stream is, and makes room in it if that falls to this Reader.
func (r *Reader) relieve(ctx context.Context, stream jetstream.Stream) {
	share, spared := fill(stream.CachedInfo()), r.resendable.spare(stream.CachedInfo(), r.read.Load())
	r.fill.Store(math.Float64bits(share))
	if share < crowdedFill {
		r.blocking = false
	}
	if share < crowdedFill || r.cfg.Floors == nil {
		return
	}
	var obstacle error
	err := jet.Attempt(ctx, 4*jet.RequestTimeout, func(ctx context.Context) error {
		floors, err := r.cfg.Floors(ctx)
		if err == nil {
			obstacle, err = makeRoom(ctx, r.js, stream, spared, floors)
		}
		return err
	})
	if err = errors.Join(err, obstacle); err != nil && refusing(stream.CachedInfo()) && !r.blocking && ctx.Err() == nil {
		r.blocking = true
		r.cfg.Faults.Report(fault.InputFull, "publishers are being refused", fmt.Errorf("stream %s is full: %w", stream.CachedInfo().Config.Name, err))
	}
}

// makeRoom purges up to the older half of an input stream. It keeps what is spared, and all from
// the lowest floor. If nothing can go, it says why.
func makeRoom(ctx context.Context, js jetstream.JetStream, stream jetstream.Stream, spared hold, floors []Floor) (obstacle, err error) {
	info := stream.CachedInfo()
	keep := min(spared.from, info.State.FirstSeq+(info.State.Msgs+1)/2)
	keepSince, obstacle := spared.since, spared.why

	for _, f := range floors {
		key, floor := f.Partition, f.At
		if floor == nil {
			return fmt.Errorf("partition %s has not begun to read", key), nil
		}
		if floor.Stream != info.Config.Name {
			continue
		}
		// The time too, as the sequence may be one of a stream since replaced.
		at := time.Unix(0, floor.Time)
		if floor.Sequence <= info.State.FirstSeq || obstacle == nil {
			obstacle = fmt.Errorf("partition %s still needs its messages from %d", key, floor.Sequence+1)
		}
		if keep = min(keep, floor.Sequence); at.Before(keepSince) {
			keepSince = at
		}
	}

	keep, err = firstSince(ctx, js, stream, keepSince, keep)
	if err != nil || keep <= info.State.FirstSeq {
		return obstacle, err
	}
	return nil, stream.Purge(ctx, jetstream.WithPurgeSequence(keep))
}

// firstSince bisects for the first sequence stored at or after a time, or else returns limit.
func firstSince(ctx context.Context, js jetstream.JetStream, stream jetstream.Stream, since time.Time, limit uint64) (uint64, error) {
	low, high := stream.CachedInfo().State.FirstSeq, limit
	for probe := high - 1; low < high; probe = low + (high-low)/2 { // The answer is most often limit.
		message, err := jet.Peek(ctx, js, stream, probe)
		if err != nil {
			return 0, err
		}
		if message.Sequence != 0 && message.Time < since.UnixNano() {
			low = probe + 1
		} else {
			high = probe
		}
	}
	return high, nil
}

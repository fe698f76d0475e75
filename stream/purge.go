package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"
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
	return fill(info) > fullFill || info.Config.MaxBytes-int64(info.State.Bytes) < batchBytes+headerRoom
}

func (t *tenure) inputFill() float64 { return math.Float64frombits(t.fill.Load()) }

// relieve notes how full the input stream is, and has a model's first partition make room in it.
func (t *tenure) relieve(ctx context.Context, stream jetstream.Stream) {
	share := fill(stream.CachedInfo())
	t.fill.Store(math.Float64bits(share))
	if share < crowdedFill {
		t.blocking = false
	}
	if share < crowdedFill || t.slot.Partition > 0 {
		return
	}
	var obstacle error
	err := attempt(ctx, 4*requestTimeout, func(ctx context.Context) (err error) {
		obstacle, err = t.service.makeRoom(ctx, stream)
		return err
	})
	if err = errors.Join(err, obstacle); err != nil && refusing(stream.CachedInfo()) && !t.blocking && ctx.Err() == nil {
		t.blocking = true
		t.trouble.report(faultInputFull, "publishers are being refused", fmt.Errorf("stream %s is full: %w", stream.CachedInfo().Config.Name, err))
	}
}

// makeRoom purges up to the older half of an input stream. It spares all from the oldest
// kept checkpoint of any slot, running or not, and all within the duplicate window, as the
// server forgets the ids of purged messages when it restarts. If nothing can go, it says why.
func (s *Service) makeRoom(ctx context.Context, stream jetstream.Stream) (obstacle, err error) {
	info := stream.CachedInfo()
	keep := info.State.FirstSeq + (info.State.Msgs+1)/2
	keepSince := cmp.Or(info.TimeStamp, time.Now()).Add(-info.Config.Duplicates) // NATS 2.9 does not tell its time.
	obstacle = fmt.Errorf("its messages are still within the duplicate window of %s", info.Config.Duplicates)

	keys, err := headKeys(ctx, s.js, ">")
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		h, revision, err := readHead(ctx, s.heads, key)
		if err != nil {
			return nil, err
		}
		floor := h.floor()
		if revision != 0 && floor == nil && h.Owner != "" {
			return fmt.Errorf("partition %s has not begun to read", key), nil
		}
		if floor == nil || floor.Stream != info.Config.Name {
			continue
		}
		// The time too, as the sequence may be one of a stream since replaced.
		keep = min(keep, floor.Sequence)
		if at := time.Unix(0, floor.Time); at.Before(keepSince) {
			keepSince, obstacle = at, fmt.Errorf("partition %s still needs its messages from %d", key, floor.Sequence+1)
		}
	}

	keep, err = firstSince(ctx, s.js, info, keepSince, keep)
	if err != nil || keep <= info.State.FirstSeq {
		return obstacle, err
	}
	return nil, stream.Purge(ctx, jetstream.WithPurgeSequence(keep))
}

// firstSince bisects for the first sequence stored at or after a time, or else returns limit.
func firstSince(ctx context.Context, js jetstream.JetStream, info *jetstream.StreamInfo, since time.Time, limit uint64) (uint64, error) {
	low, high := info.State.FirstSeq, limit
	for low < high {
		middle := low + (high-low)/2
		message, err := askLeader(ctx, js, info.Config.Name, lookup{Sequence: middle, NextFor: ">"})
		if err != nil {
			return 0, err
		}
		if message != nil && message.Time.Before(since) {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return high, nil
}

package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/model"
	"example.com/gibbs/particles"
	"example.com/gibbs/stream/internal/checkpoint"
	"example.com/gibbs/stream/internal/fault"
	"example.com/gibbs/stream/internal/input"
	"example.com/gibbs/stream/internal/jet"
)

func isUnreadable(err error) bool {
	return checkpoint.IsUnreadable(err) || errors.Is(err, particles.ErrCorrupt)
}

// openCheckpoint returns the current checkpoint of a slot, for reading only.
func (s *Service) openCheckpoint(ctx context.Context, at checkpoint.Slot, h checkpoint.Head) (from model.Predecessor, summary model.IndexSummary, err error) {
	if h.Current == nil {
		return from, summary, nil
	}
	state, err := s.js.Stream(ctx, checkpoint.StateStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return from, summary, fmt.Errorf("the store is %w: %w", checkpoint.ErrDamaged, checkpoint.ErrStoreGone)
	} else if err != nil {
		return from, summary, err
	}
	from.Sequence, from.Time = h.Current.Position.Sequence, time.Unix(0, h.Current.Position.Time)
	if from.Storage, from.Index, err = checkpoint.View(ctx, checkpoint.NewBlobs(s.js, state, at, s.windows, fault.Unheard()), h.Current); err != nil {
		return from, summary, err
	}
	summary, err = model.SummariseIndex(from.Index)
	return from, summary, err
}

// stored is what the slots of one generation hold, by partition.
type stored struct {
	heads       []checkpoint.Head
	checkpoints []model.Predecessor
	rowsOf      []int64
	rows        int64
}

func (s *Service) readStored(ctx context.Context, slots []checkpoint.Slot) (all stored, err error) {
	for _, at := range slots {
		h, _, err := checkpoint.ReadHead(ctx, s.heads, at.String())
		if err != nil {
			return all, err
		}
		from, summary, err := s.openCheckpoint(ctx, at, h)
		if err != nil {
			return all, err
		}
		all.heads, all.checkpoints, all.rows = append(all.heads, h), append(all.checkpoints, from), all.rows+summary.Rows
		all.rowsOf = append(all.rowsOf, summary.Rows)
	}
	return all, nil
}

// origin returns where the earliest of the slots began to read, or nil if none has.
func (all stored) origin() (earliest *input.Position) {
	for _, h := range all.heads {
		if h.Origin != nil && (earliest == nil || h.Origin.Sequence < earliest.Sequence) {
			earliest = h.Origin
		}
	}
	return earliest
}

// ofInput returns the part that is of the partitions which read one of a model's sources.
func (all stored) ofInput(m *runningModel, source int) stored {
	if len(m.sources) == 1 {
		return all
	}
	return stored{all.heads[source:][:1], all.checkpoints[source:][:1], all.rowsOf[source:][:1], all.rowsOf[source]}
}

// replayStart returns where a replay by m would begin in each of its sources, or nil if any of them has lost messages.
func (all stored) replayStart(ctx context.Context, m *runningModel) (start []input.Position, err error) {
	for i, source := range m.sources {
		part := all.ofInput(m, i)
		origin := part.origin()
		if origin == nil {
			return nil, nil
		}
		info, err := lookAtInput(ctx, source, origin.Stream)
		if err != nil || !part.replayable(info) {
			return nil, err
		}
		start = append(start, *origin)
	}
	return start, nil
}

// replayable reports whether a stream still holds every message that the slots have read.
func (all stored) replayable(info *jetstream.StreamInfo) bool {
	origin := all.origin()
	if info == nil || origin == nil {
		return false
	}
	now := input.FreshStart(info)
	return now.Stream == origin.Stream && now.Created == origin.Created && now.Sequence <= origin.Sequence && now.Holes <= origin.Holes &&
		!slices.ContainsFunc(all.heads, func(h checkpoint.Head) bool {
			return h.Current != nil && (h.Current.Position.After != 0 || h.Current.Position.Sequence > info.State.LastSeq)
		})
}

// listStreams returns each stream as it now is, by name.
func listStreams(ctx context.Context, js jetstream.JetStream) (map[string]*jetstream.StreamInfo, error) {
	streams, lister := map[string]*jetstream.StreamInfo{}, js.ListStreams(ctx)
	for info := range lister.Info() {
		streams[info.Config.Name] = info
	}
	return streams, lister.Err()
}

// awaitCheckpoints returns once the slots' checkpoints cover their inputs as those were listed. It gives up on a
// slot that nobody runs, or that is not committing, and returns the most messages that any such has yet to cover.
func (s *Service) awaitCheckpoints(ctx context.Context, slots []checkpoint.Slot, inputs map[string]*jetstream.StreamInfo) (uncovered int64, _ error) {
	began := time.Now()
	for _, slot := range slots {
		for seen := (sighting{}); ; {
			h, revision, err := checkpoint.ReadHead(ctx, s.heads, slot.String())
			if err != nil {
				return 0, err
			} else if h.Reached() == nil {
				break
			} else if revision != seen.revision {
				seen = sighting{revision: revision, since: time.Now()}
			}
			behind := h.Reached().Unread(inputs[h.Reached().Stream])
			if behind == 0 || h.Owner == "" || time.Since(seen.since) > s.cfg.Lease || time.Since(began) > checkpointLimit+handOverLimit {
				uncovered = max(uncovered, behind)
				break
			} else if !jet.Sleep(ctx, jet.RetryPause) {
				return 0, ctx.Err()
			}
		}
	}
	return uncovered, nil
}

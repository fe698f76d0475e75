package stream

import (
	"context"
	"time"

	"example.com/gibbs/model"
	"example.com/gibbs/stream/internal/checkpoint"
	"example.com/gibbs/stream/internal/input"
)

const (
	// checkpointRate paces checkpoints by what has changed, in bytes a second.
	checkpointRate = 8 << 20
	// checkpointLimit bounds that wait, and with it what a new owner must replay.
	checkpointLimit = 2 * time.Minute

	sweepEvery = 20 // In leases.
)

// A checkpointer commits a slot's checkpoints, and clears up after them.
type checkpointer struct {
	*tenure
	*serving
	store *checkpoint.Store

	committed input.Position
	when      time.Time
}

// run commits as they fall due until reading ends, and then once more.
func (c *checkpointer) run(reading, working context.Context) error {
	cfg := c.service.cfg
	c.when = time.Now()
	var swept time.Time
	for reading.Err() == nil {
		var err error
		select {
		case <-reading.Done():
		case <-c.set.Done():
			err = c.set.Err()
		case <-time.After(min(cfg.tick(), cfg.CheckpointInterval)):
			if time.Since(swept) > sweepEvery*cfg.Lease {
				// Before the first commit too: a store full of strays would refuse it.
				err, swept = c.store.Sweep(reading), time.Now()
			} else if c.due() {
				if err := c.commit(working); err != nil {
					return err
				}
				err = c.store.Collect(reading)
			}
		}
		if err != nil && reading.Err() == nil {
			return err
		}
	}
	return c.commit(working)
}

func (c *checkpointer) due() bool {
	bytes := c.set.Changed()
	if current := c.lease.Head().Current; current != nil {
		bytes += int64(current.Manifest.Size)
	}
	paced := min(time.Duration(bytes/(checkpointRate/1000))*time.Millisecond, checkpointLimit)
	since := time.Since(c.when)
	return since >= max(c.service.cfg.CheckpointInterval, paced) || c.reader.Crowded()
}

// commit writes a checkpoint of the messages read so far, if there is anything new to say.
func (c *checkpointer) commit(ctx context.Context) (err error) {
	defer func() { c.when = time.Now() }()
	h := c.lease.Head()
	draft := c.store.Begin(ctx)
	defer draft.Close()

	var cut *model.Cut
	var at input.Position
	c.reader.Between(func(now input.Position) {
		if at = now; c.set.Changed() > 0 || h.Current == nil && at != c.committed {
			cut = c.set.Cut(func(_ context.Context, id uint64, state []byte) error {
				c.model.checkpointBytes.Add(float64(len(state)))
				return draft.Save(id, state)
			})
		}
	})

	// The previous checkpoint is a spare, and gives way only to other state or to make room.
	makeRoom := c.reader.Crowded() && h.Current != nil && *h.Floor() != h.Current.Position
	switch {
	case cut != nil:
		err = c.commitCut(ctx, draft, cut, at)
	case at != c.committed || makeRoom:
		err = c.store.Advance(ctx, at, makeRoom)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	c.committed = at
	c.model.checkpoints.Inc()
	c.model.lastCheckpoint.SetToCurrentTime()
	c.log.Debug("committed a checkpoint", "sequence", at.Sequence)
	return nil
}

func (c *checkpointer) commitCut(ctx context.Context, draft *checkpoint.Draft, cut *model.Cut, at input.Position) error {
	if err := cut.Wait(ctx); err != nil {
		return err
	}
	if err := draft.Commit(ctx, at, cut.Index, cut.Dropped); err != nil {
		return err
	}
	c.model.checkpointBytes.Add(float64(c.lease.Head().Current.Manifest.Size))
	return nil
}

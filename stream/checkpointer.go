package stream

import (
	"context"
	"errors"
	"maps"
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
	*session

	committed   input.Position
	when, swept time.Time
	round       catchUp
	departure   departure
}

// run commits as they fall due until reading ends, and then once more.
func (c *checkpointer) run(reading, working context.Context) error {
	cfg := c.service.cfg
	c.when = time.Now()
	for reading.Err() == nil {
		var err error
		select {
		case <-reading.Done():
		case <-c.set.Done():
			err = c.set.Err()
		case <-time.After(min(cfg.tick(), cfg.CheckpointInterval)):
			err = c.step(reading, working)
		}
		if err != nil && (reading.Err() == nil || !errors.Is(err, reading.Err()) && !errors.Is(err, context.Cause(reading))) {
			return err
		}
	}
	m := c.service.modelOf(c.slot)
	if obsolete := m != nil && (m.stage == retiring || !maps.Equal(m.generation.Settings, c.model.generation.Settings)); obsolete || c.frozen() {
		return nil
	}
	return c.commit(working)
}

// step does whatever is due. A commit goes on after reading has ended.
func (c *checkpointer) step(reading, working context.Context) error {
	switch heir := c.heir(); {
	case c.frozen():
		return nil
	case heir != 0 && c.mayHandOver(reading):
		if err := c.commit(working); err != nil {
			return err
		}
		return c.Swap(working, func(h *checkpoint.Head) { h.Heir = heir })
	case time.Since(c.swept) > sweepEvery*c.service.cfg.Lease: // Before the first commit too: a store full of strays would refuse it.
		c.swept = time.Now()
		return c.store.Sweep(reading)
	case c.Head().Scrubbing:
		if err := errors.Join(c.store.Collect(reading), c.store.Sweep(reading)); err != nil {
			return err
		}
		return c.Swap(reading, func(h *checkpoint.Head) { h.Scrubbing = false })
	case c.due():
		if err := c.commit(working); err != nil {
			return err
		}
	case c.caughtUp.Load():
		return nil
	}
	if !c.caughtUp.Load() {
		if err := c.catchUp(reading, working); err != nil {
			return err
		}
	}
	return c.store.Collect(reading)
}

// frozen reports whether the next generation is being refitted from the current checkpoint. The slot
// then learns and answers as ever, but commits nothing, and so keeps the input from there on.
func (c *checkpointer) frozen() bool {
	heir := c.heir()
	return heir != 0 && c.Head().Heir == heir
}

// A writing is a checkpoint under way.
type writing struct {
	draft  *checkpoint.Draft
	states int
	began  time.Time
}

// timeLeft estimates how much longer it will take, as if the next state were about to be written.
func (w *writing) timeLeft() time.Duration {
	if w == nil {
		return 0
	}
	written := float64(w.draft.Written() + 1)
	return time.Duration(float64(time.Since(w.began)) * (float64(w.states) - written) / written)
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
	c.writing.Store(&writing{draft, cut.States, time.Now()})
	defer c.writing.Store(nil)
	if err := cut.Wait(ctx); err != nil {
		return err
	}
	if err := draft.Commit(ctx, at, cut.Index, cut.Dropped, !cut.Forgot); err != nil {
		return err
	}
	c.model.checkpointBytes.Add(float64(c.lease.Head().Current.Manifest.Size))
	return nil
}

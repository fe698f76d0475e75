package stream

import (
	"context"
	"time"

	"example.com/gibbs/stream/internal/jet"
)

// A catchUp follows a generation that is building, until its answers are about as fresh as they can be.
// Each round ends when the input as it was at the round's start has been learnt, published and committed.
type catchUp struct {
	horizon   uint64
	began     time.Time // Zero between rounds.
	lastRound time.Duration
}

// catchUp takes a round a step further.
func (c *checkpointer) catchUp(reading, working context.Context) error {
	round := &c.round
	if round.began.IsZero() {
		err := c.faults.Retry(reading, "opening the input", func(ctx context.Context) error {
			stream, err := c.model.source(c.slot.Partition).Find(ctx, c.committed.Stream)
			if err == nil {
				round.horizon, round.began = stream.CachedInfo().State.LastSeq, time.Now()
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	if read, _ := c.reader.Progress(); read < round.horizon {
		return nil
	}
	if c.set.HasGap() && c.model.generation.Start != nil {
		c.giveUp(reading, c.model, "the input lost messages before they were read again")
		return nil
	}
	if err := c.set.Flush(reading); err != nil {
		return err
	}
	if err := c.commit(working); err != nil {
		return err
	}
	took := time.Since(round.began)
	if took < c.service.cfg.linger() || round.lastRound > 0 && took >= round.lastRound {
		c.caughtUp.Store(true)
		c.service.wake()
	}
	*round = catchUp{lastRound: took}
	return nil
}

// giveUp ends a generation that cannot be built. If that fails, the cause will come up again.
func (t *tenure) giveUp(ctx context.Context, m *runningModel, why string) {
	d := t.service.deployed()[t.slot.Model]
	if d == nil || d.next != m {
		return
	}
	if jet.Attempt(ctx, jet.RequestTimeout, func(ctx context.Context) error { return t.service.abandon(ctx, d.lineage, t.slot.Model, why) }) == nil {
		t.service.wake()
	}
}

package stream

import (
	"context"
	"time"

	"example.com/gibbs/model"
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
	*reader
	store *storage

	committed position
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
				err, swept = c.store.sweep(reading), time.Now()
			} else if c.due() {
				if err := c.commit(working); err != nil {
					return err
				}
				err = c.store.collect(reading)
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
	if current := c.lease.head().Current; current != nil {
		bytes += int64(current.Manifest.Size)
	}
	paced := min(time.Duration(bytes/(checkpointRate/1000))*time.Millisecond, checkpointLimit)
	since := time.Since(c.when)
	return since >= max(c.service.cfg.CheckpointInterval, paced) || c.crowded()
}

// crowded reports whether the input stream needs room, which only commits can make.
func (c *checkpointer) crowded() bool { return c.inputFill() >= crowdedFill }

// commit writes a checkpoint of the messages read so far, if there is anything new to say.
func (c *checkpointer) commit(ctx context.Context) error {
	defer func() { c.when = time.Now() }()
	h := c.lease.head()
	states := newOutbox(ctx, c.store.cache.dir)
	defer states.close()
	passed := c.store.passed()

	var cut *model.Cut
	c.mu.Lock()
	at := c.at
	if c.set.Changed() > 0 || h.Current == nil && at != c.committed {
		cut = c.set.Cut(func(_ context.Context, id uint64, state []byte) error {
			c.model.checkpointBytes.Add(float64(len(state)))
			segments := c.store.uploads.ofKey(id)
			return states.post(state, func(ctx context.Context, state []byte) error {
				if err := segments.wait(ctx); err != nil {
					return err
				}
				return c.store.save(ctx, id, state, passed[id])
			})
		})
	}
	c.mu.Unlock()

	next, blobs := h.Current, c.store.current
	// The previous checkpoint is a spare, and gives way only to other state or to make room.
	rotate := cut != nil || c.crowded() && h.Current != nil && *h.floor() != h.Current.Position
	switch {
	case cut != nil:
		if err := cut.Wait(ctx); err != nil {
			return err
		}
		if err := states.wait(); err != nil {
			return err
		}
		m := c.store.manifest(cut.Index, cut.Dropped)
		ref, err := c.writeManifest(ctx, m)
		if err != nil {
			return err
		}
		next, blobs = &checkpoint{at, ref}, c.store.adopt(ref, m)
	case at != c.committed:
		next = &checkpoint{at, h.Current.Manifest}
	case !rotate:
		return nil
	}

	previous := h.Previous
	if rotate {
		previous = h.Current
	}
	if err := c.swap(ctx, func(h *head) { h.Current, h.Previous = next, previous }); err != nil {
		return err
	}
	if rotate {
		c.store.previous = c.store.current
	}
	c.store.current, c.committed = blobs, at
	c.model.checkpoints.Inc()
	c.model.lastCheckpoint.SetToCurrentTime()
	c.log.Debug("committed a checkpoint", "sequence", at.Sequence)
	return nil
}

func (c *checkpointer) writeManifest(ctx context.Context, m manifest) (blobRef, error) {
	data, err := m.encode()
	if err != nil {
		return blobRef{}, err
	}
	c.model.checkpointBytes.Add(float64(len(data)))
	return c.store.blobs.write(ctx, data)
}

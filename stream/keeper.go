package stream

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/gibbs/model"
)

const (
	// checkpointRate paces checkpoints by what has changed, in bytes a second.
	checkpointRate = 8 << 20
	// checkpointLimit bounds that wait, and with it what a new owner must replay.
	checkpointLimit = 2 * time.Minute

	sweepEvery = 20 // In leases.
)

// A keeper commits a slot's checkpoints, and clears up after them.
type keeper struct {
	*reader
	store *storage

	committed position
	when      time.Time
}

// run commits as they fall due until reading ends, and then once more.
func (k *keeper) run(reading, working context.Context) error {
	cfg := k.service.cfg
	k.when = time.Now()
	var swept time.Time
	for reading.Err() == nil {
		var err error
		select {
		case <-reading.Done():
		case <-k.set.Done():
			err = k.set.Err()
		case <-time.After(min(cfg.tick(), cfg.CheckpointInterval)):
			if time.Since(swept) > sweepEvery*cfg.Lease {
				// Before the first commit too: a store full of strays would refuse it.
				err, swept = k.store.sweep(reading), time.Now()
			} else if k.due() {
				if err := k.commit(working); err != nil {
					return err
				}
				err = k.store.collect(reading)
			}
		}
		if err != nil && reading.Err() == nil {
			return err
		}
	}
	return k.commit(working)
}

func (k *keeper) due() bool {
	bytes := k.set.Changed()
	if current := k.lease.head().Current; current != nil {
		bytes += int64(current.Manifest.Size)
	}
	paced := min(time.Duration(bytes/(checkpointRate/1000))*time.Millisecond, checkpointLimit)
	since := time.Since(k.when)
	return since >= k.service.cfg.CheckpointInterval && (since >= paced || k.crowded())
}

// crowded reports whether the input stream needs room, which only commits can make.
func (k *keeper) crowded() bool { return k.inputFill() >= crowdedFill }

// commit writes a checkpoint of the messages read so far, if there is anything new to say.
func (k *keeper) commit(ctx context.Context) error {
	defer func() { k.when = time.Now() }()
	h := k.lease.head()
	writes, writing := errgroup.WithContext(ctx)
	writes.SetLimit(inFlight)
	passed := k.store.passed()

	var cut *model.Cut
	k.mu.Lock()
	at := k.at
	if k.set.Changed() > 0 || h.Current == nil && at != k.committed {
		cut = k.set.Cut(func(_ context.Context, id uint64, state []byte) error {
			needed := k.store.uploadOf(id)
			writes.Go(func() error {
				if err := needed.wait(writing); err != nil {
					return err
				}
				return k.store.save(writing, id, state, passed[id])
			})
			k.model.checkpointBytes.Add(float64(len(state)))
			return context.Cause(writing)
		})
	}
	k.mu.Unlock()

	next, blobs := h.Current, k.store.current
	// The previous checkpoint is a spare, and gives way only to other state or to make room.
	rotate := cut != nil || k.crowded() && h.Current != nil && *h.floor() != h.Current.Position
	switch {
	case cut != nil:
		if err := cut.Wait(ctx); err != nil {
			return err
		}
		if err := writes.Wait(); err != nil {
			return err
		}
		m := k.store.manifest(cut.Index, cut.Dropped)
		ref, err := k.writeManifest(ctx, m)
		if err != nil {
			return err
		}
		next, blobs = &checkpoint{at, ref}, k.store.adopt(ref, m)
	case at != k.committed:
		next = &checkpoint{at, h.Current.Manifest}
	case !rotate:
		return nil
	}

	previous := h.Previous
	if rotate {
		previous = h.Current
	}
	if err := k.swap(ctx, func(h *head) { h.Current, h.Previous = next, previous }); err != nil {
		return err
	}
	if rotate {
		k.store.previous = k.store.current
	}
	k.store.current, k.committed = blobs, at
	k.model.checkpoints.Inc()
	k.model.lastCheckpoint.SetToCurrentTime()
	k.log.Debug("committed a checkpoint", "sequence", at.Sequence)
	return nil
}

func (k *keeper) writeManifest(ctx context.Context, m manifest) (blobRef, error) {
	data, err := m.encode()
	if err != nil {
		return blobRef{}, err
	}
	k.model.checkpointBytes.Add(float64(len(data)))
	return k.store.blobs.write(ctx, data)
}

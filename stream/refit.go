package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/gibbs/model"
	"example.com/gibbs/stream/internal/checkpoint"
	"example.com/gibbs/stream/internal/input"
	"example.com/gibbs/stream/internal/jet"
)

// heir returns the generation that is being refitted from this slot's, or 0.
func (t *tenure) heir() uint64 {
	if d := t.service.deployed()[t.slot.Model]; d != nil && d.next != nil && d.next.generation.Refit && d.current.generation.Number == t.slot.Generation {
		return d.next.generation.Number
	}
	return 0
}

// refit writes a new slot's first checkpoint from those of the generation before, and returns its index and position.
// Nothing of it counts until that one commit, so after a crash it begins again.
func (t *tenure) refit(ctx context.Context, m *runningModel, store *checkpoint.Store) ([]byte, input.Position, error) {
	parents, err := t.awaitParents(ctx, m)
	if err != nil {
		return nil, input.Position{}, err
	}
	var at, origin input.Position
	if m.generation.Moved {
		if at, err = t.arrival(ctx, m, parents); err != nil {
			return nil, at, err
		}
		origin = at
	} else {
		at, origin = parents.resumeAt(t.slot.Partition, m.description.Partitions), *parents.ofInput(m, m.input(t.slot.Partition)).origin()
	}
	// Until the slot has a floor, no input stream is purged.
	if err := t.Swap(ctx, func(h *checkpoint.Head) { h.Origin = &origin }); err != nil {
		return nil, at, err
	}
	began, draft := time.Now(), store.Begin(ctx)
	defer draft.Close()
	job := model.Refit{
		From: m.parent.spec, To: m.spec, Predecessors: parents.checkpoints,
		Partition: t.slot.Partition, History: store.History, Save: draft.Save, Memory: t.service.memoryOf(m),
	}
	if len(m.without) > len(m.parent.without) {
		job.Without = &m.without[len(m.parent.without)]
	}
	index, err := job.Run(ctx)
	if err != nil {
		if job.Without != nil && ctx.Err() == nil { // No config can be put back to call this off.
			t.giveUp(ctx, m, err.Error())
		}
		// What is amiss is in the old generation, so the remedies for this one's own state do not apply.
		return nil, at, fmt.Errorf("refitting from the stored rows: %v; undo the change if this goes on", err) //nolint:errorlint
	}
	if err := draft.Commit(ctx, at, index, nil, true); err != nil {
		return nil, at, err
	}
	t.log.Info("refitted the partition", "took", time.Since(began).Round(time.Millisecond))
	return index, at, nil
}

// awaitParents returns the checkpoints of the generation before, once their owners have promised to leave them alone.
func (t *tenure) awaitParents(ctx context.Context, m *runningModel) (parents stored, err error) {
	for _, at := range m.parent.slots() {
		for ready := false; !ready; {
			err := t.faults.Retry(ctx, "reading the old heads", func(ctx context.Context) error {
				h, _, err := checkpoint.ReadHead(ctx, t.service.heads, at.String())
				ready = h.Heir == t.slot.Generation
				return err
			})
			if err != nil {
				return parents, err
			} else if !ready && !jet.Sleep(ctx, min(jet.RetryPause, t.service.cfg.tick())) {
				return parents, ctx.Err()
			}
		}
	}
	if parents, err = t.service.readStored(ctx, m.parent.slots()); err != nil {
		return parents, fmt.Errorf("reading the old checkpoints: %v", err) //nolint:errorlint // As in refit.
	}
	if slices.ContainsFunc(parents.heads, func(h checkpoint.Head) bool { return h.Heir != t.slot.Generation || h.Floor() == nil }) {
		return parents, errors.New("the old checkpoints moved while they were being read")
	}
	return parents, nil
}

// resumeAt returns the position from which a partition of the next generation reads on.
func (all stored) resumeAt(partition, partitions int) (earliest input.Position) {
	heads := all.heads
	if partitions == len(heads) { // No key moves.
		heads = heads[partition:][:1]
	}
	for i, h := range heads {
		at := h.Reached()
		if i == 0 || cmp.Or(cmp.Compare(at.Time, earliest.Time), cmp.Compare(at.Sequence, earliest.Sequence)) < 0 {
			earliest = *at
		}
	}
	return earliest
}

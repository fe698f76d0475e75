package stream

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"example.com/gibbs/model"
	"example.com/gibbs/stream/internal/checkpoint"
	"example.com/gibbs/stream/internal/input"
)

// A model moves when partition_streams is turned on or off. Rows wait in its new streams while it reads the old to their
// end, so each key's rows keep their order. It is then refitted, and the old streams are deleted.

// kindRoute is the query for the description by which rows are to be published. During a move it is the new one.
const kindRoute = "route"

// Route returns the description by which to publish to a model, for [Client.NewRouter] or [SubjectOf].
func (c *Client) Route(ctx context.Context, name string) (d model.Description, err error) {
	reply, err := c.Ask(ctx, kindRoute, name, nil)
	if err == nil {
		err = json.Unmarshal(reply, &d)
	}
	return d, err
}

func (d *deployment) answerRoute(context.Context) ([]byte, error) {
	if d.moving() {
		return json.Marshal(d.next.description)
	}
	return json.Marshal(d.current.description)
}

func (d *deployment) moving() bool { return d != nil && d.next != nil && d.next.generation.Moved }

// A departure follows a slot's input to its end.
type departure struct {
	told    bool // The log has said what it waits for.
	drained bool // All had been read at the last look.
}

// mayHandOver reports whether the slot has all that its heir needs of it. In a move, that is every message
// of its input, which is closed once the publishers have left it alone for a lease.
func (c *checkpointer) mayHandOver(ctx context.Context) bool {
	s, was := c.service, c.departure.drained
	if !s.deployed()[c.slot.Model].moving() {
		return true
	}
	if c.departure.drained = false; c.reader.Quiet() < s.cfg.Lease {
		if !c.departure.told {
			c.log.Info("waiting for publishers to leave the old input", "stream", c.committed.Stream)
		}
		c.departure.told = true
		return false
	}
	_ = c.faults.Retry(ctx, "closing the input", func(ctx context.Context) error { // It fails only when ctx ends.
		stream, err := c.model.source(c.slot.Partition).Find(ctx, c.committed.Stream)
		if err != nil {
			return err
		}
		if read, _ := c.reader.Progress(); read < stream.CachedInfo().State.LastSeq {
			return nil
		}
		floors, err := checkpoint.Floors(ctx, s.js, s.heads)
		if err == nil {
			err = input.Close(ctx, s.js, stream.CachedInfo().Config, c.slot.Model, floors)
		}
		c.departure.drained = err == nil
		return err
	})
	return was && c.departure.drained // The first look came before the closing.
}

// arrival returns where a slot that has moved begins to read.
func (t *tenure) arrival(ctx context.Context, m *runningModel, parents stored) (at input.Position, err error) {
	err = t.faults.Retry(ctx, "opening the input", func(ctx context.Context) error {
		stream, err := m.source(t.slot.Partition).Find(ctx, "")
		if err == nil {
			at = input.FreshStart(stream.CachedInfo())
		}
		return err
	})
	// If the model has been in this stream before, the parents' origin says when it left. In any case the stream is not all of its input.
	at.After = max(parents.origin().Time, 1)
	for _, h := range parents.heads {
		at.Time = max(at.Time, h.Reached().Time)
	}
	return at, err
}

// settleClosedInputs ends a move. It reopens the streams that the model still reads, as the move was
// called off, and deletes the others once no old generation is left.
func (s *Service) settleClosedInputs(ctx context.Context, d *deployment, oldAreCleared bool) error {
	name := d.spec.Name
	closed, err := input.Closed(ctx, s.js, name)
	if err != nil || len(closed) == 0 || d.moving() {
		return err
	}
	floors, err := checkpoint.Floors(ctx, s.js, s.heads)
	if err != nil {
		return err
	}
	if now, err := checkpoint.ReadLineage(ctx, s.js, name); err != nil || now.Revision != d.lineage.Revision {
		return errors.Join(err, errChanging)
	}
	for _, cfg := range closed {
		if slices.ContainsFunc(d.current.sources, func(source input.Source) bool { return source.Reads(cfg) }) {
			err = errors.Join(err, input.Reopen(ctx, s.js, cfg))
		} else if oldAreCleared {
			err = errors.Join(err, input.Abandon(ctx, s.js, cfg, name, floors))
		}
	}
	return err
}

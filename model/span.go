package model

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/gibbs/model/internal/arrivals"
	"example.com/gibbs/particles"
)

// A Span is the times from From up to, but not including, To.
type Span struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// Holds reports whether a time is in the span.
func (s Span) Holds(t time.Time) bool { return !t.Before(s.From) && t.Before(s.To) }

// ErrSpanNotFound means that a checkpoint cannot tell which of its rows were stored in a span.
var ErrSpanNotFound = errors.New("the span's rows cannot be picked out")

func spanNotFound(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrSpanNotFound, fmt.Sprintf(format, args...))
}

func spellMicros(t int64) string { return time.UnixMicro(t).UTC().Format(time.RFC3339Nano) }

// CountSpan returns how many rows a [Refit] without a span would leave out of a [DatedSet]'s checkpoint.
// If it could not, the error matches [ErrSpanNotFound].
func (from Predecessor) CountSpan(ctx context.Context, spec Spec, span Span) (rows int64, err error) {
	p, err := newPlan(spec)
	if err != nil {
		return 0, err
	}
	places, err := from.locate(ctx, p, span)
	if err != nil || len(places) == 0 {
		return 0, err
	}
	index, err := decodeIndex(from.Index)
	for _, k := range index.Keys {
		if rows += places[k.ID].Len(); err == nil && places[k.ID].Len() > 0 && p.sampler.Timed {
			l := p.learnerOf(ctx, k.Name, k.ID, from.Storage)
			if _, err = l.Fetch(ctx); err == nil {
				err = l.checkInStep()
			}
		}
	}
	return rows, err
}

// locate returns where a span's rows are among each key's, counted from the end of its backlog.
func (from Predecessor) locate(ctx context.Context, p *plan, span Span) (map[uint64]particles.Rows, error) {
	if !p.sampler.KeepsRows() {
		return nil, spanNotFound("the model keeps only statistics of its rows, which cannot give any back")
	} else if from.Index == nil {
		return nil, nil
	}
	journal, err := p.openJournal(ctx, from.Storage, from.Index)
	if err != nil {
		return nil, err
	}
	start, end := max(span.From.UnixMicro(), 0), span.To.UnixMicro()
	if start < journal.Since() {
		return nil, spanNotFound("the store says when rows came only from %s on", spellMicros(journal.Since()))
	}
	places := map[uint64]particles.Rows{}
	return places, journal.Each(ctx, start, func(r arrivals.Record) error {
		if r.First < start || r.First < end && end <= r.Last {
			return spanNotFound("the rows from %s to %s are recorded together; give the span in whole seconds", spellMicros(r.First), spellMicros(r.Last))
		}
		for id, rows := range r.Rows {
			place := places[id]
			if place.From -= rows; r.First >= end {
				place.To -= rows
			}
			places[id] = place
		}
		return nil
	})
}

// checkInStep refuses a key whose history lacks rows that the record of arrivals has.
func (l *learner) checkInStep() error {
	if late := l.posterior.Late(); late > 0 {
		return spanNotFound("the key %q has passed over %d rows that were dated too long ago to count, and it is not known when they came", l.name, late)
	}
	return nil
}

// inheritJournal saves the predecessors' records of arrivals as one, under the keys' new ids, and less the span that is left out.
// Rows that the refit has refused would put it out of step, so it then begins afresh.
func (r Refit) inheritJournal(ctx context.Context, old, p *plan, keys []inheritedKey, index storedIndex, inStep bool) error {
	journal, err := p.resumeJournal(r.History(journalID), arrivals.Saved{})
	if err != nil {
		return err
	}
	var since int64
	for partition, from := range r.Predecessors {
		ids := map[uint64]uint64{}
		for _, k := range keys {
			if k.partition == partition {
				ids[k.ID] = k.newID
			}
		}
		if len(ids) == 0 || !inStep {
			continue
		}
		stored, err := old.openJournal(ctx, from.Storage, from.Index)
		if err != nil {
			return err
		}
		since = max(since, stored.Since())
		err = stored.Each(ctx, 0, func(record arrivals.Record) error {
			rows := map[uint64]int64{}
			for id, n := range record.Rows {
				if ids[id] != 0 && (r.Without == nil || record.First < r.Without.From.UnixMicro() || record.First >= r.Without.To.UnixMicro()) {
					rows[ids[id]] = n
				}
			}
			record.Rows = rows
			return journal.Add(ctx, record)
		})
		if inStep = err == nil; err != nil && !errors.Is(err, particles.ErrLost) {
			return err
		}
	}
	if !inStep {
		since = afterLastRow(index.Keys)
	}
	saved := journal.Save()
	saved.Since = max(saved.Since, since)
	state, err := storedJournal{Saved: saved}.encode()
	if err != nil {
		return err
	}
	return r.Save(journalID, state)
}

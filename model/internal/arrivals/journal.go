// Package arrivals records when the rows of a partition's keys were stored, which their histories do not say.
// A key's history is in order of arrival, so counting back from its end finds the rows of any span of time.
package arrivals

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/gibbs/particles"
)

const (
	pageBytes = 32 << 10 // As a segment of history of one column.

	// So many messages in each second get a record of their own. The rest of that second's share one.
	recordsEachSecond = 16
)

// Saved is a journal as a checkpoint holds it, in JSON.
type Saved struct {
	Since  int64   `json:"since"`  // Rows that were stored before this are not recorded.
	Oldest int64   `json:"oldest"` // The number of the first page that is kept.
	Ends   []int64 `json:"ends"`   // The latest time in each sealed page from there on.
	Tail   []byte  `json:"tail"`   // The page that is not yet sealed.
}

// A Journal is records in sealed pages, and then in memory. It is not safe for concurrent use.
type Journal struct {
	store    particles.Store
	maxPages int // Zero means no limit.

	since, oldest int64
	ends          []int64
	tail          page
	tailEnd       int64

	open   Record
	opened int // Records in the second of the open one.
}

// Open returns a journal that carries on from saved. It keeps up to maxPages, or all if that is 0.
func Open(store particles.Store, saved Saved, maxPages int) (*Journal, error) {
	j := &Journal{store: store, maxPages: maxPages, since: saved.Since, oldest: saved.Oldest, ends: saved.Ends, tail: page{data: saved.Tail}}
	records, err := decode(saved.Tail)
	for _, r := range records {
		j.tail.last, j.tailEnd = r, max(j.tailEnd, r.Last)
	}
	return j, err
}

// Since returns the time from which the journal is complete.
func (j *Journal) Since() int64 { return j.since }

// Message returns the counts to which a message's rows are to be added, by id.
func (j *Journal) Message(ctx context.Context, sequence uint64, stored int64) (rows map[uint64]int64, err error) {
	const second = int64(time.Second / time.Microsecond)
	if stored/second != j.open.Last/second {
		j.opened = 0
	}
	if j.opened <= recordsEachSecond || j.open.Rows == nil {
		err = j.Add(ctx, j.open)
		j.open, j.opened = Record{sequence, stored, stored, map[uint64]int64{}}, j.opened+1
	}
	j.open.First, j.open.Last = min(j.open.First, stored), max(j.open.Last, stored)
	return j.open.Rows, err
}

// Add appends a whole record.
func (j *Journal) Add(ctx context.Context, r Record) error {
	for _, ids := range r.parts() {
		longer := j.tail.with(r, ids)
		if len(longer.data) > pageBytes {
			if err := j.seal(ctx); err != nil {
				return err
			}
			longer = j.tail.with(r, ids)
		}
		j.tail, j.tailEnd = longer, max(j.tailEnd, r.Last)
	}
	return nil
}

func (j *Journal) seal(ctx context.Context) error {
	padded := append(j.tail.data, make([]byte, (pageBytes-len(j.tail.data)%pageBytes)%pageBytes)...)
	if err := j.store.Put(ctx, j.oldest+int64(len(j.ends)), padded); err != nil {
		return fmt.Errorf("storing the record of arrivals: %w", err)
	}
	j.ends, j.tail = append(j.ends, j.tailEnd), page{}
	for ; j.maxPages > 0 && len(j.ends) > j.maxPages; j.oldest++ {
		if err := j.store.Delete(ctx, j.oldest); err != nil {
			return err
		}
		j.since, j.ends = max(j.since, j.ends[0]+1), j.ends[1:]
	}
	return nil
}

// Snapshot returns a copy of the journal as it stands, which may be read and saved while j goes on.
func (j *Journal) Snapshot(ctx context.Context) (*Journal, error) {
	err := j.Add(ctx, j.open)
	j.open.Rows = nil
	snapshot := *j
	snapshot.tail.data = slices.Clone(j.tail.data)
	return &snapshot, err
}

// Save returns a snapshot with some more records. It seals no page for them, so the journal that it came from still can.
func (j *Journal) Save(more ...Record) Saved {
	tail := j.tail
	for _, r := range more {
		for _, ids := range r.parts() {
			tail = tail.with(r, ids)
		}
	}
	return Saved{j.since, j.oldest, j.ends, tail.data}
}

// page returns the records of the ith page that is kept. The last is the tail.
func (j *Journal) page(ctx context.Context, i int) ([]Record, error) {
	if i == len(j.ends) {
		return decode(j.tail.data)
	}
	data, err := j.store.Get(ctx, j.oldest+int64(i), nil)
	if err != nil {
		return nil, fmt.Errorf("reading the record of arrivals: %w", err)
	}
	return decode(data)
}

// Each visits, in order, every record that ends at a time or later.
func (j *Journal) Each(ctx context.Context, from int64, visit func(Record) error) error {
	for i := range len(j.ends) + 1 {
		if i < len(j.ends) && j.ends[i] < from {
			continue
		}
		records, err := j.page(ctx, i)
		for _, r := range records {
			if err == nil && r.Last >= from {
				err = visit(r)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// TakeBack returns the records that undo some rows. They are given by the sequences of their messages, for each id.
func (j *Journal) TakeBack(ctx context.Context, rows map[uint64][]uint64) (undo []Record, _ error) {
	rows = maps.Clone(rows)
	for i := len(j.ends); i >= 0 && len(rows) > 0; i-- {
		records, err := j.page(ctx, i)
		if errors.Is(err, particles.ErrLost) { // No span that reaches so far back can be found anyway.
			break
		} else if err != nil {
			return nil, err
		}
		for _, r := range slices.Backward(records) {
			fewer := map[uint64]int64{}
			for id, added := range r.Rows {
				before := len(rows[id])
				if added > 0 && before > 0 {
					rows[id] = slices.DeleteFunc(rows[id], func(sequence uint64) bool { return sequence >= r.Sequence })
				}
				if left := len(rows[id]); left < before {
					if fewer[id] = int64(left - before); left == 0 {
						delete(rows, id)
					}
				}
			}
			if r.Rows = fewer; len(fewer) > 0 {
				undo = append(undo, r)
			}
		}
	}
	return undo, nil
}

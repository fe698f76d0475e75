package arrivals

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

type pages map[int64][]byte

func (p pages) Put(_ context.Context, index int64, data []byte) error {
	p[index] = slices.Clone(data)
	return nil
}

func (p pages) Get(_ context.Context, index int64, _ []byte) ([]byte, error) { return p[index], nil }

func (p pages) Delete(_ context.Context, index int64) error {
	delete(p, index)
	return nil
}

func TestAJournalCountsEveryRowSinceItsOldestPage(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	const second, maxPages = 1_000_000, 3
	ctx, rng, store := t.Context(), rand.New(rand.NewPCG(1, 2)), pages{}
	j, err := Open(store, Saved{}, maxPages)
	must(err)
	var messages []Record
	for i := range 6000 {
		m := Record{Sequence: uint64(i + 1), First: int64(i) * second / 50, Rows: map[uint64]int64{}}
		rows, err := j.Message(ctx, m.Sequence, m.First)
		must(err)
		for range []int{1, 3, 20, 2000}[min(rng.IntN(200)/66, 3)] {
			id := 1 + rng.Uint64N(3000)
			rows[id]++
			m.Rows[id]++
		}
		if messages = append(messages, m); i%700 == 699 { // A restart, after a row of a while ago was refused.
			old := messages[i-600]
			id := slices.Min(slices.Collect(maps.Keys(old.Rows)))
			old.Rows[id]--
			snapshot, err := j.Snapshot(ctx)
			must(err)
			undo, err := snapshot.TakeBack(ctx, map[uint64][]uint64{id: {old.Sequence}})
			must(err)
			j, err = Open(store, snapshot.Save(undo...), maxPages)
			must(err)
		}
	}
	j, err = j.Snapshot(ctx)
	must(err)
	if len(store) != maxPages || j.Since() == 0 {
		t.Fatalf("it keeps %d pages, since %d", len(store), j.Since())
	}

	type cell struct {
		second int64
		id     uint64
	}
	from, excess := (j.Since()/second+1)*second, map[cell]int64{}
	must(j.Each(ctx, from, func(r Record) error {
		for id, rows := range r.Rows {
			excess[cell{r.Last / second, id}] += rows
		}
		return nil
	}))
	for _, m := range messages[from*50/second:] {
		for id, rows := range m.Rows {
			excess[cell{m.First / second, id}] -= rows
		}
	}
	for at, rows := range excess {
		if rows != 0 {
			t.Fatalf("%+v has %d rows too many", at, rows)
		}
	}
}

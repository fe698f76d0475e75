package stream

import (
	"cmp"
	"maps"
	"slices"

	"example.com/gibbs/stream/internal/checkpoint"
)

// A candidate is a process that takes slots.
type candidate struct {
	models   []string // The generations that it runs.
	declines []string // Their slots whose state it cannot read.
}

func (c candidate) takes(s checkpoint.Slot) bool {
	return slices.Contains(c.models, s.Family()) && !slices.Contains(c.declines, s.String())
}

// spread returns who should own each slot, given who does ("" for nobody) and the
// candidates by name. Every process works it out for itself and acts on its own part.
//
// Free slots go to whoever has fewest of that model, then fewest in all. Others move only
// while that evens out a model or, without making one less even, the totals.
func spread(owners map[checkpoint.Slot]string, candidates map[string]candidate) map[checkpoint.Slot]string {
	plan := maps.Clone(owners)
	slots := slices.SortedFunc(maps.Keys(owners), compareSlots)
	names := slices.Sorted(maps.Keys(candidates))

	type share struct{ owner, model string }
	total, ofModel := map[string]int{}, map[share]int{}
	count := func(s checkpoint.Slot, n int) {
		total[plan[s]] += n
		ofModel[share{plan[s], s.Family()}] += n
	}
	compareLoad := func(model, a, b string) int {
		return cmp.Or(cmp.Compare(ofModel[share{a, model}], ofModel[share{b, model}]), cmp.Compare(total[a], total[b]))
	}
	// place gives a slot to the least loaded process, and reports whether it moved.
	place := func(s checkpoint.Slot) bool {
		count(s, -1)
		defer count(s, 1)
		from := plan[s]
		for _, name := range names {
			if candidates[name].takes(s) && (plan[s] == "" || compareLoad(s.Family(), name, plan[s]) < 0) {
				plan[s] = name
			}
		}
		return plan[s] != from
	}

	for _, s := range slots {
		count(s, 1)
	}
	for _, s := range slots {
		if plan[s] == "" {
			place(s)
		}
	}
	for moved := true; moved; {
		moved = false
		for _, s := range slots {
			if _, heard := candidates[plan[s]]; heard && place(s) {
				moved = true
			}
		}
	}
	return plan
}

func compareSlots(a, b checkpoint.Slot) int {
	return cmp.Or(cmp.Compare(a.Family(), b.Family()), cmp.Compare(a.Partition, b.Partition))
}

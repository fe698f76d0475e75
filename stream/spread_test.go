package stream

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"example.com/gibbs/model"
	"example.com/gibbs/stream/internal/checkpoint"
)

// Processes act on the plan one slot at a time, and a move is a release and then a claim.
func TestActingOnThePlanEndsEven(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := []string{"a", "b", "c", "d"}[:rapid.IntRange(1, 4).Draw(t, "processes")]
		all := []string{"x", "y", "z"}
		models, owners := map[string]candidate{}, map[checkpoint.Slot]string{}
		for _, name := range names {
			models[name] = candidate{models: all}
		}
		for _, m := range all {
			for p := range rapid.IntRange(0, 7).Draw(t, "partitions") {
				owners[checkpoint.Slot{Model: m, Partition: p}] = rapid.SampledFrom(append(names, "")).Draw(t, "owner")
			}
		}
		for step := 0; ; step++ {
			plan := spread(owners, models)
			due := slices.DeleteFunc(slices.Collect(maps.Keys(plan)), func(s checkpoint.Slot) bool { return plan[s] == owners[s] })
			if len(due) == 0 {
				break
			} else if step > 6*len(owners) {
				t.Fatalf("still moving after %d steps", step)
			}
			slices.SortFunc(due, compareSlots)
			if s := rapid.SampledFrom(due).Draw(t, "acts"); owners[s] == "" {
				owners[s] = plan[s]
			} else {
				owners[s] = ""
			}
		}
		for _, m := range append(all, "") {
			loads := make([]int, len(names))
			for s, owner := range owners {
				loads[slices.Index(names, owner)] += int(count(m == "" || s.Model == m))
			}
			if slices.Max(loads)-slices.Min(loads) > 1 {
				t.Fatalf("model %q is spread as %v", m, loads)
			}
		}
	})
}

func TestPlanGivesNobodyASlotThatItCannotRead(t *testing.T) {
	at := checkpoint.Slot{Model: "x", Partition: 0}
	candidates := map[string]candidate{"a": {models: []string{"x"}, declines: []string{at.String()}}, "b": {models: []string{"x"}}}
	if got := spread(map[checkpoint.Slot]string{at: "", {Model: "x", Partition: 1}: "b"}, candidates); got[at] != "b" {
		t.Errorf("the plan is %v", got)
	}
}

func TestPlanRespectsWhoRunsWhat(t *testing.T) {
	owners := map[checkpoint.Slot]string{{Model: "x", Partition: 0}: "", {Model: "x", Partition: 1}: "", {Model: "y", Partition: 0}: "unheard", {Model: "y", Partition: 1}: "unheard"}
	want := map[checkpoint.Slot]string{{Model: "x", Partition: 0}: "b", {Model: "x", Partition: 1}: "b", {Model: "y", Partition: 0}: "unheard", {Model: "y", Partition: 1}: "unheard"}
	if got := spread(owners, map[string]candidate{"a": {models: []string{"y"}}, "b": {models: []string{"x"}}}); !maps.Equal(got, want) {
		t.Error(got)
	}
}

func (b *bench) awaitShares(each float64, runners ...*runner) {
	b.Helper()
	b.eventually(func() error {
		for _, r := range runners {
			if owned := r.metric("gibbs_partitions_owned"); owned != each || r.metric("gibbs_partitions_unserved") > 0 {
				return fmt.Errorf("%s owns %v partitions, want %v", r.cfg.Name, owned, each)
			}
		}
		return nil
	})
}

func TestPartitionsFollowTheProcesses(t *testing.T) {
	t.Parallel()
	b, spec := newBench(t), median("m")
	spec.Key, spec.Partitions = []string{"k"}, 6
	var sent [][]byte
	step := func(each float64, runners ...*runner) {
		t.Helper()
		sent = append(sent, rows(uint64(len(sent)), 600, 20))
		b.publish("gibbs.obs.m", sent[len(sent)-1])
		b.awaitShares(each, runners...)
		b.expect(spec, sent...)
	}
	first := b.run(quick, spec)
	step(6, first)
	second, third := b.launch(quick, spec), b.launch(quick, spec)
	step(2, first, second, third)
	b.eventually(func() error {
		exported := first.metric("gibbs_keys_exported") + second.metric("gibbs_keys_exported") + third.metric("gibbs_keys_exported")
		return unless(exported == 20, "%v keys are exported", exported)
	})

	var page model.KeyPage
	b.must(b.ask("keys", "m", `{"limit": 15}`, &page))
	var comparison model.Comparison
	b.must(b.ask("compare", "m", "", &comparison))
	if page.Total != 20 || len(page.Keys) != 15 || len(comparison.Keys) != 20 {
		t.Errorf("across processes, keys gives %+v and compare %+v", page, comparison)
	}

	first.stop()
	step(3, second, third)
	second.crash()
	step(6, third)
}

func TestStoppingHandsOverWithoutWaitingForTheLease(t *testing.T) {
	t.Parallel()
	b, spec, cfg := newBench(t), median("m"), onlyAtStop
	cfg.Lease = cfg.CheckpointInterval
	first := b.run(cfg, spec)
	second := b.run(cfg, spec)
	b.publish("gibbs.obs.m", rows(1, 100, 1))
	b.await("m", "", 100)
	b.purgeInput()
	first.stop()
	b.awaitShares(1, second)
	b.expect(spec, rows(1, 100, 1))
}

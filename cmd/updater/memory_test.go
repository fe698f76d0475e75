package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"strings"
	"testing"
	"time"

	"example.com/gibbs/model"
)

func medians(particles ...int) (specs []model.Spec) {
	for i, n := range particles {
		specs = append(specs, model.Spec{Name: fmt.Sprint("m", i), Loss: "quantile", Target: "y", Particles: n, Priors: map[string]string{"*": "normal(0, 10)"}})
	}
	return specs
}

func TestMemoryIsPlannedWithinTheLimit(t *testing.T) {
	const mib, gib = 1 << 20, 1 << 30
	for _, c := range []struct {
		specs         []model.Spec
		asked, usable byteSize
		workers       int
		want          memoryPlan
		refusal       string
	}{
		{specs: medians(0, 0), usable: 64 * gib, want: memoryPlan{160 * mib, 1160 * mib}},
		{specs: medians(0, 0), usable: 920 * mib, want: memoryPlan{120 * mib, 920 * mib}},
		{specs: medians(0), usable: 100 * mib, want: memoryPlan{mib, 100 * mib}},
		{specs: medians(0, 0), asked: 100 * mib, usable: 64 * gib, want: memoryPlan{50 * mib, 500 * mib}},
		{specs: medians(1 << 20), usable: 1 * gib, want: memoryPlan{160 * mib, 1 * gib}},
		{specs: medians(1 << 18), usable: 3272 * mib, workers: 64, want: memoryPlan{gib, 3272 * mib}},
		{specs: medians(0), asked: 2 * gib, usable: gib, refusal: "--memory is 2.0 GiB, and this process can use only 1.0 GiB"},
		{specs: medians(0, 1<<20), usable: 500 * mib, refusal: "model m1 needs"},
		{specs: medians(1<<20, 1<<20), usable: gib, refusal: "the models need"},
		{specs: medians(0, 1<<18), asked: 200 * mib, usable: gib, refusal: "its share of --memory is 100 MiB"},
	} {
		got, err := planMemory(c.specs, c.asked, c.usable, c.workers)
		if c.refusal == "" && (err != nil || got != c.want) || c.refusal != "" && !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%d models, with %v of %v: got %+v and %v, want %+v or %q", len(c.specs), c.asked, c.usable, got, err, c.want, c.refusal)
		}
	}
}

func TestWhatCannotFitIsRefusedWithoutAllocatingIt(t *testing.T) {
	features := make([]string, 127)
	for j := range features {
		features[j] = fmt.Sprint("x", j)
	}
	yaml := "models:\n"
	for i := range 1 + usableMemory()/(8<<30) { // Each needs more than 8 GiB.
		yaml += fmt.Sprintf("  - {name: m%d, loss: logistic, target: y, features: [%s], particles: 1048576, priors: {\"*\": \"normal(0, 1)\"}}\n", i, strings.Join(features, ", "))
	}
	dir := t.TempDir()
	path := filepath.Join(dir, "models.yaml")
	if err := os.WriteFile(path, []byte(yaml), 0o600); err != nil {
		t.Fatal(err)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for command, err := range map[string]error{
		"check": checkCmd{Config: path}.Run(t.Context()),
		"fit":   (&fitCmd{Config: path, File: filepath.Join(dir, "rows.csv")}).Run(t.Context()),
		"serve": (&serveCmd{Config: path, Data: dir}).Run(t.Context()),
	} {
		if !strings.Contains(fmt.Sprint(err), "of memory, and this process can use only") {
			t.Errorf("%s: got %v", command, err)
		}
	}
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 1<<30 {
		t.Errorf("%d bytes were allocated", after.TotalAlloc-before.TotalAlloc)
	}
}

func TestOnlyTheFirstCollectionIsDelayed(t *testing.T) {
	percent := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	t.Setenv("GOGC", "")
	runtime.GC() // So that no collection is under way.
	usual := percent()
	if delayFirstCollection(); percent() == usual {
		t.Fatal("the collection is not delayed")
	}
	runtime.GC()
	for deadline := time.Now().Add(time.Minute); percent() != usual; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("GOGC stays at %d, want %d", percent(), usual)
		}
	}
}

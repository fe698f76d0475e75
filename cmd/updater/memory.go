package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"example.com/gibbs/model"
)

const mebibyte = 1 << 20

// The process aims to stay within heapFactor times the models' memory, which leaves room for garbage
// and for rows on their way, and otherMemory, which is for NATS, HTTP and the queues.
const (
	heapFactor  = 3
	otherMemory = 200 * mebibyte
)

// delayFirstCollection lets the heap reach 32 MiB, not 4, before garbage is first collected, so
// that a short command never pays for it. GOGC overrules this.
func delayFirstCollection() {
	if os.Getenv("GOGC") == "" {
		usual := debug.SetGCPercent(800)
		runtime.AddCleanup(new(*byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
	}
}

// A memoryPlan divides a process's memory.
type memoryPlan struct {
	perModel byteSize // For [model.WithMemory].
	target   byteSize // For the garbage collector.
}

// usableMemory returns the limit of this process's cgroup, or else the machine's memory,
// less a tenth for what the Go runtime does not count.
func usableMemory() byteSize {
	limit, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
	if err != nil {
		return math.MaxInt64
	}
	return byteSize(limit / 10 * 9)
}

// planMemory refuses models that cannot fit. Asked is the flag --memory, or 0. By default a model gets
// [model.DefaultMemory], or enough for so many workers if that is more, as far as usable allows.
func planMemory(specs []model.Spec, asked, usable byteSize, workers int) (plan memoryPlan, err error) {
	needs := make([]byteSize, len(specs))
	var needed, most byteSize
	var largest string
	for i, spec := range specs {
		least, err := spec.LeastMemory()
		if err != nil {
			return plan, err
		}
		if needs[i], needed = byteSize(least), needed+byteSize(least); needs[i] > most {
			most, largest = needs[i], spec.Name
		}
	}
	models := byteSize(max(len(specs), 1))
	switch {
	case asked > usable:
		return plan, fmt.Errorf("--memory is %v, and this process can use only %v", asked, usable)
	case most > usable:
		return plan, fmt.Errorf("model %s needs %v of memory, and this process can use only %v; give it fewer particles or parameters", largest, most, usable)
	case needed > usable:
		return plan, fmt.Errorf("the models need %v of memory, and this process can use only %v; the largest is %s, with %v", needed, usable, largest, most)
	case asked > 0 && most > asked/models:
		enough := int64((most*models + mebibyte - 1) / mebibyte)
		return plan, fmt.Errorf("model %s needs %v of memory, and its share of --memory is %v; use --memory %dMiB or more, or fewer particles", largest, most, asked/models, enough)
	}
	// A model's least memory is for two workers, and workers get half of its memory.
	wanted := max(model.DefaultMemory, byteSize(workers)*most)
	plan.perModel = cmp.Or(asked/models, max(mebibyte, min(wanted, (usable-otherMemory)/heapFactor/models)))
	var taken byteSize
	var keys byteSize // What they hold even on disk. The default number of them fits in a model's default memory.
	for i, need := range needs {
		taken, keys = taken+max(need, plan.perModel), keys+byteSize(specs[i].MaxKeys)*model.KeyMemory
	}
	plan.target = min(heapFactor*taken+keys+otherMemory, usable)
	return plan, nil
}

// useMemory plans this process's memory, tells the garbage collector unless GOMEMLIMIT has, and returns each model's part.
func useMemory(specs []model.Spec, asked byteSize, workers int) (perModel byteSize, err error) {
	plan, err := planMemory(specs, asked, usableMemory(), workers)
	if err == nil && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(plan.target))
	}
	return plan.perModel, err
}

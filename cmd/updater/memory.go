package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"example.com/gibbs/model"
)

// The process aims to stay within heapFactor times the models' memory, which leaves room for garbage
// and for rows on their way, and otherMemory, which is for NATS, HTTP and the queues.
const (
	heapFactor  = 3
	otherMemory = 200 << 20
)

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

// planMemory refuses models that cannot fit. Asked is the flag --memory, or 0. By default the
// models get less than [model.DefaultMemory] if that is what keeps the target within usable.
func planMemory(specs []model.Spec, asked, usable byteSize) (plan memoryPlan, err error) {
	models := byteSize(max(len(specs), 1))
	if asked > usable {
		return plan, fmt.Errorf("--memory is %v, and this process can use only %v", asked, usable)
	}
	plan.perModel = cmp.Or(asked/models, max(1<<20, min(model.DefaultMemory, (usable-otherMemory)/heapFactor/models)))
	var needed, taken, most byteSize
	var largest string
	for _, spec := range specs {
		least, err := spec.LeastMemory()
		if err != nil {
			return plan, err
		}
		needed, taken = needed+byteSize(least), taken+max(byteSize(least), plan.perModel)
		if byteSize(least) > most {
			most, largest = byteSize(least), spec.Name
		}
	}
	switch {
	case most > usable:
		return plan, fmt.Errorf("model %s needs %v of memory, and this process can use only %v; give it fewer particles or parameters", largest, most, usable)
	case needed > usable:
		return plan, fmt.Errorf("the models need %v of memory, and this process can use only %v; the largest is %s, with %v", needed, usable, largest, most)
	case asked > 0 && most > asked/models:
		enough := (most*models + 1<<20 - 1) >> 20
		return plan, fmt.Errorf("model %s needs %v of memory, and its share of --memory is %v; use --memory %dMiB or more, or fewer particles", largest, most, asked/models, enough)
	}
	plan.target = min(heapFactor*min(taken, usable/heapFactor)+otherMemory, usable)
	return plan, nil
}

// useMemory plans this process's memory, tells the garbage collector unless GOMEMLIMIT has, and returns each model's part.
func useMemory(specs []model.Spec, asked byteSize) (perModel byteSize, err error) {
	plan, err := planMemory(specs, asked, usableMemory())
	if err == nil && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(plan.target))
	}
	return plan.perModel, err
}

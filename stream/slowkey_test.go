package stream

import (
	"bytes"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"example.com/gibbs/model"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/stream/internal/checkpoint"
)

func TestASlowKeysBacklogOverflowsIntoCheckpoints(t *testing.T) {
	t.Parallel()
	const width, perMessage, messages = 32, 3000, 28 // 21 MB of values, which is more than the queues hold.
	var slow atomic.Bool
	var calls atomic.Int64
	spec, fields := median("m"), make([]string, width)
	for j := range fields {
		fields[j] = fmt.Sprint("x", j)
	}
	spec.Loss, spec.Target, spec.Particles = "", "", 32
	spec.Custom = &model.Custom{Fields: fields, Parameters: []string{"a"}, Loss: loss.Func(1, width, func(theta, row []float64) float64 {
		if row[1] == 1 && slow.Load() && calls.Add(1)%50 == 0 {
			time.Sleep(time.Millisecond)
		}
		return (theta[0] - row[0]) * (theta[0] - row[0])
	})}
	spec.Key = []string{"k"}
	row := func(key string, y, marker int) []byte {
		line := fmt.Appendf(nil, `{"k":%q,"x0":%d`, key, y)
		for _, field := range fields[1:] {
			line = fmt.Appendf(line, `,%q:%d`, field, marker)
		}
		return append(line, "}\n"...)
	}

	slow.Store(true)
	b := newBench(t)
	r := b.run(quick, spec)
	var sent [][]byte
	for i := range messages {
		sent = append(sent, bytes.Repeat(slices.Concat(row("slow", i%3, 1), row("slow", 5, 1)), perMessage/2))
	}
	sent = append(sent, row("quick", 1, 0))
	b.publish("gibbs.obs.m", sent...)
	b.await("m", "quick", 1)
	r.stop()
	states := func() int { return len(checkpoint.StatesIn(b.manifest(firstSlot, b.head("m.0").Current).Parts)) }
	if states() < 10 {
		t.Fatalf("the last checkpoint has %d states and pages", states())
	}

	slow.Store(false)
	b.run(quick, spec)
	b.expect(spec, sent...)
	b.eventually(func() error {
		return unless(states() == 3, "%d states and pages are left for 2 keys and their arrivals", states())
	})
}

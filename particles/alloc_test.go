//go:build !race

package particles_test

import (
	"runtime/debug"
	"testing"

	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
)

// Each run is a whole block. The race detector is left out, as it empties pools at random.
func TestTheSteadyStateAllocatesNothing(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	// The indexes of segments outgrow their room at 128, and not again within these runs.
	const warm, block, runs = 130 * 4096, 4096, 20
	p := problem{config(loss.Logistic(7), 0.5, priors(wide, 8)...), regression(warm+2*runs*block, 7, label, steady)}
	store := newFaultyStore(t)
	p.History = store
	post, rest := start(t, p.Config), p.rows[8*warm:]
	observe(t, post, p.rows[:8*warm])
	allocating, audited := 0, 0
	for range runs {
		reads := store.reads
		allocations := testing.AllocsPerRun(1, func() {
			if _, err := post.Observe(t.Context(), rest[:8*block]); err != nil {
				t.Fatal(err)
			}
			rest = rest[8*block:]
		})
		if store.reads > reads {
			audited++
		} else if allocations > 0 {
			allocating++
		}
	}
	// An audit, or the refill of a pool, is not the steady state.
	if mode := snapshot(t, post).Mode; allocating > 2 || audited > runs/4 || mode != particles.Folded {
		t.Errorf("of %d blocks, %d were audited and %d others allocated, in %s mode", runs, audited, allocating, mode)
	}
}

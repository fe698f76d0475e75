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
	const warm, block, runs = 400_000, 4096, 20
	p := problem{config(loss.Logistic(7), 0.5, priors(wide, 8)...), regression(warm+(runs+1)*block, 7, label, steady)}
	p.History = newFaultyStore(t)
	post, rest := start(t, p.Config), p.rows[8*warm:]
	observe(t, post, p.rows[:8*warm])
	allocations := testing.AllocsPerRun(runs, func() {
		if _, err := post.Observe(t.Context(), rest[:8*block]); err != nil {
			t.Fatal(err)
		}
		rest = rest[8*block:]
	})
	if mode := snapshot(t, post).Mode; allocations != 0 || mode != particles.Folded {
		t.Errorf("%v allocations a block in %s mode", allocations, mode)
	}
}

//go:build !race

package particles_test

import (
	"runtime"
	"runtime/debug"
	"testing"

	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

func heapAfterCollection() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// Scratch memory is pooled, so it outlasts one collection and not two. The race detector is left out, as it empties pools at random.
func TestFootprintIsNearWhatIsMeasured(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	scale := prior.HalfNormal(5)
	for name, p := range map[string]problem{
		"default":        {particles.Config{Loss: loss.Quantile(0, 0.5), Priors: priors(wide, 1)}, regression(10_000, 0, noisy, steady)},
		"many particles": {particles.Config{Loss: loss.Student(0, 4), Priors: priors(wide, 1, scale), Particles: 16384}, regression(600, 0, noisy, steady)},
		"folded":         {particles.Config{Loss: loss.Logistic(11), Priors: priors(prior.Normal(0, 2), 12)}, regression(6000, 11, label, steady)},
		"statistics":     {particles.Config{Loss: loss.Linear(20), Priors: priors(wide, 21, scale), Particles: 4096}, regression(6000, 20, noisy, steady)},
	} {
		file, err := particles.NewTempFile(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		p.History = file.Store()
		estimate, err := p.Footprint()
		if err != nil {
			t.Fatal(err)
		}
		runtime.GC()
		before := heapAfterCollection()
		post := start(t, p.Config)
		observe(t, post, p.rows)
		s := snapshot(t, post)
		all := heapAfterCollection() - before
		runtime.KeepAlive(s)
		resident := heapAfterCollection() - before
		runtime.KeepAlive(post)
		runtime.KeepAlive(p.rows)

		t.Logf("%s: estimated %+v, measured %d and %d", name, estimate, resident, all-resident)
		// The scratch stack doubles as it grows, so no estimate can be much closer than a factor of 2.
		if total := estimate.Resident + estimate.Working; total < all*4/5 || total > 3*all {
			t.Errorf("%s: estimated %d bytes in all, and measured %d", name, total, all)
		}
		if estimate.Resident < resident*2/3 || estimate.Resident > 2*resident {
			t.Errorf("%s: estimated %d resident bytes, and measured %d", name, estimate.Resident, resident)
		}
	}
}

func TestFootprintChecksAConfigWithoutAllocatingIt(t *testing.T) {
	cfg := particles.Config{Loss: loss.Logistic(127), Priors: priors(wide, 128), Particles: particles.MaxParticles}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	estimate, err := cfg.Footprint()
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; err != nil || estimate.Resident < 1<<30 || allocated > 1<<20 {
		t.Errorf("got %+v and %v, with %d bytes allocated", estimate, err, allocated)
	}
	cfg.Particles = 32
	if _, err := cfg.Footprint(); err == nil {
		t.Error("32 particles are enough for 128 parameters")
	}
}

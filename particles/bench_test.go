package particles_test

import (
	"fmt"
	"slices"
	"testing"

	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

func benchmarkStream(b *testing.B, p problem, rowsPerCall int) {
	width := p.weightedRows().Stride
	for b.Loop() {
		p.History = newFaultyStore(b)
		post := start(b, p.Config)
		for rows := range slices.Chunk(p.rows, width*rowsPerCall) {
			if _, err := post.Observe(b.Context(), rows); err != nil {
				b.Fatal(err)
			}
		}
		snapshot(b, post)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(p.rows)/width), "ns/row")
}

// BenchmarkStream times a whole stream, from the prior to the last snapshot.
func BenchmarkStream(b *testing.B) {
	scale := prior.LogNormal(0, 2.5)
	for _, c := range []struct {
		name string
		particles.Config
		y         response
		intercept drift
	}{
		{"logistic8", config(loss.Logistic(7), 0.5, priors(wide, 8)...), label, steady},
		{"logistic8-auto", config(loss.Logistic(7), 0, priors(wide, 8)...), label, steady},
		{"logistic8-shift", config(loss.Logistic(7), 0.5, priors(wide, 8)...), label, levelShift},
		{"logistic32", config(loss.Logistic(31), 0.5, priors(wide, 32)...), label, steady},
		{"logistic128-auto", config(loss.Logistic(127), 0, priors(wide, 128)...), label, steady},
		{"poisson32-auto", config(loss.PoissonRegression(31), 0, priors(prior.Cauchy(0, 2.5), 32)...), count, steady},
		{"linear64-auto", config(loss.Linear(62), 0, priors(prior.Cauchy(0, 2.5), 63, scale)...), noisy, steady},
		{"quantile1", config(loss.Quantile(0, 0.99), 1, prior.Cauchy(0, 100)), noisy, steady},
		{"quantile1-auto", config(loss.Quantile(0, 0.99), 0, prior.Cauchy(0, 100)), noisy, steady},
		{"quantile4", config(loss.Quantile(3, 0.9), 0.5, priors(wide, 4)...), noisy, steady},
		{"quantile4-auto", config(loss.Quantile(3, 0.9), 0, priors(wide, 4)...), noisy, steady},
		{"student4", config(loss.Student(2, 4), 1, priors(wide, 3, scale)...), heavyTailed, steady},
		{"normal", config(loss.Normal(), 0.5, wide, scale), noisy, steady},
		{"linear9", config(loss.Linear(7), 0.5, priors(wide, 8, scale)...), noisy, steady},
	} {
		for _, n := range []int{1e3, 1e4, 1e5, 1e6} {
			b.Run(fmt.Sprintf("%s/n=%d", c.name, n), func(b *testing.B) {
				benchmarkStream(b, problem{c.Config, regression(n, c.Loss.Facts().Fields-1, c.y, c.intercept)}, 4096)
			})
		}
	}
}

func BenchmarkHalfLife(b *testing.B) {
	const n = 100_000
	for name, p := range map[string]problem{
		"quantile1": {config(loss.Quantile(0, 0.99), 0, wide), normals(n, 0, 1)},
		"logistic4": {config(loss.Logistic(3), 0, priors(wide, 4)...), regression(n, 3, label, steady)},
	} {
		for _, p.HalfLife = range []float64{100, 10_000} {
			b.Run(fmt.Sprintf("%s/%v", name, p.HalfLife), func(b *testing.B) { benchmarkStream(b, p, 4096) })
		}
	}
}

func BenchmarkRowsPerCall(b *testing.B) {
	const n = 1_000_000
	for name, p := range map[string]problem{
		"logistic8": {config(loss.Logistic(7), 0.5, priors(wide, 8)...), regression(n, 7, label, steady)},
		"quantile1": {config(loss.Quantile(0, 0.99), 1, wide), normals(n, 0, 1)},
		"expr":      {config(formula(b, "abs(y - a)^1.5", "a"), 1, wide), normals(n, 0, 1)},
	} {
		for _, rows := range []int{1, 4096} {
			b.Run(fmt.Sprintf("%s/%d", name, rows), func(b *testing.B) { benchmarkStream(b, p, rows) })
		}
	}
}

func BenchmarkReadAndSave(b *testing.B) {
	for _, d := range []int{1, 8} {
		cfg := config(loss.Quantile(d-1, 0.9), 1, priors(wide, d)...)
		cfg.History = newFaultyStore(b)
		post := start(b, cfg)
		observe(b, post, regression(100_000, d-1, noisy, steady))
		saved := save(b, post)
		for name, step := range map[string]func(){
			"Snapshot": func() { snapshot(b, post) },
			"Save":     func() { save(b, post) },
			"Restore":  func() { restore(b, saved, cfg) },
		} {
			b.Run(fmt.Sprintf("%s/d=%d", name, d), func(b *testing.B) {
				for b.Loop() {
					step()
				}
			})
		}
	}
}

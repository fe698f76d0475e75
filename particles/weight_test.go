package particles_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// withColumn adds a value to the end of each row.
func withColumn(rows []float64, width int, value func(i int, row []float64) float64) (wider []float64) {
	for i, row := range slices.Collect(slices.Chunk(rows, width)) {
		wider = append(append(wider, row...), value(i, row))
	}
	return wider
}

func TestAWeightMultipliesTheLoss(t *testing.T) {
	sd := prior.HalfCauchy(1)
	for name, p := range map[string]problem{
		"folded":     {config(loss.Logistic(1), 0.1, wide, wide), regression(20_000, 1, label, levelShift)},
		"searched":   {config(loss.Student(0, 4), 0.1, wide, sd), regression(3000, 0, heavyTailed, steady)},
		"statistics": {config(loss.Poisson(), 0.1, prior.Gamma(1, 1)), regression(3000, 0, count, steady)},
		"direct":     {config(loss.Linear(1), 0.1, wide, wide, sd), regression(3000, 1, noisy, steady)},
	} {
		for _, p.HalfLife = range []float64{0, 700} {
			t.Run(name, func(t *testing.T) {
				width := p.Loss.Facts().Fields
				p := problem{p.Config, withColumn(p.rows, width, func(_ int, row []float64) float64 { return 0.5 + 9*min(1, math.Abs(row[0])) })}
				p.Weighted = true
				p.follow(t, 3, func(p problem, s *particles.Snapshot) {
					if p.importance(t, s).require(t, s); int(s.N) != len(p.rows)/(width+1) {
						t.Errorf("n is %d, want the number of rows", s.N)
					}
				})
			})
		}
	}
}

func TestAWeightMustBePositive(t *testing.T) {
	cfg := config(loss.Huber(0, 1), 1, wide)
	cfg.Weighted = true
	for _, weight := range []float64{0, -1, math.NaN(), 1e200} {
		if taken, err := start(t, cfg).Observe(t.Context(), []float64{1, 2, 1, weight}); taken != 1 || !errors.Is(err, particles.ErrDomain) {
			t.Errorf("a weight of %v: took %d rows, with error %v", weight, taken, err)
		}
	}
}

//go:build !race

package loss_test

import (
	"math/rand/v2"
	"testing"

	"example.com/gibbs/particles/loss"
)

// The race detector makes pools drop what they hold, so this cannot run under it.
func TestLossesAllocateNothing(t *testing.T) {
	overSpecimens(t, 3, func(t *testing.T, s specimen, rng *rand.Rand) {
		for _, weighted := range []bool{false, true} {
			theta, rows, dst := s.points(rng, 64), s.rows(rng, 100, 0, weighted), make([]float64, 64*100)
			calls := map[string]func(){
				"Sum":  func() { s.loss.Sum(dst, theta, rows) },
				"Each": func() { s.loss.Each(dst, theta, rows) },
			}
			if l, ok := s.loss.(loss.Sufficient); ok {
				stat, other := statistic(l, rows), statistic(l, rows)
				calls["Accumulate"] = func() { l.Accumulate(stat, rows) }
				calls["Merge"] = func() { l.Merge(stat, other) }
				calls["SumStatistic"] = func() { l.SumStatistic(dst, theta, stat) }
			}
			for name, call := range calls {
				if n := testing.AllocsPerRun(10, call); n != 0 {
					t.Errorf("%s allocates %v times", name, n)
				}
			}
		}
	})
}

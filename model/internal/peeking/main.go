// Peeking simulates A/B tests that are looked at every minute for a week, under
// two rules for stopping, and prints the table of docs/queries.md.
//
// The posteriors are the exact Beta laws. Their difference is taken as normal.
package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

const (
	tests    = 2000
	minutes  = 7 * 24 * 60
	visitors = 10 // For each variant, each minute.
)

// A rule decides from the leader's chance of being best and its expected regret.
type rule struct {
	name  string
	prior distuv.Beta
	stop  func(best, regret float64) bool
}

func main() {
	flat, usual := distuv.Beta{Alpha: 1, Beta: 1}, distuv.Beta{Alpha: 400, Beta: 3600}
	rng := rand.New(rand.NewPCG(1, 1))
	lowRegret := func(_, regret float64) bool { return regret < 1e-4 }
	fmt.Println("| True rates | Stop when | Prior | Stopped | Median visitors per variant | Picked the worse | Mean rate given up |\n|---|---|---|---|---|---|---|")
	for _, truth := range []struct {
		name  string
		rates func() [2]float64
	}{
		{"both 0.1", func() [2]float64 { return [2]float64{0.1, 0.1} }},
		{"each drawn from beta(400, 3600)", func() [2]float64 { return [2]float64{usual.Quantile(rng.Float64()), usual.Quantile(rng.Float64())} }},
	} {
		for _, r := range []rule{
			{"P(best) > 0.95", flat, func(best, _ float64) bool { return best > 0.95 }},
			{"regret < 0.0001", flat, lowRegret},
			{"regret < 0.0001", usual, lowRegret},
		} {
			var lengths []int
			var wrong, lost float64
			for range tests {
				rates := truth.rates()
				if leader, n, stopped := r.run(rng, rates); stopped {
					shortfall := max(0, rates[1-leader]-rates[leader])
					if lengths, lost = append(lengths, n), lost+shortfall; shortfall > 0 {
						wrong++
					}
				}
			}
			slices.Sort(lengths)
			stopped := float64(len(lengths))
			fmt.Printf("| %s | %s | beta(%v, %v) | %.0f%% | %d | %.0f%% | %.5f |\n", truth.name, r.name, r.prior.Alpha, r.prior.Beta,
				100*stopped/tests, lengths[len(lengths)/2], 100*wrong/stopped, lost/stopped)
		}
	}
}

// run plays one test, and returns the leader and each variant's visitors when the rule fired.
func (r rule) run(rng *rand.Rand, rates [2]float64) (leader, n int, stopped bool) {
	posteriors := [2]distuv.Beta{r.prior, r.prior}
	for n = visitors; n <= minutes*visitors; n += visitors {
		for i, rate := range rates {
			for range visitors {
				if rng.Float64() < rate {
					posteriors[i].Alpha++
				} else {
					posteriors[i].Beta++
				}
			}
		}
		if leader = 0; posteriors[1].Mean() > posteriors[0].Mean() {
			leader = 1
		}
		sd := math.Sqrt(posteriors[0].Variance() + posteriors[1].Variance())
		z := (posteriors[leader].Mean() - posteriors[1-leader].Mean()) / sd
		behind := distuv.UnitNormal.Survival(z)
		if r.stop(1-behind, sd*(distuv.UnitNormal.Prob(z)-z*behind)) {
			return leader, n, true
		}
	}
	return leader, n, false
}

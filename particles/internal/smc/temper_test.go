package smc_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/leaftest"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/prior"
)

var standard = []prior.Prior{prior.Normal(0, 1)}

// well is the potential precision·(u − centre)²/2 of the first coordinate.
func well(centre, precision float64) leaftest.Potential {
	return func(u []float64) float64 { return precision * num.Square(u[0]-centre) / 2 }
}

// fromPrior returns the path from some priors to their posterior at α = 1.
func fromPrior(priors []prior.Prior, potential smc.Potential) smc.Path {
	return smc.Path{From: smc.Target{Laws: priors}, To: smc.Target{Laws: priors, Alpha: 1}, Base: smc.Zero{}, Added: potential, Moves: smc.LongPath}
}

func temper(t *testing.T, w *work.Space, rng *rand.Rand, c *smc.Cloud, path smc.Path) smc.Info {
	t.Helper()
	kernel := smc.NewKernel(path.To.Laws)
	info, err := kernel.Temper(w, rng, c, path)
	if err != nil || c.Unmixed {
		t.Fatalf("error %v, unmixed %v", err, c.Unmixed)
	}
	return info
}

// requireWell compares a cloud with the posterior of a standard normal prior and a well, which is normal.
// The tolerances are about five standard errors of 1,024 effective particles.
func requireWell(t *testing.T, w *work.Space, c *smc.Cloud, centre, precision float64) {
	t.Helper()
	variance := 1 / (1 + precision)
	mean, sd := stat.PopMeanStdDev(c.U.Parameter(0), c.Weights(w))
	leaftest.Near(t, "mean", mean, centre*precision*variance, 0.15*math.Sqrt(variance))
	leaftest.Near(t, "sd ratio", sd/math.Sqrt(variance), 1, 0.11)
	leaftest.Near(t, "log Z", c.LogZ, (math.Log(variance)-centre*centre*precision*variance)/2, 0.15)
	if _, ess := smc.Normalise(w, slices.Clone(c.LogW)); ess < float64(c.U.N)/2 {
		t.Errorf("only %.0f particles are effective", ess)
	}
}

func TestTemperingReachesANormal(t *testing.T) {
	for name, c := range map[string]struct{ centre, precision float64 }{
		"by reweighting alone":    {0.2, 0.5},
		"a million times as thin": {1, 1e12},
		"twenty sds out":          {20, 100},
	} {
		t.Run(name, func(t *testing.T) {
			leaftest.Run(t, func(w *work.Space, rng *rand.Rand) {
				cloud := leaftest.Cloud(rng, standard...)
				info := temper(t, w, rng, cloud, fromPrior(standard, well(c.centre, c.precision)))
				requireWell(t, w, cloud, c.centre, c.precision)
				sd := c.precision * math.Sqrt(0.5+c.centre*c.centre) // Of a noncentral χ², under the prior.
				leaftest.Near(t, "Info.Mean", info.Mean, c.precision*(1+c.centre*c.centre)/2, 0.11*sd)
				leaftest.Near(t, "Info.SD", info.SD, sd, 0.2*sd)
			})
		})
	}
}

func TestAPathMayFadeThePastAndChangeAlpha(t *testing.T) {
	leaftest.Run(t, func(w *work.Space, rng *rand.Rand) {
		c, first := leaftest.Cloud(rng, standard...), fromPrior(standard, well(2, 400))
		temper(t, w, rng, c, first)
		temper(t, w, rng, c, smc.Path{
			From: first.To, To: smc.Target{Laws: standard, Alpha: 0.5},
			Base: first.Added, Carry: 0.4, Added: well(2, 40), Moves: smc.ShortPath,
		})
		requireWell(t, w, c, 2, 0.5*(0.4*400+40))
		for i, got := range c.Potential {
			leaftest.Near(t, "potential", got, well(2, 0.4*400+40)(w.Point(c.U, i)), 1e-9)
		}
	})
}

func TestAPathMayStartFromOtherLaws(t *testing.T) {
	leaftest.Run(t, func(w *work.Space, rng *rand.Rand) {
		path := fromPrior(standard, well(2, 9))
		path.From.Laws = []prior.Prior{prior.Normal(-5, 3)}
		c := leaftest.Cloud(rng, path.From.Laws...)
		temper(t, w, rng, c, path)
		requireWell(t, w, c, 2, 9)
	})
}

// No Student-t law fits a Cauchy prior, and the rows say nothing of this coordinate.
func TestAFreeCoordinateKeepsItsPrior(t *testing.T) {
	leaftest.Run(t, func(w *work.Space, rng *rand.Rand) {
		priors := []prior.Prior{standard[0], prior.Cauchy(0, 1)}
		c := leaftest.Cloud(rng, priors...)
		temper(t, w, rng, c, fromPrior(priors, well(1, 1e4)))
		requireWell(t, w, c, 1, 1e4)
		outside := 0.0
		for i, weight := range c.Weights(w) {
			if math.Abs(c.U.Parameter(1)[i]) > priors[1].Quantile(0.95) {
				outside += weight
			}
		}
		leaftest.Near(t, "mass outside the prior's 90% interval", outside, 0.1, 0.05)
	})
}

func TestTemperSaysWhyItGivesUp(t *testing.T) {
	onlyAbove := func(limit float64) leaftest.Potential {
		return func(u []float64) float64 {
			if u[0] > limit {
				return 0
			}
			return math.Inf(1)
		}
	}
	for name, c := range map[string]struct {
		potential leaftest.Potential
		moves     int
		leastStep float64
		want      error
	}{
		"too few moves":           {well(20, 100), 2, 0, smc.ErrBudget},
		"too short a step":        {well(20, 100), smc.LongPath, 0.01, smc.ErrBudget},
		"no particle is possible": {onlyAbove(100), smc.LongPath, 0, smc.ErrDegenerate},
		"one in a hundred is":     {onlyAbove(2.33), smc.LongPath, 0, smc.ErrDegenerate},
		"thinner than float64":    {well(1, 1e32), smc.LongPath, 0, smc.ErrCollapsed},
	} {
		leaftest.Run(t, func(w *work.Space, rng *rand.Rand) {
			kernel, path := smc.NewKernel(standard), fromPrior(standard, c.potential)
			path.Moves, path.LeastStep = c.moves, c.leastStep
			if _, err := kernel.Temper(w, rng, leaftest.Cloud(rng, standard...), path); !errors.Is(err, c.want) {
				t.Errorf("%s: got %v, want %v", name, err, c.want)
			}
		})
	}
}

func TestRejuvenateMendsACloudThatWeightsCannot(t *testing.T) {
	leaftest.Run(t, func(w *work.Space, rng *rand.Rand) {
		c, kernel, potential := leaftest.Cloud(rng, prior.Normal(1.5, 0.1)), smc.NewKernel(standard), well(2, 9)
		potential.Eval(w, c.Potential, c.U)
		if err := kernel.Rejuvenate(w, rng, c, smc.Target{Laws: standard, Alpha: 1}, potential, nil); err != nil {
			t.Fatal(err)
		}
		requireWell(t, w, c, 2, 9)
	})
}

// Almost every proposal falls between the teeth of this comb.
func TestMovesThatDoNotMixSaySo(t *testing.T) {
	leaftest.Run(t, func(w *work.Space, rng *rand.Rand) {
		c, kernel := leaftest.Cloud(rng, standard...), smc.NewKernel(standard)
		teeth := slices.Sorted(slices.Values(c.U.Values))
		comb := leaftest.Potential(func(u []float64) float64 {
			if _, found := slices.BinarySearch(teeth, u[0]); found {
				return 0
			}
			return math.Inf(1)
		})
		if err := kernel.Rejuvenate(w, rng, c, smc.Target{Laws: standard, Alpha: 1}, comb, nil); err != nil || !c.Unmixed {
			t.Errorf("error %v, unmixed %v", err, c.Unmixed)
		}
	})
}

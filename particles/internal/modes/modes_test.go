package modes_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/leaftest"
	"example.com/gibbs/particles/internal/modes"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

var target = smc.Target{Laws: []prior.Prior{prior.Normal(0, 10)}, Alpha: 1}

// twoWells has a well of sd 0.1 at −5, and one at this place that is deeper by so many nats.
func twoWells(place, depth float64) leaftest.Potential {
	return func(u []float64) float64 { return min(50*num.Square(u[0]+5), 50*num.Square(u[0]-place)-depth) }
}

// cloudOf returns draws from a law, with a potential.
func cloudOf(w *work.Space, rng *rand.Rand, law prior.Prior, potential smc.Potential) *smc.Cloud {
	c := leaftest.Cloud(rng, law)
	potential.Eval(w, c.Potential, c.U)
	return c
}

func TestASearchFindsAHiddenMode(t *testing.T) {
	for name, c := range map[string]struct {
		whole, latest smc.Potential
		size          float64
		place, lead   float64 // Of the other mode. The lead is its depth, less what the prior takes.
	}{
		"in the whole past":       {twoWells(5, 20), nil, 5, 5, 20},
		"in the latest rows only": {twoWells(5, -30), twoWells(5, 20), 5, 5, -30},
		"a hundred prior sds out": {twoWells(1000, 6000), nil, 1000, 1000, 6000 - (1000*1000-25)/200.0},
	} {
		leaftest.Run(t, func(w *work.Space, rng *rand.Rand) {
			kernel, cloud := smc.NewKernel(target.Laws), cloudOf(w, rng, prior.Normal(-5, 0.1), c.whole)
			search := modes.Search{Kernel: &kernel, Rand: rng, Target: target, Whole: c.whole, Latest: c.latest, Size: c.size}
			var found modes.Candidates
			found.Follow(w, search.Run(w, []float64{-5}), c.whole)
			leader, lead := found.Leader(w, cloud, target)
			if leader == nil {
				t.Fatalf("%s: no candidate is outside the cloud", name)
			}
			leaftest.Near(t, name+": place", leader[0], c.place, 0.2)
			leaftest.Near(t, name+": lead", lead, c.lead, 0.6)
		})
	}
}

func TestTheCloudsOwnModeIsNoThreat(t *testing.T) {
	leaftest.Run(t, func(w *work.Space, rng *rand.Rand) {
		kernel, oneWell := smc.NewKernel(target.Laws), twoWells(-5, 0)
		search := modes.Search{Kernel: &kernel, Rand: rng, Target: target, Whole: oneWell, Latest: oneWell, Size: 1000}
		var found modes.Candidates
		found.Follow(w, search.Run(w, []float64{-5}), oneWell)
		if found.Threaten(w, cloudOf(w, rng, prior.Normal(-5, 0.1), oneWell), target) {
			t.Errorf("threatened by %v", found.U.Values)
		}
	})
}

func TestACandidateGainsBlockByBlock(t *testing.T) {
	leaftest.Run(t, func(w *work.Space, rng *rand.Rand) {
		cloud := cloudOf(w, rng, prior.Normal(-5, 0.1), twoWells(5, -40))
		var c modes.Candidates
		c.Follow(w, w.Repeat([]float64{5}), twoWells(5, -40))
		for _, want := range []float64{-15, -2.5, 3.75} { // Half of the last lead, plus 5.
			c.Add(w, twoWells(5, 5), 0.5)
			_, lead := c.Leader(w, cloud, target)
			leaftest.Near(t, "lead", lead, want, 0.01)
			if got := c.Threaten(w, cloud, target); got != (want > -modes.NearTie) {
				t.Errorf("at a lead of %v, Threaten = %v", want, got)
			}
		}
	})
}

func TestAMissedTailIsFound(t *testing.T) {
	// The cloud is standard normal, and the potential turns flat between 3 and 40 sds on one side.
	for _, side := range []float64{1, -1} {
		leaftest.Run(t, func(w *work.Space, rng *rand.Rand) {
			flat := smc.Target{Laws: []prior.Prior{prior.Normal(0, 1e6)}, Alpha: 1}
			normal := leaftest.Potential(func(u []float64) float64 { return u[0] * u[0] / 2 })
			shelf := leaftest.Potential(func(u []float64) float64 {
				x := side * u[0]
				return num.Square(min(x, 3))/2 + num.Square(max(x-40, 0))
			})
			if sds := modes.MissedTail(w, cloudOf(w, rng, prior.Normal(0, 1), normal), flat, normal); sds != 0 {
				t.Errorf("a cloud that is right misses mass at %v sds", sds)
			}
			// Over the shelf, ∫x²/∫x is 26.8. The probes are a factor of two apart.
			leaftest.Near(t, "sds", modes.MissedTail(w, cloudOf(w, rng, prior.Normal(0, 1), shelf), flat, shelf), 26.8, 5)
		})
	}
}

// As the scale s shrinks, each of k equal rows multiplies the density by 1/s, and each other row by s⁴. The location's
// width and the measure of log s each give one more s, so the mass fails to fall from k = 4·others + 2.
func TestImproperFromTheExactNumberOfEqualRows(t *testing.T) {
	const others = 10
	posterior := smc.Target{Laws: []prior.Prior{prior.Normal(0, 10), prior.HalfCauchy(1)}, Alpha: 1}
	for equal, want := range map[int]bool{0: false, 4*others + 1: false, 4*others + 2: true, 500: true} {
		leaftest.Run(t, func(w *work.Space, rng *rand.Rand) {
			o := leaftest.Objective(loss.Student(0, 4), 0, false)
			log := leaftest.Log(t, o, nil, append(leaftest.Normals(rng, others), slices.Repeat([]float64{3}, equal)...))
			if got := modes.Improper(w, o.Loss, posterior, log.Since(0), leaftest.Whole(w, o, log)); got != want {
				t.Errorf("%d equal rows: improper = %v", equal, got)
			}
		})
	}
}

func TestThinKeepsEachRowsShare(t *testing.T) {
	thinned := modes.Thin(leaftest.Rand(), loss.Rows{Values: []float64{-1, 0, 1}, Stride: 1, Weights: []float64{1, 4, 3}})
	sum := 0.0
	for _, y := range thinned.Values {
		sum += y
	}
	if thinned.Len() != modes.SearchRows || math.Abs(sum-modes.SearchRows*2/8) > 1 {
		t.Errorf("%d rows sum to %v", thinned.Len(), sum)
	}
}

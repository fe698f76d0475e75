package smc

import (
	"math"
	"math/rand/v2"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// A pilot is a small cloud that has exactly the mean and covariance of the normal law nearest to its target. It shows
// where a near-normal target is, as well as a whole cloud does, but is no sample to publish.

// pilotShare is the share of a pilot that must stay effective. Uneven weights would blur its covariance.
const pilotShare = 0.9

// PilotSize returns the number of particles in a pilot of d coordinates.
func PilotSize(d int) int { return num.Pad(max(loss.Tile/2, 4*d)) }

// IsPilot reports whether the cloud is a pilot.
func (c *Cloud) IsPilot() bool { return c.U.N < c.Room() }

// pilot makes the cloud one, unless that would be no smaller or the target is far from normal.
func (c *Cloud) pilot(w *work.Space, rng *rand.Rand, shape Whitening, t Target, potential Potential) bool {
	defer w.Release(w.Mark())
	d := shape.Dim()
	n := PilotSize(d)
	if n >= c.Room() {
		return false
	}
	few := ScratchCloud(w, n, d)
	MatchedDraws(w, rng, few.U)
	logQ := w.SquaredNorms(few.U)
	vec.Affine(logQ, logQ, -0.5, -float64(d)/2*math.Log(2*math.Pi)-shape.LogVolume())
	shape.ColourInto(w, few.U, few.U)
	potential.Eval(w, few.Potential, few.U)
	logW := t.LogDensity(w, few.U, few.Potential)
	vec.Sub(logW, logW, logQ)
	few.Equalise()
	// Each coordinate may add as much to the variance of the log weights as a slight skew does.
	if spread := describe(w, &few, logW).SD; !(spread*spread < 0.1+0.04*float64(d)) {
		return false
	}
	logSum, _ := Normalise(w, logW)
	few.LogZ = logSum - math.Log(float64(n))
	c.CopyFrom(&few)
	return true
}

// MatchedDraws fills z with normal draws whose second moment is exactly I, and then their mirror images.
func MatchedDraws(w *work.Space, rng *rand.Rand, z loss.Points) {
	defer w.Release(w.Mark())
	d, half := work.Dim(z), z.N/2
	draws := w.Points(num.Pad(half), d)
	for j := range d {
		for i := range half {
			draws.Parameter(j)[i] = rng.NormFloat64()
		}
	}
	num.Orthonormalise(draws.Values, d, w.Take(d*d))
	vec.Affine(draws.Values, draws.Values, num.Sqrt(half), 0)
	for j := range d {
		column := z.Parameter(j)
		for i, v := range draws.Parameter(j)[:half] {
			column[i], column[half+i] = v, -v
		}
	}
}

// fill makes a pilot a whole cloud, at the start of a path.
func (k *Kernel) fill(w *work.Space, rng *rand.Rand, c *Cloud, path Path) error {
	defer w.Release(w.Mark())
	_, err := k.Temper(w, rng, c, k.pathAbout(w, rng, c, Whiten(w, c), nil, path.From, path.Base))
	return err
}

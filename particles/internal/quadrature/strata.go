package quadrature

import (
	"math"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
)

// Nodes is the size of a cloud that [Grid.Condense] fills.
const Nodes = 64

// The strata of such a cloud are cut at t³(10 − 15t + 6t²), for evenly spaced t. They are narrow in the tails,
// so that the cloud has the law's moments to a few parts in a thousand.
var nodeLevels, nodeLogWeights = func() (levels, logWeights [Nodes]float64) {
	cut := func(k float64) float64 { t := k / Nodes; return t * t * t * (10 + t*(6*t-15)) }
	for k := range Nodes {
		low, high := cut(float64(k)), cut(float64(k+1))
		levels[k], logWeights[k] = (low+high)/2, math.Log(high-low)
	}
	return levels, logWeights
}()

// Condense makes a cloud of [Nodes] particles stand for the law. Like Stratify, it sets all but the cloud's Potential.
func (g *Grid) Condense(w *work.Space, c *smc.Cloud) {
	copy(c.U.Values, nodeLevels[:])
	copy(c.LogW, nodeLogWeights[:])
	g.invert(w, c)
}

// Stratify puts a particle at the median of each of as many equal strata, in order.
func (g *Grid) Stratify(w *work.Space, c *smc.Cloud) {
	gap := 1 / float64(c.U.N)
	for k := range c.U.Values {
		c.U.Values[k] = (float64(k) + 0.5) * gap
	}
	vec.Fill(c.LogW, math.Log(gap))
	g.invert(w, c)
}

// PlaceOf returns the place of a cloud that Condense has filled.
func PlaceOf(c *smc.Cloud) Place {
	const low = 19 // Its level is nearest to that of one sd below a normal mean.
	u := c.U.Values
	return Place{u[Nodes/2-1]/2 + u[Nodes/2]/2, u[Nodes-1-low]/2 - u[low]/2}
}

// Collapsed reports whether a law is too thin for float64.
func (p Place) Collapsed() bool { return !(p.Scale > finestShare*math.Abs(p.Centre)+1e-150) }

// invert replaces a cloud's coordinates, which hold increasing levels, by the quantiles at them.
//
// If the log density falls by s a unit from a cell's higher end, where it is d, the mass m lies within −log(1 − ms/d)/s of that end.
func (g *Grid) invert(w *work.Space, c *smc.Cloud) {
	defer w.Release(w.Mark())
	u := c.U.Values
	ends, scales := w.Take(len(u)), w.Take(len(u))
	k, below := 0, 0.0
	for i, mass := range g.mass {
		above := below + mass
		if k < len(u) && u[k]*g.total <= above {
			high, from, sign := i, below, 1.0
			if g.density[i+1] > g.density[i] {
				high, from, sign = i+1, above, -1
			}
			fall := max(math.Abs(g.logDensity[i+1]-g.logDensity[i]), 1e-9) / (g.nodes[i+1] - g.nodes[i])
			end, scale, rate := g.nodes[high], -sign/fall, -sign*fall/g.density[high]*g.chordMass(i)/mass
			for ; k < len(u) && u[k]*g.total <= above; k++ {
				u[k], ends[k], scales[k] = (u[k]*g.total-from)*rate, end, scale
			}
		}
		below = above
	}
	least := w.Take(len(u))
	vec.Fill(least, 0x1p-53-1)
	vec.Larger(u, u, least)
	vec.Log1p(u, u)
	vec.MulAdd(u, u, scales, ends)
	c.LogZ, c.Unmixed = g.top+math.Log(g.total), false
}

package fold

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// Limits on a trust radius, in sds.
const (
	minRadius = 1.5
	maxRadius = 32
)

// A TrustRegion is where a surrogate is taken to be right. It is also a penalty, which keeps particles
// from places where the quadratic only seems good. It never changes.
type TrustRegion struct {
	Anchor   smc.Whitening // The cloud when the region was set.
	Radius   float64       // How many sds the cloud's mean may travel before an audit.
	Boundary float64       // How many sds out the penalty begins.
}

// newRegion leaves room for the cloud, heavy tails included, to go twice the radius.
func newRegion(w *work.Space, c *smc.Cloud, anchor smc.Whitening, radius float64) *TrustRegion {
	defer w.Release(w.Mark())
	const negligible = -20 // The log weight of a particle that needs no room.
	distances := anchor.SquaredDistances(w, c.U)
	for i, logW := range c.LogW {
		if logW < negligible {
			distances[i] = 0
		}
	}
	return &TrustRegion{anchor.Clone(), radius, max(anchor.Reach(), math.Sqrt(vec.Max(distances))) + 2*radius}
}

// Subtract implements [smc.Penalty]. A point e sds beyond the boundary pays e²/2 + e⁴/200.
func (r *TrustRegion) Subtract(w *work.Space, dst []float64, u loss.Points) {
	defer w.Release(w.Mark())
	for i, squared := range r.Anchor.SquaredDistances(w, u) {
		if squared > r.Boundary*r.Boundary {
			e := math.Sqrt(squared) - r.Boundary
			dst[i] -= e * e * (0.5 + e*e/200)
		}
	}
}

// Reaches implements [smc.Penalty]. A law's bulk lies about √(travel² + Σ axes²) from the anchor.
func (r *TrustRegion) Reaches(w *work.Space, law smc.Whitening) bool {
	defer w.Release(w.Mark())
	return math.Hypot(r.Anchor.Distance(w, law.Mean), floats.Norm(r.Anchor.Ratio(w, law).Values, 2))+1 > r.Boundary
}

// Penalty returns the region's penalty, or nil if there is no region.
func (f *State) Penalty() smc.Penalty {
	if f.Region == nil {
		return nil
	}
	return f.Region
}

// Follow moves the region up to the cloud and doubles its radius, without an audit.
func (f *State) Follow(w *work.Space, c *smc.Cloud) {
	defer w.Release(w.Mark())
	f.Region, f.Unaudited = newRegion(w, c, smc.Whiten(w, c), min(2*f.Region.Radius, maxRadius)), true
}

// Adrift reports whether the cloud has been followed so far from the check points that no audit would pass.
func (f *State) Adrift(w *work.Space) bool {
	return f.Unaudited && f.travel(w) > f.Region.Anchor.Reach()+4*f.far()
}

// travel returns how many sds the region lies from the check points.
func (f *State) travel(w *work.Space) float64 {
	defer w.Release(w.Mark())
	centre := w.Take(work.Dim(f.Checks.U))
	for j := range centre {
		centre[j] = vec.Sum(f.Checks.U.Parameter(j)) / loss.Lanes
	}
	return f.Region.Anchor.Distance(w, centre)
}

// Strayed reports whether the cloud has left the trust radius, or changed its size by a half in any direction.
func (f *State) Strayed(w *work.Space, c *smc.Cloud, alpha float64) bool {
	defer w.Release(w.Mark())
	now, anchor := smc.Whiten(w, c), f.Region.Anchor
	ratio, growth := anchor.Ratio(w, now), 0.0
	for k := range c.Dim() {
		growth = max(growth, floats.Norm(ratio.Parameter(k), 2)-1)
	}
	// A cloud that has grown reaches further with its tail, at 2 sds, than its mean has gone.
	travel := max(now.Distance(w, anchor.Mean), anchor.Distance(w, now.Mean)) + 2*growth
	return !(travel < min(f.Region.Radius, f.Checks.radius(alpha))) || !smc.SingularValuesWithin(w, ratio, 0.5, 1.5)
}

// Package modes looks for posterior mass where the cloud has no particle: in another mode, beyond the
// cloud's edge, or in a spike that leaves no posterior at all. Reweighting sees none of these.
//
// It reads the cloud and reports. Its caller decides whether to restart.
package modes

import (
	"math"
	"slices"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// NearTie is the number of nats within which another mode cannot be ignored.
const NearTie = 4

// Candidates are points that may lie in other modes. Their exact potential is followed block by block.
// A copy of the struct, with the arrays that Keep names, is a full backup.
type Candidates struct {
	U         loss.Points // No points before the first search.
	Potential []float64
	Contested bool // A restart near one of them has failed, or has ended in a near tie.
}

// Keep adds the arrays that change in place to the undo log.
func (c *Candidates) Keep(w *work.Space) { w.Keep(c.Potential) }

// Follow makes these points the candidates, under the potential of the whole past.
func (c *Candidates) Follow(w *work.Space, u loss.Points, whole smc.Potential) {
	c.U, c.Potential = loss.Points{Values: slices.Clone(u.Values), N: u.N}, make([]float64, u.N)
	whole.Eval(w, c.Potential, u)
}

// Add sets the candidates' potential to carry times itself, plus that of a new block.
func (c *Candidates) Add(w *work.Space, block smc.Potential, carry float64) {
	if c.U.N == 0 {
		return
	}
	defer w.Release(w.Mark())
	added := w.Take(c.U.N)
	block.Eval(w, added, c.U)
	vec.AddScaled(added, c.Potential, carry)
	copy(c.Potential, added)
}

// Leader returns the densest candidate outside the cloud, and by how many nats its density exceeds that
// of the best particle. Without one, it returns nil and −Inf.
func (c *Candidates) Leader(w *work.Space, cloud *smc.Cloud, t smc.Target) (u []float64, lead float64) {
	if lead = math.Inf(-1); c.U.N == 0 {
		return nil, lead
	}
	best, shape := vec.Max(t.LogDensity(w, cloud.U, cloud.Potential)), smc.Whiten(w, cloud)
	peak := float64(10 + cloud.Dim()) // No point of the cloud's own mode is so much denser than its best particle.
	for i, logDensity := range t.LogDensity(w, c.U, c.Potential) {
		point := w.Point(c.U, i)
		outside := shape.Distance(w, point) > shape.Reach() || logDensity-best > peak
		if outside && logDensity-best > lead {
			u, lead = point, logDensity-best
		}
	}
	return u, lead
}

// Threaten reports whether a mode that the cloud lacks may hold real mass.
func (c *Candidates) Threaten(w *work.Space, cloud *smc.Cloud, t smc.Target) bool {
	defer w.Release(w.Mark())
	_, lead := c.Leader(w, cloud, t)
	return c.Contested || lead > -NearTie
}

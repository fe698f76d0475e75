package particles

import (
	"cmp"

	"example.com/gibbs/particles/internal/change"
	"example.com/gibbs/particles/internal/fold"
	"example.com/gibbs/particles/internal/modes"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/loss"
)

// A Footprint estimates a posterior's memory in bytes, once it has seen many rows. It leaves out
// history that is kept in memory, and rows that are too irregular to fold, which depend on the data.
type Footprint struct {
	Resident int64 // Held for as long as the posterior is.
	Working  int64 // Needed besides, during one call of Observe or Snapshot.
}

// Footprint checks the config as [New] does, and estimates its memory without allocating it.
func (c Config) Footprint() (Footprint, error) {
	c, err := c.checked()
	if err != nil {
		return Footprint{}, err
	}
	if len(c.Terms) > 0 {
		return c.pooledFootprint()
	}
	// The sizes are in float64s. The working ones are fitted to measurements, which a test repeats.
	const (
		mostBatches      = 512     // Of sufficient statistics, kept for choosing α.
		fixedWork        = 1 << 17 // The smallest scratch stack, and the samples in a snapshot.
		workByParticle   = 26      // Weights, losses and orderings,
		workByCoordinate = 10      // and copies of the cloud: backup, proposals and snapshot.
		workSegments     = 6       // Buffers of rows read back from history.
		workDesigns      = 5       // Matrices for fitting the folded quadratic, each its terms squared.
	)
	facts := c.Loss.Facts()
	n, d := int64(c.Particles), int64(facts.Parameters)
	stride := int64(facts.Fields) + 1 // With a clock.
	resident := n*(d+2) + (past.SegmentRows+past.RecentRows+past.ReservoirRows)*stride
	resident += int64(change.MostValues(facts.Fields + min(facts.Parameters, maxSlopes)))
	working := fixedWork + n*(workByParticle+workByCoordinate*d) + workSegments*past.SegmentRows*stride
	if sufficient, ok := c.Loss.(loss.Sufficient); ok {
		resident += mostBatches * int64(sufficient.StatisticSize())
	} else if terms := d * (d + 1) / 2; fold.UsesDesign(c.link(), int(d)) && c.Hypotheses == nil {
		working += workDesigns * terms * terms
	}
	if !facts.Finite { // The search for the best fit holds a Jacobian, and a chart holds the powers of each coordinate.
		working += (d+4)*modes.SearchRows*loss.Lanes + workByCoordinate*n*d
	}
	return Footprint{Resident: 8 * resident, Working: 8 * working}, nil
}

// pooledFootprint is for a thousand levels. Each further one takes about 4 bytes a particle in a snapshot.
func (c Config) pooledFootprint() (Footprint, error) {
	const levels, workingStrips = 1000, 4
	_, err := c.pooledModel()
	rows := int64(8 * (longestBlock + past.ReservoirRows) * (c.Loss.Facts().Fields + len(c.Terms) + 1))
	cloud := int64(cmp.Or(c.Particles, 1024)) * int64(4*levels+8*len(c.laws()))
	return Footprint{Resident: rows, Working: 2*rows + cloud + 8*workingStrips*levels*loss.Lanes}, err
}

package pool

import (
	"math"
	"math/rand/v2"
	"sync"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/arrow"
	"example.com/gibbs/particles/internal/hermite"
)

// An Estimate is a normal posterior, at the most likely sds. Its slices never change once it is shared.
type Estimate struct {
	Layout
	Origin  float64 // What θ's intercept leaves out of η, so that sums of squares keep their digits.
	Alpha   float64
	Mean    []float64
	Spreads []float64

	// The normals that stand in for the coefficients' priors.
	Centres, Precisions []float64

	// The A and the Counts of all rows' sites.
	Curvature arrow.Matrix
	Counts    []float64

	Dependence Dependence
}

// Noise returns the noise's sd, or 1 if the loss has none.
func (e *Estimate) Noise() float64 { return e.Spreads[len(e.Spreads)-1] }

// Ridge returns the prior's precision for each entry of θ, given the sds.
func (e *Estimate) Ridge(spreads []float64) []float64 {
	ridge := make([]float64, e.Size)
	copy(ridge[e.Named:], e.Precisions)
	for t := range e.Levels {
		from, to := e.Effects(t)
		num.Fill(ridge[from:to], 1/num.Square(spreads[t]))
	}
	return ridge
}

// A Normal is the law of θ under some sites, given the sds.
type Normal struct {
	*arrow.Factor // Of its precision.
	Mean          []float64
	LogEvidence   float64 // log E exp(−α·sites) under the prior, given the sds.

	scale float64 // The precision is scale·A + diag(ridge).
	ridge []float64
}

// NewNormal returns room for the laws of θ in a layout.
func NewNormal(l *Layout) *Normal { return &Normal{Factor: arrow.NewFactor(l.Side)} }

// Condition sets the law, with the estimate's α and priors. It reports whether there is one.
func (n *Normal) Condition(e *Estimate, s *Sites, spreads []float64) bool {
	if !n.Weigh(e, s, spreads) {
		return false
	}
	n.Backward(n.Mean)
	return true
}

// Weigh is [Normal.Condition] for a caller that needs only the evidence. It leaves no mean.
func (n *Normal) Weigh(e *Estimate, s *Sites, spreads []float64) bool {
	noise := spreads[len(spreads)-1]
	n.scale, n.ridge = e.Alpha/(noise*noise), e.Ridge(spreads)
	if !n.Set(&s.A, n.scale, n.ridge) {
		return false
	}
	pull, energy, logDet := floats.ScaleTo(make([]float64, e.Size), n.scale, s.B), n.scale*s.C, n.LogDet()
	for j, precision := range e.Precisions {
		pull[e.Named+j] += precision * e.Centres[j]
		energy, logDet = energy+precision*num.Square(e.Centres[j])/2, logDet-math.Log(precision)
	}
	for t, levels := range e.Levels {
		logDet += 2 * float64(levels) * math.Log(spreads[t])
	}
	n.Mean = pull
	n.LogEvidence = n.Forward(pull)/2 - energy - e.Alpha*(s.Power*math.Log(noise)+s.Constant) - logDet/2
	return num.Finite(n.LogEvidence)
}

// signs is a cycle of rows of ±1, each of which sums to 0.
var signs = sync.OnceValue(func() []float64 {
	const rows = 2503 // More than a corner has.
	rng, values := rand.New(rand.NewPCG(1, 2)), make([]float64, rows*lanes)
	for i := range values {
		values[i] = float64(i%2*2 - 1)
	}
	for r := range rows {
		row := values[r*lanes:][:lanes]
		rng.Shuffle(lanes, func(i, j int) { row[i], row[j] = row[j], row[i] })
	}
	return values
})

// probe sets a strip to centred draws with a factor's precision. They come from signs, which give a
// trace with less noise than normals do (Hutchinson 1989), and always from the same, so that iterations settle.
func probe(strip []float64, f *arrow.Factor) {
	for at := 0; at < len(strip); {
		at += copy(strip[at:], signs())
	}
	f.Colour(strip)
}

// variances returns the mean square of each row of a strip.
func variances(strip []float64) []float64 {
	v := make([]float64, len(strip)/lanes)
	for j := range v {
		row := strip[j*lanes:][:lanes]
		v[j] = floats.Dot(row, row) / lanes
	}
	return v
}

// likeliestSpreads takes one of MacKay's (1992) steps towards the mode of the sds, from the law of θ at
// the estimate's own and its variances. It also returns roughly the posterior sd of each one's log.
func (m *Model) likeliestSpreads(e *Estimate, s *Sites, n *Normal, variance []float64) (spreads, widths []float64) {
	spreads, widths = append(spreads, e.Spreads...), make([]float64, len(e.Spreads))
	for t := range e.Levels {
		from, to := e.Effects(t)
		fitted := max(0, float64(to-from)-floats.Dot(n.ridge[from:to], variance[from:to])) // Effects' worth.
		spreads[t] = m.Spreads[t].likeliest(spreads[t], fitted, floats.Dot(n.Mean[from:to], n.Mean[from:to]))
		widths[t] = 1 / math.Sqrt(1+2*fitted*fitted/float64(max(to-from, 1)))
	}
	noise := m.Terms()
	if widths[noise] = 1; m.Spreads[noise].Free() {
		left := max(0, e.Alpha*s.Power-max(0, float64(e.Size)-floats.Dot(n.ridge, variance)))
		spreads[noise] = m.Spreads[noise].likeliest(spreads[noise], left, 2*e.Alpha*max(0, s.quadratic(n.Mean)))
		widths[noise] = 1 / math.Sqrt(1+2*left)
	}
	return spreads, widths
}

// likeliest returns the mode, in the prior's coordinate, of an sd given the summed squares of so many
// centred normals. It looks within a few factors of e of a present value, on ever finer grids.
func (s *Spread) likeliest(present, count, squares float64) float64 {
	if !s.Free() {
		return s.Fixed
	}
	var u, sd, density [lanes]float64
	centre := s.Prior.Coordinate(present)
	for _, reach := range []float64{3, 0.2, 0.0125, 0.0008} {
		hermite.Nodes(u[:], []float64{centre, reach / hermite.Reach})
		s.Prior.Constrain(sd[:], u[:])
		s.Prior.LogDensity(density[:], u[:])
		best := math.Inf(-1)
		for i, x := range sd {
			if value := density[i] - count*math.Log(x) - squares/(2*x*x); value > best && num.Finite(s.Prior.Coordinate(x)) {
				best, centre, present = value, u[i], x
			}
		}
	}
	return present
}

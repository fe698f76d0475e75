package effects

import (
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/arrow"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/pool"
	"example.com/gibbs/particles/loss"
)

// A target is what the sweeps leave invariant: the priors, the folded sites and the exact loss of the held
// rows. Chains share it, and only read it.
type target struct {
	model *pool.Model
	*pool.Result
	folded, total *quadratic // The second, which has the held rows' sites too, only guides proposals.

	rows     loss.Rows // The held rows, with equal ones merged.
	design   vec.Sparse
	constant float64   // What Link.Each leaves out of their loss.
	byLevel  []grouped // For each term.

	walks      []proposal  // What follows the proposals by the sites, sweep by sweep.
	directions []direction // One for each coefficient.
	cells      [][]float64 // If set: for each sd, edges that no move may cross.
	slow       []bool      // If set: for each term, whether its sd has yet to settle.
	chains     sync.Pool
}

// A quadratic is sites, with whole rows of their matrix.
type quadratic struct {
	*pool.Sites
	offDiagonal func() vec.Sparse
}

func newQuadratic(s *pool.Sites) *quadratic { return &quadratic{s, sync.OnceValue(s.A.OffDiagonal)} }

// grouped has the held rows of level k at order[start[k]:start[k+1]].
type grouped struct{ order, start []int32 }

// A direction moves one coefficient, with the earlier ones fixed and all else following as it would under the
// sites. Those of the coefficients are uncorrelated, however collinear the features and the terms are.
type direction struct {
	step        []float64
	pull        []float64 // The folded A times the step.
	curvature   float64   // The step's square under the folded A,
	guide       float64   // and under the total one.
	termSquares []float64 // Its summed squares over each term's effects.
}

func newTarget(m *pool.Model, r *pool.Result, normal *pool.Normal) *target {
	t := &target{model: m, Result: r, folded: newQuadratic(&r.Folded)}
	if t.total = t.folded; r.Held.Len() > 0 {
		t.total = newQuadratic(&r.Total)
	}
	distinct := past.NewDistinct(&past.Schema{Fields: m.Link.Facts().Fields + m.Terms(), Stride: r.Held.Stride})
	distinct.AddAll(r.Held, 1)
	t.rows = distinct.Rows
	m.Design(&t.design, &r.Layout, t.rows)
	levels := make([]int32, t.rows.Len())
	for term, n := range r.Levels {
		for i := range levels {
			levels[i] = int32(m.Level(t.rows.Row(i), term))
		}
		order, start := arrow.Group(levels, n)
		t.byLevel = append(t.byLevel, grouped{order, start})
	}
	for i := range levels {
		t.constant += t.rows.Weight(i) * m.Link.Constant(t.rows.Row(i))
	}
	if t.walks = []proposal{byStep, byLeap}; !m.Link.Facts().Convex {
		t.walks = []proposal{byStep, byLeap, byLeap, byLeap}
	}
	t.findDirections(normal)
	t.chains.New = func() any { return newChain(t) }
	return t
}

// findDirections takes the coefficients' columns of the covariance, and makes them orthonormal under the precision.
func (t *target) findDirections(normal *pool.Normal) {
	for j := t.Named; j < t.Side; j++ {
		step := make([]float64, t.Size)
		step[j] = 1
		normal.Solve(step)
		for _, earlier := range t.directions {
			floats.AddScaled(step, -earlier.step[j], earlier.step)
		}
		if !(step[j] > 0) { // Lost to rounding.
			continue
		}
		floats.Scale(1/math.Sqrt(step[j]), step)
		d := direction{step: step, pull: t.Folded.A.Times(step), guide: max(0, floats.Dot(step, t.Total.A.Times(step)))}
		d.curvature = floats.Dot(step, d.pull)
		for term := range t.Levels {
			from, to := t.Effects(term)
			d.termSquares = append(d.termSquares, floats.Dot(step[from:to], step[from:to]))
		}
		t.directions = append(t.directions, d)
	}
}

// logPriorWithin returns the log prior density of an sd, which is 0 outside the cell of a present value.
func (t *target) logPriorWithin(spread int, present float64) func(sd float64) float64 {
	law, low, high := t.model.Spreads[spread].Prior, 0.0, math.Inf(1)
	if t.cells != nil {
		k, _ := slices.BinarySearch(t.cells[spread], present)
		low, high = t.cells[spread][max(k-1, 0)], t.cells[spread][k]
	}
	return func(sd float64) float64 {
		if !(low < sd && sd <= high) {
			return math.Inf(-1)
		}
		return law.LogProb(sd)
	}
}

// sweepEvals returns how many times a sweep of one strip evaluates a held row, in all.
func sweepEvals(m *pool.Model, held int) int {
	return held * ((len(m.Coefficients)+1)/2 + 5*m.Terms() + 1)
}

// sweepCost returns about how many nanoseconds a sweep of one strip takes.
func (t *target) sweepCost() int {
	entries := 2 * (len(t.Folded.A.Lower.Values) + len(t.Total.A.Lower.Values))
	return 30*sweepEvals(t.model, t.rows.Len()) + entries + t.Size*(100+20*len(t.directions)) + 20_000*len(t.Spreads)
}

package optimise

import (
	"math"
	"slices"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// A landscape is a cost in nats, to be lowered. Its methods take batches of 32 points, and return scratch memory.
type landscape interface {
	// cost is +Inf where it is not finite. It may first move the points to better ones.
	cost(w *work.Space, theta loss.Points) []float64
	// score is what ranks points: the cost, with the priors if that leaves them out.
	score(w *work.Space, theta loss.Points) []float64
	// model returns a quadratic near each point, from forward differences of these sizes.
	model(w *work.Space, theta, differences loss.Points) quadratic
	// searched lists the parameters for which a descent needs a start.
	searched() []int
	// stretches lists the multiples of the last step length to try.
	stretches() []float64

	support(j int) (low, high float64)
}

const (
	firstDamping = 1e-2
	leastDamping = 1e-13 // It keeps a singular system solvable.
	progress     = 1e-3  // A point has arrived when it gains fewer nats than this,
	maxIdle      = 6     // so many times in a row.
	contender    = 8     // A point within so many nats of the lowest may matter.

	usualDifference = 1e-8 // About the root of float64's precision, which balances rounding against bending.
)

// descend moves 32 points downhill by up to so many steps of Levenberg–Marquardt. Each parameter is damped
// by the largest curvature that it has had, so that none runs off where the cost turns flat (Moré 1978).
func descend(w *work.Space, l landscape, theta loss.Points, steps int) {
	defer w.Release(w.Mark())
	cost, differences, scales := l.cost(w, theta), firstDifferences(w, l, theta), w.Points(loss.Lanes, work.Dim(theta))
	var damping, length, pace [loss.Lanes]float64
	var idle [loss.Lanes]int
	num.Fill(damping[:], firstDamping)
	num.Fill(length[:], 1)
	for moving := true; moving && steps > 0; steps-- {
		work.AbortOn(w.Context().Err())
		mark := w.Mark()
		q := l.model(w, theta, differences)
		q.adaptDifferences(l, differences, theta)
		for _, j := range l.searched() {
			scale := scales.Parameter(j)
			for i, curvature := range q.curvature(j, j) {
				if curvature > scale[i] && num.Finite(curvature) {
					scale[i] = curvature
				}
			}
			vec.AddProduct(q.curvature(j, j), scale, damping[:])
		}
		step, before := q.solve(w), w.Clone(cost)
		stretch := lineSearch(w, l, theta, cost, step, length[:])
		moving = false
		lowest := slices.Min(cost)
		for i := range cost {
			idle[i]++
			switch gain := before[i] - cost[i]; {
			case gain > progress:
				damping[i], length[i], idle[i] = max(damping[i]/8, leastDamping), length[i]*stretch[i], 0
			case gain > 0: // In a narrow valley, it may be the damping that holds it back.
				damping[i], length[i] = max(damping[i]/256, leastDamping), length[i]*stretch[i]
			default:
				damping[i], length[i] = max(16*damping[i], 1e-9), min(length[i], 1)
			}
			// A point that could not catch the lowest at its recent pace does not keep the rest waiting.
			if pace[i] /= 2; before[i]-cost[i] > pace[i] {
				pace[i] = before[i] - cost[i]
			}
			moving = moving || idle[i] < maxIdle && cost[i]-pace[i]*float64(steps) < lowest+contender
		}
		w.Release(mark)
	}
}

// lineSearch moves each point by the best of a few multiples of length·step, if any lowers its cost, and returns the multiples.
func lineSearch(w *work.Space, l landscape, theta loss.Points, cost []float64, step loss.Points, length []float64) []float64 {
	from, trial := w.Clone(theta.Values), w.PointsLike(theta)
	chosen, better := w.Zeros(loss.Lanes), w.Take(loss.Lanes)
	for _, stretch := range l.stretches() {
		copy(trial.Values, from)
		for j := range work.Dim(theta) {
			low, high := l.support(j)
			for i, x := range trial.Parameter(j) {
				trial.Parameter(j)[i] = towards(x, x+stretch*length[i]*step.Parameter(j)[i], low, high)
			}
		}
		keepBetter(better, theta, cost, trial, l.cost(w, trial))
		for i := range better {
			if better[i] != 0 {
				chosen[i] = stretch
			}
		}
	}
	return chosen
}

// towards returns the goal, or else stops nine tenths of the way from x to the end of the support.
func towards(x, goal, low, high float64) float64 {
	if goal < x && num.Finite(low) {
		return max(goal, low+(x-low)/10)
	} else if goal > x && num.Finite(high) {
		return min(goal, high-(high-x)/10)
	}
	return goal
}

// keepBetter replaces each of 32 points and its cost by the trial's, where that is lower. It marks those in better.
func keepBetter(better []float64, theta loss.Points, cost []float64, trial loss.Points, trialCost []float64) {
	vec.Less(better, trialCost, cost)
	vec.Select(cost, better, trialCost, cost)
	vec.Select(theta.Values, better, trial.Values, theta.Values)
}

func firstDifferences(w *work.Space, l landscape, theta loss.Points) loss.Points {
	differences := w.PointsLike(theta)
	for j := range work.Dim(theta) {
		_, high := l.support(j)
		for i, x := range theta.Parameter(j) {
			differences.Parameter(j)[i] = min(max(usualDifference*math.Abs(x), 1e-30), (high-x)/2)
		}
	}
	return differences
}

// adaptDifferences moves each difference towards the usual share of its parameter's size, but keeps it a
// small share of its conditional sd. Size alone misleads: the parameter may be a date, or be passing through 0.
func (q quadratic) adaptDifferences(l landscape, differences, theta loss.Points) {
	const leastOfSD, mostOfSD, mostChange, resolution = 1e-5, 1e-1, 1e4, 1e-13
	for j := range q.d {
		_, high := l.support(j)
		h := differences.Parameter(j)
		for i, curvature := range q.curvature(j, j) {
			sd, x := 1/math.Sqrt(curvature), theta.Parameter(j)[i]
			wanted := min(max(usualDifference*math.Abs(x), leastOfSD*sd), mostOfSD*sd)
			if math.IsNaN(wanted) {
				wanted = 0
			}
			h[i] = min(max(wanted, h[i]/mostChange, resolution*math.Abs(x)), h[i]*mostChange, (high-x)/20)
		}
	}
}

// slopes sets dst to the forward difference of some values along parameter j, over the size of that difference.
func slopes(w *work.Space, dst, values []float64, theta loss.Points, j int, difference []float64, evaluate func(dst []float64, theta loss.Points)) {
	defer w.Release(w.Mark())
	moved, inverse := loss.Points{Values: w.Clone(theta.Values), N: theta.N}, w.Take(loss.Lanes)
	vec.Add(moved.Parameter(j), theta.Parameter(j), difference)
	evaluate(dst, moved)
	for i, x := range moved.Parameter(j) {
		if inverse[i] = 1 / (x - theta.Parameter(j)[i]); !num.Finite(inverse[i]) {
			inverse[i] = 0
		}
	}
	vec.Sub(dst, dst, values)
	vec.Mul(dst, dst, inverse)
}

package optimise

import (
	"math"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// squares is the landscape (n/2)·log Σ r² of a curve's residuals: the negative log-likelihood of normal
// noise, at its best sd. The linear parameters are always at their best too, which is variable
// projection (Golub and Pereyra 1973; Kaufman 1975).
type squares struct {
	*Problem
	curve             loss.Curve
	linear, nonlinear []int
	half              float64   // n/2.
	roots             []float64 // Of the rows' weights, or nil.
}

// hugeDifference is for a linear parameter, whose slope is exact over any distance. It leaves nothing to rounding.
const hugeDifference = 0x1p100

func newSquares(p *Problem, curve loss.Curve) *squares {
	l := &squares{Problem: p, curve: curve, half: p.Copies * p.weight() / 2}
	l.linear, l.nonlinear = curve.Parameters()
	for _, weight := range p.Rows.Weights {
		l.roots = append(l.roots, math.Sqrt(weight))
	}
	return l
}

func (l *squares) searched() []int      { return l.nonlinear }
func (l *squares) stretches() []float64 { return []float64{1} }

func (l *squares) strip(w *work.Space) []float64 { return w.Take(l.Rows.Len() * loss.Lanes) }

// residuals sets dst to the weighted residuals.
func (l *squares) residuals(dst []float64, theta loss.Points) {
	work.AbortOn(past.Guard(func() { l.curve.Residuals(dst, theta, l.Rows) }))
	for r, root := range l.roots {
		row := dst[r*loss.Lanes:][:loss.Lanes]
		vec.Affine(row, row, root, 0)
	}
}

// linearSlopes returns the columns of the Jacobian, with nil for those of the other parameters.
func (l *squares) linearSlopes(w *work.Space, theta loss.Points, r []float64) [][]float64 {
	columns, difference := make([][]float64, work.Dim(theta)), w.Take(loss.Lanes)
	vec.Fill(difference, hugeDifference)
	for _, j := range l.linear {
		columns[j] = l.strip(w)
		slopes(w, columns[j], r, theta, j, difference, l.residuals)
	}
	return columns
}

// cost first solves for the linear parameters. One that would leave its support only nears the end of it.
func (l *squares) cost(w *work.Space, theta loss.Points) []float64 {
	cost := w.Take(loss.Lanes)
	defer w.Release(w.Mark())
	origin, r := loss.Points{Values: w.Clone(theta.Values), N: theta.N}, l.strip(w)
	for _, j := range l.linear {
		clear(origin.Parameter(j))
	}
	l.residuals(r, origin)
	columns := l.linearSlopes(w, origin, r)
	solution := gaussNewton(w, columns, r).solve(w)
	for _, j := range l.linear {
		low, high := l.support(j)
		values := theta.Parameter(j)
		for i, goal := range solution.Parameter(j) {
			if low < goal && goal < high {
				values[i] = goal
			} else if num.Finite(goal) {
				values[i] = towards(values[i], goal, low, high)
			}
		}
		vec.AddProduct(r, columns[j], values)
	}
	vec.DotLanes(cost, r, r)
	profile(cost, l.half)
	return cost
}

// profile replaces each sum by half·log sum. An exact fit has a finite cost.
func profile(sums []float64, half float64) {
	vec.Affine(sums, sums, 1, leastSum)
	vec.Log(sums, sums)
	vec.Affine(sums, sums, half, 0)
	num.ReplaceNonFinite(sums, math.Inf(1))
}

const leastSum = 1e-280

func (l *squares) score(w *work.Space, theta loss.Points) []float64 {
	score := l.cost(w, theta)
	for _, parameters := range [...][]int{l.linear, l.nonlinear} {
		for _, j := range parameters {
			vec.Add(score, score, l.penalty(w, j, theta.Parameter(j)))
		}
	}
	num.ReplaceNonFinite(score, math.Inf(1))
	return score
}

func (l *squares) model(w *work.Space, theta, differences loss.Points) quadratic {
	r, factors := l.strip(w), w.Take(loss.Lanes)
	l.residuals(r, theta)
	columns := l.linearSlopes(w, theta, r)
	for _, j := range l.nonlinear {
		columns[j] = l.strip(w)
		slopes(w, columns[j], r, theta, j, differences.Parameter(j), l.residuals)
	}
	vec.DotLanes(factors, r, r)
	for i, sum := range factors {
		factors[i] = 2 * l.half / (sum + leastSum)
	}
	q := gaussNewton(w, columns, r)
	q.scale(factors)
	return q
}

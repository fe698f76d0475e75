package smc

import (
	"math"
	"slices"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// A Chart is a change of coordinates, u ↔ v, in which a bent ridge may be straight. Proposals that are fitted
// to a cloud's covariance cannot follow a bend. The cloud then stops short along the ridge, and seems to mix.
//
// Any invertible map leaves the moves exact. Both methods return log|det du/dv| at each point.
type Chart interface {
	Straighten(w *work.Space, u loss.Points) (v loss.Points, logJacobian []float64)
	Bend(w *work.Space, v loss.Points) (u loss.Points, logJacobian []float64)
}

// A Charter knows the form of a target that may be bent.
type Charter interface {
	// Chart returns one that suits some particles of a cloud, or nil.
	Chart(w *work.Space, u loss.Points) Chart
}

// charts are applied one after another.
type charts []Chart

// bend returns the points in the target's own coordinates, and log|det du/dv|.
func (cs charts) bend(w *work.Space, v loss.Points) (u loss.Points, logJacobian []float64) {
	logJacobian = w.Zeros(v.N)
	for _, chart := range slices.Backward(cs) {
		var part []float64
		v, part = chart.Bend(w, v)
		vec.Add(logJacobian, logJacobian, part)
	}
	return v, logJacobian
}

// straighten is the inverse of bend, and returns the same log Jacobian.
func (cs charts) straighten(w *work.Space, u loss.Points) (v loss.Points, logJacobian []float64) {
	logJacobian = w.Zeros(u.N)
	for _, chart := range cs {
		var part []float64
		u, part = chart.Straighten(w, u)
		vec.Add(logJacobian, logJacobian, part)
	}
	return u, logJacobian
}

// leastGain is the fewest nats by which a chart must bring a cloud nearer to a normal law. Chance gives less.
const leastGain = 0.05

// straighten puts a cloud into the coordinates of each chart that helps, and returns those. It tries the charter's and a
// polynomial one, if there is a charter, and then a cone and a copula, if some coordinate is far from normal.
func straighten(w *work.Space, c *Cloud, charter Charter) (used charts) {
	if charter != nil {
		used = unbend(w, c, charter)
	}
	helps := func(chart Chart) bool {
		if chart == nil || !(gain(w, *c, chart) > leastGain) || !enter(w, c, chart) {
			return false
		}
		used = append(used, chart)
		return true
	}
	shape := Whiten(w, c)
	marginals := fitCopula(w, c, shape)
	if marginals != nil && helps(fitCone(w, c, shape)) {
		marginals = fitCopula(w, c, Whiten(w, c))
	}
	if marginals != nil {
		helps(marginals)
	}
	return used
}

func unbend(w *work.Space, c *Cloud, charter Charter) (used charts) {
	few := ScratchCloud(w, min(c.U.N, num.Pad(max(loss.Tile/2, 8*c.Dim()))), c.Dim())
	few.U = c.Thin(w, few.U.N, 0.5)
	few.Equalise()
	if chart := charter.Chart(w, few.U); chart != nil && gain(w, few, chart) > leastGain && enter(w, c, chart) {
		used = append(used, chart)
	}
	if chart := fitPolynomial(w, c); chart != nil && enter(w, c, chart) {
		used = append(used, chart)
	}
	return used
}

// gain returns by how many nats a normal law fits a cloud better in a chart. The cloud's own entropy is the
// same in both, so that is the difference in entropy of the two normal laws.
func gain(w *work.Space, c Cloud, chart Chart) float64 {
	defer w.Release(w.Mark())
	var logJacobian []float64
	before := Whiten(w, &c)
	c.U, logJacobian = chart.Straighten(w, c.U)
	return before.LogVolume() - Whiten(w, &c).LogVolume() - vec.Dot(c.Weights(w), logJacobian)
}

// enter puts a cloud into a chart's coordinates, unless some particle that has weight is not in the chart.
func enter(w *work.Space, c *Cloud, chart Chart) bool {
	defer w.Release(w.Mark())
	v, logJacobian := chart.Straighten(w, c.U)
	for i, weight := range c.Weights(w) {
		if weight == 0 {
			logJacobian[i] = 0
			for j := range c.Dim() {
				v.Parameter(j)[i] = 0
			}
		}
	}
	if !num.Finite(vec.Sum(v.Values) + vec.Sum(logJacobian)) {
		return false
	}
	copy(c.U.Values, v.Values)
	return true
}

// LogVolume returns log det L.
func (f Whitening) LogVolume() (sum float64) {
	for j := range f.Mean {
		sum += math.Log(f.Row(j)[j])
	}
	return sum
}

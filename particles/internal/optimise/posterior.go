package optimise

import (
	"math"
	"slices"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// HasUnits reports whether a loss is 0 on a row that is fitted exactly, and has no scale of its own.
func HasUnits(f loss.Facts) bool { return f.NonNegative && !f.LogLikelihood && !f.Unitless }

// Scatter returns the summed loss by which to set a first α at a fit, for a loss with units. It is 0 if there is none.
//
// That is the fit's own loss, with two limits. Outliers may make up nearly all of it, so it is at most what a typical
// row's loss suggests. And rows with no noise leave only rounding, so it is at least what a change in the seventh
// digit of a parameter would add.
func (p *Problem) Scatter(w *work.Space, fit Fit) float64 {
	const meanOverMedian, mostCut, digits = 2.2, 1e4, 1e-7 // The first is that of squared normal noise.
	defer w.Release(w.Mark())
	n, theta := p.Rows.Len(), w.Repeat(fit.Theta)
	all, losses := w.Take(n*loss.Lanes), w.Take(n)
	work.AbortOn(past.Guard(func() { p.Loss.Each(all, theta, p.Rows) }))
	for r := range losses {
		losses[r] = all[r*loss.Lanes]
	}
	slices.Sort(losses)
	typical := losses[min((n+len(fit.Theta))/2, n-1)] // A fit may pass through one row for each parameter.
	scatter := min(fit.Loss, max(meanOverMedian*typical*p.Copies*p.weight(), fit.Loss/mostCut))
	for j, x := range fit.Theta[:min(len(fit.Theta), loss.Lanes)] {
		theta.Parameter(j)[j] = x * (1 + digits)
	}
	least := math.Inf(1)
	for _, sum := range newPosterior(w, p).sums(w, theta) {
		if sum > fit.Loss {
			least = min(least, sum-fit.Loss)
		}
	}
	if num.Finite(least) {
		return max(scatter, least)
	}
	return scatter
}

// posterior is the landscape of the energy: α·loss less the log prior.
type posterior struct {
	*Problem
	facts           loss.Facts
	free            []int     // The parameters that may move.
	half            float64   // n/2, if α follows each point's scatter, which makes α·loss into (n/2)·log loss. Otherwise 0.
	medians, widths []float64 // Of the priors.
	floors          []float64 // The least loss that each row can have, or is yet known to.
}

func newPosterior(w *work.Space, p *Problem) *posterior {
	l := &posterior{Problem: p, facts: p.Loss.Facts(), floors: w.Zeros(p.Rows.Len())}
	for j := range l.facts.Parameters {
		l.free = append(l.free, j)
	}
	for _, law := range p.Priors {
		l.medians, l.widths = append(l.medians, law.Quantile(0.5)), append(l.widths, law.Quantile(0.75)-law.Quantile(0.25))
	}
	if !HasUnits(l.facts) {
		num.Fill(l.floors, math.Inf(1))
	} else if p.Alpha == 0 {
		l.half = p.Copies * p.weight() / 2
	}
	return l
}

// holding returns the landscape in which these parameters stay as they are.
func (l posterior) holding(held []int) *posterior {
	l.free = slices.DeleteFunc(slices.Clone(l.free), func(j int) bool { return slices.Contains(held, j) })
	l.floors = slices.Clone(l.floors)
	return &l
}

func (l *posterior) searched() []int { return l.free }

// The model's curvature is right only up to a factor, which the line search finds.
func (l *posterior) stretches() []float64 { return []float64{1, 1.0 / 3, 3} }

// alpha returns the slope of the energy in the summed loss.
func (l *posterior) alpha(sum float64) float64 {
	switch {
	case l.half > 0:
		return l.half / (sum + leastSum)
	case l.Alpha > 0:
		return l.Alpha
	}
	return 1
}

// sums returns the loss of the rows and their copies.
func (l *posterior) sums(w *work.Space, theta loss.Points) []float64 {
	sums := w.Zeros(loss.Lanes)
	work.AbortOn(past.Guard(func() { l.Loss.Sum(sums, theta, l.Rows) }))
	vec.Affine(sums, sums, l.Copies, 0)
	return sums
}

func (l *posterior) cost(w *work.Space, theta loss.Points) []float64 {
	cost := l.sums(w, theta)
	if l.half > 0 {
		profile(cost, l.half)
	} else {
		vec.Affine(cost, cost, l.alpha(0), 0)
	}
	for j := range l.Priors {
		vec.Add(cost, cost, l.penalty(w, j, theta.Parameter(j)))
	}
	num.ReplaceNonFinite(cost, math.Inf(1))
	return cost
}

func (l *posterior) score(w *work.Space, theta loss.Points) []float64 { return l.cost(w, theta) }

// penalty returns minus the log prior of the coordinates of 32 values of parameter j.
func (p *Problem) penalty(w *work.Space, j int, values []float64) []float64 {
	penalty := w.Zeros(loss.Lanes)
	if p.Priors != nil {
		var u [loss.Lanes]float64
		for i, x := range values {
			u[i] = p.Priors[j].Coordinate(x)
		}
		p.Priors[j].LogDensity(penalty, w.Clone(u[:]))
		vec.Affine(penalty, penalty, -1, 0)
	}
	return penalty
}

// model is Gauss–Newton on the roots of the rows' losses above their floors: H = Σ ∇ℓ∇ℓᵀ/(2·(ℓ − floor)).
// That is exact for squares. A likelihood's floors are half a nat below the best losses seen, so that near
// its optimum H is the outer product of the scores (Berndt, Hall, Hall and Hausman 1974).
func (l *posterior) model(w *work.Space, theta, differences loss.Points) quadratic {
	each := func(dst []float64, theta loss.Points) {
		work.AbortOn(past.Guard(func() { l.Loss.Each(dst, theta, l.Rows) }))
	}
	size := l.Rows.Len() * loss.Lanes
	losses, sums := w.Take(size), l.sums(w, theta)
	each(losses, theta)
	roots, scales := l.roots(w, losses, sums)
	columns := make([][]float64, l.facts.Parameters)
	for _, j := range l.free {
		columns[j] = w.Take(size)
		slopes(w, columns[j], losses, theta, j, differences.Parameter(j), each)
		vec.Mul(columns[j], columns[j], scales)
	}
	q := gaussNewton(w, columns, roots)
	for i, sum := range sums {
		sums[i] = l.Copies * l.alpha(sum)
	}
	q.scale(sums)
	if l.Priors != nil {
		for _, j := range l.free {
			l.addPrior(w, q, j, theta.Parameter(j))
		}
	}
	return q
}

// roots returns strips of √(weight·gap) and √(weight/gap), where a gap is twice a loss's height above its floor.
func (l *posterior) roots(w *work.Space, losses, sums []float64) (roots, scales []float64) {
	roots, scales = w.Take(len(losses)), w.Take(len(losses))
	least := w.Take(loss.Lanes) // Of a gap, so that a row which is fitted exactly does not decide every step.
	if vec.Fill(least, 1); HasUnits(l.facts) {
		vec.Affine(least, sums, 1e-4/(l.Copies*l.weight()), leastSum)
	}
	for r := range l.floors {
		row, gap := losses[r*loss.Lanes:][:loss.Lanes], roots[r*loss.Lanes:][:loss.Lanes]
		for _, v := range row {
			if v < l.floors[r] && num.Finite(v) {
				l.floors[r] = v
			}
		}
		vec.Affine(gap, row, 2, -2*l.floors[r])
		vec.Add(gap, gap, least)
		vec.Affine(gap, gap, l.Rows.Weight(r), 0)
		vec.Fill(scales[r*loss.Lanes:][:loss.Lanes], l.Rows.Weight(r))
	}
	vec.Sqrt(roots, roots)
	vec.Div(scales, scales, roots)
	return roots, scales
}

// addPrior adds the slope of parameter j's penalty, and the size of its curvature, by central differences.
func (l *posterior) addPrior(w *work.Space, q quadratic, j int, values []float64) {
	defer w.Release(w.Mark())
	low, high := l.support(j)
	median, width := l.medians[j], l.widths[j]
	reach, above, below := w.Take(loss.Lanes), w.Take(loss.Lanes), w.Take(loss.Lanes)
	const share = 1e-3 // Of the distance over which the penalty changes.
	for i, x := range values {
		reach[i] = min(width+math.Abs(x-median), x-low, high-x)
		above[i], below[i] = x+share*reach[i], x-share*reach[i]
	}
	here, above, below := l.penalty(w, j, values), l.penalty(w, j, above), l.penalty(w, j, below)
	for i, distance := range reach {
		h := share * distance
		q.gradient.Parameter(j)[i] += (above[i] - below[i]) / (2 * h)
		q.curvature(j, j)[i] += max(math.Abs(above[i]-2*here[i]+below[i])/(h*h), 1/(distance*distance))
	}
}

// finish takes 32 points to the bottom, and returns those with a finite energy, the best first.
func (l *posterior) finish(w *work.Space, theta loss.Points) (fits []Fit) {
	descend(w, l, theta, fineSteps)
	energies, sums := l.cost(w, theta), l.sums(w, theta)
	for _, i := range ascending(energies) {
		if num.Finite(energies[i]) {
			fits = append(fits, Fit{slices.Clone(w.Point(theta, i)), sums[i], energies[i]})
		}
	}
	return fits
}

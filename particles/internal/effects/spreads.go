package effects

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/arrow"
	"example.com/gibbs/particles/internal/pool"
	"example.com/gibbs/particles/internal/work"
)

const (
	// spreadBudget is about how many nanoseconds go into weighting values of the sds. It sets their number, which
	// is at least leastSpreads. That is also how many values the largest term's sd takes where each is costly.
	spreadBudget = 8e7
	leastSpreads = 16

	// From manySpreads on, the weights can afford a proposal with heavier tails: the profiles to this power.
	manySpreads = 128
	flattening  = 0.6
)

// A marginal is the density of the free sds under the sites, with θ integrated out, in their priors' coordinates.
type marginal struct {
	w      *work.Space
	model  *pool.Model
	result *pool.Result
	normal *pool.Normal
	free   []int // The largest term's sd and the noise's come first, since a change in them costs most.
}

// at returns all sds at these coordinates, and the log density.
func (m *marginal) at(u []float64) (spreads []float64, logDensity float64) {
	work.AbortOn(m.w.Context().Err())
	spreads = slices.Clone(m.result.Spreads)
	for i, t := range m.free {
		var logPrior float64
		spreads[t], logPrior = m.model.Spreads[t].At(u[i])
		logDensity += logPrior
	}
	if !num.Finite(logDensity) || !m.normal.Weigh(&m.result.Estimate, &m.result.Total, spreads) {
		return spreads, math.Inf(-1)
	}
	return spreads, logDensity + m.normal.LogEvidence
}

// along returns the log density at u + Σ steps.
func (m *marginal) along(u []float64, steps ...step) float64 {
	u = slices.Clone(u)
	for _, s := range steps {
		floats.AddScaled(u, s.length, s.axis)
	}
	_, logDensity := m.at(u)
	return logDensity
}

type step struct {
	axis   []float64
	length float64
}

// axes returns directions in which the density is about standard normal near its mode: the columns of the
// covariance's Cholesky factor, so that only the first axis changes the first sd.
func (m *marginal) axes(mode []float64, top float64) (axes [][]float64) {
	d := len(mode)
	for i, t := range m.free {
		axes = append(axes, make([]float64, d))
		sd := m.result.Spreads[t]
		perLog := math.Abs(m.model.Spreads[t].Prior.Coordinate(sd*(1-1e-6))-mode[i]) / 1e-6
		if axes[i][i] = min(m.result.Widths[t]*perLog, 1); !(axes[i][i] > 0) {
			axes[i][i] = 1
		}
	}
	hessian, ahead := mat.NewSymDense(d, nil), make([]float64, d)
	for i := d - 1; i >= 0; i-- {
		behind := m.along(mode, step{axes[i], -1})
		ahead[i] = m.along(mode, step{axes[i], 1})
		hessian.SetSym(i, i, 2*top-ahead[i]-behind)
		for k := i + 1; k < d; k++ {
			hessian.SetSym(i, k, ahead[i]+ahead[k]-top-m.along(mode, step{axes[i], 1}, step{axes[k], 1}))
		}
	}
	var factor mat.Cholesky
	var covariance mat.SymDense
	if !num.AllFinite(hessian.RawSymmetric().Data) || !factor.Factorize(hessian) || factor.InverseTo(&covariance) != nil || !factor.Factorize(&covariance) {
		return axes
	}
	rotated := make([][]float64, d)
	for i := range rotated {
		rotated[i] = make([]float64, d)
		for k := i; k < d; k++ {
			rotated[i][k] = axes[k][k] * factor.RawU().At(i, k)
		}
	}
	return rotated
}

// A weightedSpreads is an importance sample of the sds.
type weightedSpreads struct {
	values  [][]float64
	weights weights
	logZ    float64
	cut     bool // The sites failed before the density had vanished, so a tail is missing.
}

// sampleSpreads draws a Latin hypercube from the product of the density's profiles along its axes.
func sampleSpreads(w *work.Space, rng *rand.Rand, model *pool.Model, r *pool.Result, normal *pool.Normal, particles int) (*weightedSpreads, error) {
	m := marginal{w: w, model: model, result: r, normal: normal}
	order := []int{r.Largest, model.Terms()}
	for t := range model.Terms() {
		if t != r.Largest {
			order = append(order, t)
		}
	}
	var mode []float64
	for _, t := range order {
		if spread := &model.Spreads[t]; spread.Free() {
			m.free, mode = append(m.free, t), append(mode, spread.Prior.Coordinate(r.Spreads[t]))
		}
	}
	spreads, top := m.at(mode)
	switch {
	case !num.Finite(top):
		return nil, pool.ErrSingular
	case len(mode) == 0:
		return &weightedSpreads{[][]float64{spreads}, []float64{1}, top, false}, nil
	}
	n, firstStrata := countSpreads(&r.Total.A, particles, !model.Spreads[model.Terms()].Free())
	power := 1.0
	if n >= manySpreads {
		power = flattening
	}
	points, logWeights := make([][]float64, n), make([]float64, n)
	for k := range points {
		points[k] = slices.Clone(mode)
	}
	sample := &weightedSpreads{values: make([][]float64, n)}
	for i, axis := range m.axes(mode, top) {
		law, strata := newProfile(func(x float64) float64 { return m.along(mode, step{axis, x}) - top }, power), rng.Perm(n)
		sample.cut = sample.cut || law.cut
		for k, stratum := range strata {
			p := (float64(stratum) + 0.5) / float64(n)
			if i == 0 {
				p = (float64(k*firstStrata/n) + 0.5) / float64(firstStrata)
			}
			x, logDensity := law.quantile(p)
			floats.AddScaled(points[k], x, axis)
			logWeights[k] += math.Log(axis[i]) - logDensity
		}
	}
	for k, u := range points {
		var logDensity float64
		sample.values[k], logDensity = m.at(u)
		logWeights[k] += logDensity
	}
	if sample.weights, sample.logZ = normalised(logWeights); !num.Finite(sample.logZ) {
		return nil, pool.ErrSingular
	}
	return sample, nil
}

// countSpreads returns how many values of the sds the budget allows, and how many distinct ones on the first axis.
// Without a noise, values that share the largest term's sd also share its elimination.
func countSpreads(a *arrow.Matrix, particles int, canShare bool) (n, firstStrata int) {
	elimination, rest := arrow.Costs(a)
	afford := func(cost float64) int {
		return min(max(int(spreadBudget/cost)/leastSpreads, 1)*leastSpreads, particles)
	}
	if n = afford(elimination + rest); canShare && n < manySpreads {
		return afford(rest), leastSpreads
	}
	return n, n
}

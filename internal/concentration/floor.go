package concentration

import (
	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/internal/wire"
)

// floor returns a value at or below the minimum of the summed loss L, and
// whether that is proved.
//
// If L is convex, then under the law q ∝ exp(−αL) on any convex set,
//
//	min L ≥ E_q L − k/α,
//
// as L lies above its tangents and E_q ∇αL(θ)·(θ − θ*) ≤ k by parts. The cloud,
// weighted by 1/prior, is a sample of q when the data outweigh the prior.
func (a *assessment) floor() wire.Bound {
	if num.Finite(a.MinLoss) {
		return wire.Bound{Value: a.MinLoss, Certified: true}
	}
	c := a.posterior
	best, _ := extremes(c.losses)
	drop := float64(a.facts.Parameters) / a.Alpha
	estimate := wire.Bound{Value: min(best, a.terms.Loss-drop)}
	if !a.facts.Convex || a.finiteSet() || a.pooled() {
		return estimate
	}
	logPrior := a.logPriors()
	inverse := a.scratch.Take(num.Pad(len(logPrior)))
	clear(inverse[copy(inverse, logPrior):])
	lowest, _ := extremes(logPrior)
	vec.Affine(inverse, inverse, -1, lowest)
	vec.Exp(inverse, inverse)
	var sum, squares, above float64
	for i, w := range c.weights {
		w *= inverse[i]
		sum, squares, above = sum+w, squares+w*w, above+w*(c.losses[i]-best)
	}
	if !(sum*sum/squares >= a.ESS/2) { // The prior still matters, so the weights are too uneven to trust.
		return estimate
	}
	return wire.Bound{Value: min(estimate.Value, best+above/sum-drop), Certified: true}
}

// logPriors returns the log prior density at each of the posterior's particles. It must not be changed.
func (a *assessment) logPriors() []float64 {
	if a.cachedLogPriors == nil {
		a.cachedLogPriors = a.logPriorsAt(a.posterior)
	}
	return a.cachedLogPriors
}

// logPriorsAt is logPrior for every point of a cloud.
func (a *assessment) logPriorsAt(c cloud) []float64 {
	s := vec.Borrow()
	defer s.Release()
	n := num.Pad(c.len())
	sum, x, logs := a.zeros(n), s.Take(n), s.Take(n)
	for j, p := range a.Config.Priors {
		num.Fill(x[copy(x, c.theta[j]):], c.theta[j][0])
		p.LogProbs(logs, x)
		vec.Add(sum, sum, logs)
	}
	return sum[:c.len()]
}

func (a *assessment) logPrior(theta []float64) float64 {
	var sum float64
	for j, p := range a.Config.Priors {
		sum += p.LogProb(theta[j])
	}
	return sum
}

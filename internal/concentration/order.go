package concentration

import "math"

// order returns ρ, and the nats that certificates pay if the data chose it. That is a
// union bound: the jth value of a grid gets the share 1/((j+1)(j+2)) of the failure
// probability, and two thirds of that if the grid runs both ways.
func (a *assessment) order(critical float64) (rho, penalty float64) {
	rho = a.cfg.Rho
	switch {
	case !a.auto() && rho > 0:
		return min(rho, a.Alpha), 0
	case !a.auto() && a.facts.LogLikelihood:
		return min(a.Alpha, 0.5), 0
	case !a.auto():
		return a.Alpha, 0
	case rho > 0:
		j := max(0, math.Ceil(math.Log2(rho)-math.Log2(a.Alpha)))
		return min(rho*math.Exp2(-j), a.Alpha), math.Log((j + 1) * (j + 2))
	}
	if !(critical > 0) {
		critical = a.Alpha // Calibration brings α close to it.
	}
	rho = min(a.Alpha, 0.6*critical) // At half, a correct model would flip between 1/2 and 1/4.
	if a.facts.Unitless || a.facts.LogLikelihood {
		rho = min(rho, 0.5)
	}
	j := math.Logb(rho)
	return math.Exp2(j), math.Log(1.5 * (math.Abs(j) + 1) * (math.Abs(j) + 2))
}

// negativeShare is how much of a cloud may have a negative divergence.
const negativeShare = 0.05

// centralFails reports whether the central condition, d ≥ 0 everywhere, fails: ρ is so
// high that points worse than the best have a negative divergence from it.
func (a *assessment) centralFails(critical float64, prior priorSample) bool {
	negative := func(d float64) bool { return d < 0 }
	c := a.thinned
	switch {
	case a.whitening != nil:
		return a.terms.Rho > critical
	case a.finiteSet() && a.cfg.Law != nil:
		return prior.mass(prior.d, negative) > negativeShare
	case a.finiteSet():
		c = prior.cloud // The posterior may sit on one hypothesis.
	}
	d, variance := a.estimateDivergences(c, a.fitted, a.terms.Rho)
	for i, v := range variance {
		d[i] += 3 * math.Sqrt(v/a.sampleSize)
	}
	return c.mass(d, negative) > negativeShare
}

// forgettingPenalty is log(n(n+1)). Once rows fade there is no martingale, so each n
// is an event of its own, and gets the share 1/(n(n+1)) of the failure probability.
func (a *assessment) forgettingPenalty() float64 {
	if !a.forgets() {
		return 0
	}
	return math.Log(float64(a.N) * float64(a.N+1))
}

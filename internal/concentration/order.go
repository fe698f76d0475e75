package concentration

import "math"

const (
	// likelihoodOrder gives a correct likelihood its tightest bound: there d ≈ (1 − ρ)·excess risk.
	likelihoodOrder = 0.5
	// orderMargin is the share of the critical order within which a chosen ρ stays.
	// At a half, a correct likelihood would flip between 1/2 and 1/4.
	orderMargin = 0.6
	// keptShare is the share of the failure probability that goes to the first choice of ρ
	// under a fixed α. It costs 0.1 nats.
	keptShare = 0.9
)

// order returns ρ, and the nats that certificates pay if the data chose it. That is a union
// bound: each value that ρ could have taken has its own share of the failure probability.
// The shares 1/((j+1)(j+2)), for j from 0, sum to 1.
func (a *assessment) order(critical float64) (rho, penalty float64) {
	// halve halves an order until it is within a limit, and returns −log of that value's share.
	halve := func(order, limit float64) (float64, float64) {
		j := max(0, math.Ceil(math.Log2(order)-math.Log2(limit)))
		return min(order*math.Exp2(-j), limit), math.Log((j + 1) * (j + 2))
	}
	switch {
	case a.cfg.Rho > 0 && a.auto():
		return halve(a.cfg.Rho, a.Alpha)
	case a.cfg.Rho > 0:
		return min(a.cfg.Rho, a.Alpha), 0
	case a.auto():
		if !(critical > 0) {
			critical = a.Alpha // Calibration brings α close to it.
		}
		limit := min(a.Alpha, orderMargin*critical)
		if a.facts.Unitless || a.facts.LogLikelihood {
			return halve(likelihoodOrder, limit)
		}
		j := math.Logb(limit) // The loss has units, so the powers of 2 run both ways.
		return math.Exp2(j), math.Log(1.5 * (math.Abs(j) + 1) * (math.Abs(j) + 2))
	}
	if rho = a.Alpha; a.facts.LogLikelihood {
		rho = min(rho, likelihoodOrder)
	}
	switch {
	case a.finiteSet() || a.facts.Stepwise: // These have no critical order.
		return rho, 0
	case !(0 < critical && critical < rho):
		return rho, -math.Log(keptShare)
	}
	rho, penalty = halve(rho/2, orderMargin*critical)
	return rho, penalty - math.Log(1-keptShare)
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

// unionOverRows is the price of having no martingale, log(n(n+1)). Each n is then
// an event of its own, and gets the share 1/(n(n+1)) of the failure probability.
func (a *assessment) unionOverRows() float64 {
	if a.martingale() {
		return 0
	}
	return math.Log(float64(a.N) * float64(a.N+1))
}

package concentration

import "math"

// Terms are the numbers from which every bound follows. L is the loss summed
// over all rows, and θ0 the centre. The three losses may share any constant,
// except in the risk bounds. Each bound fails with probability at most exp(−T).
type Terms struct {
	N     float64 // Rows, or their total weight.
	Alpha float64 // The posterior is prior·exp(−Alpha·L).
	Rho   float64 // Order of the divergence d, in (0, Alpha].
	T     float64 // −log(1 − confidence).

	KL         float64 // KL(posterior‖prior) = −log Z − Alpha·Loss.
	Loss       float64 // Posterior mean of L.
	CentreLoss float64 // L(θ0), or LowLoss if θ0 is unknown.
	LowLoss    float64 // At most the minimum of L.
}

// gain is KL + order·(E L − L(θ0)), which for order = α is −log Z − α·L(θ0).
// It is the empirical side of Zhang's Theorem 3.1.
func (t Terms) gain(order float64) float64 { return t.KL + order*(t.Loss-t.CentreLoss) }

// lead is (α − ρ)·(L(θ0) − min L): the most by which any θ can be ahead of the centre,
// weighted by the part of α that the order does not account for.
func (t Terms) lead() float64 { return (t.Alpha - t.Rho) * (t.CentreLoss - t.LowLoss) }

// MeanDivergence bounds the posterior mean of d:
//
//	E d ≤ (KL + ρ·(E L − L(θ0)) + T) / (ρN).
//
// The prior mean of exp(ρN·d − ρ·(L − L(θ0))) is a supermartingale from 1, so by Ville's
// inequality it stays below exp(T) for all N. Jensen's inequality then gives Zhang's Theorem 3.1.
func (t Terms) MeanDivergence() float64 { return (t.gain(t.Rho) + t.T) / (t.Rho * t.N) }

// Exponential bounds the log posterior mass of {d ≥ epsilon}, for every epsilon at once.
// It is Markov's inequality on the same event as MeanDivergence:
//
//	−log Z − α·L(θ0) + (α − ρ)·(L(θ0) − min L) + T − ρN·epsilon.
func (t Terms) Exponential(epsilon float64) float64 {
	return t.gain(t.Alpha) + t.lead() + t.T - t.Rho*t.N*epsilon
}

// Radius returns an epsilon for which the posterior mass of {d ≥ epsilon} is at most mass.
func (t Terms) Radius(mass float64) float64 {
	return (t.Exponential(0) - math.Log(mass)) / (t.Rho * t.N)
}

// PriorFactor sharpens Exponential by the prior mass of {d ≥ epsilon}. It holds
// for one epsilon fixed in advance, and so cannot be turned into a radius.
func (t Terms) PriorFactor(epsilon, priorOutside float64) float64 {
	return t.Exponential(epsilon) + math.Log(priorOutside)
}

// LogEValue is the evidence that some θ beats the centre, at an order for which
// no divergence from the true minimiser is negative. If the centre is that
// minimiser, it ever exceeds T with probability at most exp(−T).
func (t Terms) LogEValue(order float64) float64 { return -t.gain(order) }

// Separation bounds the log posterior mass of a set whose separation entropy at this
// level is at most entropy. Alpha must be fixed in advance. It is Binette and Luo's
// Theorem 1 with the term in T that the theorem lacks:
//
//	entropy − αN·level − log Z − α·L(θ0) + T·α/ρ.
func (t Terms) Separation(entropy, level float64) float64 {
	return entropy - t.Alpha*t.N*level + t.gain(t.Alpha) + t.T*t.Alpha/t.Rho
}

// SeparationPrior is Separation with nothing from the data: logBall is the log
// prior mass of the θ whose divergence of order −α/2 is at most level/2.
func (t Terms) SeparationPrior(entropy, level, logBall float64) float64 {
	return entropy - logBall - t.Alpha*t.N*level/2 + (t.Alpha/t.Rho+2)*(t.T+math.Ln2)
}

// The risk bounds are on the posterior mean of E ℓ, for a loss in [0, 1]. They
// share one failure probability, and need no centre.

// RiskVariance is Zhang's Corollary 3.1, given the posterior mean of Var ℓ.
func (t Terms) RiskVariance(variance float64) float64 { return t.risk() + t.bennett()*variance }

// RiskWorstCase is Zhang's equation 4: Var ℓ ≤ 1/4.
func (t Terms) RiskWorstCase() float64 { return t.RiskVariance(0.25) }

// RiskHoeffding uses Hoeffding's lemma, which costs ρ/8. It is always a little below RiskWorstCase.
func (t Terms) RiskHoeffding() float64 { return t.risk() + t.Rho/8 }

// RiskRelative is Zhang's equation 6: Var ℓ ≤ E ℓ. It is +Inf from ρ ≈ 1.256.
func (t Terms) RiskRelative() float64 { return t.risk() / max(0, 1-t.bennett()) }

// risk is E L/N + (KL + T)/(ρN), the part that all risk bounds share.
func (t Terms) risk() float64 { return t.Loss/t.N + (t.KL+t.T)/(t.Rho*t.N) }

// bennett is ρ·φ(ρ), where φ(x) = (eˣ − x − 1)/x².
func (t Terms) bennett() float64 { return math.Expm1(t.Rho)/t.Rho - 1 }

// Zhang's bounds are on averages over streams, for a log-likelihood that holds
// the truth and ρ < 1. Their complexity is −log E_prior exp(−α·N·excess risk).

// ZhangDivergence is equation 7. It bounds the posterior mean of (1 − exp(−ρd))/(ρ(1 − ρ)).
func (t Terms) ZhangDivergence(complexity float64) float64 {
	return (complexity + t.lead()) / (t.Rho * (1 - t.Rho) * t.N)
}

// ZhangMass is equation 8. It bounds the posterior mass of {d ≥ epsilon}, not its log.
func (t Terms) ZhangMass(complexity, epsilon float64) float64 {
	return (complexity + t.lead()) / (t.N * -math.Expm1(-t.Rho*epsilon))
}

// ZhangRate is the rate of Theorem 4.1: the root of N·ε = −logBall(ε), to 1 part
// in 10,000, where logBall is the log prior mass with excess risk at most ε.
func (t Terms) ZhangRate(logBall func(epsilon float64) float64) float64 {
	low, high := 1e-6/t.N, 1e6/t.N
	for high > 1.0001*low {
		mid := math.Sqrt(low * high)
		switch other := -logBall(mid) / t.N; { // A ball's mass grows with ε, so the root lies between the two.
		case mid < other:
			low, high = mid, min(high, other)
		case other > low:
			low, high = other, mid
		default:
			high = mid
		}
	}
	return high
}

// Package concentration is the monitor's mathematics: PAC-Bayesian bounds on how
// far a Gibbs posterior lies from a centre θ0, and checks of what they assume.
// Users reach it through package monitor.
//
// The notation is that of Zhang, "Learning Bounds for a Generalized Family of
// Bayesian Posterior Distributions" (NIPS 2003):
//
//	ℓ_θ    the loss of one row           L(θ)  its sum over the n rows
//	α      the learning rate             ρ     the order, at most α
//	k      the number of parameters      t     −log(1 − confidence)
//	d(θ) = −log E exp(−ρ·(ℓ_θ − ℓ_θ0)) / ρ     the divergence of order ρ
//
// The posterior is prior·exp(−αL)/Z. docs/monitor.md derives the bounds.
package concentration

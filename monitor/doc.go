// Package monitor says how concentrated a Gibbs posterior provably is.
//
// Distance from a centre θ0 is the divergence of order ρ,
//
//	d(θ) = −log E exp(−ρ·(ℓ_θ − ℓ_θ0)) / ρ,
//
// which is at most θ's excess risk. A [Monitor] assesses a snapshot of the
// sampler, and returns a [Report]: the posterior mass outside balls {d < ε}, bounds on
// that mass, and flags. A bound is a certificate only if its Certified is true.
//
// The bounds alone are the methods of [Terms]. [NewCollector] exports reports,
// and the rest of a posterior's state, to Prometheus.
package monitor

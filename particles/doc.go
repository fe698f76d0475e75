// Package particles follows a Gibbs posterior, prior(θ)·exp(−α Σ loss(θ, row)), on
// an endless stream of rows, with a cloud of weighted particles.
//
//	post, err := particles.New(particles.Config{
//		Loss:   loss.Quantile(0, 0.99),
//		Priors: []prior.Prior{prior.Cauchy(0, 1000)},
//	})
//	…
//	taken, err := post.Observe(ctx, latencies)
//	…
//	snap, err := post.Snapshot(ctx)
//	…
//	fmt.Println(snap.Summary(0), snap.Flags)
//
// The caller has three duties:
//
//  1. Use a [Posterior] from one goroutine at a time. A [Snapshot] may be shared.
//  2. When [Posterior.Observe] stops at a row with [ErrBadRow], skip it and go on.
//  3. Read [Snapshot.Flags]. A cloud that may be wrong says so there.
//
// The method is iterated batch importance sampling (Chopin 2002) with adaptive
// tempering: each block of rows reweights the cloud, and when too few particles stay
// effective it is resampled and moved. On a long stream most rows are folded into a
// quadratic that is audited against the history, so that the work per row falls and
// memory stays flat. The package has no clock, network or logger, and touches a file
// only through [TempFile].
package particles

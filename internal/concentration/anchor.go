package concentration

import (
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles"
)

// The plain bounds pay KL(posterior‖prior), which grows as (k/2)·log n. But any law q that
// is fixed after a rows may serve as the prior for the n − a rows that follow (Ambroladze,
// Parrado-Hernández and Shawe-Taylor 2006). At an anchor, q is a Student-t law with the
// posterior's mean and covariance, and the price falls to about (k/2)·log(n/a). With L′ the
// loss summed over the later rows, Ville's inequality gives, for every law p at once,
//
//	ρ(n − a)·E_p d ≤ KL(p‖q) + ρ·(E_p L′ − min L′) + t.

// anchorDegrees is the degrees of freedom of q. Its heavy tails cost under a nat, and keep
// the price low when a change of α has moved or widened the posterior.
const anchorDegrees = 8

// mayAnchor reports whether the model can ever have anchored bounds. They need
// later rows that are independent of the earlier ones and keep their weight,
// and a posterior with a smooth shape.
func (a *assessment) mayAnchor() bool { return a.martingale() && !a.finiteSet() && !a.facts.Stepwise }

// anchoredBounds returns the least bounds that the anchors give on the mean divergence, and on the
// radius outside which lies this mass. They are +Inf if no anchor serves. Anchor j has
// the share 1/(2j(j+1)) of the failure probability, which leaves half for the plain bounds.
func (a *assessment) anchoredBounds(mass float64) (mean, radius float64) {
	mean, radius = math.Inf(1), math.Inf(1)
	if !a.mayAnchor() || a.whitening == nil {
		return mean, radius
	}
	for _, anchor := range a.Anchors {
		if a.Weight < 2*anchor.Weight {
			continue
		}
		prices := a.anchoredPrices(anchor)
		if prices == nil {
			continue
		}
		j, weights := float64(anchor.Index), a.posterior.weights
		t, scale := a.terms.T+math.Log(2*j*(j+1)), a.terms.Rho*(a.Weight-anchor.Weight)
		mean = min(mean, (floats.Dot(weights, prices)+t)/scale)
		// Take for p the part of the posterior, of this mass, that lies furthest out. Its density
		// is 1/mass times the posterior's, and its mean price at most that of the dearest such part.
		radius = min(radius, (upperTailMean(prices, weights, mass)-math.Log(mass)+t)/scale)
	}
	return mean, radius
}

// anchoredPrices returns log(posterior/q) + ρ·(L′ − min L′) at each particle, or nil if it is undefined.
//
// L′ is the summed loss L less that of the anchor's rows. The second is known only through
// the anchor's shape, as the quadratic |z|²/2α_a, where z is θ whitened by that shape.
// It enters only through its small variation across today's much narrower posterior.
func (a *assessment) anchoredPrices(anchor particles.Anchor) []float64 {
	k, c, t := len(anchor.Mean), a.posterior, a.terms
	var shape mat.Cholesky
	if !shape.Factorize(mat.NewSymDense(k, anchor.Cov)) {
		return nil
	}
	whiten := func(vectors *mat.Dense) { // Each is a column.
		blas64.Trsm(blas.Left, blas.Trans, 1, shape.RawU().(*mat.TriDense).RawTriangular(), vectors.RawMatrix())
	}
	z, axes := mat.NewDense(k, c.len(), nil), mat.NewDense(k, k, nil)
	for j := range k {
		z.SetRow(j, c.theta[j])
		floats.AddConst(-anchor.Mean[j], z.RawRowView(j))
		axes.SetCol(j, a.whitening.axes[j])
	}
	whiten(z)
	whiten(axes)
	offset, distances := mat.NewVecDense(k, nil), make([]float64, c.len())
	for j := range k {
		offset.SetVec(j, floats.Dot(z.RawRowView(j), c.weights))
		for i, x := range z.RawRowView(j) {
			distances[i] += x * x
		}
	}
	// The later rows alone would be fitted best a little away from today's fit. The gain from
	// that is an estimate, unlike the floor of L, so it is counted twice.
	gap := t.Loss - t.LowLoss + 2*laterGain(offset, axes, t.Alpha/anchor.Alpha)/t.Alpha

	prices, meanDistance := make([]float64, c.len()), floats.Dot(distances, c.weights)
	for i, logPrior := range a.logPriors() {
		above := c.losses[i] - t.Loss
		logPosterior := logPrior + t.KL - t.Alpha*above // For log Z = −KL − α·E L.
		later := above - (distances[i]-meanDistance)/(2*anchor.Alpha)
		prices[i] = logPosterior - studentLogDensity(distances[i], k) + shape.LogDet()/2 + t.Rho*(later+gap)
	}
	if !num.AllFinite(prices) {
		return nil
	}
	return prices
}

// laterGain is how far α·L′ falls, in nats, from the posterior mean to its own minimum. In today's
// whitened axes u, the anchor's are z = offset + axes·u, and its rows add scale·|z|²/2 to αL. So αL′
// has the slope −g and the curvature I − B, for g = scale·axesᵀ·offset and B = scale·axesᵀ·axes,
// and the gain is gᵀ(I − B)⁻¹g/2. It is +Inf if the later rows say nothing in some direction.
func laterGain(offset *mat.VecDense, axes *mat.Dense, scale float64) float64 {
	var (
		slope, step mat.VecDense
		curvature   mat.SymDense
		factor      mat.Cholesky
	)
	slope.MulVec(axes.T(), offset)
	slope.ScaleVec(scale, &slope)
	curvature.SymOuterK(-scale, axes.T())
	for j := range curvature.SymmetricDim() {
		curvature.SetSym(j, j, curvature.At(j, j)+1)
	}
	if !factor.Factorize(&curvature) || factor.SolveVecTo(&step, &slope) != nil {
		return math.Inf(1)
	}
	return mat.Dot(&slope, &step) / 2
}

// studentLogDensity is that of the standard Student-t law in k dimensions, at this squared distance from 0.
func studentLogDensity(distance float64, k int) float64 {
	power := float64(anchorDegrees+k) / 2
	upper, _ := math.Lgamma(power)
	lower, _ := math.Lgamma(anchorDegrees / 2)
	return upper - lower - float64(k)/2*math.Log(anchorDegrees*math.Pi) - power*math.Log1p(distance/anchorDegrees)
}

// upperTailMean is the weighted mean of the largest values, which together have this mass.
func upperTailMean(values, weights []float64, mass float64) float64 {
	cut := particles.Quantiles(values, weights, 1-mass)[0]
	var excess float64
	for i, x := range values {
		excess += weights[i] * max(0, x-cut)
	}
	return cut + excess/mass // Rockafellar and Uryasev 2000. Any other cut gives more.
}

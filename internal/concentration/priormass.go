package concentration

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/prior"
)

const (
	priorDraws    = 64   // For an estimate.
	lawPriorDraws = 2048 // For a certificate.
	rayPairs      = 32   // Opposite directions in which a small ball's edge is sought.
)

// A priorSample is a cloud that stands for the prior, with its divergences from the centre.
type priorSample struct {
	cloud
	d      []float64
	unseen float64 // Mass that draws may have missed.
}

// outside estimates the prior mass of {d ≥ epsilon}, erring upwards.
func (p priorSample) outside(epsilon float64) float64 {
	return min(1, p.cloud.outside(p.d, epsilon)+p.unseen)
}

// fixedRandom makes a report a pure function of its snapshot.
func fixedRandom() *rand.Rand { return rand.New(rand.NewPCG(1, 1)) }

func (a *assessment) hypothesisPriors() []float64 {
	masses := make([]float64, len(a.Config.Hypotheses))
	for i, h := range a.Config.Hypotheses {
		masses[i] = h.Prior
	}
	floats.Scale(1/floats.Sum(masses), masses)
	return masses
}

// A drawCache keeps the last draws from some priors, since the many keys of a model share theirs.
type drawCache struct{ last atomic.Pointer[priorsDrawn] }

type priorsDrawn struct {
	priors []prior.Prior
	theta  [][]float64
}

// from returns n draws from each prior, which the caller must not change.
func (c *drawCache) from(priors []prior.Prior, n int) [][]float64 {
	same := func(a, b prior.Prior) bool { // Only a family's name tells its law.
		_, named := a.Landmarks()
		return named && a.String() == b.String()
	}
	if last := c.last.Load(); last != nil && len(last.theta[0]) == n && slices.EqualFunc(last.priors, priors, same) {
		return last.theta
	}
	drawn, rng := &priorsDrawn{priors: priors}, fixedRandom()
	for _, law := range priors {
		column := make([]float64, n)
		for i := range column {
			column[i] = law.Draw(rng)
		}
		law.Constrain(column, column)
		drawn.theta = append(drawn.theta, column)
	}
	c.last.Store(drawn)
	return drawn.theta
}

// priorSample draws from the prior, or takes a finite set as it is.
func (a *assessment) priorSample() (p priorSample) {
	if a.pooled() {
		return priorSample{unseen: 1}
	}
	if a.finiteSet() {
		p.cloud = cloud{a.all.theta, a.hypothesisPriors(), a.all.losses}
		if a.cfg.Law == nil {
			p.cloud = p.thin(thinnedPoints)
		}
	} else {
		n := priorDraws
		if a.cfg.Law != nil {
			n = lawPriorDraws
		}
		p.theta = a.draws.from(a.Config.Priors, n)
		p.weights, p.unseen = make([]float64, n), 1/float64(n)
		floats.AddConst(p.unseen, p.weights)
	}
	p.d = a.divergences(p.cloud, a.terms.Rho)
	return p
}

// smallBalls returns the log prior mass of {d ≤ δ} as a function of δ, for an
// order of at most 0. It is NaN if the posterior has no shape to go by.
func (a *assessment) smallBalls(rho float64, prior priorSample) func(delta float64) float64 {
	switch {
	case a.finiteSet():
		d, own := a.divergences(prior.cloud, rho), 0.0
		if a.cfg.Law == nil { // Thinning may have passed over the best hypothesis.
			own = a.hypothesisPriors()[floats.MinIdx(a.all.losses)]
		}
		return func(delta float64) float64 {
			return math.Log(max(own, prior.mass(d, func(d float64) bool { return d <= delta })))
		}
	case a.whitening != nil:
		return a.rays(rho).logMass
	}
	return func(float64) float64 { return math.NaN() }
}

// rays measure a ball that is too small for prior draws to hit. In k dimensions,
//
//	mass = volume(unit ball) · det(axes) · mean[rᵏ · prior(origin + r·U^(1/k)·step)]
//
// over uniform directions, where r is the distance to the ball's edge and U is uniform.
type rays struct {
	*assessment
	rho    float64
	origin []float64
	steps  cloud     // Unit vectors of the whitening, in parameter space.
	curves []float64 // Near the origin, d ≈ curve·r²/2 along each step.
	depths []float64 // U^(1/k), for each step.
	inside cloud     // Room for a point on each ray.
}

func (a *assessment) rays(rho float64) rays {
	r := rays{assessment: a, rho: rho, origin: a.fitted.theta}
	if a.cfg.Law != nil {
		r.origin = a.centre.theta
	}
	k, rng := len(r.origin), fixedRandom()
	room := func() cloud { return cloud{theta: slices.Collect(slices.Chunk(a.zeros(k*2*rayPairs), 2*rayPairs))} }
	r.steps, r.inside, r.curves, r.depths = room(), room(), a.zeros(2*rayPairs), a.zeros(2*rayPairs)
	u, scores := make([]float64, k), a.whitening.scores.RawSymmetric().Data
	for i := 0; i < 2*rayPairs; i += 2 {
		for j := range k {
			u[j] = rng.NormFloat64()
		}
		floats.Scale(1/math.Sqrt(floats.Dot(u, u)), u)
		curve, depth := 1/(a.Alpha*a.Weight), math.Pow((float64(i/2)+0.5)/rayPairs, 1/float64(k))
		for j, axis := range a.whitening.axes {
			for m, x := range axis {
				r.steps.theta[m][i] += u[j] * x
				r.steps.theta[m][i+1] -= u[j] * x
			}
			upper := scores[j*k+j : (j+1)*k]
			curve -= rho * u[j] * (2*floats.Dot(upper, u[j:]) - upper[0]*u[j])
		}
		r.curves[i], r.curves[i+1], r.depths[i], r.depths[i+1] = curve, curve, depth, depth
	}
	return r
}

// logMass returns the log prior mass of {d ≤ delta}. The unit ball's volume is π^(k/2)/Γ(k/2 + 1).
func (r rays) logMass(delta float64) float64 {
	k := float64(len(r.origin))
	theta, edges := make([]float64, len(r.origin)), r.scratch.Take(2*rayPairs)
	vec.Fill(edges, 2*delta)
	vec.Div(edges, edges, r.curves)
	vec.Sqrt(edges, edges)
	for i := 0; r.cfg.Law != nil && i < len(edges); i++ {
		step := r.steps.point(nil, i)
		edges[i] = lastInside(edges[i], func(x float64) bool {
			floats.AddScaledTo(theta, r.origin, x, step)
			return num.Finite(r.logPrior(theta)) && r.cfg.Law.Divergence(theta, r.rho) <= delta
		})
	}
	for j, column := range r.inside.theta {
		vec.Mul(column, edges, r.depths)
		vec.Mul(column, column, r.steps.theta[j])
		vec.Affine(column, column, 1, r.origin[j])
	}
	logs := r.logPriorsAt(r.inside)
	vec.Log(edges, edges)
	vec.AddScaled(logs, edges, k)
	top := vec.Max(logs)
	if math.IsInf(top, 0) {
		return min(0, top)
	}
	vec.Affine(logs, logs, 1, -top)
	vec.Exp(logs, logs)
	logGamma, _ := math.Lgamma(k/2 + 1)
	logVolume := k/2*math.Log(math.Pi) - logGamma + r.whitening.logDet
	return min(0, logVolume+top+math.Log(vec.Sum(logs)/(2*rayPairs)))
}

// lastInside finds the edge of an interval from 0, to 1 part in 1,000 and from
// within. It looks up to a factor of 1,000 either side of the guess, and else gives 0.
func lastInside(guess float64, inside func(float64) bool) (edge float64) {
	for low, high := guess/1000, guess*1000; high > 1.001*low; {
		if mid := low * math.Sqrt(high/low); inside(mid) {
			low, edge = mid, mid
		} else {
			high = mid
		}
	}
	return edge
}

// complexity is −log E_prior exp(−αN·excess risk), the term of Zhang's equations 7 and 8.
// Particle i stands for the prior mass w·Z·exp(αL). Without a law, the fit plays the truth.
func (a *assessment) complexity(prior priorSample) float64 {
	t := a.terms
	if a.cfg.Law == nil {
		return t.KL + t.Alpha*(t.Loss-a.fitted.loss)
	}
	c := a.posterior
	logMass := func(i int) float64 { return math.Log(c.weights[i]) + t.Alpha*(c.losses[i]-t.Loss) - t.KL }
	if a.finiteSet() {
		c = prior.cloud
		logMass = func(i int) float64 { return math.Log(c.weights[i]) }
	}
	logs := a.divergences(c, 0)
	for i, d := range logs {
		logs[i] = logMass(i) - t.Alpha*t.N*d
	}
	return -floats.LogSumExp(logs)
}

package pool

import (
	"math"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/hermite"
	"example.com/gibbs/particles/loss"
)

// chunkRows is as many rows as keep a few strips in the first-level cache.
const chunkRows = 32

// logNoiseStep is the step in log σ of the differences that give a site's dependence on the noise.
const logNoiseStep = 0.05

// A quadrature takes expectations of the loss for a chunk of rows, each under a normal law of its η.
type quadrature struct {
	link        *loss.Link
	noise       [3]loss.Noise // At σ, and a step below and above.
	eta, losses []float64
	moments     [3][]float64 // At each noise: a strip, with the rule's results for each row.
}

func newQuadrature(link *loss.Link, sd float64) *quadrature {
	q := &quadrature{link: link, eta: vec.Make(chunkRows * lanes), losses: vec.Make(chunkRows * lanes)}
	for k, step := range []float64{0, -logNoiseStep, logNoiseStep} {
		q.moments[k] = vec.Make(chunkRows * lanes)
		num.Fill(q.eta[:lanes], sd*math.Exp(step))
		q.noise[k] = link.Noise(q.eta)
	}
	return q
}

// integrate takes the mean and sd of each row's η, in pairs.
func (q *quadrature) integrate(rows loss.Rows, laws []float64) {
	n := rows.Len()
	hermite.Nodes(q.eta, laws[:2*n])
	for k := range q.noise {
		if k == 0 || q.link.Scaled() {
			q.link.Each(q.losses, q.eta, rows, &q.noise[k])
			hermite.Integrate(q.moments[k], q.losses[:n*lanes])
		}
	}
}

// site returns that of row r, whose η has this mean and sd. It matches the loss's expected value, slope and
// curvature in η and, for a loss with a noise σ, in log σ.
func (q *quadrature) site(r int, mean, sd, noise float64) site {
	moments := q.moments[0][r*lanes:][:lanes]
	s := site{centre: mean, slope: moments[hermite.First] / sd, curvature: moments[hermite.Second] / (sd * sd)}
	s.height, s.constant = -moments[hermite.Second]/2, moments[hermite.Mean]
	if q.link.Scaled() {
		below, above := q.moments[1][r*lanes], q.moments[2][r*lanes]
		scaled := (below - 2*moments[hermite.Mean] + above) / (4 * logNoiseStep * logNoiseStep) // The part that falls as 1/σ².
		s.power = (above-below)/(2*logNoiseStep) + 2*scaled
		s.constant -= scaled + s.power*math.Log(noise)
		variance := noise * noise
		s.height, s.slope, s.curvature = variance*(s.height+scaled), variance*s.slope, variance*s.curvature
	} else {
		s.curvature = max(s.curvature, 0) // The loss is convex, and only rounding says otherwise.
	}
	return s
}

// squaredSlope returns E ℓ′² for row r, whose nodes have this sd, from the differences between neighbours.
// It needs a loss with no noise, whose losses at the nodes are still at hand.
func (q *quadrature) squaredSlope(r int, sd float64) (sum float64) {
	losses := q.losses[r*lanes:][:lanes]
	for i := range lanes - 1 {
		sum += (hermite.Weight(i) + hermite.Weight(i+1)) * num.Square(losses[i+1]-losses[i])
	}
	return sum / 2 / num.Square(sd*2*hermite.Reach/(lanes-1))
}

// misfit returns the root mean square of what a quadratic leaves of row r's loss.
func (q *quadrature) misfit(r int) float64 { return hermite.Misfit(q.moments[0][r*lanes:]) }

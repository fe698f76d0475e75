package pool

import (
	"math"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/loss"
)

// chunkRows is as many rows as keep a few strips in the first-level cache.
const chunkRows = 32

// A row's loss is evaluated at one node for each lane, evenly spaced over this many sds either side of
// its mean η. That is the trapezoid rule, which unlike Gauss-Hermite's stays accurate across a kink.
const nodeReach = 5

// What the rule makes of a row's losses ℓ at the standard normal nodes z.
const (
	meanLoss     = iota // E ℓ.
	firstMoment         // E ℓ·z, which is sd·E ℓ′ by Stein's lemma.
	secondMoment        // E ℓ·(z² − 1), which is sd²·E ℓ″.
	firstMisfit         // From here on: what no quadratic fits, in orthonormal polynomials under a normal twice as wide.
	lastMisfit   = firstMisfit + 5
)

// nodes has a row of ones and the row z, so that (mean, sd)·nodes gives a row's values of η. rule maps the
// losses there to the constants above.
var nodes, rule = func() (nodes, rule vec.Matrix) {
	nodes = vec.Matrix{Values: vec.Make(2 * lanes), Rows: 2, Cols: lanes, Stride: lanes}
	num.Fill(nodes.Row(0), 1)
	z := nodes.Row(1)
	for i := range z {
		z[i] = nodeReach * (2*float64(i)/(lanes-1) - 1)
	}
	rule = vec.Matrix{Values: vec.Make(lanes * lanes), Rows: lanes, Cols: lanes, Stride: lanes}
	narrow, wide := projections(z, 1, secondMoment), projections(z, 2, lastMisfit)
	for i := range z {
		row := rule.Row(i)
		row[meanLoss], row[firstMoment], row[secondMoment] = narrow[0][i], narrow[1][i], math.Sqrt2*narrow[2][i]
		for degree := firstMisfit; degree <= lastMisfit; degree++ {
			row[degree] = wide[degree][i]
		}
	}
	return nodes, rule
}()

// projections returns, for each degree, the weights that give a function's coefficient on the orthonormal
// polynomial of that degree, under a centred normal at the nodes z.
func projections(z []float64, sd float64, highest int) (weights [][]float64) {
	roots, columns := make([]float64, lanes), make([]float64, (highest+1)*lanes)
	for i := range roots {
		roots[i] = math.Exp(-num.Square(z[i]/sd) / 4)
	}
	vec.Affine(roots, roots, 1/math.Sqrt(vec.Dot(roots, roots)), 0)
	for i := range columns {
		columns[i] = roots[i%lanes] * math.Pow(z[i%lanes], float64(i/lanes))
	}
	num.Orthonormalise(columns, highest+1, make([]float64, (highest+1)*(highest+1)))
	vec.Mul(columns, columns, roots)
	for degree := range highest + 1 {
		weights = append(weights, columns[degree*lanes:][:lanes])
	}
	return weights
}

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
	vec.Product(q.eta, nil, vec.Matrix{Values: laws, Rows: n, Cols: 2, Stride: 2}, nodes)
	for k := range q.noise {
		if k == 0 || q.link.Scaled() {
			q.link.Each(q.losses, q.eta, rows, &q.noise[k])
			vec.Product(q.moments[k], nil, vec.Matrix{Values: q.losses, Rows: n, Cols: lanes, Stride: lanes}, rule)
		}
	}
}

// site returns that of row r, whose η has this mean and sd. It matches the loss's expected value, slope and
// curvature in η and, for a loss with a noise σ, in log σ.
func (q *quadrature) site(r int, mean, sd, noise float64) site {
	moments := q.moments[0][r*lanes:][:lanes]
	s := site{centre: mean, slope: moments[firstMoment] / sd, curvature: moments[secondMoment] / (sd * sd)}
	s.height, s.constant = -moments[secondMoment]/2, moments[meanLoss]
	if q.link.Scaled() {
		below, above := q.moments[1][r*lanes], q.moments[2][r*lanes]
		scaled := (below - 2*moments[meanLoss] + above) / (4 * logNoiseStep * logNoiseStep) // The part that falls as 1/σ².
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
		sum += (rule.Values[i*lanes+meanLoss] + rule.Values[(i+1)*lanes+meanLoss]) * num.Square(losses[i+1]-losses[i])
	}
	return sum / 2 / num.Square(sd*2*nodeReach/(lanes-1))
}

// misfit returns the root mean square of what a quadratic leaves of row r's loss.
func (q *quadrature) misfit(r int) (sum float64) {
	for _, c := range q.moments[0][r*lanes:][firstMisfit : lastMisfit+1] {
		sum += c * c
	}
	return math.Sqrt(sum)
}

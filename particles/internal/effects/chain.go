package effects

import (
	"math"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/pool"
	"example.com/gibbs/particles/loss"
)

// chunk is as many rows as keep a few strips in the first-level cache.
const chunk = 16

// A row has one value for each of a chain's particles.
type row = [lanes]float64

// A chain moves one strip of particles.
type chain struct {
	*target
	rng noise

	theta   []float64 // A strip with a row for each entry of θ.
	spreads []row
	noise   loss.Noise // The last of the spreads, for the loss.
	scale   row        // α over its square.
	held    row        // The weighted loss of the held rows, less their constant.

	room   [12][]float64 // Strips of a chunk each.
	picked loss.Rows     // A chunk of held rows.
}

func newChain(t *target) *chain {
	c := &chain{target: t, theta: vec.Make(t.Size * lanes), spreads: make([]row, len(t.Spreads)), picked: loss.Rows{Stride: t.rows.Stride}}
	for k := range c.room {
		c.room[k] = vec.Make(chunk * lanes)
	}
	return c
}

func (c *chain) load(cloud *Cloud, particle int) {
	cloud.load(c.theta, particle, c.Origin)
	for t, values := range cloud.Spreads {
		c.spreads[t] = row(values[particle:])
	}
	c.setNoise(c.spreads[c.model.Terms()])
	c.held = c.heldLoss()
}

func (c *chain) store(cloud *Cloud, particle int) {
	cloud.store(c.theta, particle, lanes, c.Origin)
	for t, values := range cloud.Spreads {
		copy(values[particle:], c.spreads[t][:])
	}
}

func (c *chain) setNoise(sd row) {
	c.spreads[c.model.Terms()], c.noise = sd, c.model.Link.Noise(sd[:])
	for i, x := range sd {
		c.scale[i] = c.Alpha / (x * x)
	}
}

// entries returns the rows [from, to) of θ.
func (c *chain) entries(from, to int) []float64 { return c.theta[from*lanes : to*lanes] }

// heldLoss evaluates the held rows at the present θ and noise.
func (c *chain) heldLoss() (sum row) {
	for from, n := 0, c.rows.Len(); from < n; from += chunk {
		rows := c.rows.Slice(from, min(from+chunk, n))
		eta, losses := c.room[0][:rows.Len()*lanes], c.room[1][:rows.Len()*lanes]
		c.design.Times(eta, from, c.theta)
		vec.Affine(eta, eta, 1, c.Origin)
		c.model.Link.Each(losses, eta, rows, &c.noise)
		vec.AddRows(sum[:], rows.Len(), losses, pool.WeightsOf(rows))
	}
	return sum
}

// quadraticOf returns C − Bᵀθ + θᵀAθ/2.
func (c *chain) quadraticOf(s *pool.Sites) (sum row) {
	for from := 0; from < c.Size; from += chunk {
		to := min(from+chunk, c.Size)
		x := c.entries(from, to)
		product, square := c.room[0][:len(x)], c.room[1][:len(x)]
		s.A.Lower.Times(product, from, c.theta)
		vec.Broadcast(square, vec.Column{Values: s.A.Diagonal[from:], Stride: 1})
		vec.Mul(square, square, x)
		vec.AddScaled(product, square, 0.5)
		vec.Broadcast(square, vec.Column{Values: s.B[from:], Stride: 1})
		vec.Sub(product, product, square)
		vec.Mul(product, product, x)
		vec.AddRows(sum[:], to-from, product, vec.Ones)
	}
	vec.Affine(sum[:], sum[:], 1, s.C)
	return sum
}

// lossOf returns the loss that some sites stand for.
func (c *chain) lossOf(s *pool.Sites) row {
	sum := c.quadraticOf(s)
	for i, sd := range c.spreads[c.model.Terms()] {
		sum[i] = sum[i]/(sd*sd) + s.Power*math.Log(sd) + s.Constant
	}
	return sum
}

// loss returns the summed loss of all rows.
func (c *chain) loss() row {
	sum := c.lossOf(c.folded.Sites)
	for i, held := range c.held {
		sum[i] += held + c.constant
	}
	return sum
}

// logPrior returns the log density of coefficient j, moved by step.
func (c *chain) logPrior(j int, step row) (density row) {
	vec.Add(step[:], step[:], c.entries(c.Named+j, c.Named+j+1))
	if j == 0 {
		vec.Affine(step[:], step[:], 1, c.Origin)
	}
	c.model.Coefficients[j].LogDensity(density[:], step[:])
	return density
}

// priorExcess returns the log of the coefficients' prior over the normal that stands in for it.
func (c *chain) priorExcess() (sum row) {
	for j, precision := range c.Precisions {
		for i, density := range c.logPrior(j, row{}) {
			gap := c.theta[(c.Named+j)*lanes+i] - c.Centres[j]
			sum[i] += density + (precision*gap*gap-math.Log(precision/(2*math.Pi)))/2
		}
	}
	return sum
}

// accepted returns 1 in each lane whose Metropolis step is accepted, and else 0.
func (c *chain) accepted(logRatio row) (mask row) {
	c.rng.logUniforms(mask[:])
	vec.Less(mask[:], mask[:], logRatio[:])
	return mask
}

// judge finishes a step that has been taken, given its log ratio but for the held rows.
func (c *chain) judge(logRatio row) (mask row) {
	held := c.heldLoss()
	for i := range logRatio {
		logRatio[i] -= c.Alpha * (held[i] - c.held[i])
	}
	mask = c.accepted(logRatio)
	vec.Select(c.held[:], mask[:], held[:], c.held[:])
	return mask
}

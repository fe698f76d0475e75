// Package effects draws the posterior of a regression with categories, from the sites of package pool.
//
// Given the sds, the sites make θ normal. So it samples the sds by importance from their marginal density,
// resamples them, and draws θ for each particle. The exact loss of the held rows and the exact priors then
// correct the particles: by weights if that is enough, and else by sweeps of Metropolis-within-Gibbs.
package effects

import (
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/pool"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

const lanes = vec.Lanes

// A Cloud is equally weighted particles.
type Cloud struct {
	pool.Layout
	N int

	Coefficients [][]float64 // Of the intercept and of each feature, for each particle.
	Spreads      [][]float64 // Each term's sd and the noise's, likewise.

	// Effects has N values for each entry of θ, unused for the coefficients. Effects are centred on 0 and
	// may be very many, so they take half the usual room.
	Effects []float32
}

// A Sample is a cloud, with what was learnt in drawing it.
type Sample struct {
	Cloud
	Losses   []float64 // The summed loss at each particle.
	MeanLoss float64   // And at their mean.
	LogZ     float64   // By importance sampling from the sites, which errs low, as a variational bound does (Burda et al. 2016).
	Sweeps   int
	Unmixed  bool // The sweeps ran out while the cloud still drifted.
}

func newCloud(l pool.Layout, particles int) Cloud {
	columns := func(n int) (c [][]float64) {
		for range n {
			c = append(c, vec.Make(particles))
		}
		return c
	}
	return Cloud{l, particles, columns(l.Side - l.Named), columns(len(l.Levels) + 1), make([]float32, l.Size*particles)}
}

// Effect returns the particles' values of one level's effect.
func (c *Cloud) Effect(term, level int) []float32 { return c.Effects[(c.First[term]+level)*c.N:][:c.N] }

// load sets a strip to θ at the particles from this one on, with the origin taken off the intercept.
func (c *Cloud) load(strip []float64, particle int, origin float64) {
	for j := range c.Size {
		row := strip[j*lanes:][:lanes]
		for i, v := range c.Effects[j*c.N+particle:][:lanes] {
			row[i] = float64(v)
		}
	}
	for j, values := range c.Coefficients {
		copy(strip[(c.Named+j)*lanes:][:lanes], values[particle:])
	}
	intercept := strip[c.Named*lanes:][:lanes]
	vec.Affine(intercept, intercept, 1, -origin)
}

// store is the reverse of load, for the strip's first n lanes.
func (c *Cloud) store(strip []float64, particle, n int, origin float64) {
	for j := range c.Size {
		row := c.Effects[j*c.N+particle:][:n]
		for i, v := range strip[j*lanes:][:n] {
			row[i] = float32(v)
		}
	}
	for j, values := range c.Coefficients {
		copy(values[particle:][:n], strip[(c.Named+j)*lanes:])
	}
	for i := range n {
		c.Coefficients[0][particle+i] += origin
	}
}

// resample replaces the particles by n that are sampled from them with these weights, in random order.
func (c *Cloud) resample(rng *rand.Rand, w weights, n int) {
	var order []int
	for i, count := range w.resample(rng, n) {
		order = append(order, slices.Repeat([]int{i}, count)...)
	}
	rng.Shuffle(n, func(i, j int) { order[i], order[j] = order[j], order[i] })
	c.keep(order)
}

// keep makes the cloud these of its particles, which are no more than it has.
func (c *Cloud) keep(order []int) {
	n, wide, narrow := len(order), make([]float64, c.N), make([]float32, c.N)
	for _, columns := range [][][]float64{c.Coefficients, c.Spreads} {
		for k, values := range columns {
			copy(wide, values)
			columns[k] = pick(values[:n], wide, order)
		}
	}
	for j := range c.Size {
		copy(narrow, c.Effects[j*c.N:])
		pick(c.Effects[j*n:][:n], narrow, order)
	}
	if c.Effects = c.Effects[:c.Size*n]; n < c.N {
		c.N, c.Effects = n, slices.Clone(c.Effects)
	}
}

func pick[T any](dst, values []T, order []int) []T {
	for i, from := range order {
		dst[i] = values[from]
	}
	return dst
}

// Limits on the default number of particles.
const (
	mostParticles, leastParticles = 1024, 256

	mostValues     = 1 << 25 // Effects, over all particles.
	mostSweepEvals = 1 << 24 // Evaluations of a held row on a strip, in one sweep of all particles.
)

// Particles returns how many particles a posterior can afford.
func Particles(m *pool.Model, r *pool.Result) int {
	n := mostParticles
	for n > leastParticles && (n*r.Size > mostValues || n/lanes*sweepEvals(m, r.Held.Len()) > mostSweepEvals) {
		n /= 2
	}
	return n
}

// Draw returns so many particles, a multiple of 32. They depend only on its arguments.
func Draw(w *work.Space, m *pool.Model, r *pool.Result, particles int, seed uint64) (*Sample, error) {
	rng, normal := rand.New(rand.NewPCG(seed, 0)), pool.NewNormal(&r.Layout)
	spreads, err := sampleSpreads(w, rng, m, r, normal, particles)
	if err != nil {
		return nil, err
	}
	draw := func(n int) Cloud { return drawGiven(w, rng, r, normal, spreads, n) }
	s := &Sample{Cloud: draw(particles), LogZ: spreads.logZ, Losses: vec.Make(particles)}
	if !normal.Condition(&r.Estimate, &r.Total, r.Spreads) {
		return nil, pool.ErrSingular
	}
	t := newTarget(m, r, normal)
	s.mix(w, t, spreads, rng, draw)
	s.MeanLoss = s.lossAtMean(t)
	return s, nil
}

// drawGiven returns particles whose sds are resampled from these, and whose θ is normal given its sds.
func drawGiven(w *work.Space, rng *rand.Rand, r *pool.Result, normal *pool.Normal, spreads *weightedSpreads, particles int) Cloud {
	c, strip, next := newCloud(r.Layout, particles), vec.Make(r.Size*lanes), 0
	for k, count := range spreads.weights.resample(rng, particles) {
		if count == 0 {
			continue
		}
		work.AbortOn(w.Context().Err())
		normal.Condition(&r.Estimate, &r.Total, spreads.values[k])
		for end := next + count; next < end; {
			n := min(lanes, end-next)
			noise{rng}.normals(strip)
			normal.Colour(strip)
			for j, mean := range normal.Mean {
				vec.Affine(strip[j*lanes:][:lanes], strip[j*lanes:][:lanes], 1, mean)
			}
			c.store(strip, next, n, r.Origin)
			for ; n > 0; n, next = n-1, next+1 {
				for t, sd := range spreads.values[k] {
					c.Spreads[t][next] = sd
				}
			}
		}
	}
	c.keep(rng.Perm(particles)) // So that any few are a fair sample.
	return c
}

// mean returns that of θ, with the origin taken off the intercept.
func (c *Cloud) mean(origin float64) []float64 {
	mean := make([]float64, c.Size)
	for j := range mean {
		for x := c.Effects[j*c.N:][:c.N]; len(x) >= 4; x = x[4:] { // Four at a time, since each sum waits for the last.
			mean[j] += float64(x[0]) + float64(x[1]) + (float64(x[2]) + float64(x[3]))
		}
		mean[j] /= float64(c.N)
	}
	for j, values := range c.Coefficients {
		mean[c.Named+j] = stat.Mean(values, nil)
	}
	mean[c.Named] -= origin
	return mean
}

// Etas returns the η of each row, at the first n particles.
func (c *Cloud) Etas(m *pool.Model, rows loss.Rows, n int) (etas [][]float64) {
	var x vec.Sparse
	m.Design(&x, &c.Layout, rows)
	all := vec.Make(rows.Len() * n)
	for r := range rows.Len() {
		eta := all[r*n:][:n:n]
		columns, values := x.Row(r)
		for k, column := range columns {
			if j := int(column); c.Named <= j && j < c.Side {
				vec.AddScaled(eta, c.Coefficients[j-c.Named][:n], values[k])
			} else {
				for i, effect := range c.Effects[j*c.N:][:n] {
					eta[i] += values[k] * float64(effect)
				}
			}
		}
		etas = append(etas, eta)
	}
	return etas
}

// lossAtMean returns the summed loss at the cloud's mean.
func (s *Sample) lossAtMean(t *target) float64 {
	c := t.chains.Get().(*chain)
	vec.Broadcast(c.theta, vec.Column{Values: s.mean(t.Origin), Stride: 1})
	var noise row
	vec.Fill(noise[:], stat.Mean(s.Spreads[t.model.Terms()], nil))
	c.setNoise(noise)
	c.held = c.heldLoss()
	return c.loss()[0]
}

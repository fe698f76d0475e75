package effects

import (
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/arrow"
	"example.com/gibbs/particles/internal/pool"
	"example.com/gibbs/particles/internal/work"
)

// Stretch gives the coefficients and the effects the covariance of their error, P⁻¹RP⁻¹, in place of the posterior's
// P⁻¹. With P = LLᵀ and R = MMᵀ it maps θ − mean by P⁻¹·M·Lᵀ, which is the identity where R = P. So a level with
// noisier rows than the rest is widened by its own ratio, and what the rows cannot tell apart stays so.
func (c *Cloud) Stretch(w *work.Space, r *pool.Result) {
	precision, filling, ok := r.Sandwich()
	if !ok {
		return
	}
	job := &stretch{cloud: c, origin: r.Origin, mean: c.mean(r.Origin), factors: r.Stretches(), precision: precision, filling: filling}
	for j, values := range c.Coefficients { // The caller may keep those that were.
		c.Coefficients[j] = slices.Clone(values)
	}
	w.Parallel(job, c.N/lanes, c.N*(c.Side*c.Side+4*len(r.Total.A.Lower.Values)+c.Size))
}

// Scatter adds a standard normal multiple of each step in θ to every particle.
func (c *Cloud) Scatter(steps [][]float64, seed uint64) {
	rng, z := newNoise(seed, 1), vec.Make(c.N)
	for _, step := range steps {
		rng.normals(z)
		vec.Affine(z, z, 1, -stat.Mean(z, nil))
		for j, values := range c.Coefficients {
			c.Coefficients[j] = floats.AddScaledTo(vec.Make(c.N), values, step[c.Named+j], z)
		}
		for j, length := range step {
			for i := 0; i < c.N && length != 0; i++ {
				c.Effects[j*c.N+i] += float32(length * z[i])
			}
		}
	}
}

type stretch struct {
	cloud              *Cloud
	origin             float64
	mean, factors      []float64
	precision, filling *arrow.Factor
}

func (s *stretch) Do(strip int) error {
	scratch := vec.Borrow()
	defer scratch.Release()
	theta := scratch.Take(s.cloud.Size * lanes)
	eachRow := func(scale, shift func(j int) float64) {
		for j := range s.mean {
			vec.Affine(theta[j*lanes:][:lanes], theta[j*lanes:][:lanes], scale(j), shift(j))
		}
	}
	one := func(int) float64 { return 1 }
	s.cloud.load(theta, strip*lanes, s.origin)
	eachRow(one, func(j int) float64 { return -s.mean[j] })
	s.precision.Whiten(theta)
	eachRow(func(j int) float64 { return s.factors[j] }, func(int) float64 { return 0 })
	s.filling.Multiply(theta)
	s.precision.Divide(theta)
	s.precision.Colour(theta)
	eachRow(one, func(j int) float64 { return s.mean[j] })
	s.cloud.store(theta, strip*lanes, lanes, s.origin)
	return nil
}

package optimise

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// Laplace returns a normal law, in unconstrained coordinates, that approximates the posterior about a fit.
// Its axes come from the curvature there, and their lengths from where the energy has in fact risen, so it
// also suits a kink, a step, or a curvature that is known only up to a factor.
func (p *Problem) Laplace(w *work.Space, theta []float64) smc.Whitening {
	d := len(theta)
	law := smc.Whitening{Mean: w.Take(d), Factor: w.Zeros(d * d)}
	defer w.Release(w.Mark())
	l := newPosterior(w, p)
	q := l.modelAt(w, theta)
	stretch := w.Take(d) // dθ/du.
	for j, x := range theta {
		law.Mean[j], stretch[j] = p.coordinate(j, x)
	}
	invertCurvature(law.Factor, q, stretch)
	for k := range d {
		length := l.axisLength(w, law, k)
		for j := k; j < d; j++ {
			law.Factor[j*d+k] *= length
		}
	}
	return law
}

// modelAt returns the quadratic at θ, in every lane, once its differences have adapted.
func (l *posterior) modelAt(w *work.Space, theta []float64) (q quadratic) {
	points := w.Repeat(theta)
	differences := firstDifferences(w, l, points)
	for range 4 {
		q = l.model(w, points, differences)
		q.adaptDifferences(l, differences, points)
	}
	return q
}

// Redundant reports, for each parameter, whether others can make up for any change in it, as in a·b·x. Its
// variance is then inflated to what only rounding allows.
func (p *Problem) Redundant(w *work.Space, theta []float64) []bool {
	const inflation = 1e11
	defer w.Release(w.Mark())
	d, q := len(theta), newPosterior(w, p).modelAt(w, theta)
	law, ones, redundant := smc.Whitening{Mean: theta, Factor: w.Zeros(d * d)}, w.Take(d), make([]bool, d)
	num.Fill(ones, 1)
	invertCurvature(law.Factor, q, ones)
	for j := range redundant {
		redundant[j] = num.Square(law.SD(j))*q.curvature(j, j)[0] > inflation
	}
	return redundant
}

// coordinate returns the unconstrained coordinate u of a value x of parameter j, and dx/du.
func (p *Problem) coordinate(j int, x float64) (u, slope float64) {
	if p.Priors == nil {
		return x, 1
	}
	u = p.Priors[j].Coordinate(x)
	switch low, high := p.Priors[j].Support(); {
	case num.Finite(low) && num.Finite(high):
		return u, (x - low) * (high - x) / (high - low)
	case num.Finite(low):
		return u, x - low
	case num.Finite(high):
		return u, x - high
	}
	return u, 1
}

// invertCurvature sets factor to the lower triangular L for which LLᵀ is the inverse of the first lane's
// H, in coordinates. With H's rows and columns reversed and factored as UᵀU, L is U⁻¹ reversed. If H is
// of no use, the axes are those of the parameters.
func invertCurvature(factor []float64, q quadratic, stretch []float64) {
	const ridge = 1e-13
	d, sds := q.d, make([]float64, q.d)
	for j := range d {
		if sds[j] = 1 / math.Sqrt(q.curvature(j, j)[0]); !(sds[j] > 0 && num.Finite(sds[j])) {
			sds[j] = 1
		}
		factor[j*d+j] = sds[j] / math.Abs(stretch[j])
	}
	reversed := mat.NewSymDense(d, nil)
	for j := range d {
		for k := range j {
			reversed.SetSym(d-1-j, d-1-k, q.curvature(j, k)[0]*sds[j]*sds[k]*math.Copysign(1, stretch[j]*stretch[k]))
		}
		reversed.SetSym(d-1-j, d-1-j, 1+ridge)
	}
	var cholesky mat.Cholesky
	var inverse mat.TriDense
	if !cholesky.Factorize(reversed) || inverse.InverseTri(cholesky.RawU()) != nil {
		return
	}
	for j := range d {
		sd := factor[j*d+j]
		for k := range j + 1 {
			factor[j*d+k] = sd * inverse.At(d-1-j, d-1-k)
		}
	}
}

// axisLength returns the sd along axis k of a law, as a multiple of that axis. On each side it finds the last
// of some growing distances at which the energy has risen by less than 2 nats, and it takes the wider side.
func (l *posterior) axisLength(w *work.Space, law smc.Whitening, k int) (length float64) {
	const perSide, growth, shortest, rise = loss.Lanes/2 - 1, 4, 1.0 / (1 << 20), 2
	defer w.Release(w.Mark())
	z := w.Points(loss.Lanes, law.Dim()) // The last point is the centre.
	distances := z.Parameter(k)
	for i := range perSide {
		distances[i] = shortest * math.Pow(growth, float64(i))
		distances[perSide+i] = -distances[i]
	}
	theta := law.Colour(w, z)
	l.constrain(theta)
	energies := l.cost(w, theta)
	centre := energies[loss.Lanes-1]
	for _, side := range [...]int{0, perSide} {
		last := 0
		for last+1 < perSide && energies[side+last+1]-centre < rise {
			last++
		}
		// A normal law would rise by (distance/sd)²/2. It must also have risen by 2 at the next distance.
		length = max(length, distances[last]*min(growth/2, 1/math.Sqrt(2*max(energies[side+last]-centre, 0))))
	}
	if !(length > 0) {
		return shortest
	}
	return length
}

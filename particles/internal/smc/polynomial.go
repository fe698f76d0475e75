package smc

import (
	"math"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// A polynomial is the chart that whitens a cloud, and then takes from each coordinate its regression on the
// powers of those before it. It is a triangular transport map (Parno and Marzouk 2018).
type polynomial struct {
	basis Whitening
	// coefficients[j] is for the terms z₀, z₀², z₀³, z₁, … before zⱼ. It is nil where they explain too little.
	coefficients [][]float64
}

const (
	degree         = 3
	maxPolynomial  = 16   // Coordinates. With more, the terms are too many for the particles.
	heavyTail      = 8    // With particles beyond so many sds, those few would decide the regression.
	leastTermShare = 1e-3 // A term that adds less than this to those before it, as on two narrow modes, is unstable.
)

// fitPolynomial returns the chart for a cloud, or nil if that would gain too little.
func fitPolynomial(w *work.Space, c *Cloud) Chart {
	d := c.Dim()
	if d < 2 || d > maxPolynomial {
		return nil
	}
	p := &polynomial{Whiten(w, c), make([][]float64, d)}
	defer w.Release(w.Mark())
	z, weights := p.basis.Whiten(w, c.U), c.Weights(w)
	terms := Cloud{U: w.Points(c.U.N, degree*d), LogW: c.LogW}
	for j := range d {
		x := z.Parameter(j)
		vec.Select(x, weights, x, w.Zeros(loss.Lanes))
		powers(terms.U, j, x)
	}
	fit, bends := Whiten(w, &terms), false
	inverse, usable := fit.inverse(w).triangle, true
	for j := 1; j < d && usable; j++ {
		reach := w.Take(z.N)
		vec.Abs(reach, z.Parameter(j-1))
		usable = vec.Max(reach) < heavyTail
		for m := degree * (j - 1); m < degree*j; m++ {
			usable = usable && fit.Row(m)[m] > leastTermShare
		}
		// The diagonal is the sd that the regression leaves, of 1. The row of the inverse gives that residual over its sd.
		at := degree * j
		left, chance := fit.Row(at)[at], float64(2*at)/float64(z.N)
		if usable && -math.Log(left) > leastGain/2+chance {
			for _, entry := range inverse[at*degree*d:][:at] {
				p.coefficients[j] = append(p.coefficients[j], -entry*left)
			}
			bends = bends || num.AllFinite(p.coefficients[j])
		}
	}
	if !bends {
		return nil
	}
	return p
}

// powers sets the terms of coordinate j.
func powers(terms loss.Points, j int, x []float64) {
	copy(terms.Parameter(degree*j), x)
	for k := 1; k < degree; k++ {
		vec.Mul(terms.Parameter(degree*j+k), terms.Parameter(degree*j+k-1), x)
	}
}

func (p *polynomial) Straighten(w *work.Space, u loss.Points) (v loss.Points, logJacobian []float64) {
	v, logJacobian = p.basis.Whiten(w, u), p.logJacobian(w, u.N)
	defer w.Release(w.Mark())
	terms := w.Points(u.N, degree*p.basis.Dim())
	for j, coefficients := range p.coefficients {
		powers(terms, j, v.Parameter(j))
		for m, coefficient := range coefficients {
			vec.AddScaled(v.Parameter(j), terms.Parameter(m), -coefficient)
		}
	}
	return v, logJacobian
}

func (p *polynomial) Bend(w *work.Space, v loss.Points) (u loss.Points, logJacobian []float64) {
	u, logJacobian = w.PointsLike(v), p.logJacobian(w, v.N)
	defer w.Release(w.Mark())
	z, terms := loss.Points{Values: w.Clone(v.Values), N: v.N}, w.Points(v.N, degree*p.basis.Dim())
	for j, coefficients := range p.coefficients {
		for m, coefficient := range coefficients {
			vec.AddScaled(z.Parameter(j), terms.Parameter(m), coefficient)
		}
		powers(terms, j, z.Parameter(j))
	}
	p.basis.ColourInto(w, u, z)
	return u, logJacobian
}

func (p *polynomial) logJacobian(w *work.Space, n int) []float64 {
	logJacobian := w.Take(n)
	vec.Fill(logJacobian, p.basis.LogVolume())
	return logJacobian
}

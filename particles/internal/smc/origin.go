package smc

import (
	"math/rand/v2"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// An Origin is a law from which a cloud is drawn afresh, to be tempered to its target.
type Origin interface {
	// Draw fills a cloud with equally weighted draws.
	Draw(w *work.Space, rng *rand.Rand, c *Cloud)
	// density returns a target and a potential whose density is the law's, normalised.
	density() (Target, Potential)
}

// PathFrom returns the long path from an origin to a target, for a cloud just drawn from it. It sets the cloud's potential.
func PathFrom(w *work.Space, o Origin, c *Cloud, to Target, potential Potential) Path {
	from, base := o.density()
	base.Eval(w, c.Potential, c.U)
	return Path{From: from, To: to, Base: base, Added: potential, Moves: LongPath}
}

// Laws is an origin with one independent law for each coordinate.
type Laws []prior.Prior

// Draw implements [Origin].
func (l Laws) Draw(_ *work.Space, rng *rand.Rand, c *Cloud) { c.Draw(rng, l) }

func (l Laws) density() (Target, Potential) { return Target{Laws: l}, Zero{} }

// About returns the origin that is a Student-t law with this centre and shape.
func (k *Kernel) About(shape Whitening) Origin {
	return &student{independent{shape}, nil, k.priors}
}

type student struct {
	independent
	chart  *copula // If not nil, the law is in its coordinates.
	priors []prior.Prior
}

func (s *student) Draw(w *work.Space, rng *rand.Rand, c *Cloud) {
	defer w.Release(w.Mark())
	c.Resize(c.Room())
	if s.draw(w, rng, c.U); s.chart != nil {
		u, _ := s.chart.Bend(w, c.U)
		copy(c.U.Values, u.Values)
	}
	c.Equalise()
	clear(c.Potential)
	c.LogZ, c.Unmixed = 0, false
}

func (s *student) density() (Target, Potential) { return Target{Laws: s.priors, Alpha: 1}, s }

// Eval is the log prior less the law's log density.
func (s *student) Eval(w *work.Space, dst []float64, u loss.Points) {
	defer w.Release(w.Mark())
	v, logJacobian := u, w.Zeros(u.N)
	if s.chart != nil {
		v, logJacobian = s.chart.Straighten(w, u)
	}
	vec.Sub(dst, logJacobian, s.logDensity(w, s.fitted.Whiten(w, v)))
	Target{Laws: s.priors}.addLogBase(w, dst, u, 1)
}

package smc

import (
	"math"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// MaxEnergy is the largest α·potential at which float64 still resolves a hundredth of a nat.
const MaxEnergy = 1e14

// A Potential is a summed loss as a function of the unconstrained coordinates.
type Potential interface {
	// Eval sets dst to the potential at each point, or to +Inf where it is not finite.
	Eval(w *work.Space, dst []float64, u loss.Points)
}

// Zero is the potential of no rows.
type Zero struct{}

// Eval implements [Potential].
func (Zero) Eval(_ *work.Space, dst []float64, _ loss.Points) { clear(dst) }

// A Penalty keeps a cloud out of places where its potential cannot be trusted. Two are the same if they are ==.
type Penalty interface {
	// Subtract takes the penalty at each point from dst.
	Subtract(w *work.Space, dst []float64, u loss.Points)
	// Reaches reports whether the penalty bears on the bulk of a normal law.
	Reaches(w *work.Space, law Whitening) bool
}

// A Target, with a potential V, has the log density Σⱼ log Lawsⱼ(uⱼ) − Alpha·V(u) − Penalty(u).
type Target struct {
	Laws    []prior.Prior // As a rule, the priors.
	Alpha   float64
	Penalty Penalty // Nil for none.
}

// LogDensity returns the unnormalised log density at u, given the potential there.
func (t Target) LogDensity(w *work.Space, u loss.Points, potential []float64) []float64 {
	dst := w.Take(u.N)
	vec.Affine(dst, potential, -t.Alpha, 0)
	t.addLogBase(w, dst, u, 1)
	num.ReplaceNonFinite(dst, math.Inf(-1))
	return dst
}

// TypicalLogDensity returns, for each whitened point, the mean of the log density one sd to either side in every coordinate.
// With many coordinates a cloud lies far from its own mean, and so the density along a line through that is not the marginal.
func (t Target) TypicalLogDensity(w *work.Space, shape Whitening, z loss.Points, potential Potential) []float64 {
	u, values := w.Join(z, z), w.Take(2*z.N)
	for j := range shape.Dim() {
		x, offset := u.Parameter(j), float64(num.Mix(uint64(j))&2)-1
		vec.Affine(x[:z.N], x[:z.N], 1, offset)
		vec.Affine(x[z.N:], x[z.N:], 1, -offset)
	}
	shape.ColourInto(w, u, u)
	potential.Eval(w, values, u)
	both := t.LogDensity(w, u, values)
	vec.Add(both[:z.N], both[:z.N], both[z.N:])
	vec.Affine(both, both, 0.5, 0)
	return both[:z.N]
}

// addLogBase adds scale times the log base measure, Σ log Laws − Penalty, to dst.
func (t Target) addLogBase(w *work.Space, dst []float64, u loss.Points, scale float64) {
	defer w.Release(w.Mark())
	base, density := w.Zeros(u.N), w.Take(u.N)
	for j, law := range t.Laws {
		law.LogDensity(density, u.Parameter(j))
		vec.Add(base, base, density)
	}
	if t.Penalty != nil {
		t.Penalty.Subtract(w, base, u)
	}
	vec.AddScaled(dst, base, scale)
}

// sharesBase reports whether two targets have the very same laws and penalty.
func (t Target) sharesBase(other Target) bool {
	return &t.Laws[0] == &other.Laws[0] && t.Penalty == other.Penalty
}

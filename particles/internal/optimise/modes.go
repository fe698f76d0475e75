package optimise

import (
	"cmp"
	"math"
	"slices"

	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
)

// A Mode is a fit with the normal law about it.
type Mode struct {
	Fit
	Law     smc.Whitening // In scratch memory.
	LogMass float64       // Of prior·exp(−α·loss), by Laplace's method.
}

const (
	maxModes = 6  // More would not change what the caller does.
	hopeless = 30 // So many nats below the densest, a fit would have to be 1e13 times as wide to matter.
	sameMode = 3  // Fits within so many sds of a better one belong to it.
)

// Modes returns the first few distinct modes among fits that are in order, the one with most mass first. It needs an Alpha.
func (p *Problem) Modes(w *work.Space, fits []Fit) (modes []Mode) {
	for _, fit := range fits {
		if len(modes) == maxModes || fit.Energy > fits[0].Energy+hopeless {
			break
		}
		u := p.Coordinates(w, fit.Theta)
		if slices.ContainsFunc(modes, func(m Mode) bool { return m.Law.Distance(w, u) < sameMode }) {
			continue
		}
		law := p.Laplace(w, fit.Theta)
		modes = append(modes, Mode{fit, law, law.LogVolume() + float64(len(u))*math.Log(2*math.Pi)/2 - fit.Energy})
	}
	slices.SortStableFunc(modes, func(a, b Mode) int { return cmp.Compare(b.LogMass, a.LogMass) })
	return modes
}

// Coordinates returns the unconstrained coordinates of θ.
func (p *Problem) Coordinates(w *work.Space, theta []float64) []float64 {
	u := w.Take(len(theta))
	for j, x := range theta {
		u[j], _ = p.coordinate(j, x)
	}
	return u
}

package concentration

import (
	"math"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/wire"
)

// CoverEntropy bounds the separation entropy of a set, for a = ρ/α, by a cover
// of it with separated cells of these prior masses: log(Σ massᵃ)/a (Binette and Luo).
func CoverEntropy(a float64, masses ...float64) float64 {
	var sum float64
	for _, m := range masses {
		sum += math.Pow(m, a)
	}
	return math.Log(sum) / a
}

// CellsEntropy is the largest CoverEntropy of so many cells with this total prior mass.
// By Hölder's inequality, that is when they are equal: (1/a − 1)·log(cells) + log(mass).
func CellsEntropy(a, cells, mass float64) float64 {
	return (1/a-1)*math.Log(cells) + math.Log(mass)
}

// CubesEntropy bounds the CoverEntropy of all cubes of this side, under
// independent normal priors with these standard deviations. If the loss changes
// by at most c across a cube, those outside a ball of radius ε are separated at ε − c.
func CubesEntropy(a, side float64, sds ...float64) float64 {
	var sum float64
	for _, sd := range sds {
		peak := side / (sd * math.Sqrt(2*math.Pi)) // No interval of that side has more mass.
		sum += math.Log(math.Pow(peak, a-1)/math.Sqrt(a) + 2*math.Pow(peak, a))
	}
	return sum / a
}

// entropy bounds the separation entropy of {d ≥ epsilon} and gives its level.
// It is NaN where no cover is known.
func (a *assessment) entropy(epsilon float64, prior priorSample) (entropy wire.Bound, level float64) {
	ratio, law := a.terms.Rho/a.terms.Alpha, a.cfg.Law
	outside := 1.0 // Only a law can certify less.
	if law != nil {
		outside = prior.outside(epsilon)
	}
	sds := a.normalPriors()
	switch {
	case ratio == 1: // At ρ = α the whole set is one separated cell.
		return wire.Bound{Value: math.Log(outside), Certified: true}, epsilon
	case a.finiteSet(): // Each hypothesis is a cell.
		var masses []float64
		for i, mass := range a.hypothesisPriors() {
			if law == nil || prior.d[i] >= epsilon {
				masses = append(masses, mass)
			}
		}
		return wire.Bound{Value: CoverEntropy(ratio, masses...), Certified: true}, epsilon
	case law != nil && law.HalfLines: // Each side of the ball is a cell.
		return wire.Bound{Value: CellsEntropy(ratio, 2, outside), Certified: true}, epsilon
	case a.cfg.Lipschitz > 0 && sds != nil: // Cubes across which the loss changes by a tenth of epsilon.
		return wire.Bound{Value: CubesEntropy(ratio, 0.1*epsilon/a.cfg.Lipschitz, sds...), Certified: true}, 0.9 * epsilon
	case a.facts.LogLikelihood && a.facts.Parameters == 1 && num.Finite(a.MinLoss) && a.Alpha <= 1:
		// Two half-lines again, but nobody vouches for the model.
		return wire.Bound{Value: CellsEntropy(ratio, 2, outside), Certified: false}, epsilon
	}
	return wire.Bound{Value: math.NaN()}, epsilon
}

// normalPriors returns the priors' standard deviations, or nil unless all are normal.
func (a *assessment) normalPriors() (sds []float64) {
	for _, p := range a.Config.Priors {
		_, sd, ok := p.Gaussian()
		if !ok {
			return nil
		}
		sds = append(sds, sd)
	}
	return sds
}

package calibrate

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/loss"
)

// A Sandwich compares the sampling variance of a posterior's mean with the posterior's own variance.
// The zero Sandwich is that of too few rows.
type Sandwich struct {
	Basis   smc.Whitening
	Axes    []Axis   // Orthonormal, in the basis's whitened coordinates.
	Typical Variance // The ratio of the two, without the prior, for a typical parameter. It is 1 at the right α.

	Units       float64 // The effective number of batches, or the residuals' degrees of freedom if fewer.
	Scatter     float64 // The sum of squares of the batches' α·loss, less their shares of the total.
	Regular     bool    // The typical parameter is near normal, and informed by the rows.
	LoneCluster bool    // One cluster alone informs some axis, whose variance is borrowed from another.
	Multimodal  bool    // The basis describes just one of the cloud's modes.
}

// An Axis is a direction along which the posterior's variance is 1.
type Axis struct {
	Direction []float64
	Variance          // The sampling variance of the mean along it.
	Prior     float64 // The prior's share of the precision. The rest is the rows'.
	Scale     bool    // It is that of a scale parameter.
	Faded     bool    // Only rows that are all but forgotten inform it.
	Normal    bool    // The cloud is near normal along it.
}

// leastInformed is the share of a precision below which the rows' is not known.
const leastInformed = 0.1

// share returns how much of parameter j's variance lies along an axis.
func (s *Sandwich) share(j int, a Axis) float64 {
	return num.Square(floats.Dot(s.Basis.Row(j), a.Direction[:j+1]) / s.Basis.SD(j))
}

// ShowsScatter reports whether the batches' losses differ by more than the cloud's own width explains. That
// costs about half a nat for each parameter, which the rows share by their leverage.
func (s *Sandwich) ShowsScatter() bool { return s.Scatter > float64(len(s.Axes))/2 }

// MayBeFarTooWide reports whether the rows vary, but so little across the cloud that they hardly show.
func (s *Sandwich) MayBeFarTooWide() bool {
	return s.Typical.Value > 0 && (s.Typical.Value < 0.1 || !s.ShowsScatter() && s.Typical.Value < 1)
}

// RestsOnOneRow reports whether the cloud is held in place by a single row, as a far quantile of few rows is.
func (s *Sandwich) RestsOnOneRow() bool { return !s.Regular && s.Typical.Units < 2 }

// Gains compares the sandwich with one from before α was raised by a factor.
//
// The typical ratio should grow as α does. It has gained if it has grown by the root of that or, where one row
// decides it, by all of it. Scatter that is the rows' own grows as α², and that from the cloud's width not at all.
func (s *Sandwich) Gains(before *Sandwich, factor float64) (gained, scattered bool) {
	gain := s.Typical.Value / before.Typical.Value
	if gained = factor < 2 || gain > math.Sqrt(factor); s.RestsOnOneRow() {
		gained = gain > factor
	}
	return gained, s.ShowsScatter() || before.ShowsScatter() || s.Scatter > math.Pow(factor, 1.5)*before.Scatter
}

// A Range holds an automatic α to what the kind of loss allows.
type Range struct {
	Least, Most float64
	Neutral     float64 // The α of a model that is right, kept unless the rows refute it. 0 for a loss with units.
}

// RangeOf returns the range for a loss and its rows.
//
// A loss without units has a natural scale, and is never taken as sharper than that: at α = 1, or with weights,
// where the lightest row counts once. If weights say nothing about the rows, α = Σw/Σw² is right (Kish 1965).
// With a scale, the least α leaves the rows a few observations' weight, without which that has no posterior.
func RangeOf(facts loss.Facts, t past.Sizes) Range {
	if !facts.Unitless && !facts.LogLikelihood {
		return Range{Most: math.Inf(1)}
	}
	if t.Exposure == 0 {
		return Range{1, 1, 1}
	}
	most := 1 / t.LeastWeight
	neutral := min(t.Exposure/t.SquaredWeights, most)
	r := Range{Most: most, Neutral: neutral}
	if slices.Contains(facts.Roles, loss.Scale) {
		r.Least = min(float64(facts.Parameters+6)/t.Exposure, neutral)
	}
	return r
}

// NextAlpha returns the α at which a typical parameter's variance would be right, from the one that was measured.
// It stays at the neutral α, or without one where it is, unless the rows refute that.
func (s *Sandwich) NextAlpha(alpha float64, r Range) float64 {
	ideal, usual := alpha/s.Typical.Value, r.Neutral
	if r.Neutral == 0 {
		ideal, usual = ideal/s.Typical.Margin(), alpha
	}
	if chance := s.Typical.Chance(); s.Typical.Value == 0 || usual/chance < ideal && ideal < usual*math.Sqrt(chance) {
		return usual
	}
	return min(max(ideal, r.Least), r.Most)
}

// NoisiestAgrees reports whether the axis with the highest ratio has the right variance at the neutral α.
//
// A few events that happen to lie close together show no scatter along a slope, which then asks for a high α.
// Their number still varies as a likelihood says, and that shows along the intercept.
func (s *Sandwich) NoisiestAgrees(alpha, neutral float64) bool {
	var noisiest Sandwich
	for k, ratio := range s.Ratios() {
		if a := s.Axes[k]; a.Prior < 0.5 && ratio > noisiest.Typical.Value {
			noisiest.Typical = Variance{ratio, a.Units, a.DOF}
		}
	}
	return noisiest.Typical.Value > 0 && noisiest.NextAlpha(alpha, Range{Most: math.Inf(1), Neutral: neutral}) == neutral
}

// leastFactor limits narrowing, which magnifies the Monte Carlo error of the mean.
const leastFactor = 1.0 / 6

// Factors returns the factor on the cloud's variance along each axis, for the α that was measured.
//
// The rows' part of an axis's variance is expected to be that at the neutral α or, for a loss with units, that of a
// typical parameter with its margin. It is widened readily: an excess counts with the axis's own margin.
// The part that chance explains counts without one, and only where the cloud is normal. It is
// narrowed only on evidence, to the variance's upper limit, and only where the cloud is normal and the rows are fresh.
func (s *Sandwich) Factors(alpha float64, r Range) []float64 {
	factors := slices.Repeat([]float64{1}, len(s.Axes))
	usual, margin := alpha/r.Neutral, 1.0
	if r.Neutral == 0 {
		usual, margin = s.Typical.Value, s.Typical.Margin()
	}
	if usual == 0 {
		return factors
	}
	for k, a := range s.Axes {
		rows := 1 - a.Prior
		variance := margin * usual * rows
		if excess := a.Value - usual*rows; excess > 0 {
			byChance := 0.0 // What a model that is right would show.
			if r.Neutral > 0 {
				byChance = min((a.Chance()-1)*usual*rows, excess)
			}
			if variance += a.Margin() * (excess - byChance); a.Normal {
				variance += byChance
			}
		} else if a.Value > 0 {
			variance = max(min(variance, a.upperLimit()), alpha/r.Most*rows)
		}
		if factors[k] = max(a.Prior+variance, leastFactor); !a.Normal || a.Faded {
			factors[k] = max(factors[k], 1)
		}
	}
	return factors
}

// Widening returns the factor on each parameter's sd that these factors on the axes give.
func (s *Sandwich) Widening(factors []float64) []float64 {
	widening := make([]float64, len(factors))
	for j := range widening {
		for k, a := range s.Axes {
			widening[j] += s.share(j, a) * factors[k]
		}
		widening[j] = math.Sqrt(widening[j])
	}
	return widening
}

// Unresolved reports whether the rows leave the width of some interval in doubt.
//
// A loss with units has no width but what the rows show, so there must be a few, and they must vary. So must there
// be a few clusters, or a few rows that carry the weight. If the cloud is
// not normal, as at a far quantile, a few must bear on it. For any loss, a width that one batch of many decides is a
// guess. That is usual for a scale, and does not harm the rest.
func (s *Sandwich) Unresolved(alpha float64, r Range, clustered bool) bool {
	const few, many, lone = 3, 16, 1.2
	usual := 4 * alpha / r.Neutral
	if r.Neutral == 0 {
		usual = s.Typical.Value / 2
		if s.Typical.Value < 0.1 && !s.ShowsScatter() || s.RestsOnOneRow() {
			return true
		}
	}
	weighted := r.Most != r.Neutral // Unequally, or the loss has units.
	return s.LoneCluster || (weighted || clustered) && s.Units < few ||
		s.Units >= many && slices.ContainsFunc(s.Axes, func(a Axis) bool { return !a.Scale && a.Units < lone && a.Value > usual })
}

// Ratios returns the ratio of sampling to posterior variance along each axis, without the prior.
func (s *Sandwich) Ratios() (ratios []float64) {
	for _, a := range s.Axes {
		ratios = append(ratios, a.Value/max(1-a.Prior, leastInformed))
	}
	return ratios
}

package pool

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/particles/internal/arrow"
	"example.com/gibbs/particles/internal/calibrate"
)

// Sites are the summed sites of some weighted rows. With σ the noise's sd, they stand for the loss
//
//	(C − Bᵀθ + θᵀAθ/2)/σ² + Power·log σ + Constant
//
// which is exact for normal noise. Their slices never change once they are made.
type Sites struct {
	A                  arrow.Matrix
	B                  []float64
	C, Power, Constant float64

	Counts  []float64    // For each entry of θ, the weight of the rows that it enters.
	Scores  arrow.Matrix // Under an automatic α: Σ weight²·ℓ′²·xxᵀ, the filling of the sandwich.
	Balance Balance
}

func noSites(l *Layout) Sites {
	zero := arrow.Zero(l.Side, l.Size)
	return Sites{A: zero, B: make([]float64, l.Size), Counts: make([]float64, l.Size), Scores: zero}
}

// mixed returns p·a + q·b, where p and q share out one set of rows or are both 1.
func mixed(p float64, a *Sites, q float64, b *Sites) Sites {
	mix := func(x, y []float64) []float64 {
		sum := floats.ScaleTo(make([]float64, len(x)), p, x)
		floats.AddScaled(sum, q, y)
		return sum
	}
	return Sites{
		A: arrow.Combine(p, &a.A, q, &b.A), B: mix(a.B, b.B),
		C: p*a.C + q*b.C, Power: p*a.Power + q*b.Power, Constant: p*a.Constant + q*b.Constant,
		Counts: mix(a.Counts, b.Counts), Scores: arrow.Combine(p, &a.Scores, q, &b.Scores), Balance: a.Balance.mixed(p, q, b.Balance),
	}
}

// carried returns the sites in a wider layout, with every row's weight multiplied by carry.
func (s *Sites) carried(l *Layout, places []int32, carry float64) Sites {
	return Sites{
		A: s.A.Spread(l.Side, l.Size, places, carry), B: scattered(s.B, l.Size, places, carry),
		C: carry * s.C, Power: carry * s.Power, Constant: carry * s.Constant,
		Counts: scattered(s.Counts, l.Size, places, carry),
		Scores: s.Scores.Spread(l.Side, l.Size, places, carry*carry), Balance: s.Balance.faded(carry),
	}
}

// quadratic returns C − Bᵀθ + θᵀAθ/2.
func (s *Sites) quadratic(theta []float64) float64 {
	return s.C - floats.Dot(s.B, theta) + floats.Dot(theta, s.A.Times(theta))/2
}

// A site is one row's: (height + slope·δ + curvature·δ²/2)/σ² + power·log σ + constant, for δ = η − centre.
type site struct {
	centre, height, slope, curvature float64
	power, constant                  float64

	score   float64 // What the row adds to Sites.Scores, but for its weight.
	balance Balance
	need    float64 // From 1 on, the row should be held.
}

// A siteSum builds [Sites] row by row.
type siteSum struct {
	sites     Sites
	a, scores *arrow.Builder // The second is nil under a fixed α.
}

func newSiteSum(l *Layout, withScores bool) *siteSum {
	sum := &siteSum{sites: noSites(l), a: arrow.NewBuilder(l.Side, l.Size)}
	if withScores {
		sum.scores = arrow.NewBuilder(l.Side, l.Size)
	}
	return sum
}

// add takes a row's site and its entries in the design.
func (s *siteSum) add(row *site, weight float64, columns []int32, x []float64) {
	sum, pull := &s.sites, row.curvature*row.centre-row.slope
	sum.C += weight * (row.height + row.centre*(pull-row.slope)/2)
	sum.Power += weight * row.power
	sum.Constant += weight * row.constant
	for k, column := range columns {
		sum.B[column] += weight * pull * x[k]
		sum.Counts[column] += weight
	}
	s.a.Add(weight*row.curvature, columns, x)
	if s.scores != nil {
		s.scores.Add(weight*weight*row.score, columns, x)
		sum.Balance = sum.Balance.mixed(1, 1, row.balance)
	}
}

// take returns the sum, and starts a new one.
func (s *siteSum) take(l *Layout) Sites {
	sites := s.sites
	if sites.A = s.a.Matrix(); s.scores != nil {
		sites.Scores = s.scores.Matrix()
	}
	s.sites = noSites(l)
	return sites
}

// A Balance holds the two sides of the equation that sets an automatic α: tr(ΣH) = α·tr(ΣJ), for Σ the
// posterior's covariance, H the loss's curvature and J the variance of its slope (Lyddon, Holmes and Walker 2019).
type Balance struct {
	Curvature float64 // Σ weight·v·ℓ″·(1 − leverage), for v the variance of the row's η.
	Scatter   float64 // Σ weight²·v·ℓ′².
	Noise     float64 // The summed squares of each row's Scatter − Curvature.

	LogLoss, Weight float64 // For a loss with units: Σ weight·log ℓ, and Σ weight.
}

func (b Balance) mixed(p, q float64, o Balance) Balance {
	return Balance{
		p*b.Curvature + q*o.Curvature, p*b.Scatter + q*o.Scatter, p*b.Noise + q*o.Noise,
		p*b.LogLoss + q*o.LogLoss, p*b.Weight + q*o.Weight,
	}
}

func (b Balance) faded(carry float64) Balance {
	return Balance{carry * b.Curvature, carry * carry * b.Scatter, carry * carry * b.Noise, carry * b.LogLoss, carry * b.Weight}
}

const (
	chanceSDs = 2 // A likelihood keeps α = 1 unless its slopes scatter more than they should by this many sds.

	// A quantile that sits on a value which many rows share has no finite α. So α times a typical loss,
	// which is below 1 for any smooth law, stops here.
	mostAlphaLoss = 4
)

// alpha returns the α that balances the two sides, or NaN if the rows do not tell.
func (m *Model) alpha(b Balance, alphas calibrate.Range) float64 {
	alpha := b.Curvature / b.Scatter
	switch {
	case m.smooth() && math.Abs(alphas.Neutral*b.Scatter-b.Curvature) <= chanceSDs*math.Sqrt(b.Noise):
		return alphas.Neutral
	case !(alpha > 0):
		return math.NaN()
	case alphas.Neutral > 0:
		return min(max(alpha, alphas.Least), alphas.Most)
	}
	return min(alpha, mostAlphaLoss*math.Exp(-b.LogLoss/b.Weight))
}

// AlphaUnresolved reports whether rows of this span leave an automatic α a guess. A loss with units has no
// width but what its residuals show, and so needs some that the effects have not used up. Any loss needs a few clusters.
func (m *Model) AlphaUnresolved(r *Result, span float64) bool {
	const fewResiduals, fewUnits = 5, 3
	facts, b := m.Link.Facts(), r.Total.Balance
	fitted := r.Alpha * b.Curvature // About the sum of the leverages.
	return r.Dependence.Units > 0 && r.Dependence.Units < fewUnits || !facts.LogLikelihood && !facts.Unitless && !(b.Scatter > 0 && span-fitted >= fewResiduals && !m.tooThin(&r.Estimate, span))
}

// Empty reports whether the sites are those of no rows.
func (s *Sites) Empty() bool { return floats.Sum(s.Counts) == 0 }

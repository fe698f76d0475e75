// Package calibrate compares the posterior's variance with the sampling variance of its estimate, from
// which an automatic α follows (Lyddon, Holmes and Walker 2019). It reads the cloud and reports.
package calibrate

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// Capped reports whether α stays at or below 1: a loss without units has a natural scale.
func Capped(f loss.Facts) bool { return f.Unitless || f.LogLikelihood }

// A Subject is a posterior to measure.
type Subject struct {
	Objective *past.Objective
	Cloud     *smc.Cloud
	Target    smc.Target
	Potential smc.Potential
	Batches   Batches
	Span      float64 // The rows' summed weight.
}

// A Measurement compares sampling variance with posterior variance. It is zero if the rows show no variation.
type Measurement struct {
	Ratio    float64 // Of the two, with margins, for the worst parameter.
	Variance float64 // The largest such ratio before its margins.
	Lopsided bool    // One batch of many decides the ratio, or the scale does.
	sparse   bool    // A few batches hold all of the variance.
}

// Measure makes one pass over the rows. For each parameter it takes the losses of the batches √3 sds to
// either side of the mean. Their slopes vary as the estimate would.
//
// A parameter that only a few rows inform may be far from normal. Its ratio then does not fall with α,
// so it counts only if no other does.
func (s *Subject) Measure(w *work.Space) (m Measurement) {
	defer w.Release(w.Mark())
	d := s.Cloud.Dim()
	if s.Span <= float64(d) {
		return m
	}
	u, halvings := s.stencil(w)
	byBatch, weights := s.Batches.Sums(w, s.Objective.Constrain(w, u))
	losses := w.Points(len(weights), u.N)
	for i, v := range byBatch.Values {
		losses.Values[i%u.N*len(weights)+i/u.N] = v
	}
	atCentre := floats.Sum(losses.Parameter(2 * d))
	var rare Measurement
	var ratios []float64
	for j := range d {
		one := s.measureOne(losses.Parameter(2*j), losses.Parameter(2*j+1), weights, atCentre, halvings[j] > 0)
		// Under very heavy tails, the scale alone makes every other interval over seven times too wide.
		one.Lopsided = one.Lopsided || s.Objective.Facts.Role(j) == loss.Scale && one.Ratio > 50*m.Ratio && s.Target.Alpha < 0.1
		if one.sparse && ratios == nil {
			ratios = s.curvatureRatios(w, u)
		}
		if one.sparse && !(3.5 < ratios[j] && ratios[j] < 4.6) { // Not quadratic.
			rare.include(one)
		} else {
			m.include(one)
		}
	}
	if m.Variance == 0 {
		return rare
	}
	return m
}

func (m *Measurement) include(one Measurement) {
	if m.Variance = max(m.Variance, one.Variance); one.Ratio > m.Ratio {
		m.Ratio, m.Lopsided = one.Ratio, one.Lopsided
	}
}

// measureOne is Measure for one parameter, from each batch's loss above and below the mean.
func (s *Subject) measureOne(above, below, weights []float64, atCentre float64, shrunk bool) Measurement {
	alpha, facts := s.Target.Alpha, s.Objective.Facts
	scale := alpha / (2 * math.Sqrt(3))
	drift := scale * (floats.Sum(above) - floats.Sum(below)) / floats.Sum(weights)
	var variance, lagged, fourth, size, previous float64
	for k, weight := range weights {
		slope := scale*(above[k]-below[k]) - weight*drift
		variance, lagged, fourth, previous = variance+slope*slope, lagged+slope*previous, fourth+slope*slope*slope*slope, slope
		size += num.Square(alpha * (above[k] + below[k]))
	}
	if !num.Finite(fourth) || variance <= 1e-24*size {
		return Measurement{}
	}
	// Correlation left between the batches inflates the variance, as in an AR(1) series.
	phi := min(max(lagged/variance, 0), 0.9)
	inflation := (1 + phi) / (1 - phi)
	// The prior's share of the precision does not vary from sample to sample.
	dataShare := max(alpha*(floats.Sum(above)+floats.Sum(below)-2*atCentre)/3, 0.1)
	if facts.Stepwise {
		dataShare = 0.5
	} else if !shrunk {
		dataShare = min(dataShare, 1)
	}
	// Few informative batches call for a margin, as Student's t does.
	margin := num.Square(1 + 1.5/max(1, variance*variance/(inflation*fourth)))
	ratio := variance * inflation / dataShare * s.Span / (s.Span - float64(facts.Parameters))
	doubtful := ratio
	if Capped(facts) { // Only what a correct model would not show by chance is in doubt.
		doubtful = max(0, ratio-alpha*(1+2*math.Sqrt(2/float64(len(weights)))))
	}
	lopsided := len(weights) >= 64 && variance*variance < 1.2*fourth && doubtful > ratio/2
	sparse := variance*variance < min(16, float64(len(weights))/12)*fourth
	return Measurement{ratio + (margin-1)*doubtful, variance, lopsided, sparse}
}

// maxCurvature is four times the second difference of α·loss across a normal cloud's stencil.
const maxCurvature = 12

// stencil returns the points above and below the centre for each parameter, then the centre. A cloud that
// is far from normal may have its mean between two modes, or a wall of huge losses within √3 sds. Then the
// centre is the best particle, or the step is shrunk by halving and then by bisection.
func (s *Subject) stencil(w *work.Space) (u loss.Points, halvings []float64) {
	d := s.Cloud.Dim()
	basis, z := smc.Whiten(w, s.Cloud), w.Points(num.Pad(2*d+1), d)
	losses, halvings, tooFew, tooMany := w.Take(z.N), w.Zeros(d), w.Zeros(d), w.Take(d)
	num.Fill(tooMany, math.Inf(1))
	u = basis.Colour(w, z)
	s.Potential.Eval(w, losses, u)
	if s.Target.Alpha*(losses[0]-s.Cloud.MeanPotential(w)) > 2 {
		copy(basis.Mean, s.Cloud.Best(w, s.Target))
	}
	for round, searching := 0, true; searching && round < 60; round++ {
		for j, k := range halvings {
			basis.SetAlong(z, 2*j, j, math.Sqrt(3)*math.Exp2(-k))
			basis.SetAlong(z, 2*j+1, j, -math.Sqrt(3)*math.Exp2(-k))
		}
		basis.ColourInto(w, u, z)
		s.Potential.Eval(w, losses, u)
		searching = false
		for j, k := range halvings {
			switch curvature := s.curvature(losses, j); {
			case curvature > maxCurvature && !s.Objective.Facts.Stepwise:
				tooFew[j] = k
			case curvature < maxCurvature/4 && k > tooFew[j]+0x1p-16:
				tooMany[j] = k
			default:
				continue
			}
			halvings[j], searching = min(tooFew[j]+1, (tooFew[j]+tooMany[j])/2), true
		}
	}
	return u, halvings
}

// curvature returns the second difference of α·loss along parameter j, from the losses at a stencil.
func (s *Subject) curvature(losses []float64, j int) float64 {
	return s.Target.Alpha * (losses[2*j] + losses[2*j+1] - 2*losses[2*s.Cloud.Dim()])
}

// curvatureRatios returns each parameter's curvature over that at half the step, which is 4 for a quadratic.
func (s *Subject) curvatureRatios(w *work.Space, u loss.Points) []float64 {
	d := s.Cloud.Dim()
	ratios, whole, half, halfway := w.Take(d), w.Take(u.N), w.Take(u.N), w.Points(u.N, d)
	for j := range d {
		vec.Affine(halfway.Parameter(j), u.Parameter(j), 0.5, u.Parameter(j)[2*d]/2)
	}
	s.Potential.Eval(w, whole, u)
	s.Potential.Eval(w, half, halfway)
	for j := range ratios {
		ratios[j] = s.curvature(whole, j) / s.curvature(half, j)
	}
	return ratios
}

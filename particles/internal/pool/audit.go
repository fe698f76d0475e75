package pool

import (
	"math"

	"example.com/gibbs/internal/num"
)

// movement returns what a step of θ does to the η of each entry's rows, in the sense of [State.Drift].
func (m *Model) movement(e *Estimate, step []float64) []float64 {
	precisions, scale := e.precisions()
	moved := e.Curvature.Times(step)
	for j, precision := range precisions {
		if moved[j] *= scale / precision; !m.smooth() {
			moved[j] *= math.Sqrt(precision)
		}
	}
	return moved
}

// addWidening adds to a movement how much further each entry's posterior now reaches, in its earlier sds. Between two
// kinks the loss may turn flat, and the posterior then spreads over kinks that were too far away to hold.
func addWidening(moved, drift []float64, before, after *Estimate) {
	was, _ := before.precisions()
	now, _ := after.precisions()
	for j := range moved {
		moved[j] += math.Copysign(expectedDrift*max(math.Sqrt(was[j]/now[j])-1, 0), drift[j]+moved[j])
	}
}

// expectedDrift is how many sds the mean may move without harm. Sites are averages over about that range.
const expectedDrift = 3

// Audit estimates the worst error that drift has caused, in the sds of an entry of θ given the others.
// Between kinks, curvature is a count of the rows near one: of n rows about √n, so good to about n^(−1/4).
func (m *Model) Audit(s *State) (worst float64) {
	if m.smooth() && !m.Link.Gaussian() {
		worst = m.auditSpreads(s)
	}
	precisions, _ := s.precisions()
	for j, precision := range precisions {
		z := math.Abs(s.Drift[j])
		if m.smooth() {
			z *= math.Sqrt(precision)
		}
		if z <= expectedDrift || s.Counts[j] == 0 {
			continue
		}
		share := s.Folded.Counts[j] / s.Counts[j]
		if m.smooth() {
			worst = max(worst, share*(z*z-expectedDrift*expectedDrift)*m.bend(&s.Estimate, j, precision))
		} else {
			worst = max(worst, share*(z-expectedDrift)*min(1, 2*math.Pow(s.Counts[j], -0.25)))
		}
	}
	return worst
}

// auditSpreads estimates the error that a change in the sds has caused in smooth sites. A site is an average
// over the variance v of its η, and a change in that acts as a shift in η of about Δv/2σ. With shrinkage factor γ,
// a level's v changes by (1 − γ)² of its term's variance, and its say in the intercept is γ over that variance.
func (m *Model) auditSpreads(s *State) (worst float64) {
	noise, share := s.Noise(), s.Folded.Counts[s.Named]/max(s.Counts[s.Named], math.SmallestNonzeroFloat64)
	for t, slope := range m.Slopes {
		variance := num.Square(s.Spreads[t])
		var say, shift float64
		for j, to := s.Effects(t); j < to && slope == 0; j++ {
			unshrunk := 1 / (1 + variance*s.Alpha*max(s.Curvature.Diagonal[j], 0)/(noise*noise))
			say, shift = say+(1-unshrunk)/variance, shift+(1-unshrunk)/variance*unshrunk*unshrunk
		}
		if say > 0 {
			worst = max(worst, share*shift/math.Sqrt(say)*math.Abs(variance-num.Square(s.Sited[t]))/(2*noise))
		}
	}
	return max(worst, noiseError(s.Sited[m.Terms()], noise, s.Alpha*s.Folded.Power))
}

// noiseError returns the error, in the noise's posterior sds, of sites that were set at another noise. They are
// right to second order in its log, of which so many rows tell.
func noiseError(sited, noise, rows float64) float64 {
	return num.Square(math.Log(noise/sited)) * math.Sqrt(max(rows, 0))
}

package concentration

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"example.com/gibbs/internal/num"
)

// referenceRows is how many observations it takes to see strong serial correlation,
// which would otherwise pass for evidence against a true reference.
const referenceRows = 64

// referenceBeaten applies Ville's inequality to the e-value. A reference under which
// some row is impossible is beaten at once.
func (a *assessment) referenceBeaten(logEValue float64) bool {
	return logEValue >= a.cfg.nats() && (a.N >= referenceRows || math.IsInf(a.centre.loss, 1))
}

// logEValue is the evidence against the reference. At too high an order even the
// true minimiser would lose, so the order stays a quarter below the critical one
// between the reference and the fit: 2·E D/E D², for the gap D between their losses.
// Serial correlation or clustering lowers that order in proportion.
func (a *assessment) logEValue() float64 {
	order := a.Alpha
	if gap := (a.centre.loss - a.fitted.loss) / a.Weight; gap > 0 && num.Finite(gap) {
		d := floats.SubTo(make([]float64, len(a.shares)), a.centre.onSample, a.fitted.onSample)
		floats.Mul(d, d)
		order = min(order, 1.5*gap/(floats.Dot(d, a.shares)+a.unseenSquares()/a.Weight)/max(a.gapInflation(), a.clustering.worst))
	}
	whole := a.terms.LogEValue(order) - a.unionOverRows()
	if a.Contest.Gain > 0 {
		return max(whole, a.evidenceSinceChange())
	}
	return whole
}

// evidenceSinceChange is the evidence against the reference from the rows since the last change alone, which a long
// good record cannot dull. Let S be their summed gain, V its variance and n their number. The normal mixture
// (Robbins 1970) gives S²/2V·n/(n + m) − log(1 + n/m)/2, and the k-th change pays log(k(k + 1)) for a fresh start.
func (a *assessment) evidenceSinceChange() float64 {
	c, k, m := a.Contest, float64(a.Change.Count), float64(referenceRows)
	variance := (c.SquaredGains + a.unseenSquares()) * max(a.gapInflation(), a.clustering.worst)
	return c.Gain*c.Gain/(2*variance)*c.Rows/(c.Rows+m) - math.Log1p(c.Rows/m)/2 - math.Log(k*(k+1))
}

// unseenSquares is Σ D² over a few rows that favour the reference and may just
// not have come yet, as the tail beyond a p99 has not in the first rows. Their
// size is that of the steepest row, on a step from the fit away from the reference.
// The fit may lie beyond every row, so the step is worth 4 nats of the gap, within limits.
func (a *assessment) unseenSquares() float64 {
	const rows = 8
	if a.whitening == nil {
		return 0
	}
	step := min(max(4/(a.Alpha*(a.centre.loss-a.fitted.loss)), 1.0/16), 1)
	away := floats.ScaleTo(make([]float64, len(a.fitted.theta)), 1+step, a.fitted.theta)
	floats.AddScaled(away, -step, a.centre.theta)
	var steepest float64
	for i, l := range a.basePointAt(away, 0).onSample {
		if slope := math.Abs(l-a.fitted.onSample[i]) / step; num.Finite(slope) {
			steepest = max(steepest, slope)
		}
	}
	return rows * steepest * steepest
}

// gapInflation is the factor by which serial correlation raises the variance of a sum of
// gaps D. It is (1 + φ)/(1 − φ), as for an AR(1) series, with φ from the recent rows.
// A lasting change barely moves φ, and so still counts as evidence.
func (a *assessment) gapInflation() float64 {
	between := secants{points: [][]float64{a.fitted.theta, a.centre.theta, a.fitted.theta}, widths: []float64{1}}
	gaps := between.on(a.loss, a.Recent)
	if a.loss.bundler != nil {
		gaps = gaps.residuals(a.loss.bundler, a.Recent)
	}
	d := gaps[len(gaps)-1]
	if len(d) < 3 {
		return 1
	}
	phi := stat.Correlation(d[1:], d[:len(d)-1], nil)
	if !(phi > 0) {
		return 1
	}
	return (1 + phi) / max(0, 1-phi)
}

package particles

import (
	"math"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/loss"
)

// Ages, in half-lives.
const (
	forgetAfter = 16  // A row this old, at a weight of 1.5e-5, may be dropped.
	forgetEvery = 4   // How often that is done.
	oldestAge   = 900 // Weights stop falling here, short of zero.
)

// decay returns the weight of a row of this age.
func (s *setup) decay(age float64) float64 {
	if !s.forgets() {
		return 1
	}
	return math.Exp2(-min(max(age, 0)/s.cfg.HalfLife, oldestAge))
}

// bundleAge returns the age at which a bundle of observations weighs as much as they
// would have, had they come one by one.
func (s *setup) bundleAge(count float64) float64 {
	if count <= 1 {
		return 0
	}
	rate := math.Ln2 / s.cfg.HalfLife
	return -math.Log(math.Expm1(-rate*count)/(count*math.Expm1(-rate))) / rate
}

// weighted gives logged rows their weights as at clock.
func (w *worker) weighted(rows loss.Rows, clock float64) loss.Rows {
	if !w.forgets() {
		return rows
	}
	weights, rate := w.floats(padded(rows.Len())), math.Ln2/w.cfg.HalfLife
	for i := range rows.Len() {
		weights[i] = min(max((clockOf(rows, i)-clock)*rate, -oldestAge*math.Ln2), 0)
	}
	vec.Exp(weights, weights)
	rows.Weights = weights[:rows.Len()]
	return rows
}

// clockOf returns a logged row's time, or else its number. It needs a half-life.
func clockOf(rows loss.Rows, i int) float64 { return rows.Values[(i+1)*rows.Stride-1] }

// forgettingDue reports whether enough time has passed to drop old rows.
func (p *Posterior) forgettingDue() bool {
	return p.forgets() && p.needsHistory() && math.Abs(p.clock-p.folding.forgotAt) >= forgetEvery*p.cfg.HalfLife
}

// forgetOldRows moves the start of the past up to the first row that still
// counts. The caller must then replace the tally.
func (w *worker) forgetOldRows() {
	if !w.forgettingDue() {
		return
	}
	w.folding.forgotAt = w.clock
	for found := false; !found && w.first < w.rows; {
		end := min(w.rows, (w.first/segmentRows+1)*segmentRows)
		first := end
		w.scan(w.first, end, w.clock, func(number int64, rows loss.Rows) {
			for i := 0; i < rows.Len() && !found; i++ {
				if found = w.clock-clockOf(rows, i) <= forgetAfter*w.cfg.HalfLife; found {
					first = number + int64(i)
				}
			}
		})
		w.first = first
	}
}

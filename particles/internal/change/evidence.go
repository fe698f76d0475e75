package change

import (
	"math"

	"example.com/gibbs/internal/num"
)

const (
	threshold = 18 // Nats of evidence for a change: 6 sds of a normal statistic.
	nearTie   = 3  // Nats within which a later split is preferred, since a few old rows can hold a tail up.
	leastSide = 8  // Rows on each side of a split.

	// A shift of one sd in the features may move a score's mean by the root of this, since the fit at which
	// the rows are read is not exact.
	extrapolation = 0.05

	lopsided = 0.7 // A score with this share of the most skew that its other moments allow is that of a rare event.
)

// A split parts the rows that are compared into the latest and the rest.
type split struct {
	rows     int64   // The latest.
	clock    float64 // Of the first of those.
	evidence float64
}

// A judge weighs the evidence that the latest rows differ from the rest.
type judge struct {
	yardstick
	bursts bursts
	total  []float64 // The summed scores of all rows that are compared,
	rows   float64   // and their number.
}

// evidence returns the most that any score gives, in nats, or 0 if it is well short of the threshold.
//
// Let S be the sum over the shorter side less what the other predicts, V its variance, and b the score's jump.
// The evidence is Bennett's (1962) exponent V/b²·h(bS/V), with h(u) = (1 + u)·log(1 + u) − u. It is S²/2V for a
// normal score, and the Poisson deviance for a rare event. Bursts raise V, and b too, as they bring events in runs.
func (j *judge) evidence(latest []float64, rows float64) (most float64) {
	short, share := rows, rows/j.rows
	if share > 0.5 {
		short = j.rows - rows
	}
	if short < leastSide || !j.worthWeighing(latest, share) {
		return 0
	}
	gain := j.rows / (j.rows - short)
	size := short * gain // S has the variance of so many rows.
	if rows > short {
		gain = -gain
	}
	excuse := -3 * size * float64(len(j.roles)) // Well above the features' chance shift.
	for k := j.tested(); k < j.scores()-tails; k++ {
		excuse += num.Square(gain * (latest[k] - share*j.total[k]))
	}
	if excuse *= extrapolation; excuse < 0 {
		excuse = 0
	}
	for k, variance := range j.variance {
		s := gain * (latest[k] - share*j.total[k])
		if k == inUpper || k == inLower { // A count's variance is its mean, which the longer side knows better than the reference.
			variance = (j.total[k]-s)/j.rows + 2/(j.rows-short)
		}
		if s*s < (threshold-nearTie)*(size*variance+excuse) { // The evidence is at most S²/V.
			continue
		}
		variance = j.bursts.rowVariance(k, variance)
		// A rare score's own bursts may not have come yet, but those of the level show what to expect.
		inflation := max(j.bursts.inflation(k, short, variance), j.bursts.inflation(level, short, j.variance[level]))
		v := size*variance*inflation + excuse
		u := j.jump[k] * (2*inflation - 1) * math.Abs(s) / v
		// Rare events may have become rarer. If far more are missing than the reference had, the other side has gained them.
		if missing := u * inflation / (2*inflation - 1); math.Copysign(1, s)*j.skew[k] < -lopsided && missing < 2 {
			u = -min(missing, 0.999)
		}
		nats := s * s / (2 * v)
		if math.Abs(u) > 0.01 {
			nats *= 2 * ((1+u)*math.Log1p(u) - u) / (u * u)
		}
		most = max(most, nats)
	}
	return most
}

// worthWeighing is a quick first test. It asks for 3 sds of the reference's variance, which is half of what a change needs.
func (j *judge) worthWeighing(latest []float64, share float64) bool {
	limit, total := 9*j.rows*share*(1-share), j.total[:len(j.variance)]
	for k, sum := range latest[:len(total)] {
		if s := sum - share*total[k]; s*s > limit*j.variance[k] {
			return true
		}
	}
	return false
}

// choose returns the latest split that is nearly as good as the best, if that passes the threshold.
func choose(splits []split) (chosen split, ok bool) {
	best := 0.0
	for _, s := range splits {
		best = max(best, s.evidence)
	}
	for _, s := range splits {
		if best > threshold && s.evidence >= best-nearTie && (!ok || s.rows < chosen.rows) {
			chosen, ok = s, true
		}
	}
	return chosen, ok
}

package change

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/work"
)

const (
	threshold = 18 // Nats of evidence for a change: 6 sds of a normal statistic.
	nearTie   = 3  // Nats within which a later split is preferred, since a few old rows can hold a tail up.
	leastSide = 8  // Rows on each side of a split.

	shortSplit, longSplit = 64, 4096 // Rows on the shorter side, between which a split gains by its length.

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
	before   []float64 // The summed scores of the rest.
}

// A judge weighs the evidence that the latest rows differ from the rest.
type judge struct {
	yardstick
	bursts bursts
	blips  *blips
	total  []float64 // The summed scores of all rows that are compared,
	rows   float64   // and their number.
}

// evidence returns that for a split after so many rows with these summed scores, in nats, or 0 if it is well short
// of the threshold. A stream gives fewer chances to a long split than to a short one, in proportion to its length, so
// it gains the log of that (Dümbgen and Spokoiny 2001).
func (j *judge) evidence(before []float64, rows float64) float64 {
	if min(rows, j.rows-rows) < leastSide || !j.worthWeighing(before, rows) {
		return 0
	}
	nats := j.weigh(before, rows)
	if short := min(rows, j.rows-rows); nats > 0 && short > shortSplit {
		nats += math.Log(min(short, longSplit) / shortSplit)
	}
	return nats
}

// weigh returns the most evidence that any score gives.
//
// Let S be the sum over the shorter side less what the other predicts, V its variance, and b the score's jump.
// The evidence is Bennett's (1962) exponent V/b²·h(bS/V), with h(u) = (1 + u)·log(1 + u) − u. It is S²/2V for a
// normal score, and the Poisson deviance for a rare event. Bursts raise V, and b too, as they bring events in runs.
func (j *judge) weigh(before []float64, rows float64) (most float64) {
	short, share := min(rows, j.rows-rows), rows/j.rows
	gain := j.rows / (j.rows - short)
	size := short * gain // S has the variance of so many rows.
	if rows > short {
		gain = -gain
	}
	excuse := -3 * size * float64(len(j.roles)) // Well above the features' chance shift.
	for k := j.tested(); k < j.scores()-tails; k++ {
		excuse += num.Square(gain * (before[k] - share*j.total[k]))
	}
	if excuse *= extrapolation; excuse < 0 {
		excuse = 0
	}
	for k, variance := range j.variance {
		s := gain * (before[k] - share*j.total[k])
		if k == inUpper || k == inLower { // A count's variance is its mean, which the longer side knows better than the reference.
			variance = (j.total[k]-s)/j.rows + 2/(j.rows-short)
		}
		if s*s < 2.0/3*threshold*(size*variance+excuse) { // The evidence is at most S²/V.
			continue
		}
		variance = j.bursts.rowVariance(k, variance)
		// Bursts were measured against the reference, so a side with fewer events than that is none the burstier.
		// A rare score's own bursts may not have come yet, but those of the level show what to expect.
		inflation := max(j.bursts.inflation(k, short, max(variance, j.variance[k])), j.bursts.inflation(level, short, j.variance[level]))
		v := size*variance*inflation + excuse
		u := j.jump[k] * (2*inflation - 1) * math.Abs(s) / v
		// Rare events may have become rarer. If far more are missing than the reference had, the other side has gained them.
		if missing := u * inflation / (2*inflation - 1); math.Copysign(1, s)*j.skew[k] < -lopsided && missing < 2 {
			u = -min(missing, 0.999) * (1 - num.Square(short/j.rows)) // Between equal sides, S has no skew.
		}
		nats := s * s / (2 * v)
		if math.Abs(u) > 0.01 {
			nats *= 2 * ((1+u)*math.Log1p(u) - u) / (u * u)
		}
		most = max(most, nats)
	}
	return most
}

// worthWeighing is a quick first test. It asks for 3.5 sds of the reference's variance, where a change needs over 5,
// and for more than a jump or two.
func (j *judge) worthWeighing(before []float64, rows float64) bool {
	share := rows / j.rows
	limit, n := 12*rows*(1-share), len(j.variance)
	total, jump := j.total[:n], j.jump[:n]
	for k, sum := range before[:n] {
		if s := sum - share*total[k]; s*s > limit*j.variance[k] && math.Abs(s) > 2*jump[k] {
			return true
		}
	}
	return false
}

// running returns the summed scores before each of the latest rows, and after the last.
func (j *judge) running(w *work.Space, latest Reading) []float64 {
	size, n := len(j.total), len(latest.Main)
	sums := w.Zeros((n + 1) * size)
	for i := range n {
		copy(sums[(i+1)*size:][:size], sums[i*size:])
		j.add(sums[(i+1)*size:][:size], &latest, i, i+1)
	}
	earlier := floats.SubTo(w.Take(size), j.total, sums[n*size:])
	for i := range n + 1 {
		floats.Add(sums[i*size:][:size], earlier)
	}
	return sums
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

package change

import (
	"math"

	"example.com/gibbs/internal/num"
)

const (
	burstLevels = 7    // Bursts are allowed for in blocks of up to 1,024 rows. Anything that lasts longer is a change.
	burstMemory = 1024 // Pairs of blocks.
	burstMargin = 2    // A block is judged by those up to four times as long, since neighbours understate its variance.
)

// bursts knows how much sums of each score vary, by the length of the block. It measures the differences
// between neighbouring blocks (Allan 1966), so that neither a change nor a slow drift passes for bursts.
// For each level it holds a count of pairs, then each score's sum of their variances for one row.
// It ends with the sums of the tails' mean squares, which a reference of a thousand rows shows only roughly.
type bursts []float64

func burstsSize(tested int) int { return burstLevels*(1+tested) + tails }

func (b bursts) at(level int) []float64 {
	size := (len(b) - tails) / burstLevels
	return b[level*size:][:size]
}

// young reports whether a level has seen so few pairs that it needs the overlapping ones too.
func (b bursts) young(level int) bool { return b.at(level)[0] < burstMemory/4 }

// learn takes the running sums of the scores before two neighbouring blocks, between them and after them.
func (b bursts) learn(level int, before, between, after []float64) {
	const keep = 1 - 1.0/burstMemory
	sums, perRow := b.at(level), 1/float64(int(2*CellRows)<<level)
	if level == 0 {
		squares, first := b[len(b)-tails:], len(after)-tails
		for k := range squares {
			squares[k] = keep*squares[k] + perRow*(after[first+k]-before[first+k]) + 1e-100
		}
	}
	sums[0], sums = keep*sums[0]+1, sums[1:]
	before, between, after = before[:len(sums)], between[:len(sums)], after[:len(sums)]
	for k, sum := range sums {
		sums[k] = keep*sum + perRow*num.Square(after[k]-2*between[k]+before[k]) + 1e-100 // Never a slow subnormal.
	}
}

// rowVariance returns that of a score on one row: the reference's, or a tail's own if that has been larger.
func (b bursts) rowVariance(k int, reference float64) float64 {
	if k != upper && k != lower {
		return reference
	}
	return max(reference, b[len(b)-tails+k-upper]/max(b[0], 1))
}

// inflation returns the factor by which bursts raise the variance of a score's sum over so many rows. Where few
// blocks have been seen, it leans on the worst case: that a burst which fills the last length fills this one too.
func (b bursts) inflation(k int, rows, variance float64) float64 {
	const chance = 3 // Over the root of the pairs, it is what independent rows may show.
	worst, guess, weight := 1.0, float64(CellRows), 1.0
	for level := 0; level < burstLevels && float64(int(CellRows)<<level) <= max(rows, CellRows)*(1<<burstMargin); level++ {
		sums := b.at(level)
		pairs := sums[0] + weight
		worst = max(worst, (sums[1+k]/variance+weight*guess)/pairs-chance/math.Sqrt(pairs))
		guess, weight = worst*min(worst, 2), 4
	}
	return worst
}

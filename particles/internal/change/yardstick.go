package change

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/work"
)

// A Reading holds what a Source measures of some consecutive rows.
type Reading struct {
	Main   []float64 // One for each row: its residual, or else its loss.
	Sides  []float64 // Column j of row i is at i*Stride + j.
	Stride int
}

func (r Reading) slice(from, to int) Reading {
	return Reading{r.Main[from:to], r.Sides[min(from*r.Stride, len(r.Sides)):], r.Stride}
}

func (r Reading) column(w *work.Space, j int) []float64 {
	x := w.Take(len(r.Main))
	for i := range x {
		x[i] = r.Sides[i*r.Stride+j]
	}
	return x
}

// A Role says what a side column is.
type Role uint8

// The roles. A shift in the features is no change, and excuses some shift in the scores.
const (
	Feature Role = iota // Times the residual, it is the loss's slope along a coefficient.
	Slope               // The loss's slope along a parameter.
	Field               // It may be the target, so it counts as a feature only if the rows are sorted by it.
)

// A row's scores begin with these, which follow from the rank of its main signal. Then come a slope for each
// side column, each column's own value, and the squares of the two tails' scores. The last two kinds are not tested.
const (
	level   = iota // The normal score z of the rank.
	spread         // |z|.
	upper          // The square of how far z lies in its upper tail,
	lower          // and in its lower.
	inUpper        // 1 in the outer half of the upper tail, which shows best when that empties,
	inLower        // and in that of the lower.
	rankScores
)

const (
	tails     = 2
	bins      = 32
	lastCut   = 3.1  // The z of the outermost cut between bins: the last of a thousand rows.
	tailStart = 1.75 // The z at which a tail begins: the outer 4%.
	outerHalf = 2    // The z at which its outer half begins.
	maxSlope  = 3    // A side column is clipped at so many sds in a slope,
	maxValue  = 8    // and at so many in its own value.
)

// A yardstick turns rows into bounded scores. It is fitted to some reference rows, and then stays as it is,
// so that the scores of a steady stream are steady too. It is a view of a Detector's values.
type yardstick struct {
	roles []Role
	cuts  *[bins]float64              // A signal's bin is the number of cuts that it exceeds. The last is not used.
	table *[bins * rankScores]float64 // Each bin's scores.

	mean, inverseSD, isFeature []float64 // Of each side column.
	variance, skew, jump       []float64 // Of each tested score. A jump is the size of its rare large values.
}

func yardstickSize(columns int) int { return bins*(1+rankScores) + 3*columns + 3*(rankScores+columns) }

func yardstickIn(values []float64, roles []Role) yardstick {
	next := func(n int) []float64 {
		head := values[:n]
		values = values[n:]
		return head
	}
	k, tested := len(roles), rankScores+len(roles)
	return yardstick{
		roles, (*[bins]float64)(next(bins)), (*[bins * rankScores]float64)(next(bins * rankScores)),
		next(k), next(k), next(k), next(tested), next(tested), next(tested),
	}
}

func (y *yardstick) tested() int { return rankScores + len(y.roles) }
func (y *yardstick) scores() int { return scoreCount(len(y.roles)) }

func scoreCount(columns int) int { return rankScores + 2*columns + tails }

func above(x, cut float64) (one int) {
	if x > cut {
		one = 1
	}
	return one
}

// bin is a binary search with no branch to mispredict.
func (y *yardstick) bin(x float64) int {
	b := 16 * above(x, y.cuts[15])
	b += 8 * above(x, y.cuts[b+7])
	b += 4 * above(x, y.cuts[b+3])
	b += 2 * above(x, y.cuts[b+1])
	return b + above(x, y.cuts[b])
}

func clip(x, limit float64) float64 {
	if x > limit {
		return limit
	} else if x >= -limit {
		return x
	}
	return -limit // And NaN.
}

// sum sets dst to the summed scores of up to a cell of rows.
func (y *yardstick) sum(dst []float64, r Reading) {
	var z [CellRows]float64
	var levels, spreads, uppers, lowers, inUppers, inLowers, upperSquares, lowerSquares float64
	for i, x := range r.Main {
		scores := (*[rankScores]float64)(y.table[rankScores*y.bin(x):])
		z[i] = scores[level]
		levels, spreads, uppers, lowers = levels+scores[level], spreads+scores[spread], uppers+scores[upper], lowers+scores[lower]
		inUppers, inLowers = inUppers+scores[inUpper], inLowers+scores[inLower]
		upperSquares, lowerSquares = upperSquares+scores[upper]*scores[upper], lowerSquares+scores[lower]*scores[lower]
	}
	dst[inUpper], dst[inLower], dst[y.scores()-2], dst[y.scores()-1] = inUppers, inLowers, upperSquares, lowerSquares
	dst[level], dst[spread], dst[upper], dst[lower] = levels, spreads, uppers, lowers
	for j, role := range y.roles {
		factors := z[:len(r.Main)]
		if role != Feature {
			factors = ones[:len(r.Main)]
		}
		slopes, values := sumColumn(r.Sides[j:], r.Stride, factors, y.mean[j], y.inverseSD[j])
		if role == Field {
			slopes = 0
		}
		dst[rankScores+j], dst[y.tested()+j] = slopes, values*y.isFeature[j]
	}
}

var ones = slices.Repeat([]float64{1}, CellRows)

// sumColumn standardises a side column, and returns its clipped sums with the factors and without.
func sumColumn(column []float64, stride int, factors []float64, mean, inverseSD float64) (slopes, values float64) {
	at := 0
	for _, factor := range factors {
		if x := (column[at] - mean) * inverseSD; x*x <= maxSlope*maxSlope {
			slopes, values = slopes+factor*x, values+x
		} else {
			slopes, values = slopes+factor*clip(x, maxSlope), values+clip(x, maxValue)
		}
		at += stride
	}
	return slopes, values
}

// each returns every row's scores, row after row.
func (y *yardstick) each(w *work.Space, r Reading) []float64 {
	scores := w.Take(len(r.Main) * y.scores())
	for i := range r.Main {
		y.sum(scores[i*y.scores():], r.slice(i, i+1))
	}
	return scores
}

// fit makes these rows the reference, and returns their scores.
func (y *yardstick) fit(w *work.Space, r Reading) []float64 {
	y.fitRanks(w, r.Main)
	for j, role := range y.roles {
		x := r.column(w, j)
		mean, sd := stat.MeanStdDev(x, nil)
		y.mean[j], y.inverseSD[j], y.isFeature[j] = mean, 1/max(sd, 1e-9*math.Abs(mean), 1e-100), 0
		if role == Feature || role == Field && sorted(x) {
			y.isFeature[j] = 1
		}
	}
	scores := y.each(w, r)
	for k := range y.tested() {
		y.fitMoments(k, scores, len(r.Main))
	}
	return scores
}

func sorted(x []float64) bool {
	if slices.IsSorted(x) {
		return x[0] < x[len(x)-1]
	}
	slices.Reverse(x)
	return slices.IsSorted(x)
}

// fitRanks cuts at evenly spaced normal scores. Each bin gets the normal score of its middle rank, which allows for ties.
func (y *yardstick) fitRanks(w *work.Space, signals []float64) {
	ordered, n := w.Clone(signals), float64(len(signals))
	slices.Sort(ordered)
	for b := range bins - 1 {
		z := lastCut * (float64(b)/(bins/2-1) - 1)
		if y.cuts[b] = ordered[int(n*distuv.UnitNormal.CDF(z))]; z < 0 { // A tie goes to the inner bin.
			y.cuts[b] = math.Nextafter(y.cuts[b], math.Inf(-1))
		}
	}
	var counts [bins]float64
	for _, x := range signals {
		counts[y.bin(x)]++
	}
	below := 0.0
	for b, count := range counts {
		z := distuv.UnitNormal.Quantile((below + count/2 + 0.5) / (n + 1))
		copy(y.table[b*rankScores:], []float64{
			z, math.Abs(z), num.Square(max(0, z-tailStart)), num.Square(max(0, -z-tailStart)),
			float64(above(z, outerHalf)), float64(above(-z, outerHalf)),
		})
		below += count
	}
}

// fitMoments describes one score. It adds one extreme row to the reference, for those too rare to have come yet.
func (y *yardstick) fitMoments(k int, scores []float64, n int) {
	extreme, sign := float64(maxSlope), 0.0 // The sign is 0 if it may lie on either side.
	switch {
	case k == upper || k == lower:
		extreme, sign = num.Square(lastCut-tailStart), 1
	case k == inUpper || k == inLower:
		extreme, sign = 1, 1
	case k >= rankScores && y.roles[k-rankScores] == Feature:
		extreme *= 2
	}
	mean := 0.0
	for i := range n {
		mean += scores[i*y.scores()+k] / float64(n)
	}
	m2, m3, m4 := extreme*extreme, sign*extreme*extreme*extreme, num.Square(extreme*extreme)
	for i := range n {
		x := scores[i*y.scores()+k] - mean
		m2, m3, m4 = m2+x*x, m3+x*x*x, m4+x*x*x*x
	}
	y.variance[k], y.skew[k] = m2/float64(n), m3/math.Sqrt(m2*m4)
	y.jump[k] = max(math.Abs(m3)/m2, math.Sqrt(max(0, m4/m2-3*y.variance[k])))
}

package change

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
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

func (r *Reading) column(w *work.Space, j int) []float64 {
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
	cuts  *[bins]float64 // A signal's bin is the number of cuts that it exceeds. The last is not used.
	z     *[bins]float64 // Each bin's normal score.

	mean, inverseSD, isFeature []float64 // Of each side column.
	variance, skew, jump       []float64 // Of each tested score. A jump is the size of its rare large values.
}

func yardstickSize(columns int) int { return 2*bins + 3*columns + 3*(rankScores+columns) }

func yardstickIn(c *cursor, roles []Role) yardstick {
	k, tested := len(roles), rankScores+len(roles)
	return yardstick{
		roles, (*[bins]float64)(c.next(bins)), (*[bins]float64)(c.next(bins)),
		c.next(k), c.next(k), c.next(k), c.next(tested), c.next(tested), c.next(tested),
	}
}

func (y *yardstick) tested() int { return rankScores + len(y.roles) }
func (y *yardstick) scores() int { return scoreCount(len(y.roles)) }

func scoreCount(columns int) int { return rankScores + 2*columns + tails }

// rank sets z to the normal scores of some signals, by a search with no branch to mispredict.
func (y *yardstick) rank(z, signals []float64) {
	cuts, table := y.cuts, y.z
	z = z[:len(signals)]
	for i, x := range signals {
		b := 8 * (num.Above(x, cuts[7]) + num.Above(x, cuts[15]) + num.Above(x, cuts[23]))
		b += 2 * (num.Above(x, cuts[b+1]) + num.Above(x, cuts[b+3]) + num.Above(x, cuts[b+5]))
		z[i] = table[b+num.Above(x, cuts[b])]
	}
}

func clip(x, limit float64) float64 {
	if x > limit {
		return limit
	} else if x >= -limit {
		return x
	}
	return -limit // And NaN.
}

// add adds to sums the scores of the rows [from, to), which are at most a cell. It returns how many lie in a tail.
func (y *yardstick) add(sums []float64, r *Reading, from, to int) (outlying int) {
	var cell [CellRows]float64
	z := cell[:to-from]
	y.rank(z, r.Main[from:to])
	outlying = addRankScores(sums, z)
	for j, role := range y.roles {
		factors := z
		if role != Feature {
			factors = ones[:len(z)]
		}
		slopes, values := sumColumn(r.Sides[from*r.Stride+j:], r.Stride, factors, y.mean[j], y.inverseSD[j])
		if role != Field {
			sums[rankScores+j] += slopes
		}
		sums[y.tested()+j] += values * y.isFeature[j]
	}
	return outlying
}

// addRankScores adds those that follow from up to a cell of normal scores. Few lie in a tail, so those are set aside first.
func addRankScores(sums, z []float64) (outlying int) {
	var outer [CellRows]float64
	levels, spreads, n := 0.0, 0.0, uint(0)
	for _, z := range z {
		size := math.Abs(z)
		levels, spreads, outer[n%CellRows] = levels+z, spreads+size, z
		n += uint(num.Above(size, tailStart))
	}
	sums[level], sums[spread] = sums[level]+levels, sums[spread]+spreads
	for _, z := range outer[:n] {
		side, size := num.Above(0, z), math.Abs(z)
		depth := num.Square(size - tailStart)
		sums[upper+side] += depth
		sums[inUpper+side] += float64(num.Above(size, outerHalf))
		sums[len(sums)-tails+side] += depth * depth
	}
	return int(n)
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

// fit makes these rows the reference.
func (y *yardstick) fit(w *work.Space, r *Reading) {
	defer w.Release(w.Mark())
	counts := y.fitRanks(w, r.Main)
	var scores [rankScores][bins]float64
	for b := range bins {
		var one [rankScores + tails]float64
		addRankScores(one[:], y.z[b:b+1])
		for k := range scores {
			scores[k][b] = one[k]
		}
	}
	for k := range scores {
		y.fitMoments(k, scores[k][:], counts[:])
	}
	if len(y.roles) == 0 {
		return
	}
	z := w.Take(len(r.Main))
	y.rank(z, r.Main)
	for j, role := range y.roles {
		x := r.column(w, j)
		mean, sd := stat.MeanStdDev(x, nil)
		y.mean[j], y.inverseSD[j], y.isFeature[j] = mean, 1/max(sd, 1e-9*math.Abs(mean), 1e-100), 0
		if role == Feature || role == Field && sorted(x) {
			y.isFeature[j] = 1
		}
		for i := range x {
			x[i] = clip((x[i]-mean)*y.inverseSD[j], maxSlope)
		}
		switch role {
		case Feature:
			floats.Mul(x, z)
		case Field:
			clear(x)
		}
		y.fitMoments(rankScores+j, x, nil)
	}
}

func sorted(x []float64) bool {
	if slices.IsSorted(x) {
		return x[0] < x[len(x)-1]
	}
	slices.Reverse(x)
	return slices.IsSorted(x)
}

// cutShares holds the share of the reference that lies below each cut. Their normal scores are evenly spaced.
var cutShares = func() (shares [bins - 1]float64) {
	for b := range shares {
		shares[b] = distuv.UnitNormal.CDF(lastCut * (float64(b)/(bins/2-1) - 1))
	}
	return shares
}()

// fitRanks gives each bin the normal score of its middle rank, which allows for ties. It returns the signals in each.
func (y *yardstick) fitRanks(w *work.Space, signals []float64) (counts [bins]float64) {
	ordered, n := w.Clone(signals), float64(len(signals))
	for i, x := range ordered {
		if math.IsNaN(x) {
			ordered[i] = math.Inf(-1)
		}
	}
	num.Sort(ordered)
	for b, share := range cutShares {
		if y.cuts[b] = ordered[int(n*share)]; b < bins/2-1 { // A tie goes to the inner bin.
			y.cuts[b] = min(math.Nextafter(y.cuts[b], math.Inf(-1)), y.cuts[b]-1e-100) // Never a slow subnormal.
		}
	}
	below := 0
	for b := range bins {
		first := below
		for below < len(ordered) && (b == bins-1 || num.Above(ordered[below], y.cuts[b]) == 0) {
			below++
		}
		counts[b] = float64(below - first)
		y.z[b] = distuv.UnitNormal.Quantile((float64(first+below)/2 + 0.5) / (n + 1))
	}
	return counts
}

// fitMoments describes one score, from its values and how often each came, or nil for once. It adds one extreme row
// to the reference, for those too rare to have come yet.
func (y *yardstick) fitMoments(k int, values, counts []float64) {
	extreme, sign := float64(maxSlope), 0.0 // The sign is 0 if it may lie on either side.
	switch {
	case k == upper || k == lower:
		extreme, sign = num.Square(lastCut-tailStart), 1
	case k == inUpper || k == inLower:
		extreme, sign = 1, 1
	case k >= rankScores && y.roles[k-rankScores] == Feature:
		extreme *= 2
	}
	mean, n := stat.Mean(values, counts), 0.0
	m2, m3, m4 := extreme*extreme, sign*extreme*extreme*extreme, num.Square(extreme*extreme)
	for i, x := range values {
		count := 1.0
		if x -= mean; counts != nil {
			count = counts[i]
		}
		n, m2, m3, m4 = n+count, m2+count*x*x, m3+count*x*x*x, m4+count*x*x*x*x
	}
	y.variance[k], y.skew[k] = m2/n, m3/math.Sqrt(m2*m4)
	y.jump[k] = max(math.Abs(m3)/m2, math.Sqrt(max(0, m4/m2-3*y.variance[k])))
}

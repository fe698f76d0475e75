package concentration

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/loss"
)

// Block lengths, in rows of Snapshot.Recent and of Snapshot.Sample. The first
// shows short memory. The second spans the stream, and shows drift.
var (
	recentBlocks = []int{1, 4, 16}
	sampleBlocks = []int{16, 128}
)

// testableRows is how many rows, or clusters, the test of dependence needs before its silence counts
// as evidence. From there it finds a lag-one correlation of 1/2 in over 99% of streams,
// and weaker correlation is within the bounds' slack.
const testableRows = 256

// rounding is the relative difference below which two slopes count as tied.
const rounding = 1e-6

// A stretch is some of the rows in arrival order, with what the secants show on them.
type stretch struct {
	rows     loss.Rows
	clusters [][]int   // The rows of each, if the model has clusters.
	sizes    []float64 // The observations in each row.
	slopes   series    // Along each secant. For bundles, less what their size alone would give.
	scores   series    // What is tested: the loss and its slopes, centred, robust to outliers, and without
	// the rows' own weights, which may follow any pattern.
}

// stretches returns the recent rows, and the sample that spans the stream.
func (a *assessment) stretches(p secants, onSample series) (recent, sample stretch) {
	of := func(rows loss.Rows, s series) stretch {
		out := stretch{rows: rows, clusters: a.clustersOf(rows)}
		if bundler, plain := a.loss.bundler, a.loss.unweighted(s, rows); bundler != nil {
			out.sizes, out.scores = counts(bundler, rows), plain.residuals(bundler, rows)
			out.slopes = s.residuals(bundler, rows)
		} else {
			out.sizes, out.scores = slices.Repeat([]float64{1}, rows.Len()), plain.squashed()
			out.slopes = s[1:]
		}
		return out
	}
	if a.loss.bundler != nil {
		onSample = p.on(a.loss, a.Sample)
	}
	return of(a.Recent, p.on(a.loss, a.Recent)), of(a.Sample, onSample)
}

// observations returns the stretch's effective number of observations, (Σwc)²/Σw²c
// for rows of weight w and size c.
func (s stretch) observations() float64 {
	var sum, squares float64
	for i, size := range s.sizes {
		w := s.rows.Weight(i)
		sum, squares = sum+w*size, squares+w*w*size
	}
	return sum * sum / squares
}

// dependent reports whether sums over blocks of rows vary more than those of
// independent rows would. singles are the scores of the sample's single observations.
//
// A stream is looked at again and again, so look j, counted in renewals of the
// rows in view, gets the share 1/(j(j+1)) of the false-alarm probability. A score
// passes z with probability at most exp(−z²/2), which gives the limit.
func (a *assessment) dependent(recent, sample stretch, singles series) bool {
	tests := float64(len(singles) * (len(recentBlocks) + len(sampleBlocks)))
	limit := func(renewals float64) float64 {
		j := 1 + renewals
		return math.Sqrt(2 * (a.cfg.nats() + math.Log(tests*j*(j+1))))
	}
	n := float64(a.N)
	recentLimit := limit(n / float64(max(1, a.Recent.Len())))
	sampleLimit := limit(math.Log(max(1, a.Weight/a.sampleSize)) + max(0, n/a.Weight-1))
	if a.loss.bundler != nil && !a.Config.Clustered {
		if overdispersion(sample.scores[0], a.loss.unweighted(singles, a.sample)[1], a.shares, sample.sizes) > sampleLimit {
			return true
		}
	}
	return recent.unitScores().exceeds(recentBlocks, recentLimit) || sample.unitScores().exceeds(sampleBlocks, sampleLimit)
}

func (s series) exceeds(blocks []int, limit float64) bool {
	for _, x := range s {
		for _, b := range blocks {
			if blockExcess(x, b) > limit {
				return true
			}
		}
	}
	return false
}

// blockExcess is a z score for the variance of block sums of a centred series
// being above that of its single rows. The difference is the sum of each row
// times the b before it. For independent rows that is a martingale. Dividing by
// the larger of its observed and expected spreads keeps the upper tail at most
// normal, rare events included.
func blockExcess(x []float64, b int) float64 {
	var before, sum, observed, exposure float64
	for i, v := range x {
		term := v * before
		sum, observed, exposure = sum+term, observed+term*term, exposure+before*before
		if before += v; i >= b {
			before -= x[i-b]
		}
	}
	return sum / math.Sqrt(max(observed, exposure*floats.Dot(x, x)/float64(len(x))))
}

// squashed centres each series after squeezing it into (−1, 1) about its
// median, so that a few outliers cannot hide the rest.
func (s series) squashed() series {
	out := make(series, len(s))
	for j, x := range s {
		if len(x) == 0 {
			continue
		}
		few := make([]float64, 0, 64)
		for i := 0; i < len(x); i += 1 + len(x)/64 {
			few = append(few, x[i])
		}
		num.Sort(few)
		median := few[len(few)/2]
		scale := few[len(few)*3/4] - few[len(few)/4] + rounding*math.Abs(median) + math.SmallestNonzeroFloat64
		out[j] = make([]float64, len(x))
		for i, v := range x {
			out[j][i] = (v - median) / (math.Abs(v-median) + scale)
		}
		floats.AddConst(-floats.Sum(out[j])/float64(len(x)), out[j])
	}
	return out
}

func counts(b loss.Bundler, rows loss.Rows) []float64 {
	out := make([]float64, rows.Len())
	for i := range out {
		out[i] = b.Count(rows.Row(i))
	}
	return out
}

// residuals takes from each bundle's slopes what its size alone would give. The
// sizes may follow any pattern, as traffic does, while the observations are independent.
func (s series) residuals(b loss.Bundler, rows loss.Rows) series {
	sizes := counts(b, rows)
	out := make(series, len(s)-1)
	for j := range out {
		x := slices.Clone(s[1+j])
		out[j] = x
		mean := floats.Sum(x) / floats.Sum(sizes)
		for i, size := range sizes {
			if x[i] -= mean * size; math.Abs(x[i]) < rounding*math.Abs(mean*size) {
				x[i] = 0
			}
		}
	}
	return out
}

// overdispersion is a z score for bundles varying more than their single observations
// would give: the standardised sum of Pearson's terms, x²/size − variance.
func overdispersion(bundles, singles, shares, sizes []float64) float64 {
	variance := series{nil, singles}.covariance(shares).At(0, 0)
	var sum, squares float64
	for i, x := range bundles {
		if sizes[i] > 1 {
			term := x*x/sizes[i] - variance
			sum, squares = sum+term, squares+term*term
		}
	}
	return sum / math.Sqrt(squares)
}

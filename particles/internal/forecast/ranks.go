package forecast

import (
	"math"
	"slices"
)

// Ranks places a value among some others. It keeps only a few of them: every one near the ends, and fewer inside.
// The zero Ranks knows nothing.
type Ranks struct {
	n            int
	lower, upper tail // The lower one is of the values negated.
}

// A tail says how many values are at least as large as a given one.
type tail struct {
	values []float64 // Ascending.
	ranks  []float64 // From the top, where 1 is the largest value.

	scale, shape float64 // Of the generalised Pareto law beyond the largest.
}

// NewRanks summarises sorted values. It overwrites them.
func NewRanks(sorted []float64) Ranks {
	if len(sorted) < LeastRows {
		return Ranks{}
	}
	r := Ranks{n: len(sorted), upper: newTail(sorted)}
	slices.Reverse(sorted)
	for i := range sorted {
		sorted[i] = -sorted[i]
	}
	r.lower = newTail(sorted)
	return r
}

func newTail(sorted []float64) (t tail) {
	n := len(sorted)
	for rank := n; rank > 0; rank -= (rank + 3) / 4 {
		t.values, t.ranks = append(t.values, sorted[n-rank]), append(t.ranks, float64(rank))
	}
	// The law is fitted to the largest values by probability-weighted moments (Hosking and Wallis 1987). Too light
	// a tail costs far more false surprises than too heavy a one saves, so the shape is at least an exponential's,
	// and is raised by half of its standard error.
	const mostFitted, heaviest = 64, 0.9
	k := min(mostFitted, n/2)
	base, mean, weighted := sorted[n-k-1], 0.0, 0.0
	for i, x := range sorted[n-k:] {
		mean += (x - base) / float64(k)
		weighted += (x - base) / float64(k) * (1 - (float64(i)+0.65)/float64(k))
	}
	if mean > 0 {
		fitted := min(max(2-mean/(mean-2*weighted), 0), heaviest)
		t.shape = fitted + 0.5/math.Sqrt(float64(k))
		t.scale = mean*(1-fitted) + t.shape*(sorted[n-1]-base)
	}
	// Ties at the top leave no tail to fit. The step down to the next value then gives the scale.
	if below, _ := slices.BinarySearch(sorted, sorted[n-1]); below > 0 && below < n-1 {
		t.scale = max(t.scale, (sorted[n-1]-sorted[below-1])/math.Log(float64(n)))
	}
	return t
}

// rank returns how many of the values and x itself are at least x. It is under 1 beyond the largest.
func (t *tail) rank(x float64) float64 {
	i, _ := slices.BinarySearch(t.values, x)
	switch {
	case i == 0:
		return t.ranks[0] + 1
	case i < len(t.values):
		share := (x - t.values[i-1]) / (t.values[i] - t.values[i-1])
		return t.ranks[i-1] + share*(t.ranks[i]+1-t.ranks[i-1])
	case t.scale == 0:
		return 1
	}
	excess := (x - t.values[i-1]) / t.scale
	if t.shape < 1e-6 {
		return math.Exp(-excess)
	}
	return math.Pow(1+t.shape*excess, -1/t.shape)
}

// Surprise returns the two-sided p-value of x, or NaN if there are too few values.
func (r *Ranks) Surprise(x float64) float64 {
	if r.n == 0 || math.IsNaN(x) {
		return math.NaN()
	}
	return min(1, 2*min(r.upper.rank(x), r.lower.rank(-x))/float64(r.n+1))
}

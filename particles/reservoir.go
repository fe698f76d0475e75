package particles

import (
	"math"
	"slices"

	"example.com/gibbs/particles/loss"
)

const reservoirRows = 2048

// A reservoir is a priority sample of the rows (Duffield, Lund and Thorup): a row
// of weight w gets the priority w/u, with u uniform, and stays while that is above
// a threshold. Here u is a hash of the row's number, and priorities are logs.
type reservoir struct {
	seed      uint64
	rate      float64   // ln 2 over the half-life, or 0
	rows      loss.Rows // in arrival order
	numbers   []int64
	threshold float64
}

func newReservoir(s *setup) reservoir {
	r := reservoir{seed: s.fixedRand(2).Uint64(), rows: loss.Rows{Stride: s.stride}, threshold: math.Inf(-1)}
	if s.forgets() {
		r.rate = math.Ln2 / s.cfg.HalfLife
	}
	return r
}

func (r *reservoir) priority(rows loss.Rows, i int, number int64) float64 {
	u := uniform(mix(r.seed + uint64(number)))
	if r.rate == 0 {
		return -u // With equal weights only the order matters, so skip the log.
	}
	return r.rate*clockOf(rows, i) - math.Log(u)
}

// offer considers consecutive rows, the first of which has this number.
func (r *reservoir) offer(rows loss.Rows, first int64) {
	for i := range rows.Len() {
		number := first + int64(i)
		if r.priority(rows, i, number) <= r.threshold {
			continue
		}
		r.rows.Values, r.numbers = append(r.rows.Values, rows.Row(i)...), append(r.numbers, number)
		if len(r.numbers) == reservoirRows {
			r.prune()
		}
	}
}

// prune raises the threshold past about an eighth of the rows.
func (r *reservoir) prune() {
	var priorities [reservoirRows]float64
	for i, number := range r.numbers {
		priorities[i] = r.priority(r.rows, i, number)
	}
	var some [reservoirRows / 16]float64
	for i := range some {
		some[i] = priorities[16*i]
	}
	slices.Sort(some[:])
	r.threshold = some[len(some)/8]
	kept := 0
	for i, number := range r.numbers {
		if priorities[i] > r.threshold {
			copy(r.rows.Row(kept), r.rows.Row(i))
			r.numbers[kept] = number
			kept++
		}
	}
	r.rows, r.numbers = r.rows.Slice(0, kept), r.numbers[:kept]
}

// before returns a copy of the sampled rows numbered below end. Under forgetting
// each weighs max(w, threshold), which makes weighted sums unbiased; it leaves out
// those too light to matter.
func (r *reservoir) before(end int64, clock float64) loss.Rows {
	n, _ := slices.BinarySearch(r.numbers, end)
	if r.rate == 0 {
		return loss.Rows{Values: slices.Clone(r.rows.Slice(0, n).Values), Stride: r.rows.Stride}
	}
	sample := loss.Rows{Stride: r.rows.Stride}
	for i := range n {
		if logWeight := max(r.rate*clockOf(r.rows, i), r.threshold) - r.rate*clock; logWeight > -forgetAfter*math.Ln2 {
			appendRow(&sample, r.rows.Row(i), math.Exp(logWeight))
		}
	}
	return sample
}

package past

import (
	"math"
	"math/rand/v2"
	"slices"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// ReservoirRows is the number of rows at which a Reservoir is pruned.
const ReservoirRows = 2048

// A Reservoir is a priority sample of the rows (Duffield, Lund and Thorup 2007): a row of weight w gets
// the priority w/u, with u uniform, and stays while that is above a threshold. Here u is a hash of the
// row's number, and priorities are logs.
type Reservoir struct {
	schema *Schema
	seed   uint64
	rate   float64 // The schema's.

	Rows      loss.Rows // In order of arrival.
	Numbers   []int64
	Threshold float64
}

// NewReservoir returns an empty sample.
func NewReservoir(s *Schema, seed uint64) Reservoir {
	return Reservoir{schema: s, seed: seed, rate: s.rate(), Rows: loss.Rows{Stride: s.Stride}, Threshold: math.Inf(-1)}
}

func (r *Reservoir) uniform(number int64) float64 {
	return num.Uniform(num.Mix(r.seed + uint64(number)))
}

func (r *Reservoir) priority(rows loss.Rows, i int, number int64) float64 {
	u := r.uniform(number)
	if r.rate == 0 {
		return -u // With equal weights only the order matters, so skip the log.
	}
	return r.rate*r.schema.ClockOf(rows, i) - math.Log(u)
}

// Offer considers consecutive logged rows, the first of which has this number.
func (r *Reservoir) Offer(rows loss.Rows, first int64) {
	room := min(rows.Len(), ReservoirRows-len(r.Numbers))
	r.Rows.Values, r.Numbers = slices.Grow(r.Rows.Values, room*rows.Stride), slices.Grow(r.Numbers, room)
	for i := range rows.Len() {
		if number := first + int64(i); r.priority(rows, i, number) > r.Threshold {
			r.keep(rows.Row(i), number)
		}
	}
}

func (r *Reservoir) keep(row []float64, number int64) {
	r.Rows.Values, r.Numbers = append(r.Rows.Values, row...), append(r.Numbers, number)
	if len(r.Numbers) == ReservoirRows {
		r.prune()
	}
}

// Follow offers the rows that a log has gained since a copy was made of it. A row that was then in doubt may
// have a new clock, and is offered again.
func (r *Reservoir) Follow(l, before *Log) {
	from := before.Len()
	if before.Doubted {
		if from--; len(r.Numbers) > 0 && r.Numbers[len(r.Numbers)-1] == from {
			r.Numbers = r.Numbers[:len(r.Numbers)-1]
			r.Rows = r.Rows.Slice(0, len(r.Numbers))
		}
	}
	r.Offer(l.Since(from), from)
}

// prune raises the threshold past about an eighth of the rows.
func (r *Reservoir) prune() {
	var priorities [ReservoirRows]float64
	for i, number := range r.Numbers {
		priorities[i] = -r.uniform(number)
	}
	if r.rate > 0 { // As in priority, with the logs taken together.
		vec.Affine(priorities[:], priorities[:], -1, 0)
		vec.Log(priorities[:], priorities[:])
		for i, logU := range priorities {
			priorities[i] = r.rate*r.schema.ClockOf(r.Rows, i) - logU
		}
	}
	var some [ReservoirRows / 16]float64
	for i := range some {
		some[i] = priorities[16*i]
	}
	slices.Sort(some[:])
	r.Threshold = some[len(some)/8]
	kept := 0
	for i, number := range r.Numbers {
		if priorities[i] > r.Threshold {
			copy(r.Rows.Row(kept), r.Rows.Row(i))
			r.Numbers[kept] = number
			kept++
		}
	}
	r.Rows, r.Numbers = r.Rows.Slice(0, kept), r.Numbers[:kept]
}

// Before returns a copy of the sampled rows numbered below end. Under forgetting each weighs
// max(w, threshold), which makes weighted sums unbiased. It leaves out those too light to matter,
// and the rows' own weights.
func (r *Reservoir) Before(end int64, clock float64) loss.Rows {
	n, _ := slices.BinarySearch(r.Numbers, end)
	if r.rate == 0 {
		return loss.Rows{Values: slices.Clone(r.Rows.Slice(0, n).Values), Stride: r.Rows.Stride}
	}
	sample := loss.Rows{Stride: r.Rows.Stride}
	for i := range n {
		if logWeight := max(r.rate*r.schema.ClockOf(r.Rows, i), r.Threshold) - r.rate*clock; logWeight > -ForgetAfter*math.Ln2 {
			AppendRow(&sample, r.Rows.Row(i), math.Exp(logWeight))
		}
	}
	return sample
}

// Stratified returns one random row of each run of so many, weighted as the whole run.
func Stratified(w *work.Space, rng *rand.Rand, rows loss.Rows, every int) loss.Rows {
	strata := (rows.Len() + every - 1) / every
	sample := loss.Rows{Values: w.Take(strata * rows.Stride)[:0], Stride: rows.Stride, Weights: w.Take(strata)[:0]}
	for from := 0; from < rows.Len(); from += every {
		if i := from + rng.IntN(every); i < rows.Len() {
			AppendRow(&sample, rows.Row(i), float64(every)*rows.Weight(i))
		}
	}
	return sample
}

// Sketch returns a few thousand weighted rows whose summed loss is near that of the whole past, which
// weighs mass. The kept rows, times their scale, and the latest count as they are, since they hold any
// row that outweighs the rest. The sample of earlier rows is scaled up to stand for all the others.
func Sketch(s *Schema, mass float64, sample, kept loss.Rows, scale float64, latest loss.Rows) loss.Rows {
	sketch, rest := NewDistinct(s), mass
	add := func(rows loss.Rows, scale float64) {
		sketch.AddAll(rows, scale)
		for i := range rows.Len() {
			rest -= scale * rows.Weight(i)
		}
	}
	if kept.Len() <= 2*ReservoirRows {
		add(kept, scale)
	}
	others := loss.Rows{Stride: s.Stride}
	for i := range sample.Len() {
		if !sketch.Has(sample.Row(i)) {
			AppendRow(&others, sample.Row(i), sample.Weight(i))
		}
	}
	add(latest, 1)
	sizes := s.Sizes(others)
	add(others, max(rest, sizes.Mass/sizes.Span)/sizes.Mass)
	return sketch.Rows
}

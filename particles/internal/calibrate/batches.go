package calibrate

import (
	"math"
	"math/bits"
	"slices"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

const (
	usualBatches = 256 // A long past has from this many batches to twice as many.
	perParameter = 8   // With fewer batches than this for each parameter, a covariance is mostly noise.
)

// Batches holds one record for each batch: a header, then a summary of its rows, weighted as at the header's
// clock. A batch is a run of consecutive rows or, with clusters, the clusters that share a hash.
type Batches struct {
	objective *past.Objective
	size      int // Of a record.

	Values []float64
	Length int64 // Of a run: that to which neighbours were last merged.
}

// A record's header.
const (
	recordRows = iota
	recordExposure
	recordClock
	recordHeader
)

// A summary is what a record holds of its rows.
type summary interface {
	add(w *work.Space, dst []float64, rows loss.Rows)
	Merge(dst, other []float64)
	Discount(dst []float64, factor float64)
}

// statistic is the summary of a sufficient loss.
type statistic struct{ loss.Sufficient }

func (s statistic) add(_ *work.Space, dst []float64, rows loss.Rows) { s.Accumulate(dst, rows) }

func newBatches(o *past.Objective) Batches {
	if o.Sufficient != nil {
		return Batches{objective: o, size: recordHeader + o.Sufficient.StatisticSize()}
	}
	return Batches{objective: o, size: recordHeader + 1 + o.Facts.Parameters}
}

func (b *Batches) len() int           { return len(b.Values) / b.size }
func (b *Batches) at(k int) []float64 { return b.Values[k*b.size:][:b.size] }
func (b *Batches) clustered() bool    { return b.objective.Cluster != past.None }

// open returns the records that new rows may change. The others are only ever replaced.
func (b *Batches) open() []float64 {
	if b.clustered() || b.len() == 0 {
		return b.Values
	}
	return b.at(b.len() - 1)
}

// enough returns the fewest batches to have, where there are that many rows. Statistics are too large to keep more of.
func (b *Batches) enough() int {
	n := perParameter * b.objective.Facts.Parameters
	if b.objective.Sufficient != nil {
		return min(n, usualBatches)
	}
	return n
}

// runLength returns the power of two that is long enough to span serial correlation, and leaves enough runs.
func (b *Batches) runLength(span float64) int64 {
	length := min(max(math.Sqrt(span)/2, span/usualBatches), span/float64(b.enough()))
	return 1 << (bits.Len64(uint64(max(1, length))) - 1)
}

// buckets returns the number of batches among which clusters are dealt.
func (b *Batches) buckets() int { return max(usualBatches, b.enough()) }

func (b *Batches) consistent(rows int64) bool {
	for k := range b.len() {
		if n := b.at(k)[recordRows]; !(0 <= n && n <= float64(rows)) {
			return false
		}
	}
	return len(b.Values)%b.size == 0 && (!b.clustered() || b.len() == 0 || b.len() == b.buckets())
}

// add files logged rows, which are the newest. The past, with them, has this span.
func (b *Batches) add(w *work.Space, by summary, rows loss.Rows, span float64) {
	if rows.Len() == 0 {
		return
	}
	if b.clustered() {
		b.addClusters(w, by, rows)
		return
	}
	length := b.runLength(span)
	if length > b.Length && b.len() > 1 {
		b.merge(by, length)
	}
	b.Length, b.Values = length, slices.Grow(b.Values, rows.Len()/int(length)*b.size)
	for rows.Len() > 0 {
		if b.len() == 0 || int64(b.open()[recordRows]) >= length {
			b.begin(rows)
		}
		n := min(rows.Len(), int(length)-int(b.open()[recordRows]))
		b.file(w, by, b.open(), rows.Slice(0, n))
		rows = rows.Slice(n, rows.Len())
	}
	for now := b.open()[recordClock]; b.expired(b.at(0)[recordClock], now); {
		b.Values = b.Values[b.size:]
	}
}

// begin opens a record for some rows. Its clock is never behind the last one's, although the rows may be late.
func (b *Batches) begin(rows loss.Rows) {
	clock := b.objective.ClockOf(rows, 0)
	if b.len() > 0 {
		clock = b.open()[recordClock]
	}
	b.Values = append(b.Values, make([]float64, b.size)...)
	b.open()[recordClock] = clock
}

// expired reports whether rows of this clock no longer need a batch. Slopes last as long as any row does: a direction
// that only old rows inform would otherwise seem free of noise, and α would follow it. Statistics are too large for
// that, and their losses hold α down.
func (b *Batches) expired(clock, now float64) bool {
	lifetime := past.ForgetAfter + 4.0
	if b.objective.Sufficient != nil {
		lifetime = past.ForgetAfter / 2
	}
	return b.objective.Forgets() && now-clock > lifetime*b.objective.HalfLife
}

// addClusters sorts the rows by bucket, keeping their order, and files each bucket's at once.
func (b *Batches) addClusters(w *work.Space, by summary, rows loss.Rows) {
	defer w.Release(w.Mark())
	buckets := b.buckets()
	if b.len() == 0 {
		b.Values = append(b.Values, make([]float64, buckets*b.size)...)
	}
	bucketOf := w.Ints(rows.Len())
	for i := range bucketOf {
		bucketOf[i] = Bucket(rows.Row(i)[b.objective.Cluster], buckets)
	}
	order, ends := w.SortByClass(bucketOf, buckets)
	sorted := past.Pick(w, loss.Rows{Values: rows.Values, Stride: rows.Stride}, order)
	from := 0
	for k, to := range ends {
		if to > from {
			b.file(w, by, b.at(k), sorted.Slice(from, to))
		}
		from = to
	}
}

// Bucket deals a cluster to one of so many batches. Adding 0 makes −0 the same cluster as 0.
func Bucket(cluster float64, buckets int) int {
	return int(num.Mix(math.Float64bits(cluster+0)) % uint64(buckets))
}

// file adds rows to one record, and brings its clock up to the latest of them.
func (b *Batches) file(w *work.Space, by summary, record []float64, rows loss.Rows) {
	defer w.Release(w.Mark())
	o := b.objective
	clock := o.Latest(rows)
	if record[recordRows] > 0 || !b.clustered() {
		clock = max(clock, record[recordClock])
	}
	b.age(by, record, clock)
	rows = o.Weigh(w, rows, record[recordClock])
	by.add(w, record[recordHeader:], rows)
	record[recordRows] += float64(rows.Len())
	record[recordExposure] += o.Sizes(rows).Exposure
}

func (b *Batches) age(by summary, record []float64, clock float64) {
	if factor := b.objective.Decay(clock - record[recordClock]); factor < 1 {
		by.Discount(record[recordHeader:], factor)
		record[recordExposure] *= factor
	}
	record[recordClock] = clock
}

// merge joins neighbours that together have at most length rows.
func (b *Batches) merge(by summary, length int64) {
	old := *b
	b.Values = make([]float64, 0, len(old.Values))
	for k := range old.len() {
		next := old.at(k)
		if k == 0 || int64(b.open()[recordRows]+next[recordRows]) > length {
			b.Values = append(b.Values, next...)
			continue
		}
		last := b.open()
		b.age(by, last, next[recordClock])
		by.Merge(last[recordHeader:], next[recordHeader:])
		last[recordRows] += next[recordRows]
		last[recordExposure] += next[recordExposure]
	}
}

// addPast files a whole past, in one pass. It skips the rows that have expired.
func (b *Batches) addPast(w *work.Space, by summary, logged *past.Logged, span float64) {
	logged.Scan(w, func(_ int64, rows loss.Rows) bool {
		from := 0
		for from < rows.Len() && b.expired(b.objective.ClockOf(rows, from), logged.Clock) {
			from++
		}
		b.add(w, by, rows.Slice(from, rows.Len()), span)
		return true
	})
}

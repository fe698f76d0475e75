package calibrate

import (
	"math"
	"math/bits"

	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

const maxBatches = 1 << 15

// batchRows returns the length of a batch, for rows that weigh span in all: long enough to span serial
// correlation, and short enough to be many.
func batchRows(span float64) int64 {
	return 1 << (bits.Len64(uint64(max(1, math.Sqrt(span)/2, span/256))) - 1)
}

// Batches are runs of consecutive rows.
type Batches interface {
	// Sums returns the weighted loss of every batch at each point, batch after batch, and the batches' weights.
	Sums(w *work.Space, theta past.Tiles) (sums loss.Points, weights []float64)
}

// LoggedBatches cuts a log into batches.
type LoggedBatches struct {
	Objective *past.Objective
	Rows      *past.Logged
	Span      float64 // The rows' summed weight.
}

// Sums implements [Batches].
func (b *LoggedBatches) Sums(w *work.Space, theta past.Tiles) (sums loss.Points, weights []float64) {
	// After a silence the rows are many and their weight is small.
	first, length := b.Rows.From, max(batchRows(b.Span), b.Rows.Len()/maxBatches)
	count := int((b.Rows.To-1)/length - first/length + 1)
	sums, weights = w.Points(theta.N, count), w.Zeros(count)
	b.Rows.Scan(w, func(number int64, rows loss.Rows) bool {
		for rows.Len() > 0 {
			k, n := int(number/length-first/length), min(rows.Len(), int(length-number%length))
			weight := b.Objective.Sizes(rows.Slice(0, n)).Exposure
			weights[k] += weight
			b.Objective.AddRows(w, sums.Parameter(k), theta, rows.Slice(0, n))
			number, rows = number+int64(n), rows.Slice(n, rows.Len())
		}
		return true
	})
	return sums, weights
}

// Statistics holds one sufficient statistic for each batch, for a loss that keeps no rows.
// Each record is a header, then the statistic, weighted as at the header's clock.
type Statistics struct {
	objective *past.Objective
	size      int // Of a record.

	Values []float64
	Length int64 // The batch length to which neighbours were last merged.
}

// A record's header.
const (
	recordRows = iota
	recordWeight
	recordClock
	recordHeader
)

// recordLifetime is the number of half-lives after which a batch adds nothing to a variance.
const recordLifetime = 8

// NewStatistics returns no batches.
func NewStatistics(o *past.Objective) Statistics {
	s := Statistics{objective: o, size: recordHeader}
	if o.Sufficient != nil {
		s.size += o.Sufficient.StatisticSize()
	}
	return s
}

func (s *Statistics) len() int           { return len(s.Values) / s.size }
func (s *Statistics) at(k int) []float64 { return s.Values[k*s.size:][:s.size] }

// Consistent reports whether the records could be those of so many rows.
func (s *Statistics) Consistent(rows int64) bool {
	for k := range s.len() {
		if n := s.at(k)[recordRows]; !(1 <= n && n <= float64(rows)) {
			return false
		}
	}
	return len(s.Values)%s.size == 0
}

// At returns the batches, weighted as at a clock.
func (s *Statistics) At(w *work.Space, clock float64) Batches {
	return work.New(w, agedStatistics{s, clock})
}

type agedStatistics struct {
	*Statistics
	clock float64
}

func (s *agedStatistics) Sums(w *work.Space, theta past.Tiles) (sums loss.Points, weights []float64) {
	sums, weights = w.Points(theta.N, s.len()), w.Zeros(s.len())
	for k := range weights {
		record := w.Clone(s.at(k))
		s.age(record, s.clock)
		s.objective.AddStatistic(sums.Parameter(k), theta, record[recordHeader:])
		weights[k] = record[recordWeight]
	}
	return sums, weights
}

func (s *Statistics) age(record []float64, clock float64) {
	if factor := s.objective.Decay(clock - record[recordClock]); factor < 1 {
		s.objective.Sufficient.Discount(record[recordHeader:], factor)
		record[recordWeight] *= factor
	}
	record[recordClock] = clock
}

// Add files the rows that have just brought the totals to t.
func (s *Statistics) Add(w *work.Space, rows loss.Rows, t *past.Totals) {
	o, length := s.objective, batchRows(t.Span)
	if length > s.Length {
		s.merge(length)
	}
	s.Length = length
	for rows = o.Weigh(w, rows, t.Clock); rows.Len() > 0; {
		if s.len() == 0 || int64(s.at(s.len() - 1)[recordRows]) >= length {
			s.Values = append(s.Values, make([]float64, s.size)...)
		}
		last := s.at(s.len() - 1)
		n := min(rows.Len(), int(length)-int(last[recordRows]))
		weight := o.Sizes(rows.Slice(0, n)).Exposure
		s.age(last, t.Clock)
		o.Sufficient.Accumulate(last[recordHeader:], rows.Slice(0, n))
		last[recordRows], last[recordWeight] = last[recordRows]+float64(n), last[recordWeight]+weight
		rows = rows.Slice(n, rows.Len())
	}
	old := 0
	for o.Forgets() && old < s.len()-1 && t.Clock-s.at(old)[recordClock] > recordLifetime*o.HalfLife {
		old++
	}
	if old > 0 {
		s.Values = s.Values[:copy(s.Values, s.Values[old*s.size:])]
	}
}

// merge joins neighbours that together have at most length rows.
func (s *Statistics) merge(length int64) {
	kept := 0
	for k := range s.len() {
		next := s.at(k)
		if kept == 0 || int64(s.at(kept - 1)[recordRows]+next[recordRows]) > length {
			copy(s.at(kept), next)
			kept++
			continue
		}
		last := s.at(kept - 1)
		s.age(last, next[recordClock])
		s.objective.Sufficient.Merge(last[recordHeader:], next[recordHeader:])
		last[recordRows], last[recordWeight] = last[recordRows]+next[recordRows], last[recordWeight]+next[recordWeight]
	}
	s.Values = s.Values[:kept*s.size]
}

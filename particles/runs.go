package particles

import (
	"math"
	"math/bits"

	"example.com/gibbs/particles/loss"
)

const maxRuns = 1 << 15

// runRows returns the length of the runs of consecutive rows by which α is tuned:
// long enough to span serial correlation, and short enough to be many.
func (s *state) runRows() int64 {
	return 1 << (bits.Len64(uint64(max(1, math.Sqrt(s.span)/2, s.span/256))) - 1)
}

// runLosses returns the weighted loss of every run at each point of u, one point
// after another, and the runs' weights.
func (w *worker) runLosses(u matrix) (losses matrix, weights []float64) {
	// After a silence the rows are many and their weight is small.
	theta, length := w.constrain(u), max(w.runRows(), (w.rows-w.first)/maxRuns)
	runs := int((w.rows-1)/length - w.first/length + 1)
	if w.chunked() {
		runs = w.chunks.len()
	}
	weights = w.floats(runs)
	byRun := w.matrix(u.N, runs)
	if w.chunked() {
		for k := range runs {
			c := w.chunkAt(k, w.clock)
			w.sumStatistic(byRun.Parameter(k), theta, c[chunkHeader:])
			weights[k] = c[chunkWeight]
		}
	} else {
		w.scan(w.first, w.rows, w.clock, func(number int64, rows loss.Rows) {
			for rows.Len() > 0 {
				k, n := int(number/length-w.first/length), min(rows.Len(), int(length-number%length))
				weight, _ := w.sumWeights(rows.Slice(0, n))
				weights[k] += weight
				w.sumRows(byRun.Parameter(k), theta, rows.Slice(0, n))
				number, rows = number+int64(n), rows.Slice(n, rows.Len())
			}
		})
	}
	losses = w.matrix(runs, u.N)
	for i, v := range byRun.Values {
		losses.Values[i%u.N*runs+i/u.N] = v
	}
	return losses, weights
}

// chunks holds one sufficient statistic per run, for a loss that keeps no rows.
// Each chunk is a header, then the statistic, weighted as at the header's clock.
type chunks struct {
	values []float64
	size   int
	length int64 // The run length to which neighbours were last merged.
}

const (
	chunkRows = iota
	chunkWeight
	chunkClock
	chunkHeader

	chunkLifetime = 8 // Half-lives after which a run adds nothing to a variance.
)

func (s *setup) chunked() bool { return s.cfg.Alpha == 0 && s.sufficient != nil }

func (c *chunks) len() int           { return len(c.values) / c.size }
func (c *chunks) at(k int) []float64 { return c.values[k*c.size:][:c.size] }

// chunkAt returns a copy of chunk k, weighted as at clock.
func (w *worker) chunkAt(k int, clock float64) []float64 {
	c := w.clone(w.chunks.at(k))
	w.age(c, clock)
	return c
}

func (w *worker) age(chunk []float64, clock float64) {
	if factor := w.decay(clock - chunk[chunkClock]); factor < 1 {
		w.sufficient.Discount(chunk[chunkHeader:], factor)
		chunk[chunkWeight] *= factor
	}
	chunk[chunkClock] = clock
}

// addChunks files a closed block's rows in runs. It cannot fail, so it needs no backup.
func (w *worker) addChunks(rows loss.Rows) {
	c, length := &w.chunks, w.runRows()
	if length > c.length {
		w.mergeChunks(length)
	}
	c.length = length
	for rows = w.weighted(rows, w.clock); rows.Len() > 0; {
		if c.len() == 0 || int64(c.at(c.len() - 1)[chunkRows]) >= length {
			c.values = append(c.values, make([]float64, c.size)...)
		}
		last := c.at(c.len() - 1)
		n := min(rows.Len(), int(length)-int(last[chunkRows]))
		weight, _ := w.sumWeights(rows.Slice(0, n))
		w.age(last, w.clock)
		w.sufficient.Accumulate(last[chunkHeader:], rows.Slice(0, n))
		last[chunkRows], last[chunkWeight] = last[chunkRows]+float64(n), last[chunkWeight]+weight
		rows = rows.Slice(n, rows.Len())
	}
	old := 0
	for w.forgets() && old < c.len()-1 && w.clock-c.at(old)[chunkClock] > chunkLifetime*w.cfg.HalfLife {
		old++
	}
	if old > 0 {
		c.values = c.values[:copy(c.values, c.values[old*c.size:])]
	}
}

// mergeChunks joins neighbours that together have at most length rows.
func (w *worker) mergeChunks(length int64) {
	c, kept := &w.chunks, 0
	for k := range c.len() {
		next := c.at(k)
		if kept == 0 || int64(c.at(kept - 1)[chunkRows]+next[chunkRows]) > length {
			copy(c.at(kept), next)
			kept++
			continue
		}
		last := c.at(kept - 1)
		w.age(last, next[chunkClock])
		w.sufficient.Merge(last[chunkHeader:], next[chunkHeader:])
		last[chunkRows], last[chunkWeight] = last[chunkRows]+next[chunkRows], last[chunkWeight]+next[chunkWeight]
	}
	c.values = c.values[:kept*c.size]
}

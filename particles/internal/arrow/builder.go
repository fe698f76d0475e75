package arrow

import (
	"math"
	"math/bits"
	"slices"
)

// leastPending is the number of entries of the border that a Builder may always hold before it sums them.
const leastPending = 1 << 19

// mostDense is the size up to which a Builder sums the border densely, which is faster while it stays in the cache.
const mostDense = 1 << 20

// densePending is the number of entries that wait for a dense border.
const densePending = 1024

// A Builder sums weighted outer products xxᵀ. Every x has equally many entries, in rising columns, of
// which the last alone lies past the corner. The cost is that of the entries, however large the matrix.
type Builder struct {
	sum      Matrix    // Of the border's entries that are no longer pending.
	corner   []float64 // The lower triangle with its diagonal, row after row.
	diagonal []float64

	border []float64 // Dense, row after row. Nil if it would be too large.

	// The pending entries of the border, in order of arrival. If it is dense, a column is a place in it, and there are no rows.
	rows    []int32
	columns []int32
	values  []float64
}

// NewBuilder returns a sum of nothing.
func NewBuilder(side, size int) *Builder {
	b := &Builder{sum: Zero(side, size), corner: make([]float64, triangle(side)), diagonal: make([]float64, size)}
	if entries := side * (size - side); entries <= mostDense {
		b.border = make([]float64, entries)
	}
	return b
}

// triangle returns the number of entries in the first n rows of a lower triangle.
func triangle(n int) int { return n * (n + 1) / 2 }

// Add adds weight·xxᵀ.
func (b *Builder) Add(weight float64, columns []int32, x []float64) {
	if weight == 0 {
		return
	}
	last := len(columns) - 1
	row, edge := columns[last], weight*x[last]
	b.diagonal[row] += edge * x[last]
	columns, x = columns[:last], x[:last]
	for i, column := range columns {
		line, scale := b.corner[triangle(int(column)):], weight*x[i]
		for k, other := range columns[:i+1] {
			line[other] += scale * x[k]
		}
	}
	if side := int32(b.sum.Side); b.border != nil {
		for i, column := range columns {
			b.columns, b.values = append(b.columns, (row-side)*side+column), append(b.values, edge*x[i])
		}
		if len(b.values) >= densePending {
			b.scatter()
		}
		return
	}
	b.rows, b.columns = append(b.rows, row), append(b.columns, columns...)
	for _, value := range x {
		b.values = append(b.values, edge*value)
	}
	if len(b.values) >= max(leastPending, len(b.sum.Lower.Values)) {
		b.flush(Zero(b.sum.Side, b.sum.Size()))
	}
}

// scatter adds the pending entries to a dense border. Most miss the cache, and in a tight loop those waits overlap.
func (b *Builder) scatter() {
	border, values := b.border, b.values[:len(b.columns)]
	for i, at := range b.columns {
		border[at] += values[i]
	}
	b.columns, b.values = b.columns[:0], b.values[:0]
}

// Matrix returns the sum, and leaves the Builder as if it were new.
func (b *Builder) Matrix() Matrix {
	side, size := b.sum.Side, b.sum.Size()
	m := Zero(side, size)
	copy(m.Diagonal, b.diagonal)
	for r := range side {
		line := b.corner[triangle(r):triangle(r+1)]
		m.Diagonal[r], line[r] = line[r], 0
		m.takeRow(r, line[:r])
	}
	if b.border == nil {
		b.flush(m)
		m, b.sum = b.sum, Zero(side, size)
	} else {
		b.scatter()
	}
	for r := side; r < size && b.border != nil; r++ {
		m.takeRow(r, b.border[(r-side)*side:][:side])
	}
	clear(b.diagonal)
	return m
}

// takeRow moves the entries of a dense line to row r, which is the next.
func (m *Matrix) takeRow(r int, line []float64) {
	l, n := &m.Lower, len(m.Lower.Values)
	if cap(l.Values) < n+len(line) || cap(l.Columns) < n+len(line) {
		l.Columns, l.Values = slices.Grow(l.Columns, n+len(line)), slices.Grow(l.Values, n+len(line))
	}
	columns, values := l.Columns[:n+len(line)], l.Values[:n+len(line)]
	for column, value := range line { // With no branch, since the CPU cannot predict which are 0.
		columns[n], values[n] = int32(column), value
		word := math.Float64bits(value)
		n += int((word | -word) >> 63)
	}
	l.Columns, l.Values, l.Start[r+1] = columns[:n], values[:n], int32(n)
	clear(line)
}

// flush gives the pending entries to a matrix that has no border yet, and adds that to the sum.
func (b *Builder) flush(m Matrix) {
	order, start := Group(b.rows, m.Size())
	width := len(b.values) / max(1, len(b.rows))
	line, present := make([]float64, m.Side), make([]uint64, (m.Side+63)/64)
	room := min(len(b.values), m.Side*(m.Size()-m.Side))
	columns, values := slices.Grow(m.Lower.Columns, room), slices.Grow(m.Lower.Values, room)
	for r := m.Side; r < m.Size(); r++ {
		for _, i := range order[start[r]:start[r+1]] {
			pending := b.values[int(i)*width:][:width]
			for k, column := range b.columns[int(i)*width:][:width] {
				line[column] += pending[k]
				present[column>>6] |= 1 << (column & 63)
			}
		}
		for word, set := range present {
			for ; set != 0; set &= set - 1 {
				column := 64*word + bits.TrailingZeros64(set)
				columns, values = append(columns, int32(column)), append(values, line[column])
				line[column] = 0
			}
			present[word] = 0
		}
		m.Lower.Start[r+1] = int32(len(values))
	}
	m.Lower.Columns, m.Lower.Values = columns, values
	b.sum = Combine(1, &b.sum, 1, &m)
	b.rows, b.columns, b.values = b.rows[:0], b.columns[:0], b.values[:0]
}

// Group sorts positions by their keys, which are below n. Those of key k are order[start[k]:start[k+1]].
func Group(keys []int32, n int) (order, start []int32) {
	order, start = make([]int32, len(keys)), make([]int32, n+2)
	for _, key := range keys {
		start[key+2]++
	}
	for k := range n {
		start[k+2] += start[k+1]
	}
	for i, key := range keys {
		order[start[key+1]] = int32(i)
		start[key+1]++
	}
	return order, start[:n+1]
}

package loss

import (
	"math"

	"example.com/gibbs/internal/vec"
)

// hugeTarget is the size past which a row's loss would round away those of others.
const hugeTarget = 1e12

// An offsetRegression grows linearly in a far target, so the part of the loss
// that depends on the target alone can be left out.
type offsetRegression struct {
	regression
	huge   regression // The loss less the offset.
	offset func(y float64) float64
}

func withOffset(ordinary regression, lessOffset func(dst []float64, b block), offset func(y float64) float64) Loss {
	return &offsetRegression{ordinary, regression{
		facts: ordinary.facts,
		each:  lessOffset,
		sum: func(acc []float64, b block) {
			lessOffset(b.spare, b)
			vec.AddRows(acc, b.rows, b.spare, b.weight)
		},
	}, offset}
}

func isHuge(y float64) bool { return math.Abs(y) > hugeTarget }

// overRuns cuts the rows into runs that are all ordinary or all huge. A run is
// short enough to stay in cache between this scan and its use.
func (l *offsetRegression) overRuns(rows Rows, visit func(l *regression, from int, run Rows)) {
	for from, to, n := 0, 0, rows.Len(); from < n; from = to {
		huge, part := isHuge(rows.Values[from*rows.Stride]), &l.regression
		if huge {
			part = &l.huge
		}
		to += runLength(rows.Slice(from, min(n, from+4*blockRows)), huge)
		visit(part, from, rows.Slice(from, to))
	}
}

func runLength(rows Rows, huge bool) (n int) {
	values, stride := rows.Values, uint(rows.Stride)
	for i := uint(0); i < uint(len(values)) && isHuge(values[i]) == huge; i += stride {
		n++
	}
	return n
}

func (l *offsetRegression) Each(dst []float64, theta Points, rows Rows) {
	l.overRuns(rows, func(l *regression, from int, run Rows) { l.Each(dst[from*theta.N:], theta, run) })
}

func (l *offsetRegression) Sum(dst []float64, theta Points, rows Rows) {
	l.overRuns(rows, func(l *regression, _ int, run Rows) { l.Sum(dst, theta, run) })
}

func (l *offsetRegression) Offset(rows Rows) (sum float64) {
	for r := range rows.Len() {
		if y := rows.Values[r*rows.Stride]; isHuge(y) {
			sum += rows.Weight(r) * l.offset(y)
		}
	}
	return sum
}

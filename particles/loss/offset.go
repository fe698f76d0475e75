package loss

import (
	"math"
	"slices"

	"example.com/gibbs/internal/vec"
)

// hugeTarget is the size past which a row's loss would round away those of others.
const hugeTarget = 1e12

// A Ranger is an [Offsetter] that tells a wild row from data that are merely
// large, where an offset would itself do the rounding.
type Ranger interface {
	// Within returns the same loss for parameters of up to about these sizes.
	// It offsets no row that such parameters could fit.
	Within(sizes []float64) Loss
}

// An offsetRegression grows linearly in a far target, so the part of the loss
// that depends on the target alone can be left out.
type offsetRegression struct {
	regression
	huge   regression // The loss less the offset.
	offset func(y float64) float64
	sizes  []float64 // Of the parameters; nil if unknown.
}

func withOffset(ordinary regression, lessOffset func(dst []float64, b block), offset func(y float64) float64) Loss {
	return &offsetRegression{ordinary, regression{
		facts: ordinary.facts,
		each:  lessOffset,
		sum: func(acc []float64, b block) {
			lessOffset(b.spare, b)
			vec.AddRows(acc, b.rows, b.spare, b.weight)
		},
	}, offset, nil}
}

func (l *offsetRegression) Within(sizes []float64) Loss {
	ranged := *l
	ranged.sizes = slices.Clone(sizes[:l.facts.Parameters])
	return &ranged
}

func (l *offsetRegression) isHuge(row []float64) bool {
	var reach float64
	for j, size := range l.sizes {
		if j > 0 {
			size *= math.Abs(row[j])
		}
		reach += size
	}
	return math.Abs(row[0]) > max(hugeTarget, 100*reach)
}

// overRuns cuts the rows into runs that are all ordinary or all huge. A run is
// short enough to stay in cache between this scan and its use.
func (l *offsetRegression) overRuns(rows Rows, visit func(l *regression, from int, run Rows)) {
	for from, to, n := 0, 0, rows.Len(); from < n; from = to {
		huge, part := l.isHuge(rows.Row(from)), &l.regression
		if huge {
			part = &l.huge
		}
		end := min(n, from+4*blockRows)
		if !huge && allSmall(rows.Slice(from, end)) {
			to = end
		}
		for to < end && l.isHuge(rows.Row(to)) == huge {
			to++
		}
		visit(part, from, rows.Slice(from, to))
	}
}

// allSmall is a quick way to see that no row is huge.
func allSmall(rows Rows) bool {
	for i := uint(0); i < uint(len(rows.Values)); i += uint(rows.Stride) {
		if y := rows.Values[i]; y*y > hugeTarget*hugeTarget {
			return false
		}
	}
	return true
}

func (l *offsetRegression) Each(dst []float64, theta Points, rows Rows) {
	l.overRuns(rows, func(l *regression, from int, run Rows) { l.Each(dst[from*theta.N:], theta, run) })
}

func (l *offsetRegression) Sum(dst []float64, theta Points, rows Rows) {
	l.overRuns(rows, func(l *regression, _ int, run Rows) { l.Sum(dst, theta, run) })
}

func (l *offsetRegression) Offset(rows Rows) (sum float64) {
	if allSmall(rows) {
		return 0
	}
	for r := range rows.Len() {
		if row := rows.Row(r); l.isHuge(row) {
			sum += rows.Weight(r) * l.offset(row[0])
		}
	}
	return sum
}

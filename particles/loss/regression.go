package loss

import (
	"fmt"
	"math"

	"example.com/gibbs/internal/expr"
	"example.com/gibbs/internal/vec"
)

// blockRows is as many rows of a strip as leave room in the first-level cache.
const blockRows = 96

// A block is a strip of linear predictors η, with what a loss needs beside them.
type block struct {
	eta       []float64 // A single row if there are no features.
	spare     []float64 // Room for a whole strip. It may be eta.
	rows      int
	y, weight vec.Column
	size      vec.Column // Trials or exposure, where the loss has one.
	weighted  bool

	inverse, base []float64 // Of each point, where the loss has a scale.
}

// suitsProduct reports whether a sum of logarithms is better taken as the logarithm of a product.
func (b block) suitsProduct() bool { return !b.weighted && b.rows > 2 }

// slice returns the rows [from, to) of a block.
func (b block) slice(from, to int) block {
	if len(b.eta) > Lanes {
		b.eta = b.eta[from*Lanes : to*Lanes]
	}
	for _, c := range [...]*vec.Column{&b.y, &b.weight, &b.size} {
		c.Values = c.Values[from*c.Stride:]
	}
	b.rows = to - from
	return b
}

// A regression is a loss that sees the features only through η. Its rows are the target, the features,
// and then a size if it has one.
type regression struct {
	facts   Facts
	scale   *scale        // Nil unless the last parameter is sd.
	sized   bool          // A row ends with its trials or its exposure.
	success bool          // The target counts successes.
	formula *expr.Program // η. Nil means the intercept plus each coefficient times its feature.

	classifies bool // The target is a label, and the loss is 0 where (2y − 1)·η is above the margin.
	margin     float64

	each     func(dst []float64, b block)  // Sets the strip dst to the loss, less the constant.
	sum      func(acc []float64, b block)  // Adds that to acc, weighted.
	constant func(y, size float64) float64 // The part of the loss that is free of η; nil means 0.
	fit      func(dst, eta []float64)      // The fitted value; nil means η.
	link     func(y, size float64) float64 // A finite η that suits this row alone; nil means y.
	check    func(y, size float64) error   // Nil if any row will do.
}

// regressionFacts completes facts for a target, features, an intercept and a coefficient each.
func regressionFacts(features int, facts Facts) Facts {
	require(features >= 0, "%d features", features)
	facts.Parameters, facts.Fields, facts.Finite = features+1, features+1, true
	return facts
}

// withSize returns the facts of a loss whose rows end with one more value.
func withSize(facts Facts) Facts {
	facts.Fields++
	return facts
}

func (l *regression) Facts() Facts       { return l.facts }
func (l *regression) family() regression { return *l }

func (l *regression) features() int {
	if l.sized {
		return l.facts.Fields - 2
	}
	return l.facts.Fields - 1
}

// outcome returns a row's target and its size, which is 1 if it has none.
func (l *regression) outcome(row []float64) (y, size float64) {
	if l.sized {
		return row[0], row[l.facts.Fields-1]
	}
	return row[0], 1
}

func (l *regression) Each(dst []float64, theta Points, rows Rows) {
	l.overBlocks(theta, rows, func(point, row int, b block) {
		if theta.N == Lanes {
			l.each(dst[row*Lanes:][:len(b.spare)], b)
			return
		}
		l.each(b.spare, b)
		place(dst[row*theta.N+point:], theta.N, b.spare)
	})
	if l.constant != nil {
		for r := range rows.Len() {
			row := dst[r*theta.N:][:theta.N]
			vec.Affine(row, row, 1, l.constant(l.outcome(rows.Row(r))))
		}
	}
}

func (l *regression) Sum(dst []float64, theta Points, rows Rows) {
	l.overBlocks(theta, rows, func(point, _ int, b block) { l.sum(dst[point:][:Lanes], b) })
	if l.constant != nil {
		var constant float64
		for r := range rows.Len() {
			constant += rows.Weight(r) * l.constant(l.outcome(rows.Row(r)))
		}
		vec.Affine(dst[:theta.N], dst[:theta.N], 1, constant)
	}
}

func (l *regression) Predict(dst []float64, theta Points, features []float64) {
	dst = dst[:theta.N]
	k := l.features()
	if row := (vec.Matrix{Values: features, Rows: 1, Cols: k}); l.formula == nil {
		linearPredictor(dst, theta.matrix(k+1), row)
	} else {
		l.formula.Run(theta.matrix(l.facts.Parameters), row, func(point, _ int, eta []float64) { copy(dst[point:], eta) })
	}
	if l.fit != nil {
		l.fit(dst, dst)
	}
}

// linearPredictor takes the intercept from the first row of theta.
func linearPredictor(dst []float64, theta, features vec.Matrix) {
	intercept := theta.Values[:theta.Cols]
	theta.Values = theta.Values[min(theta.Stride, len(theta.Values)):]
	theta.Rows--
	vec.Product(dst, intercept, features, theta)
}

// overBlocks visits each block, with the index of its first point and row.
func (l *regression) overBlocks(theta Points, rows Rows, visit func(point, row int, b block)) {
	s := vec.Borrow()
	defer s.Release()
	spare, n, k := s.Take(blockRows*Lanes), rows.Len(), l.features()
	if n == 0 {
		return
	}
	var inverse, base []float64
	if l.scale != nil {
		inverse, base = l.scale.terms(s, theta.Parameter(l.facts.Parameters-1))
	}
	visitStrip := func(point, row, count int, eta []float64) {
		values := rows.Values[row*rows.Stride:]
		b := block{eta: eta, spare: spare[:count*Lanes], rows: count, weight: rows.weights(row), weighted: rows.Weights != nil}
		b.y, b.size = vec.Column{Values: values, Stride: rows.Stride}, vec.Column{Values: values[l.facts.Fields-1:], Stride: rows.Stride}
		if l.scale != nil {
			b.inverse, b.base = inverse[point:][:Lanes], base[point:][:Lanes]
		}
		visit(point, row, b)
	}
	if l.formula != nil {
		features := vec.Matrix{Values: rows.Values[1:], Rows: n, Cols: k, Stride: rows.Stride}
		l.formula.Run(theta.matrix(l.facts.Parameters), features, func(point, row int, eta []float64) { visitStrip(point, row, len(eta)/Lanes, eta) })
		return
	}
	for row := 0; row < n; row += blockRows {
		features := vec.Matrix{Values: rows.Values[row*rows.Stride+1:], Rows: min(blockRows, n-row), Cols: k, Stride: rows.Stride}
		for point := 0; point < theta.N; point += Lanes {
			eta := theta.Values[point:][:Lanes]
			if k > 0 {
				eta = spare[:features.Rows*Lanes]
				linearPredictor(eta, theta.strip(k+1, point), features)
			}
			visitStrip(point, row, features.Rows, eta)
		}
	}
}

// A scale describes a loss of the form log sd + constant + f((y − η)/(width·sd)).
type scale struct{ width, constant float64 }

// terms returns 1/(width·sd) and log sd + constant.
func (c *scale) terms(s *vec.Scratch, sd []float64) (inverse, base []float64) {
	inverse, base = s.Take(len(sd)), s.Take(len(sd))
	vec.Fill(inverse, 1/c.width)
	vec.Div(inverse, inverse, sd)
	vec.Log(base, sd)
	vec.Affine(base, base, 1, c.constant)
	return inverse, base
}

// require panics on a misuse of the package.
func require(ok bool, format string, args ...any) {
	if !ok {
		panic(fmt.Sprintf("loss: "+format, args...))
	}
}

func isPositive(x float64) bool { return x > 0 && !math.IsInf(x, 1) }

package loss

import (
	"fmt"
	"math"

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
	b.rows, b.y.Values, b.weight.Values = to-from, b.y.Values[from*b.y.Stride:], b.weight.Values[from*b.weight.Stride:]
	return b
}

// A regression is a loss that sees the features only through η.
type regression struct {
	facts Facts
	scale *scale // Nil unless the last parameter is sd.

	each func(dst []float64, b block) // Sets the strip dst to the loss.
	sum  func(acc []float64, b block) // Adds the weighted loss to acc.
	fit  func(dst, eta []float64)     // The fitted value; nil means η.
}

// regressionFacts completes facts for a target, features, an intercept and a coefficient each.
func regressionFacts(features int, facts Facts) Facts {
	require(features >= 0, "%d features", features)
	facts.Parameters, facts.Fields, facts.Finite = features+1, features+1, true
	return facts
}

func (l *regression) Facts() Facts { return l.facts }

func (l *regression) Each(dst []float64, theta Points, rows Rows) {
	l.overBlocks(theta, rows, func(point, row int, b block) {
		if theta.N == Lanes {
			l.each(dst[row*Lanes:][:len(b.spare)], b)
			return
		}
		l.each(b.spare, b)
		place(dst[row*theta.N+point:], theta.N, b.spare)
	})
}

func (l *regression) Sum(dst []float64, theta Points, rows Rows) {
	l.overBlocks(theta, rows, func(point, _ int, b block) { l.sum(dst[point:][:Lanes], b) })
}

func (l *regression) Predict(dst []float64, theta Points, features []float64) {
	dst = dst[:theta.N]
	k := l.facts.Fields - 1
	linearPredictor(dst, theta.matrix(k+1), vec.Matrix{Values: features, Rows: 1, Cols: k})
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
	spare, n, k := s.Take(blockRows*Lanes), rows.Len(), l.facts.Fields-1
	var inverse, base []float64
	if l.scale != nil {
		inverse, base = l.scale.terms(s, theta.Parameter(k+1))
	}
	for row := 0; row < n; row += blockRows {
		values := rows.Values[row*rows.Stride:]
		b := block{rows: min(blockRows, n-row), y: vec.Column{Values: values, Stride: rows.Stride}, weight: rows.weights(row), weighted: rows.Weights != nil}
		b.spare = spare[:b.rows*Lanes]
		features := vec.Matrix{Values: values[1:], Rows: b.rows, Cols: k, Stride: rows.Stride}
		for point := 0; point < theta.N; point += Lanes {
			if l.scale != nil {
				b.inverse, b.base = inverse[point:][:Lanes], base[point:][:Lanes]
			}
			if k == 0 {
				b.eta = theta.Values[point:][:Lanes]
			} else {
				b.eta = b.spare
				linearPredictor(b.eta, theta.strip(k+1, point), features)
			}
			visit(point, row, b)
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

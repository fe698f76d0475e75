package expr

import (
	"math"

	"example.com/gibbs/internal/vec"
)

// An operation is a vector primitive. One of its functions is set.
type operation struct {
	unary   func(dst, x []float64)
	binary  func(dst, a, b []float64)
	ternary func(dst, a, b, c []float64)
}

func (o *operation) apply(dst, a, b, c []float64) {
	switch {
	case o.unary != nil:
		o.unary(dst, a)
	case o.binary != nil:
		o.binary(dst, a, b)
	default:
		o.ternary(dst, a, b, c)
	}
}

var (
	add      = &operation{binary: vec.Add}
	sub      = &operation{binary: vec.Sub}
	mul      = &operation{binary: vec.Mul}
	div      = &operation{binary: vec.Div}
	pow      = &operation{binary: vec.Pow}
	larger   = &operation{binary: vec.Larger}
	smaller  = &operation{binary: vec.Smaller}
	less     = &operation{binary: vec.Less}
	atMost   = &operation{binary: vec.AtMost}
	equal    = &operation{binary: vec.Equal}
	choose   = &operation{ternary: vec.Select}
	abs      = &operation{unary: vec.Abs}
	sqrt     = &operation{unary: vec.Sqrt}
	exp      = &operation{unary: vec.Exp}
	expm1    = &operation{unary: vec.Expm1}
	tanh     = &operation{unary: vec.Tanh}
	atan     = &operation{unary: vec.Atan}
	erf      = &operation{unary: vec.Erf}
	erfc     = &operation{unary: vec.Erfc}
	log      = &operation{unary: vec.Log}
	log1p    = &operation{unary: vec.Log1p}
	softplus = &operation{unary: vec.Softplus}
	sin      = &operation{unary: vec.Sin}
	cos      = &operation{unary: vec.Cos}
	logGamma = &operation{unary: vec.LogGamma}

	// spread turns a value for each row into a strip.
	spread = &operation{unary: func(dst, x []float64) { vec.Broadcast(dst, vec.Column{Values: x, Stride: 1}) }}
)

// A scope is what a value varies with.
type scope uint8

const (
	fixed    scope = 0
	perPoint scope = 1
	perRow   scope = 2
	perPair        = perPoint | perRow
)

// A node is an operation on other nodes, or else a constant, a parameter or a field.
type node struct {
	op    *operation
	args  [3]*node
	scope scope
	index int    // Of a parameter or a field.
	bits  uint64 // Of a constant.
}

func (n *node) value() float64    { return math.Float64frombits(n.bits) }
func (n *node) is(x float64) bool { return n.scope == fixed && n.value() == x }

// A graph holds each distinct node once, so that equal subexpressions are shared.
type graph struct {
	nodes  map[node]*node
	shapes map[*node]Shape
}

func newGraph() graph { return graph{map[node]*node{}, map[*node]Shape{}} }

func (g graph) intern(n node) *node {
	if g.nodes[n] == nil {
		g.nodes[n], g.shapes[&n] = &n, g.shapeOf(&n)
	}
	return g.nodes[n]
}

func (g graph) constant(x float64) *node { return g.intern(node{bits: math.Float64bits(x)}) }

// apply returns the node for an operation, which it carries out now on constants.
func (g graph) apply(op *operation, args ...*node) *node {
	n := node{op: op}
	for _, a := range args {
		n.scope |= a.scope
	}
	if n.scope == fixed {
		var in [3][]float64
		for i, a := range args {
			in[i] = repeated(a.value())
		}
		op.apply(in[0], in[0], in[1], in[2])
		return g.constant(in[0][0])
	}
	for i, a := range args {
		if n.scope == perPair && a.scope == perRow {
			a = g.spread(a)
		}
		n.args[i] = a
	}
	return g.intern(n)
}

func (g graph) spread(a *node) *node {
	return g.intern(node{op: spread, args: [3]*node{a}, scope: perPair})
}

func repeated(x float64) []float64 {
	row := vec.Make(vec.Lanes)
	vec.Fill(row, x)
	return row
}

func (g graph) negate(x *node) *node { return g.apply(mul, x, g.constant(-1)) }
func (g graph) not(x *node) *node    { return g.apply(equal, x, g.constant(0)) }
func (g graph) truth(x *node) *node  { return g.apply(choose, x, g.constant(1), g.constant(0)) }

// divide multiplies by a reciprocal where that can be taken outside the inner loop.
func (g graph) divide(a, b *node) *node {
	if a.scope|b.scope == perPair && b.scope != perPair {
		return g.apply(mul, a, g.apply(div, g.constant(1), b))
	}
	return g.apply(div, a, b)
}

// power multiplies out a small exponent that is a multiple of ½.
func (g graph) power(x, exponent *node) *node {
	p := exponent.value()
	switch {
	case exponent.scope != fixed || math.Abs(p) > 64 || 2*p != math.Trunc(2*p):
		return g.apply(pow, x, exponent)
	case p < 0:
		return g.apply(div, g.constant(1), g.power(x, g.constant(-p)))
	case p == 0:
		return g.constant(1)
	case p == 0.5:
		return g.apply(sqrt, x)
	case p == 1:
		return x
	case p != math.Trunc(p):
		return g.apply(mul, g.power(x, g.constant(p-0.5)), g.apply(sqrt, x))
	}
	half := math.Floor(p / 2)
	return g.apply(mul, g.power(x, g.constant(half)), g.power(x, g.constant(p-half)))
}

// log takes log(1 + x) as log1p(x).
func (g graph) log(x *node) *node {
	if x.op == add {
		for i, a := range x.args[:2] {
			if a.is(1) {
				return g.log1p(x.args[1-i])
			}
		}
	}
	return g.apply(log, x)
}

// log1p takes log1p(exp(x)) as softplus(x), which does not overflow.
func (g graph) log1p(x *node) *node {
	if x.op == exp {
		return g.apply(softplus, x.args[0])
	}
	return g.apply(log1p, x)
}

// logAddExp is log(eᵃ + eᵇ) = max(a, b) + softplus(−|a − b|). Two equal infinities count as no gap.
func (g graph) logAddExp(a, b *node) *node {
	gap := g.apply(choose, g.apply(equal, a, b), g.constant(0), g.apply(abs, g.apply(sub, a, b)))
	return g.apply(add, g.apply(larger, a, b), g.apply(softplus, g.negate(gap)))
}

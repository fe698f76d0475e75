package expr

import "math"

// A Shape is what can be proved of a value from the way it is written, overflow
// aside. Convexity is in the parameters, on the set where the value is a number.
type Shape struct {
	Low, High float64
	Partial   bool // It may be NaN.
	Convex    bool
	Stepwise  bool // The parameters reach it only through comparisons.
	Threshold bool // It compares a function of the parameters alone with one of the fields alone, as a change point does.
	concave   bool
	varies    bool // With the parameters.
}

var inf = math.Inf(1)

// shapeOf derives a node's shape from those of its operands.
func (g graph) shapeOf(n *node) Shape {
	operands := n.operands()
	if n.op == nil {
		s := Shape{Low: -inf, High: inf, Convex: true, concave: true, Stepwise: n.scope != perPoint, varies: n.scope == perPoint}
		if n.scope == fixed {
			s = s.within(n.value(), n.value())
			s.Partial = math.IsNaN(n.value()) || math.IsInf(n.value(), 0)
		}
		return s
	}
	s := Shape{Low: -inf, High: inf, Stepwise: true}
	var x [3]Shape
	for i, a := range operands {
		x[i] = g.shapes[a]
		s.Partial, s.Stepwise = s.Partial || x[i].Partial, s.Stepwise && x[i].Stepwise
		s.varies, s.Threshold = s.varies || x[i].varies, s.Threshold || x[i].Threshold
	}
	a, b := x[0], x[1]
	switch n.op {
	case spread:
		return a
	case add:
		s = s.within(a.Low+b.Low, a.High+b.High).curved(a.Convex && b.Convex, a.concave && b.concave)
	case sub:
		s = s.within(a.Low-b.High, a.High-b.Low).curved(a.Convex && b.concave, a.concave && b.Convex)
	case mul:
		s = s.product(a, b)
	case div:
		s = s.product(a, b.reciprocal())
		s.Partial = s.Partial || b.Low <= 0 && b.High >= 0
	case larger:
		s = s.within(max(a.Low, b.Low), max(a.High, b.High)).curved(a.Convex && b.Convex, false)
	case smaller:
		s = s.within(min(a.Low, b.Low), min(a.High, b.High)).curved(false, a.concave && b.concave)
	case less, atMost, equal:
		left, right := operands[0], operands[1]
		crosses := left.scope == perPoint && right.op == spread || right.scope == perPoint && left.op == spread
		s = Shape{High: 1, Stepwise: true, Threshold: s.Threshold || crosses, varies: s.varies}
	case choose:
		c, byRow := x[2], !a.varies
		s = s.within(min(b.Low, c.Low), max(b.High, c.High)).curved(byRow && b.Convex && c.Convex, byRow && b.concave && c.concave)
	case abs:
		s = s.within(max(0, a.Low, -a.High), max(a.High, -a.Low)).curved(a.convexInSize(), false)
	case exp:
		s = s.within(math.Exp(a.Low), math.Exp(a.High)).curved(a.Convex, false)
	case softplus:
		s = s.within(0, inf).curved(a.Convex, false)
	case sqrt:
		s = s.within(0, math.Sqrt(a.High)).curved(false, a.concave)
		s.Partial = s.Partial || a.Low < 0
	case log, log1p:
		s = s.curved(false, a.concave)
		s.Partial = true
	case expm1:
		s = s.within(math.Expm1(a.Low), math.Expm1(a.High)).curved(a.Convex, false)
	case sin, cos, tanh, erf:
		s = s.within(-1, 1)
	case erfc:
		s = s.within(0, 2)
	case atan:
		s = s.within(-math.Pi/2, math.Pi/2)
	default:
		s.Partial = true
	}
	if !s.varies {
		return s.curved(true, true)
	}
	return s
}

// within takes a NaN bound as no bound.
func (s Shape) within(low, high float64) Shape {
	if low <= high {
		s.Low, s.High = low, high
	}
	return s
}

func (s Shape) curved(convex, concave bool) Shape {
	s.Convex, s.concave = convex, concave
	return s
}

// convexInSize reports whether the absolute value is convex.
func (s Shape) convexInSize() bool { return s.Convex && (s.concave || s.Low >= 0) }

func (s Shape) reciprocal() Shape {
	if s.Low > 0 {
		return Shape{Low: 1 / s.High, High: 1 / s.Low, varies: s.varies}
	}
	return Shape{Low: -inf, High: inf, varies: s.varies}
}

// product has a curvature only where one factor is free of the parameters.
func (s Shape) product(a, b Shape) Shape {
	times := func(x, y float64) float64 {
		if x == 0 || y == 0 {
			return 0
		}
		return x * y
	}
	p, q, r, t := times(a.Low, b.Low), times(a.Low, b.High), times(a.High, b.Low), times(a.High, b.High)
	s = s.within(min(p, q, r, t), max(p, q, r, t))
	if !a.varies {
		a, b = b, a
	}
	switch {
	case b.varies:
		return s
	case b.Low >= 0 || a.Convex && a.concave:
		return s.curved(a.Convex, a.concave)
	case b.High <= 0:
		return s.curved(a.concave, a.Convex)
	}
	return s
}

// notePower records what the factors of xᵖ hide: for p ≥ 1 it is |x|ᵖ, and so
// convex, if p is even or x is not negative.
func (g graph) notePower(result, x *node, p float64) {
	s, base := g.shapes[result], g.shapes[x]
	if p >= 1 && (math.Mod(p, 2) == 0 || base.Low >= 0) {
		s.Low, s.Convex = max(s.Low, 0), s.Convex || base.convexInSize()
		g.shapes[result] = s
	}
}

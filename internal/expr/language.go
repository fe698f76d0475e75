package expr

import "math"

// A builder adds an operator or a function of these arguments to a graph.
type builder func(g graph, x ...*node) *node

func primitive(op *operation) builder {
	return func(g graph, x ...*node) *node { return g.apply(op, x...) }
}

func reversed(op *operation) builder {
	return func(g graph, x ...*node) *node { return g.apply(op, x[1], x[0]) }
}

func chained(op *operation) builder {
	return func(g graph, x ...*node) *node {
		result := x[0]
		for _, next := range x[1:] {
			result = g.apply(op, result, next)
		}
		return result
	}
}

func power(g graph, x ...*node) *node {
	result := g.power(x[0], x[1])
	if x[1].scope == fixed {
		g.notePower(result, x[0], x[1].value())
	}
	return result
}

func not(g graph, x ...*node) *node { return g.not(x[0]) }
func and(g graph, x ...*node) *node { return g.apply(choose, x[0], g.truth(x[1]), g.constant(0)) }
func or(g graph, x ...*node) *node  { return g.apply(choose, x[0], g.constant(1), g.truth(x[1])) }

var unaryOperators = map[string]builder{
	"+": func(_ graph, x ...*node) *node { return x[0] },
	"-": func(g graph, x ...*node) *node { return g.negate(x[0]) },
	"!": not, "not": not,
}

var binaryOperators = map[string]builder{
	"+": primitive(add), "-": primitive(sub), "*": primitive(mul),
	"/": func(g graph, x ...*node) *node { return g.divide(x[0], x[1]) },
	"^": power, "**": power,
	"<": primitive(less), "<=": primitive(atMost), ">": reversed(less), ">=": reversed(atMost),
	"==": primitive(equal),
	"!=": func(g graph, x ...*node) *node { return g.not(g.apply(equal, x...)) },
	"&&": and, "and": and, "||": or, "or": or,
}

type function struct {
	least, most int // Arguments.
	build       builder
}

var functions = map[string]function{
	"abs":       {1, 1, primitive(abs)},
	"sqrt":      {1, 1, primitive(sqrt)},
	"exp":       {1, 1, primitive(exp)},
	"log":       {1, 1, func(g graph, x ...*node) *node { return g.log(x[0]) }},
	"log1p":     {1, 1, func(g graph, x ...*node) *node { return g.log1p(x[0]) }},
	"softplus":  {1, 1, primitive(softplus)},
	"sin":       {1, 1, primitive(sin)},
	"cos":       {1, 1, primitive(cos)},
	"expm1":     {1, 1, primitive(expm1)},
	"log10":     {1, 1, func(g graph, x ...*node) *node { return g.apply(mul, g.log(x[0]), g.constant(math.Log10E)) }},
	"tan":       {1, 1, func(g graph, x ...*node) *node { return g.apply(div, g.apply(sin, x[0]), g.apply(cos, x[0])) }},
	"atan":      {1, 1, primitive(atan)},
	"tanh":      {1, 1, primitive(tanh)},
	"erf":       {1, 1, primitive(erf)},
	"erfc":      {1, 1, primitive(erfc)},
	"logaddexp": {2, 2, func(g graph, x ...*node) *node { return g.logAddExp(x[0], x[1]) }},
	"lgamma":    {1, 1, primitive(logGamma)},
	"pow":       {2, 2, power},
	"min":       {2, math.MaxInt, chained(smaller)},
	"max":       {2, math.MaxInt, chained(larger)},
	"sigmoid": {1, 1, func(g graph, x ...*node) *node {
		return g.apply(div, g.constant(1), g.apply(add, g.constant(1), g.apply(exp, g.negate(x[0]))))
	}},
	"pinball": {2, 2, func(g graph, x ...*node) *node {
		return g.apply(larger, g.apply(mul, x[0], x[1]), g.apply(mul, x[0], g.apply(sub, x[1], g.constant(1))))
	}},
}

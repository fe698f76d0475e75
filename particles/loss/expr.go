package loss

import (
	"example.com/gibbs/internal/expr"
	"example.com/gibbs/internal/vec"
)

// Expr compiles an expression such as "abs(y - a*exp(-b*t))" to vector code. Every name that is not a
// parameter is a field, and rows hold the fields in the order returned. Its Facts are those that the form
// of the source proves, and it is a [Curve] if that shows a residual. An error gives the place in the
// source. docs/losses.md has the language.
func Expr(source string, parameters []string) (l Loss, fields []string, err error) {
	return compile(source, parameters, false)
}

// Likelihood is [Expr] for a negative log-likelihood, which it takes on trust.
func Likelihood(source string, parameters []string) (l Loss, fields []string, err error) {
	return compile(source, parameters, true)
}

func compile(source string, parameters []string, likelihood bool) (l Loss, fields []string, err error) {
	program, fields, err := expr.Compile(source, parameters)
	if err != nil {
		return nil, nil, err
	}
	shape := program.Shape
	e := expression{Facts{
		Parameters:    len(parameters),
		Fields:        len(fields),
		Convex:        shape.Convex,
		NonNegative:   shape.Low >= 0,
		Bounded:       shape.Low >= 0 && shape.High <= 1 && !shape.Partial,
		Stepwise:      shape.Stepwise,
		Threshold:     shape.Threshold,
		LogLikelihood: likelihood,
	}, program}
	if program.Residual != nil {
		return &curveExpression{e, expression{e.facts, program.Residual}}, fields, nil
	}
	return &e, fields, nil
}

type expression struct {
	facts   Facts
	program *expr.Program
}

func (l *expression) Facts() Facts { return l.facts }

func (l *expression) Each(dst []float64, theta Points, rows Rows) {
	l.run(theta, rows, func(point, row int, strip []float64) { place(dst[row*theta.N+point:], theta.N, strip) })
}

func (l *expression) Sum(dst []float64, theta Points, rows Rows) {
	l.run(theta, rows, func(point, row int, strip []float64) {
		vec.AddRows(dst[point:], len(strip)/Lanes, strip, rows.weights(row))
	})
}

func (l *expression) run(theta Points, rows Rows, visit func(point, row int, strip []float64)) {
	table := vec.Matrix{Values: rows.Values, Rows: rows.Len(), Cols: l.facts.Fields, Stride: rows.Stride}
	l.program.Run(theta.matrix(l.facts.Parameters), table, visit)
}

type curveExpression struct {
	expression
	residual expression
}

func (l *curveExpression) Parameters() (linear, nonlinear []int) {
	return l.residual.program.Linear, l.residual.program.Nonlinear
}

func (l *curveExpression) Residuals(dst []float64, theta Points, rows Rows) {
	l.residual.Each(dst, theta, rows)
}

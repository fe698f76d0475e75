package loss

import (
	"example.com/gibbs/internal/expr"
	"example.com/gibbs/internal/vec"
)

// Formula returns a regression loss in which η is a formula such as "a*exp(-b*t)". The family is that
// loss with no features, such as [Normal] or Quantile(0, 0.9); any other loss panics. The language is
// that of [Expr].
//
// θ is the parameters, then sd if the family has one. A row is the target, the fields in the order returned,
// and then trials or exposure if the family has them. The loss is a [Predictor] and a [Curve].
func Formula(family Loss, source string, parameters []string) (l Loss, fields []string, err error) {
	of, ok := family.(interface{ family() regression })
	require(ok, "the family of a formula must be a regression loss")
	r := of.family()
	require(r.features() == 0 && r.formula == nil, "the family of a formula must have no features")
	if r.formula, fields, err = expr.Compile(source, parameters); err != nil {
		return nil, nil, err
	}
	if r.facts.Parameters, r.facts.Roles = len(parameters), nil; r.scale != nil {
		r.facts = r.facts.withScale()
	}
	r.facts.Fields += len(fields)
	r.facts.Finite = false
	r.facts.Convex = r.facts.Convex && len(r.formula.Nonlinear) == 0
	r.facts.Bounded = r.facts.Bounded && !r.formula.Shape.Partial
	r.facts.Stepwise = r.facts.Stepwise || r.formula.Shape.Stepwise && r.scale == nil
	r.facts.Threshold = r.formula.Shape.Threshold
	if _, bundled := family.(Bundler); bundled {
		return &trialsFormula{formula{r}}, fields, nil
	}
	return &formula{r}, fields, nil
}

type formula struct{ regression }

func (l *formula) Check(row []float64) error {
	if l.check == nil {
		return nil
	}
	return l.check(l.outcome(row))
}

func (l *formula) Parameters() (linear, nonlinear []int) {
	return l.formula.Linear, l.formula.Nonlinear
}

// Residuals are on the scale of η, so for labels and counts they only approximate the loss.
func (l *formula) Residuals(dst []float64, theta Points, rows Rows) {
	l.overBlocks(theta, rows, func(point, row int, b block) {
		vec.Broadcast(b.spare, b.y)
		if l.link != nil {
			for r := range b.rows {
				vec.Fill(b.spare[r*Lanes:][:Lanes], l.link(l.outcome(rows.Row(row+r))))
			}
		}
		vec.Sub(b.spare, b.spare, b.eta)
		place(dst[row*theta.N+point:], theta.N, b.spare)
	})
}

type trialsFormula struct{ formula }

func (l *trialsFormula) Count(row []float64) float64 { return row[l.facts.Fields-1] }
func (l *trialsFormula) Unbundle(rows Rows) Rows     { return singleTrials(rows, l.facts.Fields) }

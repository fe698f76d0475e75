package loss

import "example.com/gibbs/internal/vec"

// Func turns f into a loss of so many parameters and fields. f is called from
// several goroutines at once. It must be pure, and neither keep nor change its arguments.
func Func(parameters, fields int, f func(theta, row []float64) float64) Loss {
	return FuncWithFacts(Facts{Parameters: parameters, Fields: fields}, f)
}

// FuncWithFacts is [Func] for a loss of which more is known. The facts are taken
// on trust: true ones save work and unlock bounds, and a false one can make the
// answer wrong.
func FuncWithFacts(facts Facts, f func(theta, row []float64) float64) Loss {
	require(facts.Parameters > 0 && facts.Fields >= 0, "%d parameters and %d fields", facts.Parameters, facts.Fields)
	require(f != nil, "nil function")
	return &function{facts, f}
}

type function struct {
	facts Facts
	f     func(theta, row []float64) float64
}

func (l *function) Facts() Facts { return l.facts }

func (l *function) Each(dst []float64, theta Points, rows Rows) {
	l.overRows(theta, rows, func(r int, losses []float64) { copy(dst[r*theta.N:][:theta.N], losses) })
}

func (l *function) Sum(dst []float64, theta Points, rows Rows) {
	l.overRows(theta, rows, func(r int, losses []float64) { vec.AddScaled(dst[:theta.N], losses, rows.Weight(r)) })
}

// overRows visits each row with the loss of every point on it.
func (l *function) overRows(theta Points, rows Rows, visit func(r int, losses []float64)) {
	s := vec.Borrow()
	defer s.Release()
	f, d, fields := l.f, l.facts.Parameters, l.facts.Fields
	vectors, losses := s.Take(theta.N*d), s.Take(theta.N)
	for j := range d {
		for i, x := range theta.Parameter(j) {
			vectors[i*d+j] = x
		}
	}
	for r := range rows.Len() {
		row := rows.Row(r)[:fields:fields]
		for i := range losses {
			losses[i] = f(vectors[i*d:(i+1)*d:(i+1)*d], row)
		}
		visit(r, losses)
	}
}

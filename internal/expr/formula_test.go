package expr

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
)

// A formula is an expression beside its meaning in plain Go. The meaning passes
// each inexact result through jitter, which shows how far rounding can move it.
type formula struct {
	source string
	plain  func(in input, jitter func(float64) float64) float64
}

func indicator(test bool) float64 {
	if test {
		return 1
	}
	return 0
}

type form struct {
	format string
	exact  bool
	plain  func(a, b, c float64) float64
}

func unaryForm(format string, f func(float64) float64) form {
	return form{format, false, func(a, _, _ float64) float64 { return f(a) }}
}

func powerForm(p float64) form {
	return form{"(%s)^" + fmt.Sprint(p), false, func(a, _, _ float64) float64 { return math.Pow(a, p) }}
}

var forms = []form{
	{"(%s + %s)", false, func(a, b, _ float64) float64 { return a + b }},
	{"(%s - %s)", false, func(a, b, _ float64) float64 { return a - b }},
	{"(%s * %s)", false, func(a, b, _ float64) float64 { return a * b }},
	{"(%s / %s)", false, func(a, b, _ float64) float64 { return a / b }},
	{"pow(%s, %s)", false, func(a, b, _ float64) float64 { return math.Pow(a, b) }},
	{"pinball(%s, %s)", false, func(r, tau, _ float64) float64 { return r * (tau - indicator(r < 0)) }},
	{"(-%s)", true, func(a, _, _ float64) float64 { return -a }},
	{"abs(%s)", true, func(a, _, _ float64) float64 { return math.Abs(a) }},
	{"min(%s, %s)", true, func(a, b, _ float64) float64 { return min(a, b) }},
	{"max(%s, %s, %s)", true, func(a, b, c float64) float64 { return max(a, b, c) }},
	{"(%s < %s)", true, func(a, b, _ float64) float64 { return indicator(a < b) }},
	{"(%s >= %s)", true, func(a, b, _ float64) float64 { return indicator(a >= b) }},
	{"(%s <= %s <= %s)", true, func(a, b, c float64) float64 { return indicator(a <= b && b <= c) }},
	{"(%s == %s)", true, func(a, b, _ float64) float64 { return indicator(a == b) }},
	{"(%s != %s)", true, func(a, b, _ float64) float64 { return indicator(a != b) }},
	{"(%s or not %s)", true, func(a, b, _ float64) float64 { return indicator(a != 0 || b == 0) }},
	{"(%s > 0 ? %s : %s)", true, func(a, b, c float64) float64 { return []float64{c, b}[int(indicator(a > 0))] }},
	unaryForm("(let z = %s; z*z - z)", func(z float64) float64 { return z * (z - 1) }),
	unaryForm("exp(%s)", math.Exp), unaryForm("log(%s)", math.Log), unaryForm("log1p(%s)", math.Log1p),
	unaryForm("sqrt(%s)", math.Sqrt), unaryForm("sin(%s)", math.Sin), unaryForm("cos(%s)", math.Cos),
	unaryForm("log(1 + %s)", math.Log1p), unaryForm("expm1(%s)", math.Expm1), unaryForm("log10(%s)", math.Log10),
	unaryForm("tan(%s)", math.Tan), unaryForm("atan(%s)", math.Atan), unaryForm("tanh(%s)", math.Tanh),
	unaryForm("erf(%s)", math.Erf), unaryForm("erfc(%s)", math.Erfc),
	{"logaddexp(%s, %s)", false, func(a, b, _ float64) float64 { return math.Log(math.Exp(a) + math.Exp(b)) }},
	unaryForm("softplus(%s)", func(x float64) float64 { return math.Log1p(math.Exp(x)) }),
	unaryForm("sigmoid(%s)", func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }),
	unaryForm("lgamma(%s)", func(x float64) float64 { y, _ := math.Lgamma(x); return y }),
	powerForm(0), powerForm(1), powerForm(2), powerForm(3), powerForm(7), powerForm(-2), powerForm(1.5), powerForm(-0.5), powerForm(1.3),
}

func randomFormula(rng *rand.Rand, depth int) formula {
	if depth == 0 || rng.IntN(6) == 0 {
		if rng.IntN(4) == 0 {
			x := []float64{0, 1, 2, 0.5, 0.3, 3.25}[rng.IntN(6)]
			return formula{fmt.Sprint(x), func(input, func(float64) float64) float64 { return x }}
		}
		name := []string{"a", "b", "x", "o.y"}[rng.IntN(4)]
		return formula{name, func(in input, _ func(float64) float64) float64 { return in[name] }}
	}
	f := forms[rng.IntN(len(forms))]
	if rng.IntN(3) == 0 {
		f = forms[rng.IntN(3)]
	}
	var operands []formula
	var sources []any
	for range strings.Count(f.format, "%s") {
		operand := randomFormula(rng, depth-1)
		operands, sources = append(operands, operand), append(sources, operand.source)
	}
	return formula{fmt.Sprintf(f.format, sources...), func(in input, jitter func(float64) float64) float64 {
		var x [3]float64
		for i, operand := range operands {
			x[i] = operand.plain(in, jitter)
		}
		if f.exact {
			return f.plain(x[0], x[1], x[2])
		}
		return jitter(f.plain(x[0], x[1], x[2]))
	}}
}

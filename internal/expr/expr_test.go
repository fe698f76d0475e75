package expr

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"example.com/gibbs/internal/vec"
)

var parameters = []string{"a", "b"}

// An input gives a value to a, b, x and o.y.
type input map[string]float64

// evaluate runs p on each pair of a point (a, b) and a row, and returns the results row by row.
func evaluate(p *Program, fields []string, points [][2]float64, rows []input) []float64 {
	theta := vec.Matrix{Rows: 2, Cols: len(points), Stride: len(points)}
	for j := range 2 {
		for _, point := range points {
			theta.Values = append(theta.Values, point[j])
		}
	}
	table := vec.Matrix{Rows: len(rows), Cols: len(fields), Stride: len(fields)}
	for _, row := range rows {
		for _, name := range fields {
			table.Values = append(table.Values, row[name])
		}
	}
	results := slices.Repeat([]float64{-12345}, len(rows)*len(points))
	p.Run(theta, table, func(point, row int, strip []float64) {
		for k, v := range strip {
			results[(row+k/vec.Lanes)*len(points)+point+k%vec.Lanes] = v
		}
	})
	return results
}

// compileAny mentions both parameters, whether or not source does.
func compileAny(t *testing.T, source string) (*Program, []string) {
	t.Helper()
	p, fields, err := Compile("let unused = a + b; "+source, parameters)
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	return p, fields
}

func randomInputs(rng *rand.Rand, points, rows int) ([][2]float64, []input) {
	theta, table := make([][2]float64, points), make([]input, rows)
	for i := range theta {
		theta[i] = [2]float64{2 * rng.NormFloat64(), rng.ExpFloat64()}
	}
	for r := range table {
		table[r] = input{"x": float64(rng.IntN(7) - 3), "o.y": rng.NormFloat64()}
	}
	return theta, table
}

func same(a, b, tolerance float64) bool {
	return a == b || math.IsNaN(a) && math.IsNaN(b) || math.Abs(a-b) <= tolerance*(1+min(math.Abs(a), math.Abs(b)))
}

// wellPosed returns the formula's value, unless a step overflows or rounding could change it.
func (f formula) wellPosed(in input, rng *rand.Rand) (value float64, ok bool) {
	ok = true
	value = f.plain(in, func(x float64) float64 {
		ok = ok && !math.IsInf(x, 0)
		return x
	})
	for trial := 0; ok && trial < 40; trial++ {
		ok = same(value, f.plain(in, func(x float64) float64 { return x + 1e-13*rng.NormFloat64()*(math.Abs(x)+1e-3) }), 1e-9)
	}
	return value, ok
}

func TestProgramsAgreeWithAPlainEvaluator(t *testing.T) {
	for target := range vec.EachTarget {
		rng := rand.New(rand.NewPCG(1, uint64(len(target))))
		checked := 0
		const formulas, samples = 1500, 8
		for range formulas {
			f := randomFormula(rng, 1+rng.IntN(4))
			p, fields := compileAny(t, f.source)
			points, rows := randomInputs(rng, vec.Lanes*(1+rng.IntN(2)), []int{1, 2, 32, 70}[rng.IntN(4)])
			results := evaluate(p, fields, points, rows)
			for range samples {
				k := rng.IntN(len(results))
				in := rows[k/len(points)]
				in["a"], in["b"] = points[k%len(points)][0], points[k%len(points)][1]
				if want, ok := f.wellPosed(in, rng); ok {
					if checked++; !same(results[k], want, 1e-9) {
						t.Fatalf("%s: %s at %v is %v, want %v", target, f.source, in, results[k], want)
					}
				}
			}
		}
		if checked < formulas*samples*3/4 {
			t.Errorf("%s: only %d values were well posed", target, checked)
		}
	}
}

func TestShapesAreTrue(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for range 10000 {
		source := randomFormula(rng, 1+rng.IntN(3)).source
		p, fields := compileAny(t, source)
		points, rows := randomInputs(rng, vec.Lanes, 4)
		for i := 0; i < vec.Lanes; i += 4 { // Two ends, their middle, and its neighbour.
			for j := range 2 {
				points[i+2][j] = (points[i][j] + points[i+1][j]) / 2
				points[i+3][j] = points[i+2][j] + 1e-9
			}
		}
		for v := range slices.Chunk(evaluate(p, fields, points, rows), 4) {
			s, middle := p.Shape, v[2]
			if slices.ContainsFunc(v, func(x float64) bool { return math.IsInf(x, 0) }) {
				continue
			}
			slack := 1e-9 * (1 + math.Abs(middle))
			if middle < s.Low-slack || middle > s.High+slack || !s.Partial && math.IsNaN(middle) ||
				s.Convex && !math.IsNaN(v[0]+v[1]) && !(middle <= (v[0]+v[1])/2+slack) {
				t.Fatalf("%s is %v, which is not %+v", source, v, s)
			}
		}
	}
}

func TestShapesOfCommonLosses(t *testing.T) {
	for source, want := range map[string][3]bool{ // Convex, within [0, 1], stepwise.
		"(y - a - b*x)^2":                     {true, false, false},
		"abs(y - a - b*x)^1.5/2 + abs(b)":     {true, false, false},
		"pinball(y - a - b*x, 0.9)":           {true, false, false},
		"log(1 + exp(a + b*x)) - y*(a + b*x)": {true, false, false},
		"y == 1 ? -log(a) : -log(1 - a)":      {true, false, false},
		"(y - a^2)^2":                         {false, false, false},
		"(y - a)^3":                           {false, false, false},
		"x*abs(y - a)":                        {false, false, false},
		"min(1, abs(y - a))":                  {false, true, false},
		"1 - exp(-(y - a)^2)":                 {false, true, false},
		"sigmoid(a*x)":                        {false, true, false},
		"min(1, abs(log(a)))":                 {false, false, false},
		"(a + b*x > 0) != y":                  {false, true, true},
		"(a > x) * y":                         {false, false, true},
		"a > x ? a : 0":                       {false, false, false},
	} {
		p, _ := compileAny(t, source)
		s := p.Shape
		if got := [3]bool{s.Convex, s.Low >= 0 && s.High <= 1 && !s.Partial, s.Stepwise}; got != want {
			t.Errorf("%s: %v, want %v", source, got, want)
		}
	}
}

func TestSyntaxMeansWhatItDoesInMathematics(t *testing.T) {
	for source, want := range map[string]float64{ // At a = 2, b = 3, x = -4.
		"2*b^2": 18, "-a^2": -4, "a^b^2": 512, "a**-1": 0.5, "1/2": 0.5, "a - b - x": 3, "+a/b/a": 1. / 3,
		"x^b": -64, "x^0.5": math.NaN(), "x^a": 16, "(x + 4)^(a - 2)": 1, "1_000*1e-3": 1,
		"x < 0 ? a : log(x)": 2, "if a > b { 1 } else { 7 }": 7, "a && true": 1, "!a || false": 0,
		"max(log(x), a)": math.NaN(), "min(a, log(x))": math.NaN(), "log(1 + exp(400*a))": 800,
		"logaddexp(1000*a, 1000*b)": 3000, "logaddexp(log(x + 4), log(x + 4))": math.Inf(-1), "logaddexp(log(x + 4), a)": 2,
		"let x = x*a; (let x = 1; x) + x": -7,
	} {
		p, fields := compileAny(t, source)
		if got := evaluate(p, fields, slices.Repeat([][2]float64{{2, 3}}, vec.Lanes), []input{{"x": -4}})[0]; !same(got, want, 1e-15) {
			t.Errorf("%s = %v, want %v", source, got, want)
		}
	}
}

func TestFieldsComeInOrderOfAppearance(t *testing.T) {
	_, fields, err := Compile(`y - a*http.ms + $env["time (s)"]/y + b*http["größe"] + count`, parameters)
	if want := []string{"y", "http.ms", "time (s)", "http.größe", "count"}; err != nil || !slices.Equal(fields, want) {
		t.Errorf("got %q, %v, want %q", fields, err, want)
	}
}

func TestWorkIsSharedAndHoisted(t *testing.T) {
	p, _ := compileAny(t, "(sin(x) - exp(a)/b)^2 + abs(sin(x) - exp(a)/b)")
	// What is left for each pair is to spread sin(x), subtract, square, take the size and add.
	if got := len(p.steps[perPair]); got != 5 {
		t.Errorf("%d steps for each pair, want 5", got)
	}
}

func TestErrorsNameTheCauseAndThePlace(t *testing.T) {
	for source, want := range map[string]string{
		" ":                         "is empty",
		"a + 1":                     `parameter "b" does not appear`,
		"a + cot(b)":                `at character 5, "cot(b)": unknown function "cot"; there are abs, atan, cos`,
		"é + floor(b)":              `at character 5, "floor(b)": unknown function "floor"`,
		"a + exp(b, 2)":             `at character 5, "exp(b, 2)": too many arguments`,
		"max(a)":                    `at character 1, "max(a)": too few arguments`,
		"a % b":                     `at character 3, "% b": a loss cannot use the operator %`,
		"a // b":                    `at character 3, "// b": // would start a comment`,
		"a + * b":                   `at character 5, "* b": unexpected token`,
		"2a + b":                    `at character 2, "a + b": bad number`,
		"(a + b":                    "at the end of the expression: something is missing",
		`a + (x == "eu")`:           `at character 11, "\"eu\")": want a number`,
		"a + x[0]":                  "want a number",
		strings.Repeat("(", 101):    "at character 101, \"(\": brackets are nested more than 100 deep",
		strings.Repeat("a+", 1<<20): "the limit is 8 KiB",
	} {
		if _, _, err := Compile(source, parameters); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %s", source, err, want)
		}
	}
	if _, _, err := Compile("a", []string{"a", "a"}); err == nil || !strings.Contains(err.Error(), "twice") {
		t.Errorf("a repeated parameter: %v", err)
	}
}

// longest are at the size limit. The last two would take 2⁹⁰ steps without sharing.
var longest = []string{
	"b" + strings.Repeat("+a*x", 2047),
	strings.Repeat("-", 8189) + "a*b",
	"b" + strings.Repeat("^a^x", 2047),
	strings.Repeat("a<(", 90) + "b" + strings.Repeat(")<x", 90),
	"let z = a*b*x; " + strings.Repeat("let z = z*sin(z); ", 90) + "z",
}

func TestTheLongestExpressionsRun(t *testing.T) {
	points, rows := randomInputs(rand.New(rand.NewPCG(3, 3)), vec.Lanes, 3)
	for _, source := range longest {
		p, fields, err := Compile(source, parameters)
		if err != nil {
			t.Fatalf("%.20s: %v", source, err)
		}
		if slices.Contains(evaluate(p, fields, points, rows), -12345) || p.size > 1<<21 {
			t.Errorf("%.20s: results are missing, or %d values of memory are too many", source, p.size)
		}
	}
}

func FuzzCompile(f *testing.F) {
	rng := rand.New(rand.NewPCG(4, 4))
	for range 30 {
		f.Add("a*b + " + randomFormula(rng, 3).source)
	}
	f.Add(`if a ?: b { $env["k"]?.z } else { [1, "s"] | sum(#) }; /* c */ 0x1f`)
	points, _ := randomInputs(rng, 2*vec.Lanes, 0)
	copy(points[vec.Lanes:], points)
	f.Fuzz(func(t *testing.T, source string) {
		p, fields, err := Compile(source, parameters)
		if err != nil {
			if strings.Contains(err.Error(), "\n") {
				t.Fatalf("the error is not one line: %q", err)
			}
			return
		}
		row := input{}
		for i, name := range fields {
			row[name] = float64(i) + 0.5
		}
		// Every strip has the same inputs, so any difference is memory used twice.
		results := evaluate(p, fields, points, slices.Repeat([]input{row}, vec.Lanes+1))
		for k, got := range results {
			if want := results[k%vec.Lanes]; !same(got, want, 0) {
				t.Fatalf("result %d is %v, want %v", k, got, want)
			}
		}
	})
}

func BenchmarkCompile(b *testing.B) {
	for _, source := range []string{"abs(y - a*exp(-b*t))^1.5", longest[0]} {
		b.Run(fmt.Sprint(len(source), "B"), func(b *testing.B) {
			for b.Loop() {
				if _, _, err := Compile(source, parameters); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestLinearParameters(t *testing.T) {
	for source, want := range map[string][]int{
		"a + b*x": {0, 1}, "a*exp(-b*x)": {0}, "a*b*x": {0}, "(a + x)/b": {0}, "exp(a)*x - b/3": {1}, "x/a + b^2": nil,
		"x < 0 ? a : b": {0, 1}, "x < a ? b : 0": {1}, "x < a ? a : b*b": nil, "b*x": {1},
	} {
		if p, _ := compileAny(t, source); !slices.Equal(p.Linear, want) {
			t.Errorf("%s: %v, want %v", source, p.Linear, want)
		}
	}
}

func TestResidualsAreRecognised(t *testing.T) {
	points, rows := randomInputs(rand.New(rand.NewPCG(5, 5)), vec.Lanes, 3)
	for source, want := range map[string]string{
		"(o.y - a*exp(-(x - b)^2))^2/2":    "o.y - a*exp(-(x - b)^2)",
		"abs(o.y - a - b*x)^1.5":           "o.y - a - b*x",
		"pinball(o.y - a*x^b, 0.9)":        "o.y - a*x^b",
		"log1p(((o.y - a*x)/0.2)^2)":       "o.y - a*x",
		"((o.y - a - b)/x)^2":              "(o.y - a - b)*(1/x)",
		"log(b) + ((o.y - a*x)/b)^2/2":     "o.y - a*x",
		"log(b) + (o.y - a*x)^2/(2*b^2)":   "o.y - a*x",
		"exp(a + b*x) - o.y*(a + b*x)":     "",
		"(o.y - a)^2 + (x - a*b)^2":        "",
		"a*exp(-(x - b)^2) - o.y*log(a*x)": "",
	} {
		p, fields := compileAny(t, source)
		if (p.Residual == nil) != (want == "") {
			t.Errorf("%s: a residual: %v, want %q", source, p.Residual != nil, want)
		} else if want != "" {
			plain, plainFields := compileAny(t, want)
			if !slices.EqualFunc(evaluate(p.Residual, fields, points, rows), evaluate(plain, plainFields, points, rows), func(a, b float64) bool { return same(a, b, 1e-14) }) {
				t.Errorf("%s: the residual is not %s", source, want)
			}
		}
	}
}

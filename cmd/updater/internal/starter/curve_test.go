package starter

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"example.com/gibbs/cmd/updater/internal/files"
	"example.com/gibbs/model"
	"example.com/gibbs/particles/prior"
)

// readings returns a file of 120 rows, with x evenly spaced up to an end.
func readings(end, noise float64, curve func(x float64) float64) string {
	rng, file := rand.New(rand.NewPCG(1, 2)), "x,y\n"
	for i := range 120 {
		x := end * float64(i+1) / 120
		file += fmt.Sprintf("%v,%v\n", x, curve(x)+noise*rng.NormFloat64())
	}
	return file
}

func TestACurvesPriorsHoldTheTruthAndNoMirrorImage(t *testing.T) {
	type values = map[string]float64
	bell := func(z float64) float64 { return math.Exp(-z * z) }
	for _, c := range []struct {
		formula, file string
		truth         values
		mirrors       []values
	}{
		{"a*exp(-x/tau)", readings(1e-5, 0.05, func(x float64) float64 { return 5 * math.Exp(-x/2e-6) }), values{"a": 5, "tau": 2e-6, "sd": 0.05}, nil},
		{"a*exp(-b*x)", readings(50, 1e-4, func(x float64) float64 { return -0.003 * math.Exp(0.06*x) }), values{"a": -0.003, "b": -0.06}, nil},
		{"a*exp(-((x - m)/s)^2) + b*exp(-((x - n)/t)^2)", readings(900, 0.1, func(x float64) float64 { return 3*bell((x-600)/40) + 8*bell((x-450)/70) }),
			values{"a": 8, "m": 450, "s": 70, "b": 3, "n": 600, "t": 40}, []values{{"s": -70}, {"t": -40}, {"m": 600, "n": 450}}},
		{"a*sin(w*x + phase)", readings(120, 0.3, func(x float64) float64 { return 2 * math.Sin(0.9*x+1) }),
			values{"a": 2, "w": 0.9, "phase": 1}, []values{{"w": -0.9}, {"phase": 1 + math.Pi}, {"phase": 1 - 2*math.Pi}, {"w": 0.9 + 2*math.Pi}}},
		{"a*exp(-b*x) + c*exp(-d*x) + e*exp(-f*x)", readings(1.2, 1e-7, func(x float64) float64 { return 0.1*math.Exp(-x) + 0.9*math.Exp(-3*x) + 1.5*math.Exp(-5*x) }),
			values{"a": 0.1, "b": 1, "d": 3, "f": 5}, []values{{"b": 3, "d": 1}, {"d": 5, "f": 3}}},
	} {
		for _, name := range []string{"normal", "huber"} {
			spec := draft(t, model.Spec{Name: "m", Loss: name, Target: "y", Formula: c.formula}, c.file)
			allows := func(theta values, tail float64) bool {
				for parameter, x := range theta {
					if p, err := prior.Parse(spec.Priors[parameter]); err == nil && (p.CDF(x) <= tail || p.CDF(x) >= 1-tail) {
						return false
					}
				}
				return true
			}
			if !allows(c.truth, 0.01) {
				t.Errorf("%s, %s: %v is far out in %v", name, c.formula, c.truth, spec.Priors)
			}
			for _, mirror := range c.mirrors {
				if allows(mirror, 0) {
					t.Errorf("%s, %s: %v is allowed by %v", name, c.formula, mirror, spec.Priors)
				}
			}
		}
	}
}

func TestPriorsKeepAnExpressionDefined(t *testing.T) {
	spec := draft(t, model.Spec{Name: "m", Loss: "expr", Likelihood: true, Expr: "y == 0 ? -log(p) : log(s) + y/s - log(1 - p)"}, "y\n0\n0\n0\n300\n900\n600\n600\n")
	if !spec.Likelihood || spec.Priors["p"] != "beta(1, 1)" || !strings.HasPrefix(spec.Priors["s"], "halfcauchy(") {
		t.Errorf("got %+v", spec)
	}
}

func TestACurveIsFittedToOneKey(t *testing.T) {
	file := "k,x,y\n" + strings.Repeat("a,1,-900\nb,1,2.1\nb,2,3.9\n", 400)
	if got := draft(t, model.Spec{Name: "m", Loss: "normal", Target: "y", Formula: "c*x", Key: []string{"k"}}, file).Priors["c"]; got != "cauchy(2, 2)" {
		t.Errorf("c: %s", got)
	}
}

func TestMistakesInAFormulaGetOneLine(t *testing.T) {
	const file = "time,temp,site,y\n1,3,a,2\n2,5,b,4.5\n3,1,a,5.9\n4,7,b,8.4\n5,2,a,9.9\n6,6,b,12.1\n"
	for formula, want := range map[string]string{
		"a*exp(-b*tine)":            `no column is named "tine"; did you mean "time"?`,
		"a*time + b*tmep":           `no column is named "tmep"; did you mean "temp"?`,
		"a*q":                       `the formula names none of the columns, which are "time", "temp", "site"`,
		"time^2":                    "the formula has no parameter",
		"a*log(-time)":              "the formula is not finite on every row",
		"y - a*time":                `"y" is the target`,
		"a*sin(pi*time/p)":          "write 3.14159",
		"a*time*(1 - exp(-tmep/b))": `did you mean "temp"?`,
		"a*site":                    "site",
	} {
		d, _ := New(model.Spec{Name: "m", Loss: "normal", Target: "y", Formula: formula})
		r, _ := files.Open(strings.NewReader(file), d.Fields(), files.Options{All: true, Lenient: true})
		if _, err := d.Config(t.Context(), r); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: got %v, want %s", formula, err, want)
		}
	}
}

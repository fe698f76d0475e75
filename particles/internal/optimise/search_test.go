package optimise

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"

	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// simulate returns the problem of an expression in y and x, on n values of x that are spread evenly over a range.
func simulate(t *testing.T, source string, names []string, n int, from, to float64, y func(x float64, rng *rand.Rand) float64) *Problem {
	t.Helper()
	l, fields, err := loss.Expr(source, names)
	if err != nil {
		t.Fatal(err)
	}
	rows, rng := loss.Rows{Stride: len(fields)}, rand.New(rand.NewPCG(1, 1))
	for i := range n {
		x := from + (to-from)*(float64(i)+rng.Float64())/float64(n)
		row := map[string]float64{"x": x, "y": y(x, rng)}
		for _, field := range fields {
			rows.Values = append(rows.Values, row[field])
		}
	}
	return &Problem{Loss: l, Rows: rows, Copies: 1}
}

func noisy(curve func(x float64) float64, sd float64) func(float64, *rand.Rand) float64 {
	return func(x float64, rng *rand.Rand) float64 { return curve(x) + sd*rng.NormFloat64() }
}

func run(t *testing.T, step func(w *work.Space)) {
	t.Helper()
	if err := work.Run(t.Context(), step); err != nil {
		t.Fatal(err)
	}
}

func search(t *testing.T, p *Problem, seed uint64) (fits []Fit) {
	t.Helper()
	run(t, func(w *work.Space) { fits = p.Search(w, rand.New(rand.NewPCG(seed, 2))) })
	return fits
}

func lossAt(p *Problem, theta []float64) float64 {
	columns := make([][]float64, len(theta))
	for j := range theta {
		columns[j] = theta[j : j+1]
	}
	sums := make([]float64, loss.Lanes)
	p.Loss.Sum(sums, loss.Gather(make([]float64, len(theta)*loss.Lanes), columns, 0, 1), p.Rows)
	return sums[0]
}

func TestFitsAreAtLeastAsGoodAsTheTruth(t *testing.T) {
	bell := func(x, centre, width float64) float64 {
		return math.Exp(-(x - centre) * (x - centre) / (width * width))
	}
	for _, c := range []struct {
		source   string
		names    []string
		truth    []float64
		from, to float64
		y        func(float64, *rand.Rand) float64
	}{
		{"(y - a*exp(-x/b))^2", []string{"a", "b"}, []float64{5e7, 2e-6}, 0, 1e-5, noisy(func(x float64) float64 { return 5e7 * math.Exp(-x/2e-6) }, 5e5)},
		{"(y - exp(a*x + b))^2", []string{"a", "b"}, []float64{0.11, -214.2}, 1995, 2025, noisy(func(x float64) float64 { return math.Exp(0.11*x - 214.2) }, 25)},
		{"abs(y - a*sin(b*x + c))", []string{"a", "b", "c"}, []float64{2, 37, 1}, 0, 5, noisy(func(x float64) float64 { return 2 * math.Sin(37*x+1) }, 0.3)},
		{"(y - a/(1 + exp((b - x)/c)))^2", []string{"a", "b", "c"}, []float64{9, 1.7e9 + 400, 50}, 1.7e9, 1.7e9 + 1000, noisy(func(x float64) float64 { return 9 / (1 + math.Exp((1.7e9+400-x)/50)) }, 0.1)},
		{"(y - a*exp(-((x - b)/c)^2) - d*exp(-((x - e)/f)^2))^2", []string{"a", "b", "c", "d", "e", "f"}, []float64{3, 610, 4, 1, 655, 12}, 580, 700,
			noisy(func(x float64) float64 { return 3*bell(x, 610, 4) + bell(x, 655, 12) }, 0.05)},
		{"(y - (x < c ? a : b))^2", []string{"a", "b", "c"}, []float64{0, 1, 1900}, 1850, 1960, noisy(func(x float64) float64 { return math.Floor(x / 1900) }, 0.2)},
		{"log(c) + ((y - a*x^b)/c)^2/2", []string{"a", "b", "c"}, []float64{1e-4, 1.5, 1e-5}, 1, 9, noisy(func(x float64) float64 { return 1e-4 * math.Pow(x, 1.5) }, 1e-5)},
		{"y/(a*x^b) + log(a*x^b)", []string{"a", "b"}, []float64{3e4, -2}, 1, 50, func(x float64, rng *rand.Rand) float64 { return 3e4 / x / x * rng.ExpFloat64() }},
		{"exp(a + b*x) - y*(a + b*x)", []string{"a", "b"}, []float64{-96, 0.05}, 1980, 2020, noisy(func(x float64) float64 { return math.Exp(0.05*x - 96) }, 3)},
	} {
		p := simulate(t, c.source, c.names, 120, c.from, c.to, c.y)
		for seed := range uint64(3) {
			if best, truth := search(t, p, seed)[0], lossAt(p, c.truth); !(best.Loss <= truth) || best.Loss != lossAt(p, best.Theta) {
				t.Errorf("%s, seed %d: %+v, but the truth has a loss of %v", c.source, seed, best, truth)
			}
		}
	}
}

func TestPriorsChooseAmongMirrorImagesAndBoundTheFits(t *testing.T) {
	p := simulate(t, "(y - a*exp(-(x/b)^2))^2", []string{"a", "b"}, 60, -9, 9, noisy(func(x float64) float64 { return 5 * math.Exp(-x*x/9) }, 0.05))
	for _, sign := range []float64{1, -1} {
		p.Priors = []prior.Prior{prior.Uniform(0, 4), prior.Normal(2*sign, 1)}
		fits := search(t, p, 1)
		if best := fits[0].Theta; best[0] < 3.9 || best[1]*sign < 3 || best[1]*sign > 4 {
			t.Errorf("with b near %v, the best fit is %v", 2*sign, best)
		}
		for i, fit := range fits {
			if fit.Theta[0] <= 0 || fit.Theta[0] >= 4 || i > 0 && fit.Energy < fits[i-1].Energy {
				t.Fatalf("fit %d is out of order or of bounds: %+v", i, fit)
			}
		}
	}
}

// Under normal priors and squares, the posterior of a line is normal, with precision 2α·XᵀWX + I/sd².
func TestModeAndLaplaceOfALineAreExact(t *testing.T) {
	p := simulate(t, "(y - a - b*x)^2", []string{"a", "b"}, 40, 10, 14, noisy(func(x float64) float64 { return 3 + 2*x }, 1))
	p.Alpha, p.Copies, p.Priors = 0.2, 3, []prior.Prior{prior.Normal(0, 2), prior.Normal(0, 2)}
	aa, ab, bb, ay, by := 0.25, 0.0, 0.25, 0.0, 0.0
	for r := range p.Rows.Len() {
		p.Rows.Weights = append(p.Rows.Weights, 1+float64(r%3))
		weight, y, x := 2*p.Alpha*p.Copies*p.Rows.Weights[r], p.Rows.Row(r)[0], p.Rows.Row(r)[1]
		aa, ab, bb, ay, by = aa+weight, ab+weight*x, bb+weight*x*x, ay+weight*y, by+weight*x*y
	}
	det := aa*bb - ab*ab
	mean, sds := []float64{(bb*ay - ab*by) / det, (aa*by - ab*ay) / det}, []float64{math.Sqrt(bb / det), math.Sqrt(aa / det)}
	run(t, func(w *work.Space) {
		law := p.Laplace(w, p.Polish(w, []Fit{{Theta: []float64{-50, 70}}})[0].Theta)
		for j := range mean {
			if math.Abs(law.Mean[j]-mean[j]) > 0.02*sds[j] || math.Abs(law.SD(j)/sds[j]-1) > 0.02 {
				t.Errorf("parameter %d is %v ± %v, want %v ± %v", j, law.Mean[j], law.SD(j), mean[j], sds[j])
			}
		}
	})
}

func TestLaplaceFindsTheWidthOfAStep(t *testing.T) {
	p := simulate(t, "(y - (x < c ? 0 : 1))^2", []string{"c"}, 100, 0, 100, noisy(func(x float64) float64 { return math.Floor(x / 60) }, 0.05))
	p.Alpha, p.Priors = 200, []prior.Prior{prior.Normal(0, 1000)}
	best := search(t, p, 1)[0].Theta
	run(t, func(w *work.Space) {
		if law := p.Laplace(w, best); math.Abs(law.Mean[0]-60) > 2 || law.SD(0) < 0.1 || law.SD(0) > 4 {
			t.Errorf("the step is at %v ± %v, want within a row or two of 60", law.Mean[0], law.SD(0))
		}
	})
}

func TestSearchesRepeatStopAndMayFindNothing(t *testing.T) {
	p := simulate(t, "(y - a*exp(b*x))^2", []string{"a", "b"}, 20, 0, 1, noisy(math.Exp, 0.1))
	if !reflect.DeepEqual(search(t, p, 1), search(t, p, 1)) {
		t.Error("two searches from one seed differ")
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := work.Run(ctx, func(w *work.Space) { p.Search(w, rand.New(rand.NewPCG(1, 1))) }); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled search returns %v", err)
	}
	if fits := search(t, simulate(t, "(y - a*log(-x))^2", []string{"a"}, 20, 1, 2, noisy(math.Exp, 0.1)), 1); len(fits) > 0 {
		t.Errorf("a loss that is never finite has the fit %+v", fits[0])
	}
}

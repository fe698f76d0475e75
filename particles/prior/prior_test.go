package prior_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"example.com/gibbs/particles/prior"
)

var builtIn = []prior.Prior{
	prior.Normal(3, 2), prior.Uniform(-1, 4), prior.Beta(2, 0.7), prior.Gamma(0.5, 3), prior.LogNormal(-4, 2),
	prior.HalfNormal(10), prior.HalfCauchy(5), prior.Cauchy(-2, 100), prior.Laplace(1, 5), prior.Exponential(0.1),
}

// negated is the law of −x.
type negated struct{ distuv.Weibull }

func (n negated) LogProb(x float64) float64  { return n.Weibull.LogProb(-x) }
func (n negated) CDF(x float64) float64      { return n.Survival(-x) }
func (n negated) Quantile(p float64) float64 { return -n.Weibull.Quantile(1 - p) }

var all = append(slices.Clone(builtIn),
	prior.New(distuv.Weibull{K: 2, Lambda: 3}, 0, math.Inf(1)),
	prior.New(negated{distuv.Weibull{K: 2, Lambda: 3}}, math.Inf(-1), 0),
	prior.New(distuv.NewTriangle(1, 5, 2, nil), 1, 5),
)

func logDensity(p prior.Prior, u float64) float64 {
	dst := make([]float64, 32)
	p.LogDensity(dst, slices.Repeat([]float64{u}, 32))
	return dst[0]
}

func TestDrawsFollowTheLaw(t *testing.T) {
	for _, p := range all {
		rng, x := rand.New(rand.NewPCG(1, 2)), make([]float64, 1<<14)
		for i := range x {
			x[i] = p.Draw(rng)
		}
		p.Constrain(x, x)
		slices.Sort(x)
		gap, n := 0.0, float64(len(x))
		for i, v := range x {
			gap = max(gap, math.Abs(p.CDF(v)-float64(i)/n))
		}
		if !(gap*math.Sqrt(n) < 2) { // Kolmogorov's tail at 2 is 0.0007
			t.Errorf("%v: draws are %.4f from the CDF", p, gap)
		}
	}
}

func TestCoordinateDensityIsTheLawsTimesTheJacobian(t *testing.T) {
	for _, p := range all {
		for _, level := range []float64{0.01, 0.3, 0.6, 0.99} {
			x := p.Quantile(level)
			h := 1e-7 * math.Abs(x)
			want := p.LogProb(x) - math.Log(math.Abs(p.Coordinate(x+h)-p.Coordinate(x-h))/(2*h))
			got := logDensity(p, p.Coordinate(x))
			if !(math.Abs(got-want) < 1e-5) {
				t.Errorf("%v at %v: log density %v, want %v", p, x, got, want)
			}
		}
	}
}

func TestTinyShapesKeepFiniteCoordinates(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, p := range []prior.Prior{prior.Gamma(0.001, 0.001), prior.Beta(0.001, 0.001)} {
		for range 1000 {
			u := p.Draw(rng)
			if sum := u + logDensity(p, u); math.IsNaN(sum) || math.IsInf(sum, 0) {
				t.Fatalf("%v: coordinate %v has log density %v", p, u, logDensity(p, u))
			}
		}
	}
}

func TestParseReadsWhatStringWrites(t *testing.T) {
	for _, p := range builtIn {
		got, err := prior.Parse(" " + strings.ToUpper(p.String()))
		if err != nil || got.Quantile(0.3) != p.Quantile(0.3) {
			t.Errorf("%v came back as %v, %v", p, got, err)
		}
	}
}

func TestParseNamesTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"gauss(0, 1)":    "want one of beta, cauchy",
		"normal(0)":      "want normal(mean, sd)",
		"normal(0, 1":    "want normal(mean, sd)",
		"normal(0, x)":   `"x" is not a number`,
		"normal(0, -1)":  "want sd > 0",
		"normal(nan, 1)": "want finite numbers",
		"uniform(2, 1)":  "want low < high",
		"beta(0, 1)":     "want a > 0",
		"gamma(-1, 1)":   "want shape > 0",
	} {
		if _, err := prior.Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func ExampleParse() {
	p, err := prior.Parse("halfcauchy(5)")
	fmt.Printf("%v has median %.1f; error: %v\n", p, p.Quantile(0.5), err)
	// Output: halfcauchy(5) has median 5.0; error: <nil>
}

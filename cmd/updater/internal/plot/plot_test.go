package plot

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"example.com/gibbs/monitor"
	"example.com/gibbs/particles"
)

// evenSample returns equally weighted quantiles of a law.
func evenSample(law distuv.Quantiler) (values, weights []float64) {
	const n = 2048
	for i := range n {
		values = append(values, law.Quantile((float64(i)+0.5)/n))
	}
	return values, slices.Repeat([]float64{1.0 / n}, n)
}

func TestDensityFollowsTheLaw(t *testing.T) {
	for _, law := range []interface {
		distuv.Quantiler
		Prob(x float64) float64
	}{distuv.Normal{Mu: 1.7e9, Sigma: 0.5}, distuv.Uniform{Min: 0, Max: 1e-7}, distuv.Beta{Alpha: 7, Beta: 3}} {
		peak := law.Prob(law.Quantile(0.5))
		for _, at := range density(evenSample(law)) {
			if want := law.Prob(at.X); math.Abs(at.Y-want) > 0.1*peak {
				t.Fatalf("%+v at %v: got %v, want %v", law, at.X, at.Y, want)
			}
		}
	}
}

func TestAnyPosteriorMakesValidSVG(t *testing.T) {
	const hostile = `</text><script>"&"`
	for _, law := range []distuv.Quantiler{
		distuv.UnitNormal, distuv.Normal{}, distuv.Normal{Mu: 1e20}, distuv.Normal{Mu: 1, Sigma: 1e-16},
		distuv.Normal{Sigma: 1e-300}, distuv.LogNormal{Sigma: 300},
	} {
		for _, counts := range [][]int64{{1}, {10, 100, 1000}} {
			values, weights := evenSample(law)
			p := Posterior{Theta: [][]float64{values}, Weights: weights}
			at := func(level float64) float64 { return law.Quantile(level) }
			for _, n := range counts {
				p.State = &monitor.KeyState{
					Key: hostile + "\x00", N: n, Parameters: monitor.Parameters{{Name: hostile, Summary: particles.Summary{Q05: at(0.05), Q50: at(0.5), Q95: at(0.95)}}},
					Monitor: &monitor.Report{Divergence: monitor.Divergence{Mean: monitor.Number(at(0.9))}, Balls: []monitor.Ball{{Epsilon: 0.1, LogMassBound: monitor.Number(math.NaN())}}},
				}
				p.Trail = p.Trail.Add(p.State)
			}
			var svg bytes.Buffer
			if err := SVG(&svg, []Model{{Name: "m", Keys: 1, Shown: []Posterior{p}}, {Name: "empty"}}); err != nil {
				t.Fatal(err)
			}
			if text := svg.String(); strings.Contains(text, "NaN") || strings.Contains(text, "Inf") {
				t.Errorf("%+v: a coordinate is not finite", law)
			}
			if got := strings.Count(characters(t, &svg), hostile); got != 3 {
				t.Errorf("%+v: the user's text shows %d times, want 3", law, got)
			}
		}
	}
}

func characters(t *testing.T, svg io.Reader) (text string) {
	for decoder := xml.NewDecoder(svg); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return text
		} else if err != nil {
			t.Fatal(err)
		}
		if data, ok := token.(xml.CharData); ok {
			text += string(data)
		}
	}
}

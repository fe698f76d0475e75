package effects

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/stat"
)

// The log of a gamma variable has one long tail and one steep, as the log of an sd has.
func TestAProfileIsAGoodProposalForASkewedDensity(t *testing.T) {
	const n = 256
	for _, shape := range []float64{0.5, 2, 50} {
		scale := 1 / math.Sqrt(shape)
		logDensity := func(x float64) float64 { return shape * (scale*x - math.Exp(scale*x) + 1) }
		p, values, logs := newProfile(logDensity, 1), make([]float64, n), make([]float64, n)
		for k := range values {
			x, logProposal := p.quantile((float64(k) + 0.5) / n)
			values[k], logs[k] = math.Exp(scale*x), logDensity(x)-logProposal
		}
		w, _ := normalised(logs)
		if z := (stat.Mean(values, w) - 1) / scale; math.Abs(z) > 0.03 || w.effective() < 0.9*n {
			t.Errorf("shape %v: the mean is off by %.3f sd, with %.0f effective values", shape, z, w.effective())
		}
	}
}

func TestALanesSliceStepsAndNormalsHaveTheirLaws(t *testing.T) {
	const n = 20_000
	source, x := newNoise(1, 1), 1.0
	var exponentials, normals []float64
	for range n {
		x = source.slice(func(x float64) float64 { return min(-x, math.Inf(int(math.Copysign(1, x)))) }, x, 2)
		var r row
		source.normals(r[:])
		exponentials, normals = append(exponentials, x), append(normals, r[7])
	}
	for name, c := range map[string]struct {
		values []float64
		mean   float64
	}{"exponential": {exponentials, 1}, "normal": {normals, 0}} {
		if mean, sd := stat.MeanStdDev(c.values, nil); math.Abs(mean-c.mean) > 0.05 || math.Abs(sd-1) > 0.06 {
			t.Errorf("%s: mean %v and sd %v", name, mean, sd)
		}
	}
}

func TestDriftIsJudgedByWhatIsLeft(t *testing.T) {
	for name, c := range map[string]struct {
		rho, drift float64
		want       verdict
	}{
		"mixed and still":   {0.1, 0, verdict{settled: true}},
		"slow and drifting": {0.9, 0.2, verdict{drifted: true, doubtful: true}},
		"frozen":            {0.999, 0, verdict{doubtful: true}},
	} {
		source, before, after := newNoise(2, 2), make([]float64, 1024), make([]float64, 1024)
		for i := 0; i < len(before); i += 2 { // In opposite pairs, so that the means are exact.
			a := source.NormFloat64()
			b := c.rho*a + math.Sqrt(1-c.rho*c.rho)*source.NormFloat64()
			before[i], before[i+1], after[i], after[i+1] = a, -a, c.drift+b, c.drift-b
		}
		if got := judgeDrift([][]float64{before}, [][]float64{after}); got != c.want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

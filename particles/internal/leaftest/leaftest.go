// Package leaftest holds what the tests of the sampler's parts share.
package leaftest

import (
	"flag"
	"math"
	"math/rand/v2"
	"testing"

	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

var seed = flag.Uint64("seed", 1, "seed of the rows and of the sampler")

// Rand returns a generator from the seed on the command line.
func Rand() *rand.Rand { return rand.New(rand.NewPCG(*seed, 0)) }

// Run calls step with scratch memory and a generator. It fails the test if the step is aborted.
func Run(t *testing.T, step func(w *work.Space, rng *rand.Rand)) {
	t.Helper()
	if err := work.Run(t.Context(), func(w *work.Space) { step(w, Rand()) }); err != nil {
		t.Fatal(err)
	}
}

// Near fails the test unless got is within tolerance of want.
func Near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s = %.10g, want %.10g ± %.2g", what, got, want, tolerance)
	}
}

// A Potential is a function of one point's coordinates.
type Potential func(u []float64) float64

// Eval implements [smc.Potential].
func (f Potential) Eval(w *work.Space, dst []float64, u loss.Points) {
	defer w.Release(w.Mark())
	for i := range dst {
		dst[i] = f(w.Point(u, i))
	}
}

// Cloud returns 2,048 draws, one law for each coordinate.
func Cloud(rng *rand.Rand, laws ...prior.Prior) *smc.Cloud {
	c := smc.NewCloud(2048, len(laws))
	c.Draw(rng, laws)
	return &c
}

// Objective returns that of a loss whose coordinates are its parameters.
func Objective(l loss.Loss, halfLife float64, timed bool) *past.Objective {
	return past.NewObjective(l, nil, past.NewSchema(l, past.Fading{HalfLife: halfLife, TrustTimes: true}, past.Extras{Time: timed}), new(past.Faults))
}

// Log returns a log of these observed rows, with each full segment sealed.
func Log(t *testing.T, o *past.Objective, store past.Store, values []float64) *past.Log {
	t.Helper()
	log, rows := past.NewLog(&o.Schema, store), loss.Rows{Values: values, Stride: o.Width}
	for from := 0; from < rows.Len(); from += past.SegmentRows {
		log.Append(rows.Slice(from, min(from+past.SegmentRows, rows.Len())))
		if err := log.Seal(t.Context(), past.Range{To: log.Len()}); err != nil {
			t.Fatal(err)
		}
	}
	return &log
}

// Whole returns the exact potential of every row in a log.
func Whole(w *work.Space, o *past.Objective, log *past.Log) *past.Logged {
	return o.Logged(w, log, past.Range{To: log.Len(), Clock: log.Clock})
}

// Normals returns n draws from the standard normal law.
func Normals(rng *rand.Rand, n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = rng.NormFloat64()
	}
	return values
}

package past

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// Each case spoils the features of a row, or a point, in some way.
var decidedCases = map[string]struct {
	row   func(i int, x []float64)
	point func(i int, theta []float64)
}{
	"plain":             {},
	"far from 0":        {row: func(_ int, x []float64) { x[0] += 1e6 }, point: func(_ int, t []float64) { t[0] -= 1e6 * t[1] }},
	"tiny units":        {row: func(_ int, x []float64) { x[1] *= 1e-12 }, point: func(_ int, t []float64) { t[2] *= 1e12 }},
	"equal columns":     {row: func(_ int, x []float64) { x[2] = x[1] }},
	"a column of 0s":    {row: func(_ int, x []float64) { x[2] = 0 }},
	"whole numbers":     {row: func(_ int, x []float64) { x[0], x[1], x[2] = math.Round(x[0]), math.Round(x[1]), math.Round(x[2]) }},
	"an outlying row":   {row: func(i int, x []float64) { x[0] *= math.Pow(1e3, float64(1/(i+1))) }},
	"an opposite point": {point: func(i int, t []float64) { t[1] *= float64(1 - 2/(i+1)) }},
}

func TestSkippingDecidedRowsChangesNoSum(t *testing.T) {
	for name, c := range decidedCases {
		for _, l := range []loss.Loss{loss.ZeroOne(3), loss.Hinge(3), loss.Logistic(3)} {
			for _, weighted := range []bool{false, true} {
				t.Run(fmt.Sprint(name, l.Facts(), weighted), func(t *testing.T) {
					rng := rand.New(rand.NewPCG(uint64(len(name)), 0))
					rows, u := labelledRows(rng, weighted, c.row), pointsInACone(rng, c.point)
					if skipped := compareSums(t, l, u, rows); !skipped {
						t.Error("nothing was skipped")
					}
				})
			}
		}
	}
}

func TestRowsAndPointsThatAreNotFiniteDecideNothing(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	for _, bad := range []float64{0, 1e300, math.Inf(1), math.NaN()} {
		for _, l := range []loss.Loss{loss.ZeroOne(3), loss.Hinge(3), loss.Logistic(3)} {
			rows, u := labelledRows(rng, false, nil), pointsInACone(rng, nil)
			for j := range 4 {
				u.Parameter(j)[7] = bad
			}
			compareSums(t, l, u, rows)
			rows.Row(5)[2] = math.Min(bad, math.MaxFloat64)
			compareSums(t, l, pointsInACone(rng, nil), rows)
		}
	}
}

// labelledRows have the sign of their first feature as a label, but for one in ten.
func labelledRows(rng *rand.Rand, weighted bool, spoil func(int, []float64)) loss.Rows {
	rows := loss.Rows{Stride: 4}
	for i := range 1000 {
		row, weight := []float64{0, rng.NormFloat64(), rng.NormFloat64(), rng.NormFloat64()}, 1.0
		if (row[1] > 0) == (rng.IntN(10) > 0) {
			row[0] = 1
		}
		if spoil != nil {
			spoil(i, row[1:])
		}
		if weighted {
			weight = rng.ExpFloat64()
		}
		AppendRow(&rows, row, weight)
	}
	return rows
}

// pointsInACone have any length from 200 up, and lean by a heavy-tailed angle from the first feature's axis.
func pointsInACone(rng *rand.Rand, spoil func(int, []float64)) loss.Points {
	u := loss.Points{Values: make([]float64, 4*1056), N: 1056}
	for i := range u.N {
		length, lean := 200/rng.Float64(), 0.01/rng.Float64()
		theta := []float64{length * lean * rng.NormFloat64(), length, length * lean * rng.NormFloat64(), length * lean * rng.NormFloat64()}
		if spoil != nil {
			spoil(i, theta)
		}
		work.CopyPoint(u, i, loss.Points{Values: theta, N: 1}, 0)
	}
	return u
}

// compareSums checks a sum against that of every pair, and reports whether it skipped any.
func compareSums(t *testing.T, l loss.Loss, u loss.Points, rows loss.Rows) (skipped bool) {
	t.Helper()
	o := NewObjective(l, nil, NewSchema(l, Fading{}, Extras{}), new(Faults))
	got, want := make([]float64, u.N), make([]float64, u.N)
	if err := work.Run(t.Context(), func(w *work.Space) {
		theta := o.Constrain(w, u)
		skipped = o.addUndecided(w, got, theta, rows)
		for k := range theta.count() {
			tile, from := theta.tile(k)
			l.Sum(want[from:], tile, rows)
		}
	}); err != nil {
		t.Fatal(err)
	}
	for i := 0; skipped && i < u.N; i++ {
		if same := got[i] == want[i] || math.IsNaN(got[i]) && math.IsNaN(want[i]); !same && !(math.Abs(got[i]-want[i]) < 1e-8+1e-12*want[i]) {
			t.Fatalf("the sum at point %d is %v, want %v", i, got[i], want[i])
		}
	}
	return skipped
}

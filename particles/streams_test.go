package particles_test

import (
	"cmp"
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"example.com/gibbs/particles"
	"example.com/gibbs/particles/prior"
)

var (
	long = flag.Bool("long", false, "run the accuracy tests on a million rows")
	seed = flag.Uint64("seed", 1, "seed of the simulated rows")
)

func newRand() *rand.Rand { return rand.New(rand.NewPCG(*seed, 0)) }

func priors(p prior.Prior, d int, more ...prior.Prior) []prior.Prior {
	return append(slices.Repeat([]prior.Prior{p}, d), more...)
}

// A response draws a target, given the linear predictor.
type response func(rng *rand.Rand, eta float64) float64

func noisy(rng *rand.Rand, eta float64) float64 { return eta + rng.NormFloat64() }

func heavyTailed(rng *rand.Rand, eta float64) float64 { // Student-t with 4 degrees of freedom
	return eta + rng.NormFloat64()/math.Sqrt((rng.ExpFloat64()+rng.ExpFloat64())/2)
}

func label(rng *rand.Rand, eta float64) float64 {
	if rng.Float64() < 1/(1+math.Exp(-eta)) {
		return 1
	}
	return 0
}

func count(rng *rand.Rand, eta float64) (k float64) {
	for time := rng.ExpFloat64(); time < math.Exp(eta); time += rng.ExpFloat64() {
		k++
	}
	return k
}

// A drift is the intercept at a share of the way through a stream.
type drift func(share float64) float64

func steady(float64) float64           { return 0.3 }
func levelShift(share float64) float64 { return math.Floor(2 * share) }
func seasonal(share float64) float64   { return math.Sin(8 * math.Pi * share) }

// regression simulates n rows of a target and normal features.
func regression(n, features int, y response, intercept drift) []float64 {
	rng, rows := newRand(), make([]float64, n*(features+1))
	for i := range n {
		row, eta := rows[i*(features+1):][:features+1], intercept(float64(i)/float64(n))
		for j := range features {
			row[1+j] = rng.NormFloat64()
			eta += row[1+j] * 1.5 * math.Cos(float64(j)) / math.Sqrt(float64(features+1))
		}
		row[0] = y(rng, eta)
	}
	return rows
}

// sortedBy returns rows of this width in the order of one column.
func sortedBy(rows []float64, width, column int) []float64 {
	split := slices.Collect(slices.Chunk(rows, width))
	slices.SortStableFunc(split, func(a, b []float64) int { return cmp.Compare(a[column], b[column]) })
	return slices.Concat(split...)
}

func normals(n int, mean, sd float64) []float64 {
	rng, rows := newRand(), make([]float64, n)
	for i := range rows {
		rows[i] = mean + sd*rng.NormFloat64()
	}
	return rows
}

func start(t testing.TB, cfg particles.Config) *particles.Posterior {
	t.Helper()
	post, err := particles.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	return post
}

func observe(t testing.TB, post *particles.Posterior, rows []float64) {
	t.Helper()
	if taken, err := post.Observe(t.Context(), rows); err != nil {
		t.Fatalf("after %d rows: %v", taken, err)
	}
}

func snapshot(t testing.TB, post *particles.Posterior) *particles.Snapshot {
	t.Helper()
	snap, err := post.Snapshot(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return snap
}

// sample runs the sampler on the whole problem.
func (p problem) sample(t testing.TB) *particles.Snapshot {
	t.Helper()
	post := start(t, p.Config)
	observe(t, post, p.rows)
	return snapshot(t, post)
}

// follow runs the sampler, and calls check with the problem so far at evenly spaced rows.
func (p problem) follow(t testing.TB, checkpoints int, check func(problem, *particles.Snapshot)) {
	t.Helper()
	post, width, done := start(t, p.Config), p.weightedRows().Stride, 0
	for k := 1; k <= checkpoints; k++ {
		end := len(p.rows) / width * k / checkpoints * width
		observe(t, post, p.rows[done:end])
		check(problem{p.Config, p.rows[:end]}, snapshot(t, post))
		done = end
	}
}

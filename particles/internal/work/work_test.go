package work_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/leaftest"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

var errTest = errors.New("a test's error")

func TestAbortEndsTheStepAndRunsItsDeferredCalls(t *testing.T) {
	var reached []string
	err := work.Run(t.Context(), func(*work.Space) {
		defer func() { reached = append(reached, "deferred") }()
		work.AbortOn(nil)
		reached = append(reached, "before")
		work.AbortOn(errTest)
		reached = append(reached, "after")
	})
	if !errors.Is(err, errTest) || !slices.Equal(reached, []string{"before", "deferred"}) {
		t.Errorf("reached %v, with error %v", reached, err)
	}
}

func TestAnyOtherPanicPassesThrough(t *testing.T) {
	defer func() {
		if r := recover(); r != "a bug" {
			t.Errorf("recovered %v", r)
		}
	}()
	_ = work.Run(t.Context(), func(*work.Space) { panic("a bug") })
}

func TestSlicesInUseNeverOverlap(t *testing.T) {
	leaftest.Run(t, func(w *work.Space, rng *rand.Rand) {
		var taken [][]float64
		for i := range 40 { // Enough to outgrow the first chunk several times.
			mark := w.Mark()
			num.Fill(w.Take(rng.IntN(20_000)), -1)
			w.Release(mark)
			x := w.Take(1 + rng.IntN(20_000))
			num.Fill(x, float64(i))
			taken = append(taken, x)
		}
		for i, x := range taken {
			if slices.Min(x) != float64(i) || slices.Max(x) != float64(i) || cap(x) != len(x) {
				t.Errorf("slice %d was overwritten, or could grow into another", i)
			}
		}
	})
}

func TestReleasedMemoryIsUsedAgain(t *testing.T) {
	leaftest.Run(t, func(w *work.Space, _ *rand.Rand) {
		array := []float64{1, 2}
		allocations := testing.AllocsPerRun(1, func() {
			for range 100 {
				mark := w.Mark()
				w.Keep(array)
				zeros, a, text, b := w.Zeros(100_000), work.New(w, 1), work.New(w, "x"), work.New(w, 2)
				if zeros[5] != 0 || *a != 1 || *text != "x" || *b != 2 {
					t.Fatalf("got %v, %v, %v and %v", zeros[5], *a, *text, *b)
				}
				zeros[5] = 1
				w.Release(mark)
			}
		})
		if allocations > 0 {
			t.Errorf("%v allocations once warm", allocations)
		}
	})
}

func TestUndoLogsNest(t *testing.T) {
	leaftest.Run(t, func(w *work.Space, _ *rand.Rand) {
		a, b := []float64{1, 2}, []float64{3}
		keep := func(arrays ...[]float64) work.Undo {
			mark := w.Mark()
			w.Keep(arrays...)
			return w.KeptSince(mark)
		}
		outer := keep(a, nil, b)
		for _, value := range []float64{10, 20} {
			a[0], b[0] = value, value
			mark, inner := w.Mark(), keep(a)
			a[0], b[0] = -1, -1
			if inner.Restore(); a[0] != value || b[0] != -1 {
				t.Errorf("the inner log gave %v and %v", a, b)
			}
			w.Release(mark)
		}
		if was := outer.Was(b); was[0] != 3 || b[0] != -1 {
			t.Errorf("b is %v and was %v", b, was)
		}
		if outer.Restore(); !slices.Equal(a, []float64{1, 2}) || b[0] != 3 {
			t.Errorf("the outer log gave %v and %v", a, b)
		}
	})
}

type job func(task int) error

func (j job) Do(task int) error { return j(task) }

func TestParallel(t *testing.T) {
	const tasks = 1000
	for name, cost := range map[string]int{"on one core": 1, "on every core": 1 << 30} {
		run := func(ctx context.Context, j job) error {
			return work.Run(ctx, func(w *work.Space) { w.Parallel(j, tasks, cost) })
		}
		if err := run(t.Context(), func(int) error { return errTest }); !errors.Is(err, errTest) {
			t.Errorf("%s: failing tasks gave %v", name, err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		if err := run(ctx, func(int) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: cancelling gave %v", name, err)
		}
		done := make([]int, tasks)
		if err := run(t.Context(), func(task int) error { done[task]++; return nil }); err != nil || slices.Min(done) != 1 || slices.Max(done) != 1 {
			t.Errorf("%s: tasks were done %d to %d times, with error %v", name, slices.Min(done), slices.Max(done), err)
		}
	}
}

func TestPointsAreJoinedCoordinateByCoordinate(t *testing.T) {
	leaftest.Run(t, func(w *work.Space, _ *rand.Rand) {
		u := w.Join(loss.Points{Values: []float64{1, 2, 10, 20}, N: 2}, w.Repeat([]float64{3, 30}))
		for i, want := range map[int][]float64{0: {1, 10}, 1: {2, 20}, 2: {3, 30}, loss.Lanes + 1: {3, 30}} {
			if got := w.Point(u, i); !slices.Equal(got, want) {
				t.Errorf("point %d is %v, want %v", i, got, want)
			}
		}
	})
}

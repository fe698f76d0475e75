package past_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/leaftest"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// product is θ·y, so that its potential at θ = 1 is the weighted sum of the rows.
var product = loss.Func(1, 1, func(theta, row []float64) float64 { return theta[0] * row[0] })

func total(w *work.Space, p past.Potential) float64 { return past.At(w, p, []float64{1}) }

// decayedSum weighs each value by its age in rows.
func decayedSum(values []float64, halfLife float64) (sum float64) {
	for i, y := range values {
		if halfLife > 0 {
			y *= math.Exp2(-float64(len(values)-1-i) / halfLife)
		}
		sum += y
	}
	return sum
}

func TestEveryPotentialIsTheWeightedSumOfTheLoss(t *testing.T) {
	const mean, sd = 0.3, 2
	for _, halfLife := range []float64{0, 3000} {
		leaftest.Run(t, func(w *work.Space, rng *rand.Rand) {
			o, values := leaftest.Objective(loss.Normal(), halfLife, false), leaftest.Normals(rng, 2*past.SegmentRows+100)
			var losses []float64
			for _, y := range values {
				losses = append(losses, math.Log(sd*math.Sqrt(2*math.Pi))+num.Square((y-mean)/sd)/2)
			}
			unsealed := past.NewLog(&o.Schema, nil)
			unsealed.Append(loss.Rows{Values: values, Stride: o.Width})
			rows := o.Weigh(w, unsealed.Since(0), unsealed.Clock)
			for name, p := range map[string]past.Potential{
				"logged":    leaftest.Whole(w, o, leaftest.Log(t, o, past.MemoryStore{}, values)),
				"held":      o.Held(w, rows, 1),
				"statistic": o.Statistic(w, o.Summarise(w, rows)),
			} {
				got := w.Take(loss.Lanes)
				p.Eval(w, got, w.Repeat([]float64{mean, sd}))
				leaftest.Near(t, name, got[loss.Lanes-1], decayedSum(losses, halfLife), 1e-7)
			}
		})
	}
}

func TestALateRowWeighsWhatItsOwnTimeSays(t *testing.T) {
	leaftest.Run(t, func(w *work.Space, _ *rand.Rand) {
		o := leaftest.Objective(product, 10, true)
		log := leaftest.Log(t, o, nil, []float64{8, -30, 100, -10, 1000, -20, 1e9, -500}) // Each value, then its time.
		leaftest.Near(t, "sum", total(w, leaftest.Whole(w, o, log)), 8.0/4+100+1000/2, 1e-9)
	})
}

func TestABundleWeighsAsItsTrialsWouldOneByOne(t *testing.T) {
	leaftest.Run(t, func(w *work.Space, _ *rand.Rand) {
		o := leaftest.Objective(loss.Binomial(), 20, false)
		log := leaftest.Log(t, o, nil, []float64{3, 70, 0, 1, 5, 29}) // Successes, then trials.
		weight := o.Sizes(o.Weigh(w, log.Since(0), log.Clock)).Weight
		leaftest.Near(t, "weight", weight, decayedSum(slices.Repeat([]float64{1}, 100), 20), 1e-9)
	})
}

func TestALostOrDamagedSegmentIsSkippedAndRecorded(t *testing.T) {
	for name, damage := range map[string]func(past.MemoryStore){
		"missing": func(m past.MemoryStore) { delete(m, 1) },
		"one bit": func(m past.MemoryStore) { m[1][100] ^= 1 },
	} {
		leaftest.Run(t, func(w *work.Space, _ *rand.Rand) {
			o, store := leaftest.Objective(product, 0, false), past.MemoryStore{}
			log := leaftest.Log(t, o, store, slices.Repeat([]float64{1}, 3*past.SegmentRows))
			damage(store)
			if sum := total(w, leaftest.Whole(w, o, log)); sum != 2*past.SegmentRows || o.Faults.LostUntil != 2*past.SegmentRows {
				t.Errorf("%s: summed %v rows, with faults %+v", name, sum, *o.Faults)
			}
		})
	}
}

var errDown = errors.New("the store is down")

type unreadableStore struct{ past.MemoryStore }

func (unreadableStore) Get(context.Context, int64, []byte) ([]byte, error) { return nil, errDown }

func TestAFailingStoreOrAPanickingLossAbortsTheStep(t *testing.T) {
	for want, c := range map[error]struct {
		loss.Loss
		past.Store
	}{
		errDown:       {product, unreadableStore{past.MemoryStore{}}},
		past.ErrPanic: {loss.Func(1, 1, func(_, _ []float64) float64 { panic("a bug") }), past.MemoryStore{}},
	} {
		o := leaftest.Objective(c.Loss, 0, false)
		log := leaftest.Log(t, o, c.Store, make([]float64, past.SegmentRows))
		if err := work.Run(t.Context(), func(w *work.Space) { total(w, leaftest.Whole(w, o, log)) }); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestAnUndefinedLossRulesItsPointOut(t *testing.T) {
	leaftest.Run(t, func(w *work.Space, _ *rand.Rand) {
		o := leaftest.Objective(loss.Func(1, 1, func(theta, _ []float64) float64 { return math.Sqrt(theta[0]) }), 0, false)
		u, got := w.Repeat([]float64{4}), w.Take(loss.Lanes)
		u.Values[1] = -1
		leaftest.Whole(w, o, leaftest.Log(t, o, nil, []float64{0})).Eval(w, got, u)
		if got[0] != 2 || !math.IsInf(got[1], 1) || o.Faults.Undefined != 1 {
			t.Errorf("got %v, with faults %+v", got[:2], *o.Faults)
		}
	})
}

func TestOnlySegmentsOfForgottenRowsAreDeleted(t *testing.T) {
	const n, halfLife, remembered = 3*past.SegmentRows + 50, 400, past.ForgetAfter*400 + 1
	leaftest.Run(t, func(w *work.Space, rng *rand.Rand) {
		o, store, values := leaftest.Objective(product, halfLife, false), past.MemoryStore{}, leaftest.Normals(rng, n)
		log := leaftest.Log(t, o, store, values)
		young := leaftest.Whole(w, o, log)
		young.From = young.FirstToRemember(w)
		if err := log.Seal(t.Context(), young.Range); err != nil || young.Len() != remembered || len(store) != 2 {
			t.Fatalf("%d rows are left in %d segments, with error %v", young.Len(), len(store), err)
		}
		leaftest.Near(t, "sum", total(w, young), decayedSum(values[n-remembered:], halfLife), 1e-9)
	})
}

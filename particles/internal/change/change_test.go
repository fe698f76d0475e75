package change_test

import (
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"example.com/gibbs/particles/internal/change"
	"example.com/gibbs/particles/internal/work"
)

var long = flag.Bool("long", false, "follow ten times as many streams")

func streams(n int) int {
	if *long {
		return 10 * n
	}
	return n
}

// A series is a source whose rows are a residual and perhaps a feature.
type series struct{ residuals, feature []float64 }

func (series) Fit(*work.Space) []float64 { return nil }
func (series) Clock(row int64) float64   { return float64(row) }
func (s series) Read(_ *work.Space, _ []float64, from, to int64) change.Reading {
	if s.feature == nil {
		return change.Reading{Main: s.residuals[from:to]}
	}
	return change.Reading{Main: s.residuals[from:to], Sides: s.feature[from:to], Stride: 1}
}

type finding struct{ start, found int64 }

func (s series) changes(t testing.TB) (found []finding) {
	var d change.Detector
	if s.feature != nil {
		d.Roles = []change.Role{change.Feature}
	}
	if err := work.Run(t.Context(), func(w *work.Space) {
		for d.Advance(w, s, int64(len(s.residuals))) {
			if found = append(found, finding{d.Start, d.Seen}); d.Clock != float64(d.Start) {
				t.Errorf("the change at row %d has the time %v", d.Start, d.Clock)
			}
		}
	}); err != nil {
		t.Fatal(err)
	}
	return found
}

// noise returns a standard normal AR(1) series, passed through a function of the row, the noise and a feature.
func noise(seed, n int, phi float64, f func(i int, z, x float64) float64) (s series) {
	rng := rand.New(rand.NewPCG(uint64(seed), 7))
	z := rng.NormFloat64()
	for i := range n {
		z = phi*z + math.Sqrt(1-phi*phi)*rng.NormFloat64()
		s.feature = append(s.feature, rng.NormFloat64())
		s.residuals = append(s.residuals, f(i, z, s.feature[i]))
	}
	return s
}

func above(limit float64) func(int, float64, float64) float64 {
	return func(_ int, z, _ float64) float64 { return math.Floor(min(max(z-limit+1, 0), 1)) }
}

func TestSteadyStreamsHaveNoChanges(t *testing.T) {
	plain := func(_ int, z, _ float64) float64 { return z }
	for name, c := range map[string]struct {
		phi   float64
		value func(int, float64, float64) float64
	}{
		"independent": {0, plain}, "AR(0.5)": {0.5, plain}, "AR(0.9)": {0.9, plain}, "AR(0.99)": {0.99, plain},
		"even labels": {0, above(0)}, "rare labels": {0, above(3)}, "labels in bursts": {0.9, above(1)},
		"constant": {0, above(99)},
	} {
		young, old := 0, 0
		for seed := range streams(30) {
			young += len(noise(seed, 3000, c.phi, c.value).changes(t))
		}
		for seed := range streams(1) {
			old += len(noise(seed, 500_000, c.phi, c.value).changes(t))
		}
		t.Logf("%s: %d in %d streams of 3,000 rows, %d in %d of 500,000", name, young, streams(30), old, streams(1))
		allowed := streams(1)
		if name == "labels in bursts" { // Nothing tells the first long burst of a young stream from a change.
			allowed *= 3
		}
		if young+old > allowed {
			t.Errorf("%s: %d false changes", name, young+old)
		}
	}
}

func TestChangesAreFoundSoonAndPlacedWell(t *testing.T) {
	const at = 20_003
	for name, c := range map[string]struct {
		phi    float64
		after  func(z, x float64) float64
		within int64 // Rows, for the median stream.
	}{
		"a shift of 1.15 sds":  {0, func(z, _ float64) float64 { return z + 1.15 }, 64},
		"a shift of 0.2 sds":   {0, func(z, _ float64) float64 { return z + 0.2 }, 2000},
		"a shift in bursts":    {0.9, func(z, _ float64) float64 { return z + 1.15 }, 1500},
		"twice the spread":     {0, func(z, _ float64) float64 { return 2 * z }, 128},
		"half the spread":      {0, func(z, _ float64) float64 { return z / 2 }, 256},
		"a slope":              {0, func(z, x float64) float64 { return z + x/2 }, 400},
		"2% of rows far above": {0, func(z, x float64) float64 { return z + 9*above(2.05)(0, math.Abs(x)-0.27, 0) }, 1200},
	} {
		var delays, errors []int64
		for seed := range streams(9) {
			found := noise(seed, at+10_000, c.phi, func(i int, z, x float64) float64 {
				if i < at {
					return z
				}
				return c.after(z, x)
			}).changes(t)
			found = append(found, finding{math.MaxInt32, math.MaxInt32})
			delays, errors = append(delays, found[0].found-at), append(errors, found[0].start-at)
		}
		slices.Sort(delays)
		slices.Sort(errors)
		delay, misplaced := delays[len(delays)/2], errors[len(errors)/2]
		t.Logf("%s: found after %d rows (worst %d), placed %d late (from %d)", name, delay, delays[len(delays)-1], misplaced, errors[0])
		if delays[0] <= 0 || delay > c.within || misplaced < -delay/4 || misplaced > delay/2 {
			t.Errorf("%s: delays %v, misplaced by %v", name, delays, errors)
		}
	}
}

func TestATailThatGoesAwayIsAChange(t *testing.T) {
	for _, end := range []int{12_000, 2500} { // The second is too short to tell from as many later rows.
		var delays []int64
		for seed := range streams(9) {
			s := noise(seed, end+8000, 0, func(i int, z, x float64) float64 {
				if i < end && x > 2.05 {
					return z + 9
				}
				return z
			})
			found := append(series{residuals: s.residuals}.changes(t), finding{found: math.MaxInt32})
			delays = append(delays, found[0].found-int64(end))
		}
		slices.Sort(delays)
		delay := delays[len(delays)/2]
		if t.Logf("after %d rows, found after %d more (worst %d)", end, delay, delays[len(delays)-1]); delays[0] <= 0 || delay > 3000 {
			t.Fail()
		}
	}
}

func TestAShortIncidentEnds(t *testing.T) {
	for _, length := range []int{20, 40, 100, 600} {
		found := noise(length, 8000, 0, func(i int, z, _ float64) float64 {
			if 5000 <= i && i < 5000+length {
				return z + 9
			}
			return z
		}).changes(t)
		if end := int64(5000 + length); len(found) != 2 || found[1].start < end || found[1].start > end+16 || found[1].found > end+600 {
			t.Errorf("an incident of %d rows from row 5000: %v", length, found)
		}
	}
}

func TestAFitThatExtrapolatesBadlyIsNoChange(t *testing.T) {
	s := noise(1, 5000, 0, func(i int, z, _ float64) float64 { return z + float64(i)/1000 })
	for i := range s.feature {
		s.feature[i] = float64(i)
	}
	if found := s.changes(t); len(found) > 0 {
		t.Errorf("changes %v", found)
	}
}

// stalling returns a series in which, from row 10,000, runs of about so many extreme rows come at random.
func stalling(seed, n, length, gap int, after func(i int, z float64) float64) series {
	rng, until := rand.New(rand.NewPCG(uint64(seed), 1)), 0
	return series{residuals: noise(seed, n, 0, func(i int, z, _ float64) float64 {
		if i > 10_000 && rng.IntN(gap) == 0 {
			until = i + length/2 + rng.IntN(length)
		}
		if i < until {
			z += 4
		}
		return after(i, z)
	}).residuals}
}

func TestRecurringStallsAreNoChangesButHideNone(t *testing.T) {
	const at = 100_000
	for _, c := range []struct{ length, gap, within int }{{12, 3000, 200}, {30, 1200, 600}, {60, 10_000, 600}, {200, 5000, 4000}} {
		var counts, delays []int
		for seed := range streams(5) {
			found := append(stalling(seed, at+8000, c.length, c.gap, func(i int, z float64) float64 {
				if i >= at {
					return z + 1.15
				}
				return z
			}).changes(t), finding{found: math.MaxInt32})
			n := slices.IndexFunc(found, func(f finding) bool { return f.found > at })
			counts, delays = append(counts, n), append(delays, int(found[n].found-at))
		}
		slices.Sort(counts)
		slices.Sort(delays)
		count, delay := counts[len(counts)/2], delays[len(delays)/2]
		t.Logf("%d rows in every %d: %d changes (worst %d), then a shift is found after %d rows", c.length, c.gap, count, slices.Max(counts), delay)
		if count > 4 || delay > c.within {
			t.Errorf("%+v: changes %v, delays %v", c, counts, delays)
		}
	}
}

func TestARampTeachesNoPatience(t *testing.T) {
	found := noise(1, 12_000, 0, func(i int, z, _ float64) float64 {
		if i >= 9000 {
			return z
		}
		return z + 4*float64(min(max(i-5000+300, 0)/300, 3))
	}).changes(t)
	if last := found[len(found)-1]; len(found) != 4 || last.found > 9000+3*change.CellRows {
		t.Errorf("three steps up and one down: %v", found)
	}
}

func BenchmarkDetector(b *testing.B) {
	s := noise(1, 200_000, 0, func(_ int, z, _ float64) float64 { return z })
	for name, s := range map[string]series{"steady": {residuals: s.residuals}, "feature": s, "young": {residuals: s.residuals[:2000]}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				s.changes(b)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(s.residuals)), "ns/row")
		})
	}
}

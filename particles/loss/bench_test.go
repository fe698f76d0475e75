package loss_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/loss"
)

// quickest returns the least time per call of each function. They take short
// turns, so that a busy machine slows none of them more than another.
func quickest(b *testing.B, functions ...func()) []time.Duration {
	const turn = 100 * time.Microsecond
	best, calls := slices.Repeat([]time.Duration{time.Hour}, len(functions)), slices.Repeat([]int{1}, len(functions))
	for b.Loop() {
		for i, f := range functions {
			start := time.Now()
			for range calls[i] {
				f()
			}
			elapsed := time.Since(start)
			best[i] = min(best[i], elapsed/time.Duration(calls[i]))
			if elapsed < turn {
				calls[i] *= 2
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	return best
}

func reportRate(b *testing.B, unit string, count int, f func()) {
	b.ReportMetric(float64(count)/quickest(b, f)[0].Seconds()/1e6, unit)
}

type shape struct{ points, rows int }

func overShapes(b *testing.B, weighted bool, shapes []shape, call func(l loss.Loss, dst []float64, theta loss.Points, rows loss.Rows)) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, d := range []int{1, 4, 8, 32, 61} {
		for _, s := range specimens(d - 1) {
			if s.loss.Facts().Fields != d && d > 1 {
				continue
			}
			for _, shape := range shapes {
				b.Run(fmt.Sprintf("%s/d=%d/%dx%d", s.name, d, shape.points, shape.rows), func(b *testing.B) {
					theta, rows, dst := s.points(rng, shape.points), s.rows(rng, shape.rows, 0, weighted), vec.Make(shape.points*shape.rows)
					reportRate(b, "Meval/s", len(dst), func() { call(s.loss, dst, theta, rows) })
				})
			}
		}
	}
}

func BenchmarkSum(b *testing.B) {
	overShapes(b, false, []shape{{256, 1}, {256, 16}, {256, 256}, {32, 1024}, {96, 4096}}, loss.Loss.Sum)
}

func BenchmarkWeightedSum(b *testing.B) {
	overShapes(b, true, []shape{{256, 16}, {256, 1024}}, loss.Loss.Sum)
}

func BenchmarkEach(b *testing.B) {
	overShapes(b, false, []shape{{32, 256}, {256, 1}, {256, 128}}, loss.Loss.Each)
}

func BenchmarkStatistic(b *testing.B) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, d := range []int{1, 8, 32} {
		for _, s := range specimens(d - 1) {
			l, ok := s.loss.(loss.Sufficient)
			if !ok || s.loss.Facts().Fields != d && d > 1 {
				continue
			}
			theta, rows, dst := s.points(rng, loss.Tile), s.rows(rng, 1024, 0, false), vec.Make(loss.Tile)
			stat := statistic(l, rows)
			for _, n := range []int{1, 1024} {
				b.Run(fmt.Sprintf("%s/d=%d/accumulate=%d", s.name, d, n), func(b *testing.B) {
					reportRate(b, "Mvalue/s", n*rows.Stride, func() { l.Accumulate(stat, rows.Slice(0, n)) })
				})
			}
			b.Run(fmt.Sprintf("%s/d=%d/sum", s.name, d), func(b *testing.B) {
				reportRate(b, "Mpoint/s", theta.N, func() { l.SumStatistic(dst, theta, stat) })
			})
		}
	}
}

// plainSums are the losses as loops in plain Go, for one point.
var plainSums = map[string]func(theta []float64, rows loss.Rows) float64{
	"hinge": func(theta []float64, rows loss.Rows) (sum float64) {
		for r := range rows.Len() {
			row := rows.Row(r)
			sum += max(0, 1-(2*row[0]-1)*eta(theta, row))
		}
		return sum
	},
	"quantile": func(theta []float64, rows loss.Rows) (sum float64) {
		for r := range rows.Len() {
			row := rows.Row(r)
			residual := row[0] - eta(theta, row)
			sum += 0.9*residual - min(residual, 0)
		}
		return sum
	},
}

// plainSum calls the formula for each row, unless it is cheap enough for that to matter.
func (s specimen) plainSum() func(theta []float64, rows loss.Rows) float64 {
	if inlined := plainSums[s.name]; inlined != nil {
		return inlined
	}
	return func(theta []float64, rows loss.Rows) (sum float64) {
		for r := range rows.Len() {
			sum += s.plain(theta, rows.Row(r))
		}
		return sum
	}
}

// BenchmarkVersusPlainGo sums 256 rows at 2048 particles, with d = 8 for the
// regressions. It reports each target as a multiple of plain Go's speed.
func BenchmarkVersusPlainGo(b *testing.B) {
	const tiles = 2048 / loss.Tile
	rng := rand.New(rand.NewPCG(1, 1))
	for _, s := range specimens(7) {
		plain := s.plainSum()
		b.Run(s.name, func(b *testing.B) {
			rows, dst := s.rows(rng, 256, 0, false), vec.Make(loss.Tile)
			var cloud []loss.Points
			for range tiles {
				cloud = append(cloud, s.points(rng, loss.Tile))
			}
			// Plain Go takes one tile, so as to fit between interruptions.
			var vectors [][]float64
			for i := range loss.Tile {
				vectors = append(vectors, point(cloud[0], i))
			}
			ways := []func(){func() {
				for i, theta := range vectors {
					dst[i] += plain(theta, rows)
				}
			}}
			var targets []string
			for target := range vec.EachTarget {
				targets = append(targets, target)
				ways = append(ways, func() {
					for current := range vec.EachTarget {
						if current == target {
							for _, theta := range cloud {
								s.loss.Sum(dst, theta, rows)
							}
						}
					}
				})
			}
			times := quickest(b, ways...)
			plainTime := times[0].Seconds() * tiles
			b.ReportMetric(2048*256/plainTime/1e6, "plain-Meval/s")
			for i, target := range targets {
				b.ReportMetric(plainTime/times[1+i].Seconds(), target+"-times")
			}
		})
	}
}

package main

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc64"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"example.com/gibbs/particles"
)

// Targets.
const (
	leastCoverage = 0.87
	widestUsual   = 1.3
)

// A cell is a model, and a law of its rows whose truth is known.
type cell struct {
	name string
	particles.Config
	rows   int
	sample func(rng *rand.Rand, n int) []float64

	truth     []float64   // Of the first parameters. NaN leaves one out.
	contrasts [][]float64 // Linear functions of them, scored too.
	widest    float64     // If not widestUsual.
	mayFlag   bool        // The rows are too few for an interval, so a flagged answer counts as covering.
	ideal     float64     // The ideal sd of every quantity, if not that of its estimates over the streams.
}

// A score is how one quantity's intervals did.
type score struct{ coverage, width float64 }

// A result holds a cell's scores.
type result struct {
	cell
	streams int
	scores  []score
	flags   map[particles.Flag]int
	flagged int     // Streams with any flag.
	alpha   float64 // The median.
}

// quantities returns the coefficients of each quantity that is scored.
func (c cell) quantities() (all [][]float64) {
	for j, truth := range c.truth {
		if !math.IsNaN(truth) {
			all = append(all, append(make([]float64, j), 1))
		}
	}
	return append(all, c.contrasts...)
}

// An outcome is the answer on one stream.
type outcome struct {
	summaries []particles.Summary
	flags     []particles.Flag
	alpha     float64
}

func (c cell) follow(ctx context.Context, seed uint64) (o outcome, err error) {
	c.Seed = seed
	post, err := particles.New(c.Config)
	if err != nil {
		return o, err
	}
	rng := rand.New(rand.NewPCG(crc64.Checksum([]byte(c.name), crc64.MakeTable(crc64.ISO)), seed))
	if _, err := post.Observe(ctx, c.sample(rng, c.rows)); err != nil {
		return o, err
	}
	snap, err := post.Snapshot(ctx)
	if err != nil {
		return o, err
	}
	for _, coefficients := range c.quantities() {
		values := make([]float64, len(snap.Weights))
		for j, coefficient := range coefficients {
			if coefficient != 0 {
				floats.AddScaled(values, coefficient, snap.Theta[j])
			}
		}
		o.summaries = append(o.summaries, particles.Summarize(values, snap.Weights))
	}
	o.flags, o.alpha = snap.Flags, snap.Alpha
	return o, nil
}

func (c cell) run(ctx context.Context, streams int, seed uint64) (result, error) {
	outcomes := make([]outcome, streams)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range outcomes {
		group.Go(func() (err error) {
			outcomes[i], err = c.follow(ctx, seed<<32+uint64(i))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return result{}, err
	}
	r := result{cell: c, streams: streams, flags: map[particles.Flag]int{}}
	var alphas []float64
	for _, o := range outcomes {
		alphas, r.flagged = append(alphas, o.alpha), r.flagged+min(len(o.flags), 1)
		for _, f := range o.flags {
			r.flags[f]++
		}
	}
	r.alpha = median(alphas)
	for k, coefficients := range c.quantities() {
		r.scores = append(r.scores, c.score(outcomes, k, coefficients))
	}
	return r, nil
}

// score scores quantity k. Its ideal width is that of a normal interval with the sd of its estimates.
func (c cell) score(outcomes []outcome, k int, coefficients []float64) (s score) {
	truth := 0.0
	for j, coefficient := range coefficients {
		if coefficient != 0 {
			truth += coefficient * c.truth[j]
		}
	}
	var estimates, widths []float64
	for _, o := range outcomes {
		got := o.summaries[k]
		if estimates, widths = append(estimates, got.Q50), append(widths, got.Q95-got.Q05); got.Q05 <= truth && truth <= got.Q95 || c.mayFlag && len(o.flags) > 0 {
			s.coverage += 1 / float64(len(outcomes))
		}
	}
	s.width = median(widths) / (2 * distuv.UnitNormal.Quantile(0.95) * cmp.Or(c.ideal, stat.StdDev(estimates, nil)))
	return s
}

func median(x []float64) float64 { return slices.Sorted(slices.Values(x))[len(x)/2] }

// extremes returns the least and the greatest coverage and width.
func (r result) extremes() (least, most score) {
	least, most = r.scores[0], r.scores[0]
	for _, s := range r.scores {
		least = score{min(least.coverage, s.coverage), min(least.width, s.width)}
		most = score{max(most.coverage, s.coverage), max(most.width, s.width)}
	}
	return least, most
}

func (r result) row() string {
	least, most := r.extremes()
	between := func(format string, low, high float64) string {
		if from, to := fmt.Sprintf(format, low), fmt.Sprintf(format, high); from != to {
			return from + "–" + to
		}
		return fmt.Sprintf(format, low)
	}
	return fmt.Sprintf("| %s | %d | %s%% | %s | %.0f%% |", r.name, r.rows, between("%.0f", 100*least.coverage, 100*most.coverage),
		between("%.2f", least.width, most.width), 100*float64(r.flagged)/float64(r.streams))
}

// misses lists the targets that the worst quantity misses by more than so many standard errors.
func (r result) misses(errors float64) (misses []string) {
	least, most := r.extremes()
	scale := errors / math.Sqrt(float64(r.streams))
	if least.coverage < leastCoverage-scale*math.Sqrt(leastCoverage*(1-leastCoverage)) {
		misses = append(misses, fmt.Sprintf("%s: covers %.0f%%, want %.0f%%", r.name, 100*least.coverage, 100*leastCoverage))
	}
	// The sd of m estimates has a relative error of 1/√(2m).
	if widest := cmp.Or(r.widest, widestUsual); !(most.width <= widest*(1+scale/math.Sqrt2)) {
		misses = append(misses, fmt.Sprintf("%s: %.2f times the ideal width, want at most %.2f", r.name, most.width, widest))
	}
	return misses
}

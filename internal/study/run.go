package main

import (
	"context"
	"hash/crc64"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/monitor"
	"example.com/gibbs/particles"
)

// certifiableRows is the number of rows from which the monitor certifies.
const certifiableRows = 256

// An outcome is what happened on one stream.
type outcome struct {
	looks, certified, folded int  // Looks in all, with a certified mean divergence, and in folded mode.
	violated, exceeded       bool // Ever: a certificate failed; one of Report.Bounds failed, certified or not.
	certifiable              int  // Looks with rows enough for a certificate.
	endsCertified            bool
	dependent, beaten        bool    // Ever: the rows were found dependent; reference_beaten was raised.
	tightness                float64 // The bound over the mean divergence, at the last look; +Inf unless certified.
	right, wrong             answers
}

// A result holds a cell's outcomes.
type result struct {
	cell
	outcomes []outcome
}

func (c cell) run(ctx context.Context, streams int) (result, error) {
	r := result{c, make([]outcome, streams)}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range streams {
		group.Go(func() (err error) {
			r.outcomes[i], err = c.follow(ctx, uint64(i))
			return err
		})
	}
	return r, group.Wait()
}

// looks returns the row counts at which a stream is assessed: every 40% of growth.
func (c cell) looks() []int {
	ns := []int{c.to}
	for n := c.from; n < c.to; n += 1 + n*2/5 {
		ns = append(ns, n)
	}
	slices.Sort(ns)
	return ns
}

func (c cell) start(seed uint64) (*particles.Posterior, *monitor.Monitor, error) {
	sampler := particles.Config{
		Loss: c.loss, Priors: c.priors, Hypotheses: c.hypotheses, Alpha: c.alpha, HalfLife: c.halfLife, Window: c.window,
		Seed: seed, Reference: c.reference, Clustered: c.clustered,
	}
	if c.centre != monitor.Minimiser && c.reference == nil {
		sampler.Reference = c.truth
	}
	var settings monitor.Config
	if c.centre == monitor.Truth {
		settings.Law = c.law
	}
	post, err := particles.New(sampler)
	if err != nil {
		return nil, nil, err
	}
	mon, err := monitor.New(settings)
	return post, mon, err
}

// follow runs one stream, whose rows depend only on the cell's name and the seed.
func (c cell) follow(ctx context.Context, seed uint64) (o outcome, err error) {
	post, mon, err := c.start(seed)
	if err != nil {
		return o, err
	}
	next := c.stream(rand.New(rand.NewPCG(crc64.Checksum([]byte(c.name), crc64.MakeTable(crc64.ISO)), seed)))
	var rows []float64
	sent := 0
	for _, n := range c.looks() {
		for rows = rows[:0]; sent < n; sent++ {
			rows = append(rows, next()...)
		}
		if _, err := post.Observe(ctx, rows); err != nil {
			return o, err
		}
		snap, err := post.Snapshot(ctx)
		if err != nil {
			return o, err
		}
		o.record(c, snap, mon.Assess(snap))
	}
	return o, nil
}

func (o *outcome) record(c cell, snap *particles.Snapshot, r monitor.Report) {
	o.looks++
	o.endsCertified = r.Bounds[monitor.MeanDivergence].Certified
	o.certified += int(indicator(o.endsCertified))
	if snap.N >= certifiableRows {
		o.certifiable++
	}
	o.folded += int(indicator(snap.Mode == particles.Folded))
	o.dependent = o.dependent || r.Withheld == monitor.DependentRows
	o.beaten = o.beaten || slices.Contains(r.Flags, monitor.ReferenceBeaten)
	if c.doubts {
		o.recordDoubts(c, snap, r)
	}
	if !c.checksBounds() || r.N == 0 {
		return
	}
	d := c.divergences(snap, r.Rho)
	outside := func(epsilon float64) (mass float64) {
		for i, w := range snap.Weights {
			mass += w * indicator(d[i] >= epsilon)
		}
		return min(mass, 1)
	}
	for name, b := range r.Bounds {
		var failed bool
		switch name {
		case monitor.MeanDivergence:
			mean := floats.Dot(snap.Weights, d)
			failed, o.tightness = !(mean <= b.Value), b.Value/mean
			if !b.Certified {
				o.tightness = math.Inf(1)
			}
		case monitor.Radius:
			failed = outside(b.Value) > 1-r.Confidence
		case monitor.ZhangDivergence, monitor.ZhangRate:
			continue
		default:
			failed = c.bestRisk+floats.Dot(snap.Weights, c.divergences(snap, 0)) > b.Value
		}
		o.exceeded, o.violated = o.exceeded || failed, o.violated || failed && b.Certified
	}
	for _, ball := range r.Balls {
		logMass := math.Log(outside(ball.Epsilon))
		for _, b := range ball.LogBounds {
			o.violated = o.violated || b.Certified && logMass > b.Value
		}
	}
}

func (c cell) checksBounds() bool { return c.law != nil && c.reference == nil }

// divergences returns each particle's true divergence from the truth, or 0 if it has no weight.
func (c cell) divergences(snap *particles.Snapshot, rho float64) []float64 {
	d, theta := make([]float64, len(snap.Weights)), make([]float64, len(snap.Theta))
	for i, w := range snap.Weights {
		for j := range theta {
			theta[j] = snap.Uncalibrated[j][i]
		}
		if w > 0 {
			d[i] = c.law.Divergence(theta, rho)
		}
	}
	return d
}

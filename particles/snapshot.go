package particles

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/past"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// A Snapshot is the posterior after some number of rows. It never changes, and is
// safe to share between goroutines.
type Snapshot struct {
	N      int64   // Observations covered. While [Failed], those of the last good estimate.
	Weight float64 // Their summed weight: N, without forgetting.
	Alpha  float64
	LogZ   float64 // log E_prior exp(−Alpha·Σ loss).
	KL     float64 // KL(posterior‖prior).
	ESS    float64 // Effective number of particles.

	Mode      Mode
	Misfit    float64 // In Folded mode, the sd of the error in Alpha·Σ loss at the last check.
	Flags     []Flag  // Empty when all is well.
	Undefined int64   // Times that the loss was NaN at a particle, which then got no weight.

	Theta   [][]float64 // Theta[j][i] is parameter j of particle i.
	Weights []float64   // Of the particles. They sum to 1, and some may be 0.
	Levels  []*Levels   // For each of Config.Terms.

	// Under an automatic α, Theta is the α-posterior stretched so that every interval covers as it claims.
	Uncalibrated [][]float64 // The α-posterior's own particles, which LogZ, KL and the losses describe. Theta under a fixed α.
	Calibration  []float64   // For each parameter, the factor by which its interval was widened.
	Sandwich     *Sandwich   // Nil under a fixed α without clusters, or with too few rows.

	// Weighted sums of the loss over the rows. They leave out the constants of a
	// loss.Offsetter, so the log Z that goes with them is −KL − Alpha·E Losses.
	Losses        []float64 // At each particle; +Inf is possible where the weight is 0.
	MeanLoss      float64   // At the posterior mean.
	MinLoss       float64   // The infimum over θ, or NaN if it is not known exactly.
	ReferenceLoss float64   // At Config.Reference, or NaN without one.
	Regret        Regret

	// These rows have their weight and cluster after their fields, as observed. Their own weights are not in Weights.
	Sample loss.Rows // Up to 2048 random rows in arrival order, weighted under forgetting.
	Recent loss.Rows // The last 1024 rows, less any that have left a window.

	Clock    float64 // If the rows are timed, the time at which they are weighed.
	Change   Change
	Contest  Contest // Empty without a change or a reference.
	Record   Record
	Forecast *Forecast // Nil before the first row, or unless the loss is a loss.Forecaster.

	// OnRows is nil without terms. With them, the loss cannot be found from Theta, so Sample and Recent are empty.
	// This has them, with the α-posterior of their η as its parameters, and a loss to match.
	OnRows *Snapshot

	Anchors []Anchor // The last two.

	Config Config // With its defaults filled in.
}

// Regret holds running sums of the loss, without forgetting, over the same rows.
type Regret struct {
	Posterior float64 // The posterior's mean loss on each block before it learnt that block.
	Reference float64 // The loss at Config.Reference.
}

// A Mode says how a posterior remembers its rows.
type Mode string

// The modes.
const (
	Exact      Mode = "exact"      // Every move reads every row.
	Folded     Mode = "folded"     // Most rows are summed into a quadratic, which is audited against them.
	Statistics Mode = "statistics" // Sufficient statistics replace the rows.
	Direct     Mode = "direct"     // As Statistics, and the particles are exact draws.
	Finite     Mode = "finite"     // A finite set of hypotheses is weighted exactly.
)

// Snapshot returns the posterior after every row taken. It changes nothing that
// later results depend on: the open block goes into a copy that is thrown away.
func (p *Posterior) Snapshot(ctx context.Context) (snap *Snapshot, err error) {
	if p.pooled != nil {
		return p.pooled.snapshot(ctx)
	}
	err = p.withSnapshot(ctx, func(_ *work.Space, n int) []float64 { return vec.Make(n) }, func(taken *Snapshot) { snap = taken })
	return snap, err
}

// Peek hands use what Snapshot would return, but in memory that is used again once the call is over.
func (p *Posterior) Peek(ctx context.Context, use func(*Snapshot)) error {
	if p.pooled == nil {
		return p.withSnapshot(ctx, (*work.Space).Take, use)
	}
	snap, err := p.pooled.snapshot(ctx)
	if err == nil {
		use(snap)
	}
	return err
}

// An allocator returns room for the values of n particles.
type allocator func(w *work.Space, n int) []float64

func (p *Posterior) withSnapshot(ctx context.Context, room allocator, use func(*Snapshot)) error {
	if err := p.settle(ctx); err != nil {
		return err
	}
	return p.transact(ctx, func(s *step) {
		s.catchUp()
		calibrated := s.calibrate()
		forecast := p.forecast(s.w)
		s.expand(&calibrated)
		snap := s.snapshot(calibrated, room)
		snap.Forecast = forecast
		s.rollBack(&s.start)
		use(snap)
	})
}

func (s *step) snapshot(calibrated calibration, room allocator) *Snapshot {
	c := &s.cloud
	snap := &Snapshot{
		N: s.coveredCount, Weight: s.coveredWeight, Alpha: s.alpha, LogZ: c.LogZ - s.alpha*s.offset,
		Mode: s.mode(), Misfit: s.fold.Misfit, Undefined: s.faults.Undefined,
		Weights: room(s.w, c.U.N), Losses: append(room(s.w, c.U.N)[:0], c.Potential...), Regret: s.regret,
		MinLoss: math.NaN(), ReferenceLoss: math.NaN(),
		Sample: s.reservoir.Before(s.Rows, s.Clock), Recent: s.sampler.logged().Last(s.w, past.RecentRows),
		Clock: s.Clock, Change: s.lookout.last, Contest: s.record.contest, Record: s.describeRecord(),
		Calibration: slices.Repeat([]float64{1}, s.d), Sandwich: calibrated.sandwich, Anchors: s.anchors, Config: s.cfg,
	}
	snap.Recent.Values = slices.Clone(snap.Recent.Values)
	vec.Exp(snap.Weights, c.LogW)
	snap.ESS = 1 / vec.Dot(snap.Weights, snap.Weights)
	snap.Theta = s.values(c.U, room)
	snap.Uncalibrated = snap.Theta
	snap.MeanLoss = num.Expectation(snap.Weights, snap.Losses)
	snap.KL = max(0, -c.LogZ-s.alpha*snap.MeanLoss)
	if n := len(s.cfg.Hypotheses); n > 0 {
		snap.Weights, snap.Losses = snap.Weights[:n], snap.Losses[:n]
		for j := range snap.Theta {
			snap.Theta[j] = snap.Theta[j][:n]
		}
	}
	if !s.failed() {
		s.addLandmarks(snap)
	}
	if snap.Flags = s.flags(snap, calibrated.unresolved); calibrated.u.N > 0 {
		snap.Theta, snap.Calibration = s.values(calibrated.u, room), calibrated.widening
	}
	return snap
}

// values returns the parameters' values at some points.
func (s *step) values(u loss.Points, room allocator) [][]float64 {
	theta := make([][]float64, s.d)
	for j := range theta {
		theta[j] = room(s.w, u.N)
		s.objective.ConstrainParameter(j, theta[j], u.Parameter(j))
	}
	return theta
}

// addLandmarks fills in the summed loss at the mean, the minimum and the reference.
func (s *step) addLandmarks(snap *Snapshot) {
	if s.cfg.Reference != nil {
		snap.ReferenceLoss = s.referenceLoss
	}
	switch {
	case s.finite(): // The mean of a finite set is not in it, so MeanLoss stays E Losses.
		snap.MinLoss = slices.Min(snap.Losses)
		return
	case s.statistic != nil:
		snap.MinLoss = s.objective.Sufficient.Minimum(s.statistic)
	}
	mean, losses := snap.Mean(), s.w.Take(loss.Lanes)
	for j, p := range s.cfg.Priors {
		mean[j] = p.Coordinate(mean[j])
	}
	s.sampler.potential().Eval(s.w, losses, s.w.Repeat(mean))
	snap.MeanLoss = losses[0]
}

func (s *step) mode() Mode {
	switch {
	case s.finite():
		return Finite
	case s.conjugate != nil:
		return Direct
	case s.statistic != nil:
		return Statistics
	case s.fold.Folded():
		return Folded
	}
	return Exact
}

// Mean returns the posterior mean.
func (s *Snapshot) Mean() []float64 {
	mean := make([]float64, len(s.Theta))
	for j, values := range s.Theta {
		mean[j], _ = meanOf(values, s.Weights)
	}
	return mean
}

// Summary describes the posterior of one parameter.
func (s *Snapshot) Summary(parameter int) Summary { return Summarize(s.Theta[parameter], s.Weights) }

// Draws returns n independent draws from the cloud.
func (s *Snapshot) Draws(rng *rand.Rand, n int) [][]float64 {
	cumulative := floats.CumSum(make([]float64, len(s.Weights)), s.Weights)
	draws, values := make([][]float64, n), make([]float64, 0, n*len(s.Theta))
	for k := range draws {
		i, _ := slices.BinarySearch(cumulative, (1-rng.Float64())*cumulative[len(cumulative)-1])
		for _, column := range s.Theta {
			values = append(values, column[i])
		}
		draws[k] = values[len(values)-len(s.Theta) : len(values) : len(values)]
	}
	return draws
}

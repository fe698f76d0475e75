package particles

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/vec"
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

	// Weighted sums of the loss over the rows. They leave out the constants of a
	// loss.Offsetter, so the log Z that goes with them is −KL − Alpha·E Losses.
	Losses        []float64 // At each particle; +Inf is possible where the weight is 0.
	MeanLoss      float64   // At the posterior mean.
	MinLoss       float64   // The infimum over θ, or NaN if it is not known exactly.
	ReferenceLoss float64   // At Config.Reference, or NaN without one.
	Regret        Regret

	Sample loss.Rows // Up to 2048 random rows in arrival order, weighted under forgetting.
	Recent loss.Rows // The last 1024 rows.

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
	if err := p.settle(ctx); err != nil {
		return nil, err
	}
	err = p.transact(ctx, func(w *worker) {
		w.catchUp()
		snap = w.snapshot()
		w.rollBack(&w.start)
	})
	return snap, err
}

// catchUp absorbs the open rows, and makes the checks that matter only to a cloud
// that is published.
func (w *worker) catchUp() {
	if from := w.rows; from < w.log.rows() {
		if w.absorb(w.alpha); !w.failed() && w.tuningDue() {
			w.tuneCopy(from)
		}
	}
	switch {
	case w.cfg.Hypotheses != nil || w.weight == 0:
	case w.failed():
		if cheap := w.sufficient != nil || w.rows <= recentRows; cheap && w.rowsVary() {
			w.restartOrFail()
		}
	case w.direct || !w.audit():
		w.restartOrFail()
	default:
		if w.scoutDue() {
			w.scout()
		}
		w.mendTails()
	}
}

func (w *worker) snapshot() *Snapshot {
	c := &w.cloud
	if !w.failed() {
		c.count, c.weight = w.count, w.weight
	}
	s := &Snapshot{
		N: c.count, Weight: c.weight, Alpha: w.alpha, LogZ: c.logZ - w.alpha*w.offset,
		Mode: w.mode(), Misfit: w.folding.misfit, Undefined: w.undefined,
		Weights: vec.Make(c.u.N), Losses: slices.Clone(c.loss), Regret: w.regret,
		MinLoss: math.NaN(), ReferenceLoss: math.NaN(),
		Sample: w.reservoir.before(w.rows, w.clock), Recent: w.log.recent(recentRows),
		Config: w.cfg,
	}
	s.Recent.Values = slices.Clone(s.Recent.Values)
	vec.Exp(s.Weights, c.logW)
	s.ESS = 1 / vec.Dot(s.Weights, s.Weights)
	for j := range w.d {
		s.Theta = append(s.Theta, vec.Make(c.u.N))
		w.constrainParameter(j, s.Theta[j], c.u.Parameter(j))
	}
	s.MeanLoss = expectation(s.Weights, s.Losses)
	s.KL = max(0, -c.logZ-w.alpha*s.MeanLoss)
	if n := len(w.cfg.Hypotheses); n > 0 {
		s.Weights, s.Losses = s.Weights[:n], s.Losses[:n]
		for j := range s.Theta {
			s.Theta[j] = s.Theta[j][:n]
		}
	}
	if !w.failed() {
		w.addLandmarks(s)
	}
	s.Flags = w.flags(s)
	return s
}

// addLandmarks fills in the summed loss at the mean, the minimum and the reference.
func (w *worker) addLandmarks(s *Snapshot) {
	if w.cfg.Reference != nil {
		s.ReferenceLoss = w.referenceLoss
	}
	switch {
	case w.cfg.Hypotheses != nil: // The mean of a finite set is not in it, so MeanLoss stays E Losses.
		s.MinLoss = slices.Min(s.Losses)
		return
	case w.sufficient != nil:
		s.MinLoss = w.sufficient.Minimum(w.tally.statistic)
	}
	mean, losses := s.Mean(), w.take(loss.Lanes)
	for j, p := range w.cfg.Priors {
		mean[j] = p.Coordinate(mean[j])
	}
	w.evaluate(losses, w.repeated(mean), &w.tally)
	s.MeanLoss = losses[0]
}

func (p *Posterior) mode() Mode {
	switch {
	case p.cfg.Hypotheses != nil:
		return Finite
	case p.direct:
		return Direct
	case p.sufficient != nil:
		return Statistics
	case p.folded():
		return Folded
	}
	return Exact
}

// Mean returns the posterior mean.
func (s *Snapshot) Mean() []float64 {
	mean := make([]float64, len(s.Theta))
	for j, values := range s.Theta {
		mean[j], _ = moments(values, s.Weights)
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

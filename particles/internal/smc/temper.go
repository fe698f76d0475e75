package smc

import (
	"errors"
	"math"
	"math/rand/v2"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// Why tempering gives up. The cloud is then of no further use.
var (
	ErrBudget     = errors.New("the path is too long for its budget of moves")
	ErrDegenerate = errors.New("too few particles have any weight")
	ErrCollapsed  = errors.New("the cloud is too thin for float64")
)

// Budgets of moves. A move of many sweeps counts as several.
const (
	ShortPath = 100  // Between near targets, as from one block of rows to the next.
	LongPath  = 1000 // From a prior to a posterior.
)

// A Path is the geometric path between two targets: at β in [0, 1], its log density is (1 − β)·old + β·new.
// The old target is From with the potential Base. The new one is To with the potential Carry·Base + Added.
type Path struct {
	From, To    Target
	Base, Added Potential
	Carry       float64
	Charter     Charter // Nil if the targets cannot be bent.
	Guide       Guide   // Nil if the new target is unlikely to be near normal.
	Pilot       bool    // With a guide: the cloud may end as a pilot.
	Modal       bool    // With a guide: the new target may have several modes.
	Costly      bool    // A move costs so much that weights may grow twice as uneven before one.

	Moves     int     // Tempering gives up when it has spent these,
	LeastStep float64 // or when β can rise by less than this in one step.

	shape Whitening // If set, proposals take it in place of the cloud's own.
}

// Info says what tempering has found.
type Info struct {
	Mean, SD float64 // Of the path's added potential, under the cloud as it was at the start.
	Unfenced bool    // The cloud has leapt past the new target's penalty, and follows the target without it.
}

// Temper carries c along a path by adaptive tempering (Chopin 2002; Jasra et al. 2011). It raises β as far as
// keeps the effective sample size at N/2 or more (N/4 on a costly path), resamples and moves the particles, and repeats.
// The Info is valid after an error too.
func (k *Kernel) Temper(w *work.Space, rng *rand.Rand, c *Cloud, path Path) (Info, error) {
	defer w.Release(w.Mark())
	n := c.U.N
	now := particles{c.U, c.Potential, w.Take(n)}
	path.Added.Eval(w, now.added, c.U)
	info := describe(w, c, now.added)
	gain, logW := w.Take(n), w.Take(n)
	for beta := 0.0; ; {
		path.logRatio(w, gain, now)
		ignoreDead(gain, c.LogW)
		top := vec.Max(gain)
		if !num.Finite(top) {
			return info, ErrDegenerate
		}
		vec.Affine(gain, gain, 1, -top)
		var logMean, ess float64
		holds := func(step float64) bool { // Sets logW to the weights at β + step.
			vec.Affine(logW, gain, step, 0)
			vec.Add(logW, logW, c.LogW)
			logMean, ess = Normalise(w, logW)
			return ess >= path.leastShare()*float64(n)
		}
		step := 1 - beta
		arrived := holds(step)
		if c.IsPilot() && !(arrived && path.Pilot && ess >= pilotShare*float64(n)) {
			if !arrived {
				step = longestStep(step, holds)
			}
			err := k.leavePilot(w, rng, c, path, step, &info)
			return info, err
		}
		if !arrived {
			if path.Moves <= 0 {
				return info, ErrBudget
			}
			if countAlive(logW) < max(n/32, 2*c.Dim()) {
				return info, ErrDegenerate
			}
			if step = longestStep(step, holds); step < path.LeastStep {
				return info, ErrBudget
			}
			if beta == 0 && path.Guide != nil && k.leap(w, rng, c, path, step, &info) {
				return info, nil
			}
			holds(step)
		}
		copy(c.LogW, logW)
		c.LogZ += logMean + step*top
		if arrived {
			break
		}
		beta = min(beta+step, 1-0x1p-53)
		spent, err := k.resampleMove(w, rng, c, now, path, beta)
		if err != nil {
			return info, err
		}
		path.Moves -= spent
	}
	vec.AddScaled(now.added, c.Potential, path.Carry)
	copy(c.Potential, now.added)
	num.ReplaceNonFinite(c.Potential, math.Inf(1))
	return info, nil
}

// leastShare returns the effective sample size that calls for a move, as a share of the particles.
func (p *Path) leastShare() float64 {
	if p.Costly {
		return 0.25
	}
	return 0.5
}

// leavePilot follows a path that is too long for a pilot's weights, or that must end in a whole cloud.
func (k *Kernel) leavePilot(w *work.Space, rng *rand.Rand, c *Cloud, path Path, step float64, info *Info) error {
	if path.Guide != nil && k.leap(w, rng, c, path, step, info) {
		return nil
	}
	if err := k.fill(w, rng, c, path); err != nil {
		return err
	}
	path.Guide = nil
	_, err := k.Temper(w, rng, c, path)
	return err
}

func describe(w *work.Space, c *Cloud, values []float64) Info {
	defer w.Release(w.Mark())
	weights, squares := c.Weights(w), w.Take(len(values))
	mean := num.Expectation(weights, values)
	vec.Affine(squares, values, 1, -mean)
	vec.Mul(squares, squares, squares)
	return Info{Mean: mean, SD: math.Sqrt(num.Expectation(weights, squares))}
}

// particles are points with a path's two potentials at each.
type particles struct {
	u           loss.Points
	base, added []float64
}

// columns returns the number of values that one particle has.
func (x particles) columns() int { return 2 + work.Dim(x.u) }

// column returns base, added, or one of the coordinates.
func (x particles) column(j int) []float64 {
	if j < 2 {
		return [][]float64{x.base, x.added}[j]
	}
	return x.u.Parameter(j - 2)
}

// logRatio sets dst to the new log density minus the old, or to −Inf if either is not finite.
func (p *Path) logRatio(w *work.Space, dst []float64, x particles) {
	vec.Affine(dst, x.base, p.From.Alpha-p.To.Alpha*p.Carry, 0)
	vec.AddScaled(dst, x.added, -p.To.Alpha)
	if !p.From.sharesBase(p.To) {
		p.To.addLogBase(w, dst, x.u, 1)
		p.From.addLogBase(w, dst, x.u, -1)
	}
	num.ReplaceNonFinite(dst, math.Inf(-1))
}

// logDensity returns the path's log density at β. It mixes the two ends term by term, so that a huge
// old potential does not round away a small new one.
func (p *Path) logDensity(w *work.Space, x particles, beta float64) []float64 {
	dst := w.Take(x.u.N)
	vec.Affine(dst, x.base, -(1-beta)*p.From.Alpha-beta*p.To.Alpha*p.Carry, 0)
	vec.AddScaled(dst, x.added, -beta*p.To.Alpha)
	if p.From.sharesBase(p.To) {
		p.To.addLogBase(w, dst, x.u, 1)
	} else {
		p.From.addLogBase(w, dst, x.u, 1-beta)
		p.To.addLogBase(w, dst, x.u, beta)
	}
	num.ReplaceNonFinite(dst, math.Inf(-1))
	return dst
}

// ignoreDead denies any gain to a particle whose weight has underflowed to 0. A gain as huge as its
// old potential would round away those of the living.
func ignoreDead(gain, logW []float64) {
	const logSmallest = -745 // Of a float64.
	for i, v := range logW {
		if v < logSmallest {
			gain[i] = math.Inf(-1)
		}
	}
}

// longestStep returns the longest step up to rest that holds. It bisects on the log of the step,
// since a vague prior or an extreme row may need one as short as 2⁻¹⁰⁰⁰.
func longestStep(rest float64, holds func(step float64) bool) float64 {
	low, high := -1.0, 0.0
	for low > -1000 && !holds(rest*math.Exp2(low)) {
		low, high = max(4*low, -1000), low
	}
	for high-low > 0.05 {
		if middle := (low + high) / 2; holds(rest * math.Exp2(middle)) {
			low = middle
		} else {
			high = middle
		}
	}
	return rest * math.Exp2(low)
}

func countAlive(logW []float64) (alive int) {
	for _, v := range logW {
		if num.Finite(v) {
			alive++
		}
	}
	return alive
}

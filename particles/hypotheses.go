package particles

import (
	"math"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
	"example.com/gibbs/particles/loss"
)

// weighHypotheses makes a cloud the finite set itself, with the exact weights prior·exp(−α·potential).
// It pads the set with copies of no weight, and reports whether any weight is left.
func weighHypotheses(w *work.Space, c *smc.Cloud, set []Hypothesis, alpha float64) bool {
	clear(c.LogW)
	for i := range c.U.N {
		work.CopyPoint(c.U, i, loss.Points{Values: set[min(i, len(set)-1)].Theta, N: 1}, 0)
		if i < len(set) {
			c.LogW[i] = set[i].Prior
		}
	}
	vec.Log(c.LogW, c.LogW)
	smc.Normalise(w, c.LogW)
	vec.AddScaled(c.LogW, c.Potential, -alpha)
	c.LogZ, _ = smc.Normalise(w, c.LogW)
	return num.Finite(c.LogZ)
}

func (s *step) absorbIntoHypotheses(b *block) (info smc.Info) {
	if s.failed() {
		return info
	}
	c, added := &s.cloud, s.w.Take(s.cloud.U.N)
	b.potential.Eval(s.w, added, c.U)
	info.Mean = num.Expectation(c.Weights(s.w), added)
	vec.AddScaled(added, c.Potential, b.carry)
	copy(c.Potential, added)
	s.weighOrFail()
	return info
}

// weighOrFail weighs the set by its potential. If all are ruled out, no later row can undo that.
func (s *step) weighOrFail() {
	if !weighHypotheses(s.w, &s.cloud, s.cfg.Hypotheses, s.alpha) {
		s.sampler.events.add(Failure, causeDegenerate)
		s.rollBackCloud(&s.start)
		s.schedule.retryAt = math.MaxInt64
	}
}

package particles

import (
	"math"

	"example.com/gibbs/internal/vec"
)

// weighHypotheses makes the cloud the finite set itself, with its exact weights.
// It pads the set with copies of no weight, and reports whether any weight is left.
func (w *worker) weighHypotheses() bool {
	c, set := &w.cloud, w.cfg.Hypotheses
	fill(c.logW, 0)
	for i := range c.u.N {
		copyPoint(c.u, i, matrix{Values: set[min(i, len(set)-1)].Theta, N: 1}, 0)
		if i < len(set) {
			c.logW[i] = set[i].Prior
		}
	}
	vec.Log(c.logW, c.logW)
	w.normalise(c.logW)
	vec.AddScaled(c.logW, c.loss, -w.alpha)
	c.logZ, _ = w.normalise(c.logW)
	return finite(c.logZ)
}

func (w *worker) absorbIntoHypotheses(p *path) {
	if w.failed() { // Every hypothesis is ruled out, and no later row can undo that.
		return
	}
	added := w.take(w.cloud.u.N)
	w.evaluate(added, w.cloud.u, &p.added)
	p.expected = expectation(w.weights(&w.cloud), added)
	vec.AddScaled(added, w.cloud.loss, p.carry)
	copy(w.cloud.loss, added)
	if !w.weighHypotheses() {
		w.rollBackCloud(&w.start)
		w.retryAt = math.MaxInt64
	}
}

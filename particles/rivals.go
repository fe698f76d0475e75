package particles

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/vec"
)

// nearTie is the number of nats within which another mode cannot be ignored.
const nearTie = 4

// watch makes these points the rivals.
func (w *worker) watch(rivals matrix) {
	past := w.wholePast()
	w.scouting.rivals = matrix{Values: slices.Clone(rivals.Values), N: rivals.N}
	w.scouting.loss = make([]float64, rivals.N)
	w.evaluate(w.scouting.loss, rivals, &past)
}

// followRivals adds a block to the rivals' losses.
func (w *worker) followRivals(p *path) {
	if s := &w.scouting; s.rivals.N > 0 {
		defer w.release(w.used)
		added := w.take(s.rivals.N)
		w.evaluate(added, s.rivals, &p.added)
		vec.AddScaled(added, s.loss, p.carry)
		copy(s.loss, added)
	}
}

// leadingRival returns the best rival that lies outside the cloud, and by how many
// nats its density exceeds that of the best particle.
func (w *worker) leadingRival() (rival []float64, lead float64) {
	s, bare := &w.scouting, terms{laws: w.cfg.Priors, alpha: w.alpha}
	if lead = math.Inf(-1); s.rivals.N == 0 {
		return nil, lead
	}
	ours, f := vec.Max(w.logTarget(w.cloud.u, w.cloud.loss, bare)), w.frameOf(&w.cloud)
	for i, logT := range w.logTarget(s.rivals, s.loss, bare) {
		point := w.point(s.rivals, i)
		outside := w.distance(f, point) > sqrt(w.d)+4 || logT-ours > float64(10+w.d)
		if outside && logT-ours > lead {
			rival, lead = point, logT-ours
		}
	}
	return rival, lead
}

// reviewRivals restarts the cloud around a rival that has overtaken it, and keeps
// whichever mode has more mass.
func (w *worker) reviewRivals() {
	defer w.release(w.used)
	rival, lead := w.leadingRival()
	if lead <= 0 || w.scouting.contested {
		return
	}
	before, home := w.backup(), w.bestParticle(&w.cloud)
	arrived := w.restartNear(rival, 1)
	gain := w.cloud.logZ - before.state.cloud.logZ
	if arrived && gain > 0 {
		w.watch(w.repeated(home))
		return
	}
	stayed := arrived && w.distance(w.frameOf(&w.cloud), rival) <= sqrt(w.d)+4
	if w.rollBack(&before); stayed && gain < -nearTie { // The rival is a spike: dense, but of little mass.
		w.scouting = scouting{next: w.scouting.next}
	} else {
		w.scouting.contested = true
	}
}

// rememberHome follows a restart from the prior, which may have landed in a worse
// mode: the place where the cloud was becomes the rival.
func (w *worker) rememberHome() {
	if w.hidesModes() && w.start.state.rows > 0 {
		defer w.release(w.used)
		old := w.start.cloud()
		w.watch(w.repeated(w.bestParticle(&old)))
		w.reviewRivals()
	}
}

// bestParticle returns the coordinates at which a cloud's target is densest.
func (w *worker) bestParticle(c *cloud) []float64 {
	return w.point(c.u, floats.MaxIdx(w.logTarget(c.u, c.loss, terms{laws: w.cfg.Priors, alpha: w.alpha})))
}

// contested reports whether a mode that the cloud lacks may hold real mass.
func (w *worker) contested() bool {
	defer w.release(w.used)
	_, lead := w.leadingRival()
	return w.scouting.contested || lead > -nearTie
}

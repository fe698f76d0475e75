package particles

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// A cloud follows its mode, and cannot see another one grow where it has no
// particle. So for a loss that may have several, a small cloud now and then starts
// from scratch. Its best points become rivals, whose exact loss is followed block
// by block until the next scout.
type scouting struct {
	next      int64     // The row number of the next scout.
	rivals    matrix    // No points before the first scout.
	loss      []float64 // of each rival over the whole past
	contested bool      // A mode that the cloud lacks may hold real mass.
}

const (
	firstScout = 8
	scoutRows  = 512
	nearTie    = 4 // Nats within which another mode cannot be ignored.
)

func (p *Posterior) scoutDue() bool {
	hidesModes := !p.facts.Convex && !p.direct && p.cfg.Hypotheses == nil
	return hidesModes && p.rows >= p.scouting.next
}

// scout looks at a sample of the whole past and, since a new mode shows there
// first, at the latest rows.
func (w *worker) scout() {
	defer w.release(w.used)
	w.scouting = scouting{next: w.rows + max(firstScout/2, int64(w.span/4))}
	past := w.wholePast()
	sample := past
	if w.sufficient == nil && w.rows-w.first > scoutRows {
		sample = w.thinnedReservoir()
	}
	rivals := w.matrix(loss.Lanes, w.d)
	for i := range rivals.N { // Places that no scout fills hold a particle, which is no threat.
		copyPoint(rivals, i, w.cloud.u, floats.MaxIdx(w.cloud.logW))
	}
	w.explore(rivals, 0, sample)
	if latest := min(scoutRows, int64(w.span/4)); w.sufficient == nil && latest >= firstScout {
		w.explore(rivals, loss.Lanes/2, tally{rows: w.log.open(w.rows - latest), scale: 1})
	}
	w.scouting.rivals = matrix{Values: slices.Clone(rivals.Values), N: rivals.N}
	w.scouting.loss = make([]float64, rivals.N)
	w.evaluate(w.scouting.loss, rivals, &past)
	w.reviewRivals()
}

// thinnedReservoir returns about scoutRows equally weighted rows of the past.
func (w *worker) thinnedReservoir() tally {
	sample, rows := w.reservoir.before(w.rows, w.clock), loss.Rows{Stride: w.stride}
	spellOutWeights(&sample)
	if sample.Len() > 0 {
		systematic(sample.Weights, scoutRows, w.rng.Float64(), func(_, i int) { appendRow(&rows, sample.Row(i), 1) })
	}
	return tally{rows: rows, scale: min(1, w.span/scoutRows)}
}

// explore bridges a small cloud to t, and writes its best points to half of the
// rivals, starting at from. The cloud's priors have heavy tails, so that it finds
// the data even where the real priors would hold it back.
func (w *worker) explore(rivals matrix, from int, t tally) {
	defer w.release(w.used)
	n := padded(max(loss.Tile, 16*w.d))
	c := cloud{u: w.matrix(n, w.d), logW: w.take(n), loss: w.take(n)}
	laws := slices.Clone(w.cfg.Priors)
	for j, p := range laws {
		if low, high := p.Support(); !finite(low) && !finite(high) {
			laws[j] = prior.Cauchy(p.Quantile(0.5), (p.Quantile(0.75)-p.Quantile(0.25))/2)
		}
	}
	w.drawFrom(&c, laws)
	to := terms{laws: laws, alpha: w.alpha}
	if !w.bridge(&c, &path{from: terms{laws: laws}, to: to, added: t, moves: blockMoves}) {
		return
	}
	logT, order := w.logTarget(c.u, c.loss, to), make([]int, n)
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(logT[b], logT[a]) })
	for k, i := range order[:loss.Lanes/2] {
		copyPoint(rivals, from+k, c.u, i)
	}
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
	if lead <= 0 {
		return
	}
	before := w.backup()
	home := w.point(w.cloud.u, floats.MaxIdx(w.logTarget(w.cloud.u, w.cloud.loss, w.terms())))
	arrived := w.restartNear(rival, 1)
	gain := w.cloud.logZ - before.state.cloud.logZ
	if !arrived || gain <= 0 {
		w.rollBack(&before)
		w.scouting = scouting{next: w.scouting.next, contested: !arrived || gain > -nearTie}
		return
	}
	// The mode just left is now the one to watch.
	past, rivals := w.wholePast(), w.repeated(home)
	w.scouting.rivals, w.scouting.loss = matrix{Values: slices.Clone(rivals.Values), N: rivals.N}, make([]float64, rivals.N)
	w.evaluate(w.scouting.loss, rivals, &past)
}

// contested reports whether a mode that the cloud lacks may hold real mass.
func (w *worker) contested() bool {
	defer w.release(w.used)
	_, lead := w.leadingRival()
	return w.scouting.contested || lead > -nearTie
}

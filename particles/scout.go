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
	next      int64     // The next scout is due past this row number.
	rivals    matrix    // No points before the first scout.
	loss      []float64 // of each rival over the whole past
	contested bool      // A mode that the cloud lacks may hold real mass.
}

const (
	scoutRows = 512
	nearTie   = 4 // Nats within which another mode cannot be ignored.
)

func (p *Posterior) scoutDue() bool {
	hidesModes := !p.facts.Convex && !p.direct && p.cfg.Hypotheses == nil
	return hidesModes && p.rows > p.scouting.next
}

// scout looks at a sample of the whole past; at the latest rows, since a new mode
// shows there first; and at the past again under wider priors, if the real ones
// might hold the cloud back from the data.
func (w *worker) scout() {
	defer w.release(w.used)
	w.scouting = scouting{next: w.rows + int64(w.span/4)}
	sample := w.wholePast()
	if w.sufficient == nil && w.rows-w.first > scoutRows {
		sample = w.thinnedReservoir()
	}
	// Places that no scout fills hold a particle, which is no threat.
	rivals := w.repeated(w.point(w.cloud.u, floats.MaxIdx(w.cloud.logW)))
	w.explore(rivals, 0, w.cfg.Priors, sample)
	if latest := min(scoutRows, int64(w.span/4)); w.sufficient == nil && latest >= w.warmUp() {
		w.explore(rivals, 1, w.cfg.Priors, tally{rows: w.log.open(w.rows - latest), scale: 1})
	}
	if laws := w.widenedPriors(); laws != nil {
		w.explore(rivals, 2, laws, sample)
	}
	w.watch(rivals)
	w.reviewRivals()
}

// watch makes these points the rivals.
func (w *worker) watch(rivals matrix) {
	past := w.wholePast()
	w.scouting.rivals = matrix{Values: slices.Clone(rivals.Values), N: rivals.N}
	w.scouting.loss = make([]float64, rivals.N)
	w.evaluate(w.scouting.loss, rivals, &past)
}

// widenedPriors returns priors under which any unbounded parameter may be as large
// as the latest rows' values, or nil if the real ones allow that already.
func (w *worker) widenedPriors() (laws []prior.Prior) {
	rows, reach := w.log.open(max(0, w.rows-scoutRows)), 0.0
	for i := range rows.Len() {
		reach = max(reach, floats.Norm(rows.Row(i)[:w.facts.Fields], math.Inf(1)))
	}
	for j, p := range w.cfg.Priors {
		low, high := p.Support()
		if finite(low) || finite(high) || p.CDF(-reach) > 0.01 && p.CDF(reach) < 0.99 {
			continue
		}
		if laws == nil {
			laws = slices.Clone(w.cfg.Priors)
		}
		laws[j] = prior.Normal(p.Quantile(0.5), reach+math.Abs(p.Quantile(0.5))+p.Quantile(0.75)-p.Quantile(0.25))
	}
	return laws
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

// explore bridges a small cloud from the laws to t, and writes its best points to
// one third of the rivals.
func (w *worker) explore(rivals matrix, third int, laws []prior.Prior, t tally) {
	defer w.release(w.used)
	const share = loss.Lanes / 3
	n := padded(max(loss.Tile, 16*w.d))
	c := cloud{u: w.matrix(n, w.d), logW: w.take(n), loss: w.take(n)}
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
	for k, i := range order[:share] {
		copyPoint(rivals, third*share+k, c.u, i)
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
	w.watch(w.repeated(home))
}

// contested reports whether a mode that the cloud lacks may hold real mass.
func (w *worker) contested() bool {
	defer w.release(w.used)
	_, lead := w.leadingRival()
	return w.scouting.contested || lead > -nearTie
}

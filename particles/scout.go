package particles

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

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
	contested bool      // Since the last scout, a restart near a rival has failed, or ended in a near tie.
}

const scoutRows = 512

func (s *setup) hidesModes() bool { return !s.facts.Convex && !s.direct && s.cfg.Hypotheses == nil }

func (p *Posterior) scoutDue() bool { return p.hidesModes() && p.rows > p.scouting.next }

// scout looks at a sample of the whole past; at the latest rows, since a new mode
// shows there first; and at the past again under wider priors, if the real ones
// might hold the cloud back from the data.
func (w *worker) scout() {
	defer w.release(w.used)
	// Places that no scout fills hold the strongest old rival, or else a particle.
	old, _ := w.leadingRival()
	if old == nil {
		old = w.bestParticle(&w.cloud)
	}
	rivals := w.repeated(old)
	w.scouting = scouting{next: w.rows + min(w.rows/4, int64(w.span/2))}
	sample := w.wholePast()
	if w.sufficient == nil && w.rows-w.first > scoutRows {
		sample = w.thinnedReservoir()
	}
	w.explore(rivals, 0, w.cfg.Priors, sample)
	if latest := min(scoutRows, int64(w.span/4)); w.sufficient == nil && latest >= w.warmUp() {
		w.explore(rivals, 1, w.cfg.Priors, tally{rows: w.log.recent(latest), scale: 1})
	}
	if laws := w.widenedPriors(); laws != nil {
		w.explore(rivals, 2, laws, sample)
	}
	w.watch(rivals)
	w.reviewRivals()
}

// widenedPriors returns priors under which any unbounded parameter may be as large
// as the latest rows' values, or nil if the real ones allow that already.
func (w *worker) widenedPriors() (laws []prior.Prior) {
	rows, reach := w.log.recent(scoutRows), 0.0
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

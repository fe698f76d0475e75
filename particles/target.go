package particles

import (
	"math"

	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// A tally is a summed loss as a function of θ. It is the sum of its parts, and
// most tallies have just one.
type tally struct {
	quadratic quadratic // folded rows
	rows      loss.Rows // rows held as they are,
	scale     float64   // with their weights multiplied by this
	statistic []float64 // rows behind a sufficient statistic
	from, to  int64     // rows read from the log,
	clock     float64   // weighted as at this clock
}

// wholePast returns the exact tally of every row absorbed and not forgotten.
func (w *worker) wholePast() tally {
	if w.sufficient != nil {
		return tally{statistic: w.tally.statistic}
	}
	return tally{from: w.first, to: w.rows, clock: w.clock}
}

// evaluate sets dst to the tally at each point of u, or to +Inf where it is not finite.
func (w *worker) evaluate(dst []float64, u matrix, t *tally) {
	defer w.release(w.used)
	clear(dst)
	if t.rows.Len() > 0 || t.statistic != nil || t.from < t.to {
		w.sumExactly(dst, w.constrain(u), t)
	}
	if t.quadratic.terms != nil {
		w.addQuadratic(dst, u, t.quadratic)
	}
	w.undefined += replaceNonFinite(dst, math.Inf(1))
}

// sumExactly sets dst, which holds zeros, to all of the tally but its quadratic.
func (w *worker) sumExactly(dst []float64, theta tiles, t *tally) {
	if t.rows.Len() > 0 {
		w.sumRows(dst, theta, t.rows)
		vec.Affine(dst, dst, t.scale, 0)
	}
	if t.statistic != nil {
		w.sumStatistic(dst, theta, t.statistic)
	}
	w.scan(t.from, t.to, t.clock, func(_ int64, rows loss.Rows) { w.sumRows(dst, theta, rows) })
}

func (w *worker) sumStatistic(dst []float64, theta tiles, statistic []float64) {
	for k := range theta.count() {
		tile, from := theta.tile(k)
		must(guarded(func() { w.sufficient.SumStatistic(dst[from:from+tile.N], tile, statistic) }))
	}
}

// exactlyAt returns a tally without a quadratic at one parameter vector.
func (w *worker) exactlyAt(theta []float64, t *tally) float64 {
	defer w.release(w.used)
	sums := w.floats(loss.Lanes)
	w.sumExactly(sums, tiles{w.repeated(theta).Values, loss.Lanes, w.d}, t)
	return sums[0]
}

// terms is all of a target but its tally. The target's log density is
// log law − alpha·tally − fence.
type terms struct {
	laws  []prior.Prior // of the coordinates: as a rule, the priors
	alpha float64
	fence fence
}

func (w *worker) terms() terms { return terms{w.cfg.Priors, w.alpha, w.folding.fence} }

// addLogBase adds sign·(log law − fence) to dst.
func (w *worker) addLogBase(dst []float64, u matrix, t terms, sign float64) {
	defer w.release(w.used)
	base, density := w.floats(u.N), w.take(u.N)
	for j, law := range t.laws {
		law.LogDensity(density, u.Parameter(j))
		vec.Add(base, base, density)
	}
	w.subtractFence(base, u, t.fence)
	vec.AddScaled(dst, base, sign)
}

// sharesBase reports whether two targets have the very same laws and fence.
func (t terms) sharesBase(other terms) bool {
	same := func(a, b []float64) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }
	return &t.laws[0] == &other.laws[0] && same(t.fence.mean, other.fence.mean)
}

// logTarget returns the unnormalised log density at u, given the tally there.
func (w *worker) logTarget(u matrix, tallied []float64, t terms) []float64 {
	dst := w.take(u.N)
	vec.Affine(dst, tallied, -t.alpha, 0)
	w.addLogBase(dst, u, t, 1)
	replaceNonFinite(dst, math.Inf(-1))
	return dst
}

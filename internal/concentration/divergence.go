package concentration

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/internal/wire"
	"example.com/gibbs/particles/loss"
)

// chunkRows keeps one call's losses within the first-level cache.
const chunkRows = 16

// forEachRow calls visit with the losses of a tile of points, from point first on, on
// each row. Their number is padded to a multiple of loss.Lanes, and visit may change them.
func forEachRow(l rowLoss, c cloud, rows loss.Rows, visit func(first, row int, losses []float64)) {
	forEachChunk(l, c, rows, func(first, from int, losses vec.Matrix) {
		for r := range losses.Rows {
			visit(first, from+r, losses.Values[r*losses.Cols:][:losses.Cols])
		}
	})
}

// forEachChunk is forEachRow for some consecutive rows at once.
func forEachChunk(l rowLoss, c cloud, rows loss.Rows, visit func(first, from int, losses vec.Matrix)) {
	width := min(loss.Tile, num.Pad(c.len()))
	s := vec.Borrow()
	defer s.Release()
	points, out := s.Take(width*len(c.theta)), s.Take(width*chunkRows)
	for first := 0; first < c.len(); first += loss.Tile {
		tile := loss.Gather(points, c.theta, first, min(first+loss.Tile, c.len()))
		for from := 0; from < rows.Len(); from += chunkRows {
			chunk := rows.Slice(from, min(from+chunkRows, rows.Len()))
			evaluate(out[:chunk.Len()*tile.N], l, tile, chunk)
			visit(first, from, vec.Matrix{Values: out[:chunk.Len()*tile.N], Rows: chunk.Len(), Cols: tile.N, Stride: tile.N})
		}
	}
}

// evaluate counts a panic in a user's loss as NaN. The monitor tries points that
// the sampler never did, and must not bring a service down over one.
func evaluate(dst []float64, l rowLoss, tile loss.Points, rows loss.Rows) {
	defer func() {
		if recover() != nil {
			for i := range dst {
				dst[i] = math.NaN()
			}
		}
	}()
	l.each(dst, tile, rows)
}

// kinds is a sample in which equal rows are merged, if only a few differ.
type kinds struct {
	rows   loss.Rows
	shares []float64
	first  []int // Of each kind, its place in the sample. Nil if none are merged.
}

func (k *kinds) place(kind int) int {
	if k.first == nil {
		return kind
	}
	return k.first[kind]
}

func kindsOf(sample loss.Rows, shares []float64) kinds {
	const few = 32
	k := kinds{rows: loss.Rows{Stride: sample.Stride}}
	for i, share := range shares {
		same := func(first int) bool { return slices.Equal(sample.Row(first), sample.Row(i)) }
		switch kind := slices.IndexFunc(k.first, same); {
		case kind >= 0:
			k.shares[kind] += share
		case len(k.first) == few:
			return kinds{rows: sample, shares: shares}
		default:
			k.rows.Values, k.shares, k.first = append(k.rows.Values, sample.Row(i)...), append(k.shares, share), append(k.first, i)
		}
	}
	return k
}

// A basePoint is a point from which divergences are measured.
type basePoint struct {
	theta    []float64
	loss     float64   // Summed over all rows.
	onSample []float64 // Its loss on each row of the sample.
}

func (a *assessment) basePointAt(theta []float64, summedLoss float64) basePoint {
	at := basePoint{theta, summedLoss, make([]float64, a.sample.Len())}
	forEachRow(a.loss, cloudOf(theta), a.sample, func(_, row int, losses []float64) { at.onSample[row] = losses[0] })
	return at
}

// excessRisk estimates each point's excess risk over the base from all rows: (L(θ) − L(base))/n.
func (a *assessment) excessRisk(c cloud, from basePoint) []float64 {
	out := make([]float64, c.len())
	for i, l := range c.losses {
		out[i] = (l - from.loss) / a.Weight
	}
	return out
}

// estimateDivergences returns each point's divergence of order rho from the base, and
// the variance of D, its loss less the base's. The divergence is E D plus
//
//	h = −log E exp(−ρ(D − E D)) / ρ.
//
// In a long stream E D is far below the sample's noise, so it comes from the
// summed losses. Only h, whose relative error is small, comes from the sample.
// Clusters raise h, which is about −ρ·Var D/2, and the variance, by their design effect.
func (a *assessment) estimateDivergences(c cloud, from basePoint, rho float64) (d, variance []float64) {
	n, effect := num.Pad(c.len()), a.clustering.mean
	shift, sum, squares, exps, square := a.zeros(n), a.zeros(n), a.zeros(n), a.zeros(n), a.scratch.Take(chunkRows*loss.Tile)
	copy(shift, a.excessRisk(c, from)) // Near E D, so the exponentials do not all underflow.
	part := a.scratch.Take(loss.Tile)
	forEachChunk(a.loss, c, a.kinds.rows, func(first, kind int, losses vec.Matrix) {
		x, width := losses.Values, losses.Cols
		addMean := func(dst, values []float64) {
			losses.Values = values
			vec.Product(part[:width], dst[first:][:width], vec.Matrix{Values: a.kinds.shares[kind:], Rows: 1, Cols: losses.Rows}, losses)
			copy(dst[first:], part[:width])
		}
		for r := range losses.Rows {
			row := x[r*width:][:width]
			vec.Affine(row, row, 1, -from.onSample[a.kinds.place(kind+r)])
			vec.Sub(row, row, shift[first:][:width])
		}
		addMean(sum, x)
		vec.Mul(square[:len(x)], x, x)
		addMean(squares, square[:len(x)])
		vec.Affine(x, x, -rho*effect, 0)
		vec.Exp(x, x)
		addMean(exps, x)
	})
	d, variance = shift[:c.len()], squares[:c.len()]
	for i, mean := range exps {
		exps[i] = min(mean, math.MaxFloat64)
	}
	vec.Log(exps, exps)
	for i := range d {
		variance[i] = effect * max(0, squares[i]-sum[i]*sum[i])
		d[i] -= exps[i] / (rho * effect)
		if c.losses != nil {
			d[i] -= sum[i]
		}
		if math.IsNaN(d[i]) {
			d[i] = math.Inf(1)
		}
	}
	return d, variance
}

// divergences returns each point's divergence from the centre, by the law if there is one.
func (a *assessment) divergences(c cloud, rho float64) []float64 {
	if law := a.cfg.Law; law != nil {
		return c.apply(func(theta []float64) float64 { return law.Divergence(theta, rho) })
	}
	if rho == 0 {
		return a.excessRisk(c, a.centre)
	}
	d, _ := a.estimateDivergences(c, a.centre, rho)
	return d
}

// lossVariance returns the posterior mean of Var ℓ.
func (a *assessment) lossVariance() wire.Bound {
	if law := a.cfg.Law; law != nil && law.Variance != nil {
		return wire.Bound{Value: floats.Dot(a.posterior.weights, a.posterior.apply(law.Variance)), Certified: true}
	}
	_, variance := a.estimateDivergences(a.thinned, basePoint{onSample: make([]float64, a.sample.Len())}, a.terms.Rho)
	return wire.Bound{Value: floats.Dot(a.thinned.weights, variance)}
}

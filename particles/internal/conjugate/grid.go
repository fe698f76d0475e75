package conjugate

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
)

const (
	gridReach = 350 // e^±350 still squares without overflow.
	maxNodes  = 4096
)

// A grid holds a log density of one coordinate, finely wherever it has mass.
type grid struct{ nodes, logDensity []float64 }

// newGrid starts from the whole numbers, and halves cells until the log density
// changes little across any that matters. Lengths passed to logDensity are padded.
func newGrid(w *work.Space, logDensity func(dst, u []float64)) grid {
	room := func() grid { return grid{w.Take(2 * maxNodes)[:0], w.Take(2 * maxNodes)[:0]} }
	g, merged, fresh := room(), room(), room()
	for u := -gridReach; u <= gridReach; u++ {
		fresh.nodes = append(fresh.nodes, float64(u))
	}
	for len(fresh.nodes) > 0 && len(g.nodes) < maxNodes {
		n := len(fresh.nodes)
		clear(fresh.nodes[n:num.Pad(n)])
		logDensity(fresh.logDensity[:num.Pad(n)], fresh.nodes[:num.Pad(n)])
		fresh.logDensity = fresh.logDensity[:n]
		merged.merge(g, fresh)
		g, merged = merged, g
		fresh.nodes = g.midpoints(fresh.nodes[:0])
	}
	return g
}

// merge sets g to the nodes of a and b in order.
func (g *grid) merge(a, b grid) {
	g.nodes, g.logDensity = g.nodes[:0], g.logDensity[:0]
	for len(a.nodes)+len(b.nodes) > 0 {
		if len(a.nodes) == 0 || len(b.nodes) > 0 && b.nodes[0] < a.nodes[0] {
			a, b = b, a
		}
		g.nodes, g.logDensity = append(g.nodes, a.nodes[0]), append(g.logDensity, a.logDensity[0])
		a.nodes, a.logDensity = a.nodes[1:], a.logDensity[1:]
	}
}

// midpoints appends the middles of the cells to halve. A cell matters if an end is
// near the top, or is a local maximum, which may hide a higher peak beside it.
func (g grid) midpoints(dst []float64) []float64 {
	l, top := g.logDensity, slices.Max(g.logDensity)
	at := func(i int) float64 { return l[max(0, min(i, len(l)-1))] }
	matters := func(i int) bool { return l[i] > top-15 || l[i] > at(i-1) && l[i] >= at(i+1) }
	steep := func(i int) bool { return math.Abs(at(i+1)-at(i)) > 0.1+max(0, top-max(at(i), at(i+1))-5)/10 }
	for i := range len(l) - 1 {
		if (matters(i) || matters(i+1)) && g.nodes[i+1]-g.nodes[i] > 1e-9 && (steep(i-1) || steep(i) || steep(i+1)) {
			dst = append(dst, (g.nodes[i]+g.nodes[i+1])/2)
		}
	}
	return dst
}

// draw fills u with stratified draws, in the order of their cells, and returns the log of the density's
// integral by the trapezoid rule. It fails if the mass runs off an end of the grid, or is too deep for float64.
func (g grid) draw(w *work.Space, rng *rand.Rand, u []float64) (logIntegral float64, ok bool) {
	l, top := g.logDensity, slices.Max(g.logDensity)
	if !(math.Abs(top) <= smc.MaxEnergy) || l[slices.IndexFunc(l, num.Finite)] > top-5 || l[len(l)-1] > top-5 {
		return 0, false
	}
	cells, left := w.Take(len(l)-1), math.Exp(l[0]-top)
	for i := range cells {
		right := math.Exp(l[i+1] - top)
		cells[i], left = (left+right)/2*(g.nodes[i+1]-g.nodes[i]), right
	}
	smc.Systematic(cells, len(u), rng.Float64(), func(k, i int) {
		u[k] = g.nodes[i] + rng.Float64()*(g.nodes[i+1]-g.nodes[i])
	})
	return top + math.Log(floats.Sum(cells)), true
}

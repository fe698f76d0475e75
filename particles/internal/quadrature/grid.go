// Package quadrature integrates and inverts the density of one coordinate. It takes the log density to be
// linear between the nodes of a [Grid], which it refines wherever that would misplace mass.
//
// It uses no random numbers, and changes only the cloud that it is handed.
package quadrature

import (
	"math"
	"slices"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/internal/vec"
	"example.com/gibbs/particles/internal/smc"
	"example.com/gibbs/particles/internal/work"
)

// A Tolerance bounds a cell's error in nats, times the root of its share of the mass.
type Tolerance float64

// A normal law has nodes about 0.3 sds apart at the first of these, and 0.5 at the second.
const (
	Fine  Tolerance = 0.004
	Rough Tolerance = 0.016
)

const (
	wallError   = 10   // Stands for the error of a cell in which the density falls to 0.
	mostParts   = 8    // Into which one round cuts a cell.
	mostNodes   = 4096 // Enough to close in on a peak across a hundred orders of magnitude.
	negligible  = 1e-7 // The share of the mass that may lie beyond an end.
	extension   = 8    // Nodes by which one round extends an end.
	finestShare = 1e-13
)

// A Place says roughly where a law lies: its median, and its sd if it is normal.
type Place struct{ Centre, Scale float64 }

// firstNodes are those of a new grid, in scales from the centre. They are even across a normal law, and then ever further apart.
var firstNodes = func() (nodes []float64) {
	for k, x := -30, 0.0; k <= 30; k++ {
		if x = math.Abs(float64(k)) / 4; x > 5 {
			x = 5 + math.Pow(3, 4*(x-5))/5
		}
		nodes = append(nodes, math.Copysign(x, float64(k)))
	}
	return nodes
}()

// A Grid holds a log density at increasing nodes. It lives in scratch memory.
type Grid struct {
	nodes, logDensity []float64

	top     float64   // The highest log density.
	density []float64 // At each node, relative to that.
	mass    []float64 // Of each cell, likewise.
	total   float64
	slopes  []float64 // Of the log density across each cell.
}

// New returns the grid of a log density, which is passed padded lengths. It starts near a guess, which only saves time.
// It finds any peak that its neighbourhood rises towards, and any at the landmarks. Its errors are those of package smc.
func New(w *work.Space, guess Place, landmarks [3]float64, within Tolerance, logDensity func(dst, u []float64)) (Grid, error) {
	room := func() []float64 { return w.Take(mostNodes + vec.Lanes)[:0] }
	g, fresh := Grid{nodes: room(), logDensity: room(), density: room(), mass: room(), slopes: room()}, room()
	for _, x := range firstNodes {
		fresh = append(fresh, guess.Centre+x*guess.Scale)
	}
	for _, x := range landmarks {
		at, _ := slices.BinarySearch(fresh, x)
		fresh = slices.Insert(fresh, at, x)
	}
	values := room()
	for spent := len(fresh); ; {
		n := len(fresh)
		num.Fill(fresh[n:num.Pad(n)], fresh[0])
		logDensity(values[:num.Pad(n)], fresh[:num.Pad(n)])
		if g.add(fresh, values[:n]); !num.Finite(g.top) {
			return g, smc.ErrDegenerate
		}
		if fresh = g.wanted(fresh[:0], float64(within)); len(fresh) == 0 {
			return g, nil
		}
		if spent += len(fresh); spent > mostNodes {
			return g, smc.ErrBudget
		}
	}
}

// add merges in more nodes, which are in order, and weighs the cells again. It passes over a node that it has, or that has overflowed.
func (g *Grid) add(nodes, logDensity []float64) {
	old, end := len(g.nodes), len(g.nodes)+len(nodes)
	x, f, at := g.nodes[:end], g.logDensity[:end], end
	for k := len(nodes) - 1; k >= 0 || old > 0; {
		if k < 0 || old > 0 && x[old-1] >= nodes[k] {
			old, at = old-1, at-1
			x[at], f[at] = x[old], f[old]
			continue
		}
		if num.Finite(nodes[k]) && (at == end || nodes[k] < x[at]) {
			at--
			x[at], f[at] = nodes[k], logDensity[k]
		}
		k--
	}
	g.nodes, g.logDensity = x[:copy(x, x[at:])], f[:copy(f, f[at:])]
	g.weigh()
}

func (g *Grid) weigh() {
	n := len(g.nodes)
	if g.top = math.NaN(); n < 2 {
		return
	}
	x, f, d := g.nodes, g.logDensity[:num.Pad(n)], g.density[:num.Pad(n)]
	num.Fill(f[n:], math.Inf(-1))
	g.top = vec.Max(f)
	vec.Affine(d, f, 1, -g.top)
	vec.Exp(d, d)
	g.density, g.mass, g.total = d[:n], g.mass[:n-1], 0
	g.slopes = g.slopes[:n-1]
	for i := range g.slopes {
		g.slopes[i] = (f[i+1] - f[i]) / (x[i+1] - x[i])
	}
	for i := range g.mass {
		// A parabola lies above its chord by −h²/12 times its second derivative, on average.
		h, before, after := x[i+1]-x[i], max(i-1, 0), min(i+1, n-2)
		g.mass[i] = g.chordMass(i)
		if bulge := (g.slopes[before] - g.slopes[after]) / (x[after] - x[before] + x[after+1] - x[before+1]) * h * h / 6; math.Abs(bulge) < 0.2 {
			g.mass[i] *= 1 + bulge
		}
		g.total += g.mass[i]
	}
}

// chordMass returns the mass of cell i, were the log density linear across it.
func (g *Grid) chordMass(i int) float64 {
	d := g.density
	if math.Abs(g.logDensity[i+1]-g.logDensity[i]) > 1e-5 {
		return (d[i+1] - d[i]) / g.slopes[i]
	}
	return (d[i] + d[i+1]) / 2 * (g.nodes[i+1] - g.nodes[i])
}

// wanted appends the nodes to add, in order.
func (g *Grid) wanted(dst []float64, tolerance float64) []float64 {
	x, f, d, last := g.nodes, g.logDensity, g.density, len(g.nodes)-1
	width := x[last] - x[0]
	if !(d[0]*width <= negligible*g.total) || f[0] > f[1] {
		for k := extension; k > 0; k-- {
			dst = appendFinite(dst, x[0]-math.Ldexp(width, 2*k-2))
		}
	}
	// Rounding in a huge log density is no curvature.
	noise, limit := 0x1p-50*math.Abs(g.top), tolerance*tolerance*g.total
	before, slope, wasPeak := g.slopes[0], g.slopes[0], g.peak(0)
	for i := 0; i < last && len(dst) < mostNodes-2*mostParts; i++ {
		// A parabola leaves its chord by h²/8 times its second derivative.
		h, after, isPeak := x[i+1]-x[i], g.slopes[min(i+1, last-1)], g.peak(i+1)
		off, height := (math.Abs(after-slope)+math.Abs(slope-before))*h/16-noise, max(d[i], d[i+1])
		if !num.Finite(off) {
			off = wallError
		}
		if (wasPeak || isPeak) && off > 0.1 { // The cell may hide a higher one, up to where its neighbours' lines meet.
			height = min(math.Exp(max(f[i], f[i+1])+16*off-g.top), 1)
		}
		if off = min(off, wallError); off > 0 && off*off*height*h > limit && h > finestShare/16*math.Abs(x[i]) {
			parts := min(mostParts, 1+int(math.Sqrt(off*math.Sqrt(height*h/limit))))
			for k := 1; k < parts; k++ {
				dst = append(dst, x[i]+h*float64(k)/float64(parts))
			}
		}
		before, slope, wasPeak = slope, after, isPeak
	}
	if !(d[last]*width <= negligible*g.total) || f[last] > f[last-1] {
		for k := range extension {
			dst = appendFinite(dst, x[last]+math.Ldexp(width, 2*k))
		}
	}
	return dst
}

func appendFinite(dst []float64, x float64) []float64 {
	if !num.Finite(x) {
		return dst
	}
	return append(dst, x)
}

// peak reports whether node i is a local maximum.
func (g *Grid) peak(i int) bool {
	f := g.logDensity
	return (i == 0 || f[i] > f[i-1]) && (i == len(f)-1 || f[i] >= f[i+1])
}

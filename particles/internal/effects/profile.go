package effects

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// A profile is a law on a line, in cells of constant density.
type profile struct {
	edges, cumulative []float64
	cut               bool
}

type knot struct{ x, logDensity float64 }

func byDensity(a, b knot) int { return cmp.Compare(a.logDensity, b.logDensity) }

// newProfile follows a log density, which is 0 at 0 and falls on a scale of about 1, out to both tails.
// Between its knots it blends the two parabolas through their neighbours, which is exact for a normal.
func newProfile(logDensity func(float64) float64, power float64) profile {
	const cells = 32 // Between two knots.
	below, cutBelow := descend(logDensity, -1)
	above, cutAbove := descend(logDensity, 1)
	knots := slices.Concat(below, []knot{{0, 0}}, above)
	slices.SortFunc(knots, func(a, b knot) int { return cmp.Compare(a.x, b.x) })
	top := slices.MaxFunc(knots, byDensity).logDensity
	p := profile{edges: []float64{knots[0].x}, cumulative: []float64{0}, cut: cutBelow || cutAbove}
	for k := range len(knots) - 1 {
		left, right := knots[max(k-1, 0):][:3], knots[min(k, len(knots)-3):][:3]
		width := (knots[k+1].x - knots[k].x) / cells
		for c := range cells {
			share := (float64(c) + 0.5) / cells
			x := knots[k].x + share*cells*width
			value := min((1-share)*parabola(left, x)+share*parabola(right, x), max(knots[k].logDensity, knots[k+1].logDensity)+1)
			p.edges = append(p.edges, x+width/2)
			p.cumulative = append(p.cumulative, p.cumulative[len(p.cumulative)-1]+width*math.Exp(power*(value-top)))
		}
	}
	floats.Scale(1/p.cumulative[len(p.cumulative)-1], p.cumulative)
	return p
}

// descend returns at least one knot, and goes on in one direction until the density has all but vanished.
//
// The density may instead soar. A level whose rows all lie far from their kinks has sites that are straight lines,
// which promise gains without end as its term's sd grows. The knots are then cut at the lowest.
func descend(logDensity func(float64) float64, direction float64) (knots []knot, cut bool) {
	const (
		tailFall, steepFall = 6, 16 // In nats: where to stop, and what one step may not exceed.
		firstStep, growth   = 1.7, 1.3
		mostTries           = 40
	)
	last, top, length := knot{}, 0.0, firstStep
	for try := 0; try < mostTries && last.logDensity > top-tailFall; try++ {
		x := last.x + direction*length
		next := knot{x, logDensity(x)}
		if cut = next.logDensity > steepFall; cut {
			break
		}
		if next.logDensity > last.logDensity-steepFall {
			knots, last, top, length = append(knots, next), next, max(top, next.logDensity), growth*length
		} else {
			length /= 3
		}
	}
	switch {
	case knots == nil:
		knots = []knot{{direction * length, -steepFall}}
	case cut:
		knots = knots[:slices.Index(knots, slices.MinFunc(knots, byDensity))+1]
	}
	return knots, cut
}

// parabola returns the value at x of the one through three knots.
func parabola(k []knot, x float64) float64 {
	first, second := (k[1].logDensity-k[0].logDensity)/(k[1].x-k[0].x), (k[2].logDensity-k[1].logDensity)/(k[2].x-k[1].x)
	return k[0].logDensity + (x-k[0].x)*(first+(x-k[1].x)*(second-first)/(k[2].x-k[0].x))
}

// quantile returns the point with this probability below it, and the log density there.
func (p *profile) quantile(probability float64) (x, logDensity float64) {
	k, _ := slices.BinarySearch(p.cumulative, probability)
	density := (p.cumulative[k] - p.cumulative[k-1]) / (p.edges[k] - p.edges[k-1])
	return p.edges[k-1] + (probability-p.cumulative[k-1])/density, math.Log(density)
}

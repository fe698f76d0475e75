package rank

import "container/heap"

// A Chance is one distribution's standing among several.
type Chance struct {
	ProbabilityBest float64 // That no other is better; ties are shared.
	ExpectedRegret  float64 // E[best value − this value], with the sign that makes it positive.
}

const (
	negligibleMass = 1e-15     // Of the best value's distribution: the sweep ends here.
	certain        = 1 - 1e-12 // A probability above this is 1 but for rounding.
)

// Chances returns the chance of each of several independent distributions.
//
// The best value has the distribution function Π F_k. A sweep down from the highest atom
// gives each step of that product to the distribution whose atom caused it. Every step takes
// at least 1/atomCount of what is left, so the sweep is short however many there are.
func Chances(all []*Atoms, lowestWins bool) []Chance {
	if len(all) == 0 {
		return nil
	}
	sign := 1.0
	if lowestWins {
		sign = -1
	}
	chances, queue := make([]Chance, len(all)), make(cursorHeap, len(all))
	for i, a := range all {
		queue[i] = &cursor{a, &chances[i], sign, atomCount}
	}
	heap.Init(&queue)

	var tied []*cursor
	var hazards []float64
	origin, best := queue[0].atoms.mean, 0.0 // best is E max − sign·origin.
	for below := 1.0; below > negligibleMass; {
		x, step, total := queue[0].top(), below, 0.0
		for tied, hazards = tied[:0], hazards[:0]; len(queue) > 0 && queue[0].top() == x; {
			c := heap.Pop(&queue).(*cursor)
			before := c.left
			for c.left > 0 && c.top() == x {
				c.left--
			}
			// Ties share the step by their mid-point hazards, which is exact for two.
			hazard := float64(before-c.left) / float64(before+c.left)
			tied, hazards, total = append(tied, c), append(hazards, hazard), total+hazard
			below *= float64(c.left) / float64(before)
		}
		step -= below
		best += step * (x - sign*origin)
		for i, c := range tied {
			c.chance.ProbabilityBest += step * hazards[i] / total
			if c.left > 0 {
				heap.Push(&queue, c)
			}
		}
	}
	for i, a := range all {
		chances[i].ExpectedRegret = max(best-sign*(a.mean-origin), 0)
		if chances[i].ProbabilityBest > certain {
			chances[i] = Chance{ProbabilityBest: 1}
		}
	}
	return chances
}

// A cursor is the sweep's place in one distribution's atoms, signed so that larger is better.
type cursor struct {
	atoms  *Atoms
	chance *Chance
	sign   float64
	left   int // Atoms not yet passed.
}

// top returns the best atom that is left.
func (c *cursor) top() float64 {
	if c.sign < 0 {
		return -c.atoms.values[atomCount-c.left]
	}
	return c.atoms.values[c.left-1]
}

// A cursorHeap has the highest top first.
type cursorHeap []*cursor

func (h cursorHeap) Len() int           { return len(h) }
func (h cursorHeap) Less(i, j int) bool { return h[i].top() > h[j].top() }
func (h cursorHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *cursorHeap) Push(c any)        { *h = append(*h, c.(*cursor)) }
func (h *cursorHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

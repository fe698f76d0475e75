package model

import (
	"cmp"
	"container/heap"
	"slices"

	"example.com/gibbs/monitor"
)

// A runner is a key's atoms, turned so that larger is better, as a sweep uses them up.
type runner struct {
	*Contender
	sign float64
	left int // Atoms not yet passed.
}

// top returns the best atom that is left.
func (r *runner) top() float64 {
	if r.sign < 0 {
		return -r.atoms.values[atomCount-r.left]
	}
	return r.atoms.values[r.left-1]
}

// runners is a heap, with the highest top first.
type runners []*runner

func (h runners) Len() int           { return len(h) }
func (h runners) Less(i, j int) bool { return h[i].top() > h[j].top() }
func (h runners) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *runners) Push(r any)        { *h = append(*h, r.(*runner)) }
func (h *runners) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// contest returns each key's probability of being best and its expected regret, best first.
//
// The best value has the distribution function Π F_k. A sweep down from the highest atom
// gives each step of that product to the key whose atom caused it. Every step takes at
// least 1/atomCount of what is left, so the sweep is short however many keys there are.
func contest(marginals []*marginal, lowestWins bool) []Contender {
	if len(marginals) == 0 {
		return nil
	}
	sign := 1.0
	if lowestWins {
		sign = -1
	}
	contenders, field := make([]Contender, len(marginals)), make(runners, len(marginals))
	for i, m := range marginals {
		contenders[i] = Contender{Heading: m.Heading, atoms: m.Atoms}
		field[i] = &runner{&contenders[i], sign, atomCount}
	}
	heap.Init(&field)

	var tied []*runner
	var hazards []float64
	origin, best := field[0].atoms.mean, 0.0 // best is E max − sign·origin.
	for below := 1.0; below > 1e-15; {
		x, step, total := field[0].top(), below, 0.0
		for tied, hazards = tied[:0], hazards[:0]; len(field) > 0 && field[0].top() == x; {
			r := heap.Pop(&field).(*runner)
			before := r.left
			for r.left > 0 && r.top() == x {
				r.left--
			}
			// Tied keys share the step by their mid-point hazards, which is exact for two.
			hazard := float64(before-r.left) / float64(before+r.left)
			tied, hazards, total = append(tied, r), append(hazards, hazard), total+hazard
			below *= float64(r.left) / float64(before)
		}
		step -= below
		best += step * (x - sign*origin)
		for i, r := range tied {
			if r.ProbabilityBest += monitor.Number(step * hazards[i] / total); r.left > 0 {
				heap.Push(&field, r)
			}
		}
	}
	for i := range contenders {
		c := &contenders[i]
		c.Mean, c.ProbabilityBest = monitor.Number(c.atoms.mean), min(c.ProbabilityBest, 1)
		if c.ExpectedRegret = monitor.Number(max(best-sign*(c.atoms.mean-origin), 0)); c.ProbabilityBest > 1-1e-12 {
			c.ProbabilityBest, c.ExpectedRegret = 1, 0
		}
	}
	slices.SortFunc(contenders, func(a, b Contender) int {
		if order := cmp.Or(cmp.Compare(b.ProbabilityBest, a.ProbabilityBest), cmp.Compare(a.ExpectedRegret, b.ExpectedRegret)); order != 0 {
			return order
		}
		return cmp.Compare(a.Key, b.Key)
	})
	return contenders
}

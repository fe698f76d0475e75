package expr

import "slices"

// What a search for the best fit can use of an expression's form. A wrong guess here costs it time, and
// never changes a loss.

// splitParameters calls each parameter of root linear, if root is affine in it together with the linear ones before it.
func splitParameters(root *node) (linear, nonlinear []int) {
	order, _ := sorted(root)
	for _, n := range order {
		switch {
		case !n.isParameter():
		case degree(order, append(linear, n.index)) == 1:
			linear = append(linear, n.index)
		default:
			nonlinear = append(nonlinear, n.index)
		}
	}
	return linear, nonlinear
}

func (n *node) isParameter() bool { return n.op == nil && n.scope == perPoint }

// degree returns 0 if the last of some sorted nodes is free of these parameters, 1 if it is affine in
// them, and otherwise 2.
func degree(order []*node, parameters []int) (last int) {
	degrees := map[*node]int{}
	for _, n := range order {
		a, b, c := degrees[n.args[0]], degrees[n.args[1]], degrees[n.args[2]]
		switch {
		case n.isParameter() && slices.Contains(parameters, n.index):
			last = 1
		case n.op == add || n.op == sub:
			last = max(a, b)
		case n.op == mul:
			last = a + b
		case n.op == div:
			last = a + 2*b
		case n.op == choose:
			last = max(2*a, b, c)
		default:
			last = 2 * max(a, b, c)
		}
		last = min(last, 2)
		degrees[n] = last
	}
	return last
}

// findResidual returns the outermost node whose size root measures, and through which alone its
// parameters reach root. It returns nil if there is none.
func findResidual(root *node) *node {
	const maxCandidates = 8 // Each costs a walk of the graph.
	order, _ := sorted(root)
	tried := 0
	for _, n := range slices.Backward(order) {
		r := n.measured()
		if r == nil || r.scope != perPair {
			continue
		}
		if r = r.withoutScale(); isolates(root, r) {
			return r
		}
		if tried++; tried == maxCandidates {
			break
		}
	}
	return nil
}

// measured returns r if n is |r|, r² or the pinball loss of r. Otherwise it returns nil.
func (n *node) measured() *node {
	a, b := n.args[0], n.args[1]
	switch {
	case n.op == abs, n.op == mul && a == b:
		return a
	case n.op == larger && a.op == mul && b.op == mul && a.args[0] == b.args[0]:
		return a.args[0]
	}
	return nil
}

// withoutScale drops a factor that is the same for every row, which least squares would shrink to 0.
func (n *node) withoutScale() *node {
	if n.op == mul {
		for i, factor := range n.args[:2] {
			if factor.scope&perRow == 0 {
				return n.args[1-i].withoutScale()
			}
		}
	}
	return n
}

// isolates reports whether the rows meet parameters only in r or above it, and no parameter of r is used elsewhere.
func isolates(root, r *node) bool {
	inside, _ := sorted(r)
	above := map[*node]bool{r: true} // Whether each visited node depends on r.
	isolated := true
	var visit func(n *node) bool
	visit = func(n *node) bool {
		if _, seen := above[n]; !seen {
			above[n] = false
			for _, a := range n.operands() {
				above[n] = visit(a) || above[n]
			}
			if n.isParameter() && slices.Contains(inside, n) || n.scope == perPair && n.op != spread && !above[n] {
				isolated = false
			}
		}
		return above[n]
	}
	visit(root)
	return isolated
}

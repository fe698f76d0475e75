package expr

import (
	"slices"

	"example.com/gibbs/internal/vec"
)

// A Program evaluates an expression on strips of up to vec.Lanes rows at
// vec.Lanes points. It is safe for concurrent use.
//
// A value that varies with the point alone, or the row alone, is one vector
// with a lane for each. Only the rest are whole strips.
type Program struct {
	Shape Shape
	// The parameters that it reads. It is jointly affine in the linear ones, whatever the others are.
	Linear, Nonlinear []int
	// Residual is the part r of an expression such as r^2 or log(s) + abs(r)/s. It is nil if there is none.
	Residual *Program

	constants []float64
	steps     [perPair + 1][]step // By the scope of their results.
	result    register
	size      int // Of the working memory.
}

// A register is a place in the working memory or, if it is fixed, among the constants.
type register struct {
	scope  scope
	offset int
}

// A step with no operation loads the parameter or field at index.
type step struct {
	op    *operation
	dst   register
	args  [3]register
	index int
}

// schedule lays out the nodes that root needs. A strip is reused once its last
// reader has run, which keeps the working memory in cache.
func schedule(g graph, root *node) *Program {
	p := &Program{Shape: g.shapes[root], constants: repeated(0)} // The zero register stands for an absent argument.
	p.Linear, p.Nonlinear = splitParameters(root)
	switch root.scope {
	case perRow:
		root = g.spread(root)
	case fixed, perPoint:
		root = &node{op: mul, args: [3]*node{root, g.constant(1)}, scope: perPair}
	}
	order, readers := sorted(root)
	registers := map[*node]register{}
	var free []register
	for _, n := range order {
		if n.scope == fixed {
			registers[n] = register{fixed, len(p.constants)}
			p.constants = append(p.constants, repeated(n.value())...)
			continue
		}
		s := step{op: n.op, index: n.index}
		for i, a := range n.operands() {
			s.args[i] = registers[a]
			if readers[a]--; readers[a] == 0 && a.scope == perPair {
				free = append(free, registers[a])
			}
		}
		if n.scope == perPair && len(free) > 0 {
			s.dst, free = free[len(free)-1], free[:len(free)-1]
		} else {
			s.dst = register{n.scope, p.size}
			p.size += n.scope.length(vec.Lanes)
		}
		registers[n] = s.dst
		p.steps[n.scope] = append(p.steps[n.scope], s)
	}
	p.result = registers[root]
	return p
}

func (n *node) operands() []*node {
	if i := slices.Index(n.args[:], nil); i >= 0 {
		return n.args[:i]
	}
	return n.args[:]
}

// sorted returns each node after its operands, and how often each is read.
func sorted(root *node) (order []*node, readers map[*node]int) {
	readers = map[*node]int{}
	var visit func(n *node)
	visit = func(n *node) {
		for _, a := range n.operands() {
			if readers[a]++; readers[a] == 1 {
				visit(a)
			}
		}
		order = append(order, n)
	}
	visit(root)
	return order, readers
}

// length is the number of values in a register of this scope.
func (s scope) length(rows int) int {
	if s == perPair {
		return rows * vec.Lanes
	}
	return vec.Lanes
}

// Run evaluates the expression for each column of theta, which has a row for
// each parameter, on each row of table. It visits each strip of results with the
// index of its first point and row.
func (p *Program) Run(theta, table vec.Matrix, visit func(point, row int, strip []float64)) {
	scratch := vec.Borrow()
	defer scratch.Release()
	m := machine{constants: p.constants, memory: scratch.Take(p.size)}
	for point := 0; point < theta.Cols; point += vec.Lanes {
		m.run(p.steps[perPoint], func(dst []float64, parameter int) { copy(dst, theta.Values[parameter*theta.Stride+point:]) })
		for row := 0; row < table.Rows; row += vec.Lanes {
			m.rows = min(vec.Lanes, table.Rows-row)
			if point == 0 || table.Rows > vec.Lanes {
				m.run(p.steps[perRow], func(dst []float64, field int) {
					for r := range dst {
						dst[r] = table.Values[(row+min(r, m.rows-1))*table.Stride+field]
					}
				})
			}
			m.run(p.steps[perPair], nil)
			visit(point, row, m.at(p.result))
		}
	}
}

type machine struct {
	constants, memory []float64
	rows              int
}

func (m *machine) at(r register) []float64 {
	if r.scope == fixed {
		return m.constants[r.offset:][:vec.Lanes]
	}
	return m.memory[r.offset:][:r.scope.length(m.rows)]
}

func (m *machine) run(steps []step, load func(dst []float64, index int)) {
	for i := range steps {
		if s := &steps[i]; s.op == nil {
			load(m.at(s.dst), s.index)
		} else {
			s.op.apply(m.at(s.dst), m.at(s.args[0]), m.at(s.args[1]), m.at(s.args[2]))
		}
	}
}

package main

import (
	"slices"
	"strconv"
)

// rowBytes is the size of one row of a strip: 32 lanes.
const rowBytes = 32 * 8

// A kernel is a loop over the rows of a strip.
type kernel struct {
	name, doc string
	signature signature
	body      func(p *program)
}

type kind int

const (
	output      kind = iota // A strip that is written, and gives the number of rows.
	accumulator             // One row that is read and written.
	count                   // The number of rows.
	strip                   // A strip, or one row that repeats.
	column                  // One number for each row.
	scalar                  // One number.
	pointer                 // Unchecked: the caller vouches for it.
	integer                 // Likewise.
)

type parameter struct {
	name string
	kind kind
}

// step names the number of bytes from one of the parameter's rows to the next.
func (p parameter) step() string { return p.name + "Step" }

type signature []parameter

func (s signature) with(k kind, names ...string) signature {
	s = slices.Clone(s)
	for _, name := range names {
		s = append(s, parameter{name, k})
	}
	return s
}

func strips(names ...string) signature                { return signature{}.strips(names...) }
func (s signature) strips(names ...string) signature  { return s.with(strip, names...) }
func (s signature) columns(names ...string) signature { return s.with(column, names...) }
func (s signature) scalars(names ...string) signature { return s.with(scalar, names...) }

// overRows runs body on the inputs of each row.
func overRows(p *program, inputs signature, body func(v ...*node)) {
	var v []*node
	var moves []func()
	for _, in := range inputs {
		at := address{parameter: in.name}
		if in.kind != scalar {
			at = p.cursor(in.name)
			moves = append(moves, func() { p.advance(at, in.step()) })
		}
		v = append(v, read(at, in.kind == strip))
	}
	p.repeat(p.counter("rows"), 1, func() {
		body(v...)
		for _, move := range moves {
			move()
		}
	})
}

// elementwise sets dst to f of the inputs.
func elementwise(name, doc string, inputs signature, f formula) kernel {
	return kernel{name, "sets dst to " + doc, append(signature{{"dst", output}}, inputs...), func(p *program) {
		dst := p.cursor("dst")
		overRows(p, inputs, func(v ...*node) {
			p.overLanes(func() { p.store(dst, f(v...)) })
			p.advance(dst, strconv.Itoa(rowBytes))
		})
	}}
}

// A reduction returns the accumulator's new value, having called rows once.
type reduction func(p *program, acc *node, rows func(body func(v ...*node))) *node

// fold reduces the rows of the inputs into acc, lane by lane.
func fold(name, doc string, inputs signature, reduce reduction) kernel {
	doc = "goes through the rows and " + doc
	return kernel{name, doc, append(signature{{"acc", accumulator}, {"rows", count}}, inputs...), func(p *program) {
		acc := p.cursor("acc")
		p.overLanes(func() {
			p.store(acc, reduce(p, read(acc, true), func(body func(v ...*node)) { overRows(p, inputs, body) }))
		})
	}}
}

// running is the reduction that replaces the accumulator by next at each row.
func running(next func(acc *node, v ...*node) *node) reduction {
	return func(p *program, acc *node, rows func(body func(v ...*node))) *node {
		acc = p.variable(acc)
		rows(func(v ...*node) { p.assign(acc, next(acc, v...)) })
		return acc
	}
}

// weightedSum adds f of the inputs to acc, with a weight for each row.
func weightedSum(name, doc string, inputs signature, f formula) kernel {
	return fold(name, "adds to acc weight times "+doc, inputs.columns("weight"), running(func(acc *node, v ...*node) *node {
		return mulAdd(f(v...), v[len(inputs)], acc)
	}))
}

// product is one strip of a matrix product. It keeps a block of rows in
// registers, so that each load of b serves them all.
func product() kernel {
	s := signature{}.with(pointer, "dst", "bias", "a", "b").with(integer, "dstStep", "aStep", "bStep", "rows", "inner")
	return kernel{"product", "sets one strip of dst to bias + a·b", s, func(p *program) {
		p.overLanes(func() {
			dst, a, rows := p.cursor("dst"), p.cursor("a"), p.counter("rows")
			for _, height := range []int{p.target.blockRows, 1} {
				p.repeat(rows, height, func() { productBlock(p, dst, a, height) })
			}
		})
	}}
}

func productBlock(p *program, dst, a address, height int) {
	bias, b := p.cursor("bias"), p.cursor("b")
	sums, left := make([]*node, height), make([]address, height)
	for r := range sums {
		sums[r], left[r] = p.variable(read(bias, true)), p.fork(a)
		p.advance(a, "aStep")
	}
	p.repeat(p.counter("inner"), 1, func() {
		right := read(b, true)
		for r, sum := range sums {
			p.assign(sum, mulAdd(right, read(left[r], false), sum))
			p.advance(left[r], "8")
		}
		p.advance(b, "bStep")
	})
	for _, sum := range sums {
		p.store(dst, sum)
		p.advance(dst, "dstStep")
	}
}

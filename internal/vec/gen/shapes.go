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
	indexes                 // Likewise: a pointer to int32s.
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

// An update returns the next values of some accumulators, given the inputs of a row.
type update func(acc []*node, v ...*node) []*node

// fold reduces the rows of the inputs into accumulators, lane by lane.
func fold(name, doc string, accumulators []string, inputs signature, next update) kernel {
	s := append(signature{}.with(accumulator, accumulators...).with(count, "rows"), inputs...)
	return kernel{name, "goes through the rows and " + doc, s, func(p *program) {
		places, acc := make([]address, len(accumulators)), make([]*node, len(accumulators))
		for i, name := range accumulators {
			places[i] = p.cursor(name)
			acc[i] = read(places[i], true)
		}
		store := func(values []*node) {
			for i, n := range values {
				p.store(places[i], n)
			}
		}
		if p.cramped {
			overRows(p, inputs, func(v ...*node) { p.overLanes(func() { store(next(acc, v...)) }) })
			return
		}
		p.overLanes(func() {
			for i := range acc {
				acc[i] = p.variable(acc[i])
			}
			overRows(p, inputs, func(v ...*node) {
				for i, n := range next(acc, v...) {
					p.assign(acc[i], n)
				}
			})
			store(acc)
		})
	}}
}

// running is a fold with one accumulator, acc.
func running(name, doc string, inputs signature, next func(acc *node, v ...*node) *node) kernel {
	return fold(name, doc, []string{"acc"}, inputs, func(acc []*node, v ...*node) []*node { return []*node{next(acc[0], v...)} })
}

// weightedSum adds f of the inputs to acc, with a weight for each row.
func weightedSum(name, doc string, inputs signature, f formula) kernel {
	return running(name, "adds to acc weight times "+doc, inputs.columns("weight"), func(acc *node, v ...*node) *node {
		return mulAdd(f(v...), v[len(inputs)], acc)
	})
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

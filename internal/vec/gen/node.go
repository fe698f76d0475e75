package main

import (
	"fmt"
	"math"

	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/x86"
)

// A node is a value in a formula: the result of an operation, a constant, or
// something read from memory. With none of these it is a variable.
type node struct {
	op       *operation
	args     []*node
	constant []float64 // One number, or a table that fills a register.
	source   *address
	avx512   *node // What AVX-512 computes in this node's place.
}

// An address is a cursor and a number of bytes past it. Without a cursor it is
// the float64 parameter of that name.
type address struct {
	parameter string
	cursor    string
	offset    int
	lanes     bool // It holds a value for each lane, not one for them all.
	firstLane bool // Its one value is wanted only in the first lane.
}

type instruction func(...operand.Op) (*ir.Instruction, error)

// An operation acts on each lane alone.
type operation struct {
	golang    string // A format with one verb for each argument.
	x86       instruction
	vex       instruction // AVX2's instruction, where it differs.
	immediate operand.Op
	onto      instruction // Of a fused multiply-add: the form that overwrites the addend.
	neon      encoding
	subtracts bool // Of a fused multiply-add: it negates the addend.
	chooses   bool // It compares two arguments to pick one of the next two.
}

func (o *operation) fused() bool { return o.onto != nil }

func (o *operation) of(args ...*node) *node { return &node{op: o, args: args} }

func (o operation) unary() func(a *node) *node {
	return func(a *node) *node { return o.of(a) }
}

func (o operation) binary() func(a, b *node) *node {
	return func(a, b *node) *node { return o.of(a, b) }
}

func (o operation) ternary() func(a, b, c *node) *node {
	return func(a, b, c *node) *node { return o.of(a, b, c) }
}

func choice(comparison string, predicate operand.U8, reversed encoding) func(a, b, yes, no *node) *node {
	o := operation{golang: "pick(%s " + comparison + " %s, %s, %s)", immediate: predicate, neon: reversed, chooses: true}
	return func(a, b, yes, no *node) *node { return o.of(a, b, yes, no) }
}

func roundVEX(o ...operand.Op) (*ir.Instruction, error) { return x86.VROUNDPD(o[0], o[1], o[2]) }

var (
	add   = operation{golang: "%s + %s", x86: x86.VADDPD, neon: fadd}.binary()
	sub   = operation{golang: "%s - %s", x86: x86.VSUBPD, neon: fsub}.binary()
	mul   = operation{golang: "%s * %s", x86: x86.VMULPD, neon: fmul}.binary()
	div   = operation{golang: "%s / %s", x86: x86.VDIVPD, neon: fdiv}.binary()
	sqrt  = operation{golang: "math.Sqrt(%s)", x86: x86.VSQRTPD, neon: fsqrt}.unary()
	round = operation{golang: "math.RoundToEven(%s)", x86: x86.VRNDSCALEPD, vex: roundVEX, immediate: operand.U8(8), neon: frintn}.unary()

	// Portable code may round the product, since math.FMA is slow where it is emulated.
	mulAdd = operation{golang: "%s*%s + %s", x86: x86.VFMADD213PD, onto: x86.VFMADD231PD, neon: fmla}.ternary()
	mulSub = operation{golang: "%s*%s - %s", x86: x86.VFMSUB213PD, onto: x86.VFMSUB231PD, neon: fmla, subtracts: true}.ternary()

	// A NaN is sure to come through only as the second argument.
	larger  = operation{golang: "max(%s, %s)", x86: x86.VMAXPD, neon: fmax}.binary()
	smaller = operation{golang: "min(%s, %s)", x86: x86.VMINPD, neon: fmin}.binary()

	ifLess   = choice("<", 0x11, fcmgt)
	ifAtMost = choice("<=", 0x12, fcmge)
	ifEqual  = choice("==", 0x00, fcmeq)

	// These treat a lane as 64 bits.
	and          = operation{golang: "float(bits(%s) & bits(%s))", x86: x86.VANDPD, neon: vand}.binary()
	or           = operation{golang: "float(bits(%s) | bits(%s))", x86: x86.VORPD, neon: vorr}.binary()
	xor          = operation{golang: "float(bits(%s) ^ bits(%s))", x86: x86.VXORPD, neon: veor}.binary()
	addBits      = operation{golang: "float(bits(%s) + bits(%s))", x86: x86.VPADDQ, neon: vadd}.binary()
	toSign       = operation{golang: "float(bits(%s) << 63)", x86: x86.VPSLLQ, immediate: operand.U8(63), neon: shl(63)}.unary()
	toExponent   = operation{golang: "float(bits(%s) << 52)", x86: x86.VPSLLQ, immediate: operand.U8(52), neon: shl(52)}.unary()
	fromExponent = operation{golang: "float(bits(%s) >> 52)", x86: x86.VPSRLQ, immediate: operand.U8(52), neon: ushr(52)}.unary()

	// Only AVX-512 has these. ldexp rounds its exponent down. lookUp indexes a table
	// by the low three bits. pastEighth subtracts the nearest multiple of ⅛. The
	// mantissa is in [1, 2), or NaN for a negative number.
	ldexp      = operation{x86: x86.VSCALEFPD}.binary()
	lookUp     = operation{x86: x86.VPERMPD}.binary()
	pastEighth = operation{x86: x86.VREDUCEPD, immediate: operand.U8(0x38)}.unary()
	exponent   = operation{x86: x86.VGETEXPPD}.unary()
	mantissa   = operation{x86: x86.VGETMANTPD, immediate: operand.U8(0b1100)}.unary()
)

func num(x float64) *node { return &node{constant: []float64{x}} }

func pattern(bits uint64) *node { return num(math.Float64frombits(bits)) }

// again is a copy of n, so that it is computed anew and holds no register meanwhile.
func again(n *node) *node {
	c := *n
	c.args = nil
	for _, a := range n.args {
		c.args = append(c.args, again(a))
	}
	return &c
}

// fixed names a node that is the same throughout a call: a constant or a scalar parameter. Of any other it is empty.
func (n *node) fixed() string {
	switch {
	case n.constant != nil:
		return fmt.Sprintf("%x", bitsOf(n.constant))
	case n.source != nil && n.source.cursor == "":
		return n.source.parameter
	}
	return ""
}

func bitsOf(values []float64) (bits []uint64) {
	for _, x := range values {
		bits = append(bits, math.Float64bits(x))
	}
	return bits
}

// shortcut is general, except on AVX-512.
func shortcut(general, avx512 *node) *node {
	general.avx512 = avx512
	return general
}

const signBit = 1 << 63

func abs(x *node) *node      { return and(x, pattern(signBit-1)) }
func minusAbs(x *node) *node { return or(x, pattern(signBit)) }

// clamp keeps a NaN in x.
func clamp(x, low, high *node) *node { return smaller(high, larger(low, x)) }

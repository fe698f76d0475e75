package main

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
	"github.com/mmcloughlin/avo/reg"
	"github.com/mmcloughlin/avo/x86"
)

// x86Writer is the backend for AVX-512 and AVX2. It leaves only the integer
// registers to avo, which would hand AVX2 code registers that AVX2 lacks.
type x86Writer struct {
	*build.Context
	target    *target
	integers  map[string]reg.Register
	constants []uint64
	offsets   map[string]int // Of the constants, by their bits.
	loops     []string
	labels    int
}

func x86Code(all []kernel) []byte {
	a := &x86Writer{Context: build.NewContext(), offsets: map[string]int{}}
	for _, k := range all {
		for _, a.target = range amd64 {
			a.integers, a.labels = map[string]reg.Register{}, 0
			a.Function(k.symbol(a.target))
			a.Attributes(attr.NOSPLIT)
			a.SignatureExpr("func(" + k.lowered().parameters + ")")
			compile(k, a.target, a)
			a.VZEROUPPER()
			a.RET()
		}
	}
	a.StaticGlobal("constants")
	a.DataAttributes(attr.RODATA | attr.NOPTR)
	for _, bits := range a.constants {
		a.AppendDatum(operand.U64(bits))
	}
	file := must(a.Result())
	check(pass.Compile.Execute(file))
	return must(printer.NewGoAsm(printer.Config{Name: generator, Pkg: "vec"}).Print(file))
}

func (a *x86Writer) parameter(name string) operand.Mem { return must(a.Param(name).Resolve()).Addr }

func (a *x86Writer) integer(text string) operand.Op {
	if n, err := strconv.Atoi(text); err == nil {
		return operand.U32(n)
	}
	if r, ok := a.integers[text]; ok {
		return r
	}
	return a.parameter(text)
}

func (a *x86Writer) point(cursor, parameter string) { a.set(cursor, parameter) }

func (a *x86Writer) pointAtRow(cursor, number address) {
	r := a.GP64()
	a.MOVLQSX(a.memory(number), r)
	a.IMUL3Q(operand.U32(rowBytes), r, r)
	a.ADDQ(a.parameter(cursor.parameter), r)
	a.integers[cursor.cursor] = r
}

func (a *x86Writer) set(variable, integer string) {
	a.integers[variable] = a.GP64()
	a.MOVQ(a.integer(integer), a.integers[variable])
}

func (a *x86Writer) increase(variable, integer string) {
	a.ADDQ(a.integer(integer), a.integers[variable])
}

func (a *x86Writer) open(_ string, _ int) {
	a.labels++
	label := fmt.Sprint("loop", a.labels)
	a.loops = append(a.loops, label)
	a.JMP(operand.LabelRef(label + "_test"))
	a.Label(label)
}

func (a *x86Writer) close(counter string, step int) {
	label := a.loops[len(a.loops)-1]
	a.loops = a.loops[:len(a.loops)-1]
	a.SUBQ(operand.U8(step), a.integers[counter])
	a.Label(label + "_test")
	a.CMPQ(a.integers[counter], operand.U8(step))
	a.JGE(operand.LabelRef(label))
}

func (a *x86Writer) vector(number int) operand.Op {
	size := reg.S256
	if a.target == avx512 {
		size = reg.S512
	}
	return reg.Vector.Lookup(reg.Index(number), size)
}

func (a *x86Writer) memory(at address) operand.Mem {
	if at.cursor == "" {
		return a.parameter(at.parameter)
	}
	m := operand.Mem{Base: a.integers[at.cursor], Disp: at.offset}
	if at.lanes {
		return m.Idx(a.integers[lane], 1)
	}
	return m
}

func (a *x86Writer) constant(dst int, values []float64) {
	key := fmt.Sprintf("%x", bitsOf(values))
	if _, ok := a.offsets[key]; !ok {
		a.offsets[key] = 8 * len(a.constants)
		a.constants = append(a.constants, bitsOf(values)...)
	}
	a.read(dst, operand.NewDataAddr(operand.NewStaticSymbol("constants"), a.offsets[key]), len(values) > 1)
}

func (a *x86Writer) load(dst int, from address) { a.read(dst, a.memory(from), from.lanes) }

func (a *x86Writer) read(dst int, from operand.Mem, whole bool) {
	if whole {
		a.VMOVUPD(from, a.vector(dst))
	} else {
		a.VBROADCASTSD(from, a.vector(dst))
	}
}

func (a *x86Writer) store(to address, src int) { a.VMOVUPD(a.vector(src), a.memory(to)) }

// emit takes registers in Intel's order, the destination first.
func (a *x86Writer) emit(i instruction, immediate operand.Op, registers ...int) {
	var operands []operand.Op
	if immediate != nil {
		operands = append(operands, immediate)
	}
	for _, r := range slices.Backward(registers) {
		operands = append(operands, a.vector(r))
	}
	a.Instruction(must(i(operands...)))
}

func (a *x86Writer) apply(dst int, op *operation, args []int, spare int) {
	switch {
	case op.chooses && a.target == avx512:
		a.VCMPPD(op.immediate, a.vector(args[1]), a.vector(args[0]), reg.K1)
		a.VBLENDMPD(a.vector(args[2]), a.vector(args[3]), reg.K1, a.vector(dst))
	case op.chooses:
		a.emit(x86.VCMPPD, op.immediate, spare, args[0], args[1])
		a.VBLENDVPD(a.vector(spare), a.vector(args[2]), a.vector(args[3]), a.vector(dst))
	case op.fused():
		a.fused(dst, op, args[0], args[1], args[2])
	case op.vex != nil && a.target == avx2:
		a.emit(op.vex, op.immediate, append([]int{dst}, args...)...)
	default:
		a.emit(op.x86, op.immediate, append([]int{dst}, args...)...)
	}
}

// fused emits x·y ± z, which must overwrite one of the three.
func (a *x86Writer) fused(dst int, op *operation, x, y, z int) {
	switch dst {
	case z:
		a.emit(op.onto, nil, z, x, y)
	case x:
		a.emit(op.x86, nil, x, y, z)
	case y:
		a.emit(op.x86, nil, y, x, z)
	default:
		a.emit(x86.VMOVAPD, nil, dst, z)
		a.emit(op.onto, nil, dst, x, y)
	}
}

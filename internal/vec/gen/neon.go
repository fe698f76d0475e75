package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// neonWriter is the backend for arm64.
type neonWriter struct {
	lines     []string
	constants []uint64

	// Of the current function.
	parameters []string
	integers   []string // The variables, in the order of integerRegisters.
	loops      []int
	labels     int
	waiting    int // The first register of a pair that is to be loaded or stored.
}

// R18 and those from R27 up belong to the platform or to Go.
var integerRegisters = []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 19, 20, 21, 22, 23, 24}

const (
	addressRegister = "R25"
	tableRegister   = "R26" // It points at the constants.
)

func neonCode(all []kernel) []byte {
	w := &neonWriter{lines: []string{header + `#include "textflag.h"`}}
	for _, k := range all {
		w.function(k)
	}
	w.lines = append(w.lines, "")
	for i, bits := range w.constants {
		for half := range 2 {
			w.lines = append(w.lines, fmt.Sprintf("DATA constants<>+%d(SB)/8, $%#016x", 16*i+8*half, bits))
		}
	}
	return fmt.Appendf(nil, "%s\nGLOBL constants<>(SB), RODATA|NOPTR, $%d\n", strings.Join(w.lines, "\n"), 16*len(w.constants))
}

func (w *neonWriter) function(k kernel) {
	w.parameters, w.integers, w.labels = nil, nil, 0
	declared := strings.Split(k.lowered().parameters, ", ")
	w.lines = append(w.lines, fmt.Sprintf("\nTEXT ·%s(SB), NOSPLIT, $0-%d", k.symbol(neon), 8*len(declared)))
	w.line("MOVD $constants<>(SB), %s", tableRegister)
	for _, d := range declared {
		name, _, _ := strings.Cut(d, " ")
		w.parameters = append(w.parameters, name)
		if strings.HasSuffix(name, "Step") {
			w.set(name, name)
		}
	}
	compile(k, neon, w)
	w.line("RET")
}

func (w *neonWriter) line(format string, args ...any) {
	w.lines = append(w.lines, "\t"+fmt.Sprintf(format, args...))
}

func (w *neonWriter) emit(e encoding, registers ...int) { w.line("%s", e.on(registers...)) }

func (w *neonWriter) integer(text string) string {
	if _, err := strconv.Atoi(text); err == nil {
		return "$" + text
	}
	if r := slices.Index(w.integers, text); r >= 0 {
		return fmt.Sprint("R", integerRegisters[r])
	}
	return fmt.Sprintf("%s+%d(FP)", text, 8*slices.Index(w.parameters, text))
}

// declare returns the register of a new variable.
func (w *neonWriter) declare(variable string) string {
	w.integers = append(w.integers, variable)
	return w.integer(variable)
}

func (w *neonWriter) point(cursor, parameter string) { w.set(cursor, parameter) }

func (w *neonWriter) pointAtRow(cursor, number address) {
	w.point(cursor.cursor, cursor.parameter)
	w.line("MOVW (%s), %s", w.integer(number.cursor), addressRegister)
	w.line("ADD %s<<%d, %s", addressRegister, math.Ilogb(rowBytes), w.integer(cursor.cursor))
}

func (w *neonWriter) set(variable, integer string) {
	w.line("MOVD %s, %s", w.integer(integer), w.declare(variable))
}

func (w *neonWriter) increase(variable, integer string) {
	w.line("ADD %s, %s", w.integer(integer), w.integer(variable))
}

// open takes step from the counter ahead of each turn, and close gives back what was taken in vain.
func (w *neonWriter) open(string, int) {
	w.labels++
	loop := w.labels
	w.loops = append(w.loops, loop)
	w.line("JMP test%d", loop)
	w.lines = append(w.lines, fmt.Sprintf("loop%d:", loop))
}

func (w *neonWriter) close(counter string, step int) {
	loop := w.loops[len(w.loops)-1]
	w.loops = w.loops[:len(w.loops)-1]
	w.lines = append(w.lines, fmt.Sprintf("test%d:", loop))
	w.line("SUBS $%d, %s", step, w.integer(counter))
	w.line("BGE loop%d", loop)
	w.increase(counter, strconv.Itoa(step))
}

func (w *neonWriter) constant(dst int, values []float64) {
	bits := math.Float64bits(values[0])
	if !slices.Contains(w.constants, bits) {
		w.constants = append(w.constants, bits)
	}
	w.line("FMOVQ %d(%s), F%d", 16*slices.Index(w.constants, bits), tableRegister, dst)
}

func (w *neonWriter) load(dst int, from address) {
	switch {
	case from.lanes:
		w.move("FLDPQ %s, %s", from, dst)
		return
	case from.cursor == "":
		w.line("FMOVD %s, F%d", w.integer(from.parameter), dst)
	default:
		w.line("FMOVD (%s), F%d", w.integer(from.cursor), dst)
	}
	if !from.firstLane {
		w.line("VDUP V%[1]d.D[0], V%[1]d.D2", dst)
	}
}

func (w *neonWriter) store(to address, src int) { w.move("FSTPQ %[2]s, %[1]s", to, src) }

// move loads or stores the parts of a value, which come in order, two at a time.
func (w *neonWriter) move(format string, at address, register int) {
	if at.offset == 0 {
		w.line("ADD %s, %s, %s", w.integer(lane), w.integer(at.cursor), addressRegister)
	}
	if at.offset%32 == 0 {
		w.waiting = register
		return
	}
	w.line(format, fmt.Sprintf("%d(%s)", at.offset-16, addressRegister), fmt.Sprintf("(F%d, F%d)", w.waiting, register))
}

func (w *neonWriter) apply(dst int, op *operation, args []int, spare int) {
	switch {
	case op.chooses:
		w.choose(dst, op.neon, args[0], args[1], args[2], args[3], spare)
	case op.fused():
		w.fused(dst, op, args[0], args[1], args[2], spare)
	default:
		w.emit(op.neon, append([]int{dst}, args...)...)
	}
}

// choose compares b with a. There is a way to select that overwrites each of the three registers involved.
func (w *neonWriter) choose(dst int, compare encoding, a, b, yes, no, spare int) {
	switch dst {
	case no:
		w.emit(compare, spare, b, a)
		w.emit(bit, dst, yes, spare)
	case yes:
		w.emit(compare, spare, b, a)
		w.emit(bif, dst, no, spare)
	default:
		w.emit(compare, dst, b, a)
		w.emit(bsl, dst, yes, no)
	}
}

// fused emits x·y ± z, as an addition to a register that holds ±z.
func (w *neonWriter) fused(dst int, op *operation, x, y, z, spare int) {
	sum := dst
	if (dst == x || dst == y) && (dst != z || op.subtracts) {
		sum = spare
	}
	if op.subtracts {
		w.emit(fneg, sum, z)
	} else {
		w.copy(sum, z)
	}
	w.emit(op.neon, sum, x, y)
	w.copy(dst, sum)
}

func (w *neonWriter) copy(dst, src int) {
	if dst != src {
		w.line("VMOV V%d.B16, V%d.B16", src, dst)
	}
}

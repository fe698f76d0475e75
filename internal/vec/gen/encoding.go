package main

import "fmt"

// An encoding is a NEON instruction, from "Advanced SIMD" in the Arm Architecture Reference Manual.
// Go's assembler knows almost none that act on floating-point lanes.
type encoding struct {
	bits   uint32 // With zeros for the registers.
	syntax string // A format with one verb for each register, the destination first.
}

func onLanes(name string, bits uint32) encoding {
	return encoding{bits, name + " v%d.2d, v%d.2d, v%d.2d"}
}

func onBytes(name string, bits uint32) encoding {
	return encoding{bits, name + " v%d.16b, v%d.16b, v%d.16b"}
}

func shl(n uint32) encoding {
	return encoding{0x4f005400 | (64+n)<<16, "shl v%d.2d, v%d.2d, #" + fmt.Sprint(n)}
}

func ushr(n uint32) encoding {
	return encoding{0x6f000400 | (128-n)<<16, "ushr v%d.2d, v%d.2d, #" + fmt.Sprint(n)}
}

var (
	fadd  = onLanes("fadd", 0x4e60d400)
	fsub  = onLanes("fsub", 0x4ee0d400)
	fmul  = onLanes("fmul", 0x6e60dc00)
	fdiv  = onLanes("fdiv", 0x6e60fc00)
	fmla  = onLanes("fmla", 0x4e60cc00)
	fmax  = onLanes("fmax", 0x4e60f400)
	fmin  = onLanes("fmin", 0x4ee0f400)
	fcmeq = onLanes("fcmeq", 0x4e60e400)
	fcmge = onLanes("fcmge", 0x6e60e400)
	fcmgt = onLanes("fcmgt", 0x6ee0e400)
	vadd  = onLanes("add", 0x4ee08400)

	vand = onBytes("and", 0x4e201c00)
	vorr = onBytes("orr", 0x4ea01c00)
	veor = onBytes("eor", 0x6e201c00)
	bsl  = onBytes("bsl", 0x6e601c00)
	bit  = onBytes("bit", 0x6ea01c00)
	bif  = onBytes("bif", 0x6ee01c00)

	fneg       = encoding{0x6ee0f800, "fneg v%d.2d, v%d.2d"}
	fsqrt      = encoding{0x6ee1f800, "fsqrt v%d.2d, v%d.2d"}
	frintn     = encoding{0x4e618800, "frintn v%d.2d, v%d.2d"}
	fmlaByLane = encoding{0x4fc01000, "fmla v%d.2d, v%d.2d, v%d.d[0]"}
)

// on returns the instruction for these registers as a line of Go assembly.
func (e encoding) on(registers ...int) string {
	var numbers []any
	for i, r := range registers {
		e.bits |= uint32(r) << []int{0, 5, 16}[i]
		numbers = append(numbers, r)
	}
	return fmt.Sprintf("WORD $%#x // %s", e.bits, fmt.Sprintf(e.syntax, numbers...))
}

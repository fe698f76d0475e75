package vec

import (
	"errors"
	"math"
	"unsafe"
)

// What the generated code calls. Kernels check no bounds, so their wrappers do, here.

var errShape = errors.New("vec: lengths do not match")

func rowsOf(x []float64) int {
	if len(x)%Lanes != 0 {
		panic(errShape)
	}
	return len(x) / Lanes
}

// stepOf returns the bytes from one row of an input to the next.
func stepOf(x []float64, rows int) int {
	switch len(x) {
	case rows * Lanes:
		return 8 * Lanes
	case Lanes:
		return 0
	}
	panic(errShape)
}

func (c Column) step(rows int) int {
	if rows > 0 && (c.Stride < 0 || (rows-1)*c.Stride >= len(c.Values)) {
		panic(errShape)
	}
	return 8 * c.Stride
}

func first(x []float64) *float64 { return unsafe.SliceData(x) }

// at returns the value cursor + offset bytes past p. The compiler folds a
// constant offset into the instruction.
func at(p *float64, cursor, offset int) *float64 {
	return (*float64)(unsafe.Add(unsafe.Add(unsafe.Pointer(p), cursor), offset))
}

// indexAt returns the int32 that lies cursor bytes past p.
func indexAt(p *int32, cursor int) int { return int(*(*int32)(unsafe.Add(unsafe.Pointer(p), cursor))) }

func bits(x float64) uint64  { return math.Float64bits(x) }
func float(b uint64) float64 { return math.Float64frombits(b) }

// pick chooses between integers, for which the compiler needs no branch.
func pick(test bool, yes, no float64) float64 {
	chosen, other := bits(no), bits(yes)
	if test {
		chosen = other
	}
	return float(chosen)
}

package vec

import (
	"os"
	"slices"

	"golang.org/x/sys/cpu"
)

// The targets, slowest first.
const (
	portable = iota
	avx2
	avx512
)

var (
	targetNames = []string{"portable", "avx2", "avx512"}
	target      = choose(fastest(), os.Getenv("GIBBS_VECTOR"))
)

func fastest() int {
	switch {
	case cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ:
		return avx512
	case cpu.X86.HasAVX2 && cpu.X86.HasFMA:
		return avx2
	}
	return portable
}

// choose returns the named target if it is no higher than limit, and otherwise limit.
func choose(limit int, name string) int {
	if named := slices.Index(targetNames, name); named >= 0 {
		return min(named, limit)
	}
	return limit
}

// Target names the code in use: "avx512", "avx2" or "portable". It is the
// fastest that the CPU runs, unless GIBBS_VECTOR names a slower one.
func Target() string { return targetNames[target] }

// EachTarget switches to each target that the CPU runs, and yields its name.
// It is for tests and benchmarks: nothing else may be using the package.
func EachTarget(yield func(name string) bool) {
	defer func(chosen int) { target = chosen }(target)
	for target = fastest(); target >= portable && yield(Target()); target-- {
	}
}

package vec

import (
	"os"
	"runtime"

	"golang.org/x/sys/cpu"
)

const (
	portable = iota
	neon
	avx2
	avx512
)

var (
	targetNames = []string{"portable", "neon", "avx2", "avx512"}
	target      = choose(available(), os.Getenv("GIBBS_VECTOR"))
)

// available lists the targets that the CPU runs, fastest first.
func available() []int {
	switch {
	case runtime.GOARCH == "arm64":
		return []int{neon, portable}
	case cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ:
		return []int{avx512, avx2, portable}
	case cpu.X86.HasAVX2 && cpu.X86.HasFMA:
		return []int{avx2, portable}
	}
	return []int{portable}
}

// choose returns the named one of the targets, or else the first.
func choose(targets []int, name string) int {
	for _, t := range targets {
		if targetNames[t] == name {
			return t
		}
	}
	return targets[0]
}

// Target names the code in use: "avx512", "avx2", "neon" or "portable". It is the
// fastest that the CPU runs, unless GIBBS_VECTOR names a slower one.
func Target() string { return targetNames[target] }

// EachTarget switches to each target that the CPU runs, and yields its name.
// It is for tests and benchmarks: nothing else may be using the package.
func EachTarget(yield func(name string) bool) {
	defer func(chosen int) { target = chosen }(target)
	for _, target = range available() {
		if !yield(Target()) {
			return
		}
	}
}

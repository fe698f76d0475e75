// Package cores says how many goroutines should compute at once.
package cores

import (
	"runtime"
	"sync/atomic"
)

var reserved atomic.Int64

// Count returns GOMAXPROCS, less what Reserve added to it.
func Count() int { return max(1, runtime.GOMAXPROCS(0)-int(reserved.Load())) }

// Reserve raises GOMAXPROCS by n, and leaves Count as it is. While every processor computes, the
// Go runtime looks at the network only every 10 ms, and a query would wait that long at each hop.
func Reserve(n int) {
	reserved.Add(int64(n))
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + n)
}

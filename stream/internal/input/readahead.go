package input

import (
	"errors"
	"math"
	"sync"
	"time"

	"example.com/gibbs/stream/internal/jet"
)

const (
	// readAheadTime is how much input a reader asks for at once, as the time that it takes to arrive.
	// A lease's renewal or a query may have to wait that long behind it.
	readAheadTime = 500 * time.Millisecond
	// resizeFactor is the least gain in read-ahead that is worth a new consumer.
	resizeFactor = 1.5

	// envelopeBytes is about what a message's subjects and headers add to it on the link.
	envelopeBytes = 128

	noLimit = math.MaxInt
)

var errResize = errors.New("the read-ahead no longer suits the link")

// A readAhead decides how many messages a reader may have on their way, so that a backlog does not jam a
// slow link. It counts messages, since a limit in bytes must be large enough for the largest of them.
// A consumer's limit is fixed, so a change takes a new one. On a fast link there is soon no limit.
type readAhead struct {
	mu        sync.Mutex
	limit     int           // The present consumer's.
	budget    float64       // In bytes.
	roundTrip time.Duration // The quickest so far.

	bytes, messages float64 // Of late: both are halved at the end of each period.

	began   time.Time // When this period did.
	arrived float64   // Bytes, in this period.
	rate    float64   // Bytes a second, in the one before.
}

// open returns the limit for a new consumer of a stream that holds so much.
func (a *readAhead) open(storedBytes, storedMessages uint64) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.budget, a.began, a.arrived = max(a.budget, jet.MinWindow), time.Time{}, 0
	switch {
	case a.messages > 0:
		a.limit = a.limitFor(a.bytes / a.messages)
	case storedMessages > 0:
		a.limit = a.limitFor(float64(storedBytes/storedMessages) + envelopeBytes)
	default:
		a.limit = 1
	}
	return a.limit
}

func (a *readAhead) limitFor(messageBytes float64) int {
	if a.budget >= jet.MaxWindow {
		return noLimit
	}
	return max(int(a.budget/messageBytes), 1)
}

// period spans two round trips at least, so that a budget that is too small shows a rate that calls for more.
func (a *readAhead) period() time.Duration { return max(readAheadTime, 2*a.roundTrip) }

// tooSmall notes a message that has so many behind it, and reports whether the limit holds them back.
func (a *readAhead) tooSmall(size int, behind uint64) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.bytes, a.messages, a.arrived = a.bytes+float64(size), a.messages+1, a.arrived+float64(size)
	if a.began.IsZero() {
		a.began, a.arrived = time.Now(), 0
	} else if elapsed := time.Since(a.began); elapsed >= a.period() {
		a.rate = a.arrived / elapsed.Seconds()
		a.budget = max(a.budget, a.rate*a.period().Seconds())
		a.began, a.arrived, a.bytes, a.messages = time.Now(), 0, a.bytes/2, a.messages/2
	}
	return behind > uint64(a.limit) && float64(a.limitFor(a.bytes/a.messages)) >= resizeFactor*float64(a.limit)
}

// tooLarge notes how long a small request took, and reports whether it was stuck behind messages that could be fewer.
// The budget then falls to what lately arrived in a period, and at least by half.
func (a *readAhead) tooLarge(took time.Duration) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.roundTrip == 0 || took < a.roundTrip {
		a.roundTrip = min(took, readAheadTime)
	}
	if took <= 2*a.period() || a.messages == 0 {
		return false
	}
	a.budget = max(min(a.budget/2, jet.MaxWindow/2, a.rate*a.period().Seconds()), jet.MinWindow)
	return a.limitFor(a.bytes/a.messages) < a.limit
}

package input

import (
	"testing"
	"testing/synctest"
	"time"

	"example.com/gibbs/stream/internal/jet"
)

// drain feeds a readAhead a backlog for a minute of simulated time, and returns its last limit and how often that changed.
func drain(a *readAhead, size, bytesPerSecond int, roundTrip time.Duration) (limit, changes int) {
	perMessage := time.Duration(size) * time.Second / time.Duration(bytesPerSecond)
	limit = a.open(0, 0)
	for began, asked := time.Now(), time.Now(); time.Since(began) < time.Minute; {
		onTheWay := time.Duration(min(limit, jet.MaxWindow/size))
		time.Sleep(max(perMessage, roundTrip/onTheWay))
		change := a.tooSmall(size, 1<<40)
		if time.Since(asked) > time.Second {
			asked, change = time.Now(), a.tooLarge(max(roundTrip, onTheWay*perMessage)) || change
		}
		if change {
			limit, changes = a.open(0, 0), changes+1
		}
	}
	return limit, changes
}

func TestTheReadAheadFollowsTheLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 16 << 10
		var a readAhead
		for _, link := range []struct {
			rate        int
			roundTrip   time.Duration
			least, most int // Bytes on the way.
		}{
			{1 << 20, 400 * time.Millisecond, 400 << 10, 1 << 20},
			{16 << 20, 200 * time.Millisecond, jet.MaxWindow, jet.MaxWindow},
			{1 << 20, time.Millisecond, 64 << 10, 1 << 20},
			{128 << 10, time.Millisecond, size, 128 << 10},
			{16 << 20, time.Millisecond, jet.MaxWindow, jet.MaxWindow},
		} {
			limit, changes := drain(&a, size, link.rate, link.roundTrip)
			if bytes := min(limit, jet.MaxWindow/size) * size; bytes < link.least || bytes > link.most || changes > 8 {
				t.Errorf("at %d bytes a second and %s, %d bytes are on the way, after %d changes", link.rate, link.roundTrip, bytes, changes)
			}
		}
	})
}

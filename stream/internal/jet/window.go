package jet

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	// queueDelay is how long bulk data may hold up a lease's renewal or a query that is sent behind it.
	queueDelay = 150 * time.Millisecond

	// measureEvery is how often a busy window lets its queue drain, so as to measure the round trip again (as BBR does).
	measureEvery = 10 * time.Second

	MinWindow, firstWindow, MaxWindow = 64 << 10, 256 << 10, 4 << 20

	// transferLimit is the longest wait for one reply: enough for the largest chunk at 25 kB/s.
	transferLimit = 30 * time.Second
)

// A Window bounds the bulk data on its way in one direction of the connection to NATS, which leases and queries
// share. It holds what the link carries in a round trip and queueDelay: enough to keep the link busy, and too
// little to starve the rest. This is congestion control by delay, as in LEDBAT (RFC 6817).
type Window struct {
	turn  chan struct{} // Held by the first in line.
	freed chan struct{} // Tells it to look again.

	mu        sync.Mutex
	size      int
	inFlight  int
	delivered int64         // Bytes, in all.
	roundTrip time.Duration // The quickest transfer since the last that found the window empty.
	emptied   time.Time     // When that began.
	timeouts  int           // Since the last reply.
}

// Windows are those of one connection, which all its slots share.
type Windows struct{ Out, In *Window }

func NewWindows() Windows { return Windows{newWindow(), newWindow()} }

func newWindow() *Window {
	return &Window{turn: make(chan struct{}, 1), freed: make(chan struct{}, 1), size: firstWindow}
}

// Bytes returns the window's present size.
func (w *Window) Bytes() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.size
}

// Quickest returns the least time that a transfer takes.
func (w *Window) Quickest() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.roundTrip
}

// Transfer waits for room, and then calls op once to move so many bytes, with a deadline that suits the link.
func (w *Window) Transfer(ctx context.Context, bytes int, op func(context.Context) error) error {
	alone, err := w.enter(ctx, bytes)
	if err != nil {
		return err
	}
	w.mu.Lock()
	began, before, timeout := time.Now(), w.delivered, w.timeout(bytes)
	w.mu.Unlock()

	err = Attempt(ctx, timeout, op)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.inFlight -= bytes
	switch {
	case err == nil:
		w.delivered, w.timeouts = w.delivered+int64(bytes), 0
		took := max(time.Since(began), time.Microsecond)
		if alone || took < w.roundTrip {
			w.roundTrip = took
		}
		w.resize(w.delivered-before, took)
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		// The bytes may still be on their way, so send few more until the link has cleared.
		w.size, w.timeouts = MinWindow, w.timeouts+1
	}
	select {
	case w.freed <- struct{}{}:
	default:
	}
	return err
}

// enter admits transfers in order, until the window is full. The last may overfill it: one never filled could not learn to grow.
func (w *Window) enter(ctx context.Context, bytes int) (alone bool, err error) {
	select {
	case w.turn <- struct{}{}:
		defer func() { <-w.turn }()
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
	for {
		if entered, alone := w.tryEnter(bytes); entered {
			return alone, nil
		}
		select {
		case <-w.freed:
		case <-ctx.Done():
			return false, context.Cause(ctx)
		}
	}
}

func (w *Window) tryEnter(bytes int) (entered, alone bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if alone = w.inFlight == 0; alone {
		w.emptied = time.Now()
	} else if w.inFlight >= w.size || time.Since(w.emptied) > measureEvery {
		return false, false
	}
	w.inFlight += bytes
	return true, alone
}

// timeout allows four times what a transfer should take, and twice as long after each timeout in a row.
func (w *Window) timeout(bytes int) time.Duration {
	expected := (w.roundTrip + queueDelay) * time.Duration(1+bytes/w.size)
	return min(max(4*expected, RequestTimeout)<<min(w.timeouts, 4), transferLimit)
}

// resize learns from a transfer that took so long, during which so many bytes were delivered.
func (w *Window) resize(delivered int64, took time.Duration) {
	target := w.roundTrip + queueDelay
	fits := int(min(float64(delivered)*target.Seconds()/took.Seconds(), MaxWindow))
	if took > target {
		w.size = max(min(w.size, fits), MinWindow)
	} else { // There may have been too little to send, so this can show only that the window is too small.
		w.size = max(w.size, min(fits, 2*w.size))
	}
}

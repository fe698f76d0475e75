// Package fault names what can go wrong in the service, and keeps track of the faults that stand.
package fault

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"example.com/gibbs/stream/internal/jet"
)

// The names of faults, in the log and in gibbs_faults_total.
const (
	Gap        = "input_gap"
	InputFull  = "input_full"
	Stalled    = "input_stalled"
	Dropped    = "input_dropped"
	Checkpoint = "checkpoint_damaged"
	Newer      = "newer_state"
	History    = "history_lost"
	StoreFull  = "store_full"
	Lease      = "lease_lost"
	NATS       = "nats_unavailable"
	Change     = "change_refused"
	Model      = "model_failed"
	Events     = "events_delayed"
)

var Names = []string{Gap, InputFull, Stalled, Dropped, Checkpoint, Newer, History, StoreFull, Lease, NATS, Change, Model, Events}

// Final marks an error that trying again will not mend.
func Final(err error) error { return final{err} }

type final struct{ error }

func (f final) Unwrap() error { return f.error }

func isFinal(err error) bool { return errors.As(err, new(final)) }

// A Tracker sees that no fault is silent. It counts each, logs it when it begins
// and ends, and knows which still stand.
type Tracker struct {
	log   *slog.Logger
	count func(fault string)

	mu       sync.Mutex
	standing map[string]standing // By what was being done.
}

type standing struct {
	fault string
	err   error
}

// NewTracker returns a Tracker that calls count as each fault begins.
func NewTracker(log *slog.Logger, count func(fault string)) *Tracker {
	return &Tracker{log: log, count: count, standing: map[string]standing{}}
}

// Report records a fault that is over once it is told.
func (t *Tracker) Report(fault, message string, err error) {
	t.count(fault)
	t.log.Warn(message, "fault", fault, "error", err)
}

// Raise records a fault that stands until doing succeeds.
func (t *Tracker) Raise(fault, doing string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.standing[doing].fault != fault {
		t.count(fault)
		t.log.Error(doing+" failed", "fault", fault, "error", err)
	}
	t.standing[doing] = standing{fault, err}
}

// Clear ends a standing fault, if there is one.
func (t *Tracker) Clear(doing string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, ok := t.standing[doing]; ok {
		delete(t.standing, doing)
		t.log.Info(doing + " works again")
	}
}

// Drop forgets a standing fault, as its work has been given up.
func (t *Tracker) Drop(doing string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.standing, doing)
}

// DropAllBut forgets every standing fault but one, as their work has been given up.
func (t *Tracker) DropAllBut(except string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.standing, func(doing string, _ standing) bool { return doing != except })
}

// Err describes a standing fault, if there is one.
func (t *Tracker) Err() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.standing) == 0 {
		return nil
	}
	doing := slices.Min(slices.Collect(maps.Keys(t.standing)))
	return fmt.Errorf("%s: %s: %w", t.standing[doing].fault, doing, t.standing[doing].err)
}

// workBackoff is for a partition's own work, which outlasts any outage.
var workBackoff = jet.Backoff{Timeout: jet.RequestTimeout, LongestTimeout: 4 * jet.RequestTimeout, LongestPause: 5 * jet.RetryPause}

// Retry calls op, with a deadline, until it succeeds, its error is final or ctx ends.
// A fault stands for as long as op fails.
func (t *Tracker) Retry(ctx context.Context, doing string, op func(context.Context) error) error {
	err := workBackoff.Retry(ctx, op, func(err error) bool {
		if isFinal(err) {
			return false
		}
		t.Raise(OfNATS(err), doing, err)
		return true
	})
	if err == nil {
		t.Clear(doing)
	} else if !isFinal(err) {
		return ctx.Err()
	}
	return err
}

// OfNATS names the fault of a call to NATS that failed.
func OfNATS(err error) string {
	if jet.IsFull(err) {
		return StoreFull
	}
	return NATS
}

// Unheard returns a Tracker for one who only looks, and whose faults are not the service's.
func Unheard() *Tracker { return NewTracker(slog.New(slog.DiscardHandler), func(string) {}) }

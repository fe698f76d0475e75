package stream

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
)

// The names of faults, in the log and in gibbs_faults_total.
const (
	faultGap        = "input_gap"
	faultInputFull  = "input_full"
	faultStalled    = "input_stalled"
	faultDropped    = "input_dropped"
	faultCheckpoint = "checkpoint_damaged"
	faultNewer      = "newer_state"
	faultHistory    = "history_lost"
	faultStoreFull  = "store_full"
	faultLease      = "lease_lost"
	faultNATS       = "nats_unavailable"
	faultModel      = "model_failed"
)

var faultNames = []string{faultGap, faultInputFull, faultStalled, faultDropped, faultCheckpoint, faultNewer, faultHistory, faultStoreFull, faultLease, faultNATS, faultModel}

// final marks an error that trying again will not mend.
type final struct{ error }

func (f final) Unwrap() error { return f.error }

func isFinal(err error) bool { return errors.As(err, new(final)) }

// troubles sees that no fault is silent. It counts each, logs it when it begins
// and ends, and knows which still stand.
type troubles struct {
	log   *slog.Logger
	count func(fault string)

	mu       sync.Mutex
	standing map[string]trouble // By what was being done.
}

type trouble struct {
	fault string
	err   error
}

func newTroubles(log *slog.Logger, count func(fault string)) *troubles {
	return &troubles{log: log, count: count, standing: map[string]trouble{}}
}

// report records a fault that is over once it is told.
func (t *troubles) report(fault, message string, err error) {
	t.count(fault)
	t.log.Warn(message, "fault", fault, "error", err)
}

// raise records a fault that stands until doing succeeds.
func (t *troubles) raise(fault, doing string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.standing[doing].fault != fault {
		t.count(fault)
		t.log.Error(doing+" failed", "fault", fault, "error", err)
	}
	t.standing[doing] = trouble{fault, err}
}

func (t *troubles) clear(doing string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, ok := t.standing[doing]; ok {
		delete(t.standing, doing)
		t.log.Info(doing + " works again")
	}
}

// drop forgets a standing fault, as its work has been given up.
func (t *troubles) drop(doing string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.standing, doing)
}

// forget drops the standing faults of work that has been given up.
func (t *troubles) forget(except string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.standing, func(doing string, _ trouble) bool { return doing != except })
}

// err describes a standing fault, if there is one.
func (t *troubles) err() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.standing) == 0 {
		return nil
	}
	doing := slices.Min(slices.Collect(maps.Keys(t.standing)))
	return fmt.Errorf("%s: %s: %w", t.standing[doing].fault, doing, t.standing[doing].err)
}

// workBackoff is for a partition's own work, which outlasts any outage.
var workBackoff = backoff{timeout: requestTimeout, longestTimeout: 4 * requestTimeout, longestPause: 5 * retryPause}

// retry calls op, with a deadline, until it succeeds, its error is final or ctx ends.
// A fault stands for as long as op fails.
func (t *troubles) retry(ctx context.Context, doing string, op func(context.Context) error) error {
	err := workBackoff.retry(ctx, op, func(err error) bool {
		if isFinal(err) {
			return false
		}
		t.raise(natsFault(err), doing, err)
		return true
	})
	if err == nil {
		t.clear(doing)
	} else if !isFinal(err) {
		return ctx.Err()
	}
	return err
}

// natsFault names the fault of a call to NATS that failed.
func natsFault(err error) string {
	if isFull(err) {
		return faultStoreFull
	}
	return faultNATS
}

package stream

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"example.com/gibbs/model"
	"example.com/gibbs/particles"
)

const (
	// handOverLimit bounds the last checkpoint. Without it the next owner replays more.
	handOverLimit = 20 * time.Second

	doingRun = "running the model"
)

var (
	errLoading = errors.New("its checkpoint is loading")
	errOverdue = errors.New("its lease could not be renewed")
)

// A tenure is one process's ownership of one slot, from its claim to its release or loss.
type tenure struct {
	service *Service
	model   *runningModel
	slot    slot
	lease   *lease
	log     *slog.Logger
	trouble *troubles

	leave context.CancelFunc      // Asks for a last checkpoint and a release.
	abort context.CancelCauseFunc // Ends all work at once.

	reader   atomic.Pointer[reader] // Nil unless the Set is answering.
	fill     atomic.Uint64          // Of the input stream, as the bits of a float64.
	blocking bool                   // The input stream is full, and that has been told.
}

// run holds the slot until leaving ends, or the lease is lost, which ends held.
// It leaves early, with the reason, if the stored state is of another config or a newer release.
func (t *tenure) run(leaving, held context.Context) error {
	var helpers sync.WaitGroup
	helpers.Go(func() { t.keepLease(held) })
	helpers.Go(func() { t.limitHandOver(leaving, held) })

	var refusal error
	for pause := t.service.cfg.tick(); leaving.Err() == nil; pause = min(2*pause, 10*t.service.cfg.Lease) {
		err := t.serve(leaving, held)
		t.trouble.forget(doingRun)
		if errors.Is(err, particles.ErrMismatch) {
			refusal = configChanged(t.slot.Model, err)
			break
		}
		if errors.Is(err, errNewer) {
			refusal = err
			break
		}
		if errors.Is(err, particles.ErrCorrupt) {
			err = beyondRepair(t.slot.Model, err)
		}
		if leaving.Err() == nil {
			t.trouble.raise(faultOf(err), doingRun, err)
			t.service.wake()
			sleep(leaving, pause)
		}
	}
	t.abort(nil)
	helpers.Wait()

	if cause := context.Cause(held); errors.Is(cause, errLeaseLost) {
		t.trouble.report(faultLease, "gave up the partition", cause)
	} else if t.service.js.Conn().IsConnected() {
		err := attempt(context.WithoutCancel(held), requestTimeout, func(ctx context.Context) error {
			return t.lease.swap(ctx, func(h *head) { h.Owner = "" })
		})
		t.log.Info("left the partition", "released", err == nil)
	}
	return refusal
}

func faultOf(err error) string {
	if errors.Is(err, errNewer) {
		return faultNewer
	}
	if isUnreadable(err) || errors.Is(err, particles.ErrCorrupt) || errors.Is(err, errStoreGone) {
		return faultCheckpoint
	}
	return faultModel
}

// serve restores the slot's last checkpoint, and runs it until leaving ends or something fails.
func (t *tenure) serve(leaving, held context.Context) error {
	dir, err := os.MkdirTemp(t.service.cfg.Dir, "gibbs-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	store, index, at, err := t.restore(leaving, dir)
	if err != nil {
		return err
	}
	defer store.close()
	set, err := t.service.newSet(t.model, t.slot.Partition, store, index, dir)
	if err != nil {
		return err
	}
	defer set.Close()
	r := &reader{tenure: t, set: set, at: at}
	r.read.Store(at.Sequence)
	checkpointer := &checkpointer{reader: r, store: store, committed: at}

	unsubscribe, err := t.service.answerPartition(t)
	if err != nil {
		return err
	}
	t.reader.Store(r)
	// What failed before may fail again as soon as its key is loaded.
	defer time.AfterFunc(t.service.cfg.Lease, func() { t.trouble.clear(doingRun) }).Stop()
	t.log.Info("serving the partition", "stream", at.Stream, "from", at.Sequence+1)
	t.service.wake()
	defer func() {
		t.reader.Store(nil)
		unsubscribe()
	}()

	// A checkpoint under way outlasts leaving, but not a failure.
	group, working := errgroup.WithContext(held)
	reading, stopReading := context.WithCancel(working)
	defer stopReading()
	defer context.AfterFunc(leaving, stopReading)()
	group.Go(func() error {
		if err := r.run(reading); reading.Err() == nil {
			return err
		}
		return nil
	})
	group.Go(func() error { return checkpointer.run(reading, working) })
	return group.Wait()
}

// swap changes the head, trying until it has or the lease is lost.
func (t *tenure) swap(ctx context.Context, change func(*head)) error {
	return t.trouble.retry(ctx, "renewing the lease", func(ctx context.Context) error {
		err := attempt(ctx, requestTimeout, func(ctx context.Context) error { return t.lease.swap(ctx, change) })
		if errors.Is(err, errLeaseLost) {
			t.abort(err)
			return final{err}
		} else if errors.Is(err, jetstream.ErrNoStreamResponse) {
			t.service.mendStores(ctx)
		}
		return err
	})
}

func (t *tenure) renew(ctx context.Context) error { return t.swap(ctx, func(*head) {}) }

func (t *tenure) keepLease(held context.Context) {
	for sleep(held, t.service.cfg.tick()) && t.swap(held, t.noteFurthest) == nil {
	}
}

// limitHandOver gives up the last checkpoint if it cannot be written, or takes too long.
func (t *tenure) limitHandOver(leaving, held context.Context) {
	<-leaving.Done()
	for since := time.Now(); sleep(held, retryPause); {
		stuck := t.trouble.err() != nil && time.Since(since) > requestTimeout
		if stuck || time.Since(since) > handOverLimit || !t.service.js.Conn().IsConnected() {
			t.log.Warn("leaving without a last checkpoint: the next owner will replay from the one before")
			t.abort(nil)
		}
	}
}

// answering returns the Set, or why the slot does not answer.
func (t *tenure) answering() (*model.Set, error) {
	r := t.reader.Load()
	switch {
	case t.lease.overdue():
		return nil, errOverdue
	case r != nil:
		return r.set, nil
	}
	if err := t.trouble.err(); err != nil {
		return nil, err
	}
	return nil, errLoading
}

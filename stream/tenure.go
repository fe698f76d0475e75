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
	"example.com/gibbs/stream/internal/checkpoint"
	"example.com/gibbs/stream/internal/fault"
	"example.com/gibbs/stream/internal/input"
	"example.com/gibbs/stream/internal/jet"
)

const (
	// handOverLimit bounds the last checkpoint. Without it the next owner replays more.
	handOverLimit = 20 * time.Second

	// holdLimit is how long, in leases, a model may hold one message up before that is a fault.
	holdLimit = 5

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
	slot    checkpoint.Slot
	lease   *checkpoint.Lease
	log     *slog.Logger
	faults  *fault.Tracker

	leave context.CancelFunc      // Asks for a last checkpoint and a release.
	abort context.CancelCauseFunc // Ends all work at once.

	live atomic.Pointer[serving] // Nil unless the Set is answering.
}

// serving is a slot at work: its posteriors, and the reader that feeds them.
type serving struct {
	set    *model.Set
	reader *input.Reader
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
		t.faults.DropAllBut(doingRun)
		if errors.Is(err, particles.ErrMismatch) {
			refusal = configChanged(t.slot.Model, err)
			break
		}
		if errors.Is(err, particles.ErrNewer) {
			refusal = err
			break
		}
		if errors.Is(err, particles.ErrCorrupt) {
			err = beyondRepair(t.slot.Model, err)
		}
		if leaving.Err() == nil {
			t.faults.Raise(faultOf(err), doingRun, err)
			t.service.wake()
			jet.Sleep(leaving, pause)
		}
	}
	t.abort(nil)
	helpers.Wait()

	if cause := context.Cause(held); errors.Is(cause, checkpoint.ErrLeaseLost) {
		t.faults.Report(fault.Lease, "gave up the partition", cause)
	} else if t.service.js.Conn().IsConnected() {
		err := jet.Attempt(context.WithoutCancel(held), jet.RequestTimeout, func(ctx context.Context) error {
			return t.lease.Swap(ctx, func(h *checkpoint.Head) { h.Owner = "" })
		})
		t.log.Info("left the partition", "released", err == nil)
	}
	return refusal
}

func faultOf(err error) string {
	if errors.Is(err, particles.ErrNewer) {
		return fault.Newer
	}
	if checkpoint.IsUnreadable(err) || errors.Is(err, particles.ErrCorrupt) || errors.Is(err, checkpoint.ErrStoreGone) {
		return fault.Checkpoint
	}
	return fault.Model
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
	defer store.Close()
	set, err := t.service.newSet(t.model, t.slot.Partition, store, index, dir, model.WithEventLog(t.eventLog()))
	if err != nil {
		return err
	}
	defer set.Close()
	live := &serving{set: set, reader: t.newReader(set, at)}
	checkpointer := &checkpointer{tenure: t, serving: live, store: store, committed: at}

	unsubscribe, err := t.service.answerPartition(t)
	if err != nil {
		return err
	}
	t.live.Store(live)
	// What failed before may fail again as soon as its key is loaded.
	defer time.AfterFunc(t.service.cfg.Lease, func() { t.faults.Clear(doingRun) }).Stop()
	t.log.Info("serving the partition", "stream", at.Stream, "from", at.Sequence+1)
	t.service.wake()
	defer func() {
		t.live.Store(nil)
		unsubscribe()
	}()

	// A checkpoint under way outlasts leaving, but not a failure.
	group, working := errgroup.WithContext(held)
	reading, stopReading := context.WithCancel(working)
	defer stopReading()
	defer context.AfterFunc(leaving, stopReading)()
	group.Go(func() error {
		if err := live.reader.Run(reading); reading.Err() == nil {
			return err
		}
		return nil
	})
	group.Go(func() error { return checkpointer.run(reading, working) })
	return group.Wait()
}

// newReader returns a reader of the model's input. That of its first partition also purges the input.
func (t *tenure) newReader(sink input.Sink, from input.Position) *input.Reader {
	s := t.service
	cfg := input.ReaderConfig{
		Source: t.model.source, Sink: sink, Name: t.slot.String(),
		Tick: s.cfg.tick(), HoldLimit: holdLimit * s.cfg.Lease,
		Furthest: func() *jet.Mark { return t.Head().Furthest },
		Faults:   t.faults, Log: t.log,
	}
	if t.slot.Partition == 0 {
		cfg.Floors = func(ctx context.Context) ([]input.Floor, error) { return checkpoint.Floors(ctx, s.js, s.heads) }
	}
	return input.NewReader(cfg, from)
}

// Swap changes the head, trying until it has or the lease is lost.
func (t *tenure) Swap(ctx context.Context, change func(*checkpoint.Head)) error {
	return t.faults.Retry(ctx, "renewing the lease", func(ctx context.Context) error {
		err := jet.Attempt(ctx, jet.RequestTimeout, func(ctx context.Context) error { return t.lease.Swap(ctx, change) })
		if errors.Is(err, checkpoint.ErrLeaseLost) {
			t.abort(err)
			return fault.Final(err)
		} else if errors.Is(err, jetstream.ErrNoStreamResponse) {
			t.service.mendStores(ctx)
		}
		return err
	})
}

// Head returns the head as last written.
func (t *tenure) Head() checkpoint.Head { return t.lease.Head() }

// noteFurthest records in a head how far the input has been read.
func (t *tenure) noteFurthest(h *checkpoint.Head) {
	var committed input.Position
	if h.Current != nil {
		committed = h.Current.Position
	}
	if live := t.live.Load(); live != nil {
		h.Furthest = live.reader.Furthest(h.Furthest, committed)
	}
}

func (t *tenure) keepLease(held context.Context) {
	for jet.Sleep(held, t.service.cfg.tick()) && t.Swap(held, t.noteFurthest) == nil {
	}
}

// limitHandOver gives up the last checkpoint if it cannot be written, or takes too long.
func (t *tenure) limitHandOver(leaving, held context.Context) {
	<-leaving.Done()
	for since := time.Now(); jet.Sleep(held, jet.RetryPause); {
		stuck := t.faults.Err() != nil && time.Since(since) > jet.RequestTimeout
		if stuck || time.Since(since) > handOverLimit || !t.service.js.Conn().IsConnected() {
			t.log.Warn("leaving without a last checkpoint: the next owner will replay from the one before")
			t.abort(nil)
		}
	}
}

// answering returns the Set, or why the slot does not answer.
func (t *tenure) answering() (*model.Set, error) {
	live := t.live.Load()
	switch {
	case t.lease.Overdue():
		return nil, errOverdue
	case live != nil:
		return live.set, nil
	}
	if err := t.faults.Err(); err != nil {
		return nil, err
	}
	return nil, errLoading
}

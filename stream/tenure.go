package stream

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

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
	errLoading    = errors.New("its checkpoint is loading")
	errCatchingUp = errors.New("it is catching up")
	errOverdue    = errors.New("its lease could not be renewed")
)

// A tenure is one process's ownership of one slot, from its claim to its release or loss.
type tenure struct {
	service *Service
	slot    checkpoint.Slot
	lease   *checkpoint.Lease
	log     *slog.Logger
	faults  *fault.Tracker

	leave context.CancelFunc      // Asks for a last checkpoint and a release.
	abort context.CancelCauseFunc // Ends all work at once.

	live atomic.Pointer[session] // Nil unless the Set is answering.
}

// run holds the slot until leaving ends, or the lease is lost, which ends held.
// It leaves early, with the reason, if the stored state is of another config or a newer release.
func (t *tenure) run(leaving, held context.Context) error {
	var helpers sync.WaitGroup
	helpers.Go(func() { t.keepLease(held) })
	helpers.Go(func() { t.limitHandOver(leaving, held) })

	unsubscribe, err := t.service.answerPartition(t)
	if err != nil { // The connection is closed for good.
		t.leave()
	}

	var refusal error
	for pause := t.service.cfg.tick(); leaving.Err() == nil; {
		m := t.service.modelOf(t.slot)
		if m == nil || m.stage == retiring { // Whatever is loaded answers until the supervisor has it leave.
			if m != nil && !t.Head().Silenced {
				_ = t.Swap(leaving, func(h *checkpoint.Head) { h.Silenced = true }) // It fails only if the tenure is ending.
			}
			jet.Sleep(leaving, t.service.cfg.tick())
			continue
		}
		err := t.serve(leaving, held, m)
		if t.faults.DropAllBut(doingRun); err == nil {
			continue
		}
		t.stopAnswering()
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
			pause = min(2*pause, 10*t.service.cfg.Lease)
		}
	}
	t.stopAnswering()
	t.abort(nil)
	unsubscribe()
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
	if isUnreadable(err) || errors.Is(err, checkpoint.ErrStoreGone) {
		return fault.Checkpoint
	}
	return fault.Model
}

// newReader returns a reader of the model's input. That of the first partition to read a stream also purges it.
func (t *tenure) newReader(m *runningModel, sink input.Sink, from input.Position) *input.Reader {
	s := t.service
	cfg := input.ReaderConfig{
		Source: m.source(t.slot.Partition), Without: m.without, Sink: sink, Name: t.slot.String(),
		Tick: s.cfg.tick(), HoldLimit: holdLimit * s.cfg.Lease,
		Furthest: func() *jet.Mark { return t.Head().Furthest },
		Faults:   t.faults, Log: t.log,
	}
	if t.slot.Partition == m.input(t.slot.Partition) {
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

// limitHandOver gives up the last checkpoint if it cannot be written, or not in time.
func (t *tenure) limitHandOver(leaving, held context.Context) {
	<-leaving.Done()
	for since := time.Now(); jet.Sleep(held, jet.RetryPause); {
		waited := time.Since(since)
		stuck := t.faults.Err() != nil && waited > jet.RequestTimeout
		if live := t.live.Load(); live != nil && waited > handOverLimit/4 {
			stuck = stuck || live.writing.Load().timeLeft() > handOverLimit-waited
		}
		if stuck || waited > handOverLimit || !t.service.js.Conn().IsConnected() {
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
	case live != nil && !live.caughtUp.Load():
		return nil, errCatchingUp
	case live != nil:
		return live.set.Set, nil
	}
	if err := t.faults.Err(); err != nil {
		return nil, err
	}
	return nil, errLoading
}

package stream

import (
	"context"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/gibbs/model"
	"example.com/gibbs/stream/internal/checkpoint"
	"example.com/gibbs/stream/internal/input"
	"example.com/gibbs/stream/internal/jet"
)

// A session is a slot at work under one runningModel: its posteriors, their store, and the reader that feeds them.
type session struct {
	model  *runningModel
	dir    string
	store  *checkpoint.Store
	set    *model.DatedSet
	reader *input.Reader

	caughtUp atomic.Bool             // It is fit to answer.
	writing  atomic.Pointer[writing] // The checkpoint under way, if any.
}

// open restores the slot's last checkpoint, and returns its position too.
func (t *tenure) open(ctx context.Context, m *runningModel) (_ *session, at input.Position, err error) {
	s := &session{model: m}
	if s.dir, err = os.MkdirTemp(t.service.cfg.Dir, "gibbs-"); err != nil {
		return nil, at, err
	}
	var index []byte
	if s.store, index, at, err = t.restore(ctx, m, s.dir); err == nil {
		s.set, err = t.newSet(ctx, m, s.store, index, s.dir)
	}
	if err != nil {
		s.close()
		return nil, at, err
	}
	s.reader = t.newReader(m, s.set, at)
	s.caughtUp.Store(m.stage == serving)
	return s, at, nil
}

func (s *session) close() {
	if s.set != nil {
		_ = s.set.Close() // It fails only to remove a file, which goes with its directory.
	}
	if s.store != nil {
		s.store.Close()
	}
	_ = os.RemoveAll(s.dir) // Whoever gave the directory above it clears that.
}

// serve restores the slot's last checkpoint, and runs it until something fails. It returns nil, after a last
// checkpoint, if leaving ends or m is replaced. The session then answers on, until another is loaded.
func (t *tenure) serve(leaving, held context.Context, m *runningModel) error {
	wanted, stop := context.WithCancel(leaving)
	defer stop()
	defer context.AfterFunc(m.replaced, stop)()
	s, at, err := t.open(wanted, m)
	if wanted.Err() != nil && err != nil {
		return nil //nolint:nilerr // It was only cut short.
	} else if err != nil {
		return err
	}
	old := t.live.Swap(s)
	t.service.wake()
	// What failed before may fail again as soon as its key is loaded.
	defer time.AfterFunc(t.service.cfg.Lease, func() { t.faults.Clear(doingRun) }).Stop()
	t.log.Info("serving the partition", "stream", at.Stream, "from", at.Sequence+1)

	// A checkpoint under way outlasts leaving, but not a failure.
	group, working := errgroup.WithContext(held)
	reading, stopReading := context.WithCancel(working)
	defer stopReading()
	defer context.AfterFunc(wanted, stopReading)()
	group.Go(func() error {
		if err := s.reader.Run(reading); reading.Err() == nil {
			return err
		}
		return nil
	})
	group.Go(func() error {
		if old != nil { // It has a moment to finish its answers, and must be gone before anything that it reads is deleted.
			jet.Sleep(reading, t.service.cfg.tick())
			old.close()
		}
		return (&checkpointer{tenure: t, session: s, committed: at}).run(reading, working)
	})
	return group.Wait()
}

// stopAnswering closes the session that answers, if there is one.
func (t *tenure) stopAnswering() {
	if old := t.live.Swap(nil); old != nil {
		t.service.wake()
		old.close()
	}
}

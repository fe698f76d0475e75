package stream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/model"
	"example.com/gibbs/stream/internal/checkpoint"
	"example.com/gibbs/stream/internal/fault"
	"example.com/gibbs/stream/internal/jet"
)

// A Service runs models on JetStream, alone or beside other processes that run
// the same. It is a prometheus.Collector, and safe for concurrent use.
type Service struct {
	js      jetstream.JetStream
	cfg     Config
	metrics *metrics
	roster  *roster
	heads   jetstream.KeyValue
	windows jet.Windows

	wishes      atomic.Pointer[map[string]*wish] // By the model's name.
	deployments atomic.Pointer[deployments]      // Only the supervisor replaces them.
	memory      atomic.Int64
	reloading   sync.Mutex

	eventReplicas int

	toSurvey, toAnnounce chan struct{}
	prepared             chan struct{} // Closed once Run has tried to set up the streams.

	mu         sync.Mutex
	tenures    map[checkpoint.Slot]*tenure
	unreadable map[checkpoint.Slot]error // Heads that cannot be read, and so not claimed.
	blind      error                     // Why the heads were not seen at the last try.
	running    bool
	wasReady   bool
}

// New checks the settings and the models. It does not yet touch NATS.
//
// The connection behind js should reconnect without limit, as with nats.MaxReconnects(-1).
func New(js jetstream.JetStream, cfg Config, specs ...model.Spec) (*Service, error) {
	if err := cfg.Check(); err != nil {
		return nil, err
	}
	wishes, err := newWishes(specs)
	if err != nil {
		return nil, err
	}
	cfg = cfg.withDefaults()
	s := &Service{
		js:         js,
		cfg:        cfg,
		roster:     &roster{self: cfg.Name, patience: cfg.Lease / 2, peers: map[string]peer{}},
		prepared:   make(chan struct{}),
		toSurvey:   make(chan struct{}, 1),
		toAnnounce: make(chan struct{}, 1),
		windows:    jet.NewWindows(),
		tenures:    map[checkpoint.Slot]*tenure{},
	}
	s.metrics = newMetrics(s)
	s.SetMemory(cfg.MemoryBytes)
	s.setWishes(wishes)
	all := deployments{}
	for name, w := range wishes { // These stand until the lineages have been read.
		if all[name], err = s.newDeployment(w, checkpoint.Lineage{}, nil); err != nil {
			return nil, err
		}
	}
	s.deployments.Store(&all)
	return s, nil
}

func (s *Service) setWishes(wishes map[string]*wish) {
	for name, w := range wishes {
		w.instruments = s.metrics.instrumentsOf(name)
	}
	s.wishes.Store(&wishes)
	s.wake()
}

// Reload gives a running service a new list of models, and says what it will do with each. After an error nothing has
// changed. Models come and go at once. One whose stored settings differ changes once every process that runs it has
// the same new ones, and answers under the old until the new have caught up. A model that goes keeps its stored state.
func (s *Service) Reload(ctx context.Context, specs ...model.Spec) ([]Plan, error) {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	wishes, err := newWishes(specs)
	if err != nil {
		return nil, err
	}
	select {
	case <-s.prepared:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if s.heads == nil {
		return nil, errNotRunning
	}
	plans, err := s.prepareModels(ctx, wishes)
	if err == nil {
		s.setWishes(wishes)
	}
	return plans, err
}

// SetMemory replaces [Config.MemoryBytes], for the partitions that are loaded from now on.
func (s *Service) SetMemory(bytes int64) { s.memory.Store(bytes) }

// Run serves until ctx ends. It then checkpoints, hands its partitions over and returns nil.
// It outlasts any outage of NATS that begins once it has started. Call it once.
//
// It returns an error if the streams cannot be set up, if the connection is closed for good,
// or if a model's settings cannot change without losing rows, which matches [ErrConfigChanged].
func (s *Service) Run(ctx context.Context) error {
	err := s.prepare(ctx)
	if close(s.prepared); ctx.Err() != nil {
		return nil //nolint:nilerr // Stopping is no failure.
	} else if err != nil {
		return err
	}
	stopAnswering, err := s.answerQueries()
	if err != nil {
		return err
	}
	defer stopAnswering()
	stopGossip, err := s.gossip()
	if err != nil {
		return err
	}
	defer stopGossip()
	return s.supervise(ctx)
}

// ReportDropped raises the fault input_dropped for each model that reads the named stream here. It is for a program that
// embeds the NATS server: only the server's log tells that a stream dropped messages that came too fast to be stored.
func (s *Service) ReportDropped(stream string) {
	told := map[string]bool{}
	for _, t := range s.held() {
		if floor := t.lease.Head().Floor(); floor != nil && floor.Stream == stream && !told[t.slot.Model] {
			told[t.slot.Model] = true
			t.faults.Report(fault.Dropped, "rows that were published without waiting for an acknowledgement may be missing",
				fmt.Errorf("messages came faster than stream %s could store them, and some were dropped", stream))
		}
	}
}

var errNoOwner = errors.New("it has no owner at the moment")

// tenure returns this process's hold on a slot, or nil and, if nobody can hold it, why.
func (s *Service) tenure(at checkpoint.Slot) (*tenure, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tenures[at], s.unreadable[at]
}

func (s *Service) held() []*tenure {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.tenures))
}

// local returns the Set of a slot if this process answers for it, and else why it does not.
func (s *Service) local(at checkpoint.Slot) (*model.Set, error) {
	t, err := s.tenure(at)
	switch {
	case t != nil:
		return t.answering()
	case err != nil:
		return nil, err
	}
	return nil, errNoOwner
}

// served returns nil if some process answers for a slot.
func (s *Service) served(at checkpoint.Slot) error {
	_, err := s.local(at)
	if err == nil {
		return nil
	}
	if ok, why := s.roster.serves(at); ok {
		return nil
	} else if why != "" {
		return errors.New(why)
	}
	return err
}

func unavailable(at checkpoint.Slot, cause error) error {
	return fmt.Errorf("model %s, partition %d: %w", at.Model, at.Partition, cause)
}

func (s *Service) setTenure(at checkpoint.Slot, t *tenure) {
	s.mu.Lock()
	if s.tenures[at] = t; t == nil {
		delete(s.tenures, at)
	}
	s.mu.Unlock()
	s.wake()
}

func (s *Service) setRunning(running bool) {
	s.mu.Lock()
	s.running = running
	s.mu.Unlock()
	s.wake()
}

// wake has the heads surveyed and the peers told, without waiting for the next tick.
func (s *Service) wake() {
	for _, signal := range []chan struct{}{s.toSurvey, s.toAnnounce} {
		select {
		case signal <- struct{}{}:
		default:
		}
	}
}

package stream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"example.com/gibbs/model"
	"example.com/gibbs/stream/internal/checkpoint"
	"example.com/gibbs/stream/internal/fault"
	"example.com/gibbs/stream/internal/input"
	"example.com/gibbs/stream/internal/jet"
)

// A Service runs models on JetStream, alone or beside other processes that run
// the same. It is a prometheus.Collector, and safe for concurrent use.
type Service struct {
	js      jetstream.JetStream
	cfg     Config
	models  map[string]*runningModel
	names   []string // Of the models, sorted.
	metrics *metrics
	roster  *roster
	heads   jetstream.KeyValue
	windows jet.Windows

	eventReplicas int

	toSurvey, toAnnounce chan struct{}

	mu         sync.Mutex
	tenures    map[checkpoint.Slot]*tenure
	unreadable map[checkpoint.Slot]error // Heads that cannot be read, and so not claimed.
	blind      error                     // Why the heads were not seen at the last try.
	running    bool
	wasReady   bool
}

type runningModel struct {
	spec        model.Spec
	description model.Description
	source      input.Source

	notices, warnings *rate.Limiter // Of rejected rows: on NATS, and in the log.
	failureWarnings   *rate.Limiter // Of the sampler's failures, in the log.

	faults                               func(name string) // Counts one.
	claims, checkpoints, checkpointBytes prometheus.Counter
	lastCheckpoint                       prometheus.Gauge
}

func (m *runningModel) slots() []checkpoint.Slot {
	slots := make([]checkpoint.Slot, m.description.Partitions)
	for i := range slots {
		slots[i] = checkpoint.Slot{Model: m.spec.Name, Partition: i}
	}
	return slots
}

// New checks the settings and the models. It does not yet touch NATS.
//
// The connection behind js should reconnect without limit, as with nats.MaxReconnects(-1).
func New(js jetstream.JetStream, cfg Config, specs ...model.Spec) (*Service, error) {
	err := cfg.Check()
	if err != nil {
		return nil, err
	}
	cfg = cfg.withDefaults()
	s := &Service{
		js:         js,
		cfg:        cfg,
		models:     map[string]*runningModel{},
		roster:     &roster{self: cfg.Name, patience: cfg.Lease / 2, peers: map[string]peer{}},
		toSurvey:   make(chan struct{}, 1),
		toAnnounce: make(chan struct{}, 1),
		windows:    jet.NewWindows(),
		tenures:    map[checkpoint.Slot]*tenure{},
	}
	s.metrics = newMetrics(s)
	for _, spec := range specs {
		m := &runningModel{spec: spec, notices: rate.NewLimiter(noticeRate, noticeBurst), warnings: rate.NewLimiter(warningRate, warningBurst)}
		m.failureWarnings = rate.NewLimiter(warningRate, warningBurst)
		m.source = input.Source{JS: js, Model: spec.Name, Create: cfg.CreateStreams, Replicas: cfg.Replicas, Bytes: cfg.InputBytes}
		if m.description, err = spec.Describe(); err == nil {
			m.source.Pattern, err = input.NewPattern(spec.Name, spec.Subject)
		}
		if err != nil {
			return nil, fmt.Errorf("model %s: %w", spec.Name, err)
		}
		if s.models[spec.Name] != nil {
			return nil, fmt.Errorf("two models are named %s", spec.Name)
		}
		s.metrics.bind(m)
		s.models[spec.Name] = m
	}
	s.names = slices.Sorted(maps.Keys(s.models))
	return s, nil
}

// Run serves until ctx ends. It then checkpoints, hands its partitions over and returns nil.
// It outlasts any outage of NATS that begins once it has started. Call it once.
//
// It returns an error if the streams cannot be set up, if the connection is closed for good,
// or if a model no longer fits its stored state, which matches [ErrConfigChanged].
func (s *Service) Run(ctx context.Context) error {
	if err := s.prepare(ctx); ctx.Err() != nil {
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

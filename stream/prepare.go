package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/stream/internal/checkpoint"
	"example.com/gibbs/stream/internal/jet"
)

// startPatience outlasts an election in the NATS cluster.
const startPatience = 20 * time.Second

var (
	startBackoff = jet.Backoff{Timeout: 2 * jet.RequestTimeout, LongestTimeout: 4 * jet.RequestTimeout}
	// Planning a change may read the input for a while, and every key's state.
	planBackoff = jet.Backoff{Timeout: 2*jet.RequestTimeout + countingTime, LongestTimeout: choreLimit}
)

// prepare sets up the streams, and refuses a config that cannot run, before anything is claimed.
func (s *Service) prepare(ctx context.Context) error {
	replicas, err := s.prepareStores(ctx)
	if err != nil {
		return err
	}
	if _, err := s.prepareModels(ctx, *s.wishes.Load()); err != nil {
		return err
	}
	s.prepareEvents(ctx, replicas)
	return nil
}

// prepareStores sets up the bucket of heads and the stream of blobs, and returns how many copies they have.
func (s *Service) prepareStores(ctx context.Context) (replicas int, err error) {
	if err := checkVersion(s.js.Conn().ConnectedServerVersion(), s.cfg.Replicas); err != nil {
		return 0, err
	}
	var state jetstream.Stream
	err = patiently(ctx, func(ctx context.Context) (err error) {
		if s.heads, state, err = s.ensureStores(ctx); err != nil {
			return err
		}
		return checkpoint.ResizeStores(ctx, s.js, s.cfg.Replicas, s.cfg.StateBytes)
	})
	if jet.LacksJetStream(err) {
		return 0, noJetStream(s.js.Options().Domain)
	} else if jet.ErrorCode(err) == jet.CodeNoPeers {
		return 0, fmt.Errorf("%w; --replicas %d needs that many running servers with room for the stream", err, max(s.cfg.Replicas, 1))
	} else if err != nil {
		return 0, err
	}
	replicas = cmp.Or(s.cfg.Replicas, state.CachedInfo().Config.Replicas)
	return replicas, checkVersion(s.js.Conn().ConnectedServerVersion(), replicas)
}

// prepareModels refuses models that cannot run. Only if all can does it set up their input streams.
func (s *Service) prepareModels(ctx context.Context, wishes map[string]*wish) (plans []Plan, err error) {
	names := slices.Sorted(maps.Keys(wishes))
	for _, name := range names {
		var plan Plan
		err := persist(ctx, planBackoff, choreLimit, func(ctx context.Context) (err error) {
			plan, err = s.preview(ctx, wishes[name])
			return err
		})
		if isUnreadable(err) { // That is left to the slot's owner, which may recover from it.
			plan = Plan{Model: name, Action: Keep}
		} else if err = cmp.Or(err, plan.Err()); err != nil {
			return nil, err
		}
		plans = append(plans, plan)
	}
	for _, name := range names {
		if err := patiently(ctx, func(ctx context.Context) error { return s.prepareInput(ctx, wishes[name]) }); err != nil {
			return nil, fmt.Errorf("model %s: %w", name, err)
		}
	}
	return plans, nil
}

func (s *Service) prepareInput(ctx context.Context, w *wish) error {
	m, err := s.newModel(w, w.firstGeneration(), nil)
	if err != nil {
		return err
	}
	last := s.lastInput(ctx, w.spec.Name)
	for _, source := range m.sources {
		found, err := source.Find(ctx, last)
		if err != nil {
			return err
		}
		cfg := found.CachedInfo().Config
		if !source.HoldsAll(cfg) {
			s.cfg.Logger.Warn("the stream holds only part of the model's subject", "model", w.spec.Name, "stream", cfg.Name, "holds", cfg.Subjects)
		}
		if err := source.Resize(ctx, cfg.Name); err != nil {
			return err
		}
	}
	return nil
}

// lastInput returns the stream that a model has been reading, if that can be told.
func (s *Service) lastInput(ctx context.Context, name string) string {
	if s.heads == nil {
		return ""
	}
	at := checkpoint.Slot{Model: name}
	if lineage, _ := checkpoint.ReadLineage(ctx, s.js, name); lineage.Serving != nil {
		at.Generation = lineage.Serving.Number
	}
	if h, _, err := checkpoint.ReadHead(ctx, s.heads, at.String()); err == nil && h.Floor() != nil {
		return h.Floor().Stream
	}
	return ""
}

func noJetStream(domain string) error {
	if domain != "" {
		return fmt.Errorf("no JetStream answers in the domain %q; check --js-domain, and that a leaf node's link to that domain is up", domain)
	}
	return errors.New("JetStream is not enabled on this NATS server, or not for this account; if it is across a leaf node's link, name its domain with --js-domain")
}

// patiently calls op again while its errors may be those of an election, or of a
// stream that has just been created, which a cluster lists a moment before it can be found.
func patiently(ctx context.Context, op func(context.Context) error) error {
	return persist(ctx, startBackoff, startPatience, op)
}

// persist is patiently with other limits. Only a try that runs out of time is repeated beyond startPatience.
func persist(ctx context.Context, backoff jet.Backoff, patience time.Duration, op func(context.Context) error) error {
	began := time.Now()
	return backoff.Retry(ctx, op, func(err error) bool {
		passing := jet.IsTransient(err) || errors.Is(err, jetstream.ErrStreamNotFound)
		// Neither a want of room nor a want of JetStream passes, though both share an outage's status.
		return passing && !jet.IsFull(err) && !jet.LacksJetStream(err) && (time.Since(began) < startPatience || errors.Is(err, context.DeadlineExceeded) && time.Since(began) < patience)
	})
}

func partitionsChanged(m *runningModel, h checkpoint.Head) error {
	return configChanged(m.spec.Name, fmt.Errorf("partitions was %d and is now %d", h.Partitions, m.description.Partitions))
}

package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/particles"
	"example.com/gibbs/stream/internal/checkpoint"
	"example.com/gibbs/stream/internal/fault"
	"example.com/gibbs/stream/internal/jet"
)

// startPatience outlasts an election in the NATS cluster.
const startPatience = 20 * time.Second

var startBackoff = jet.Backoff{Timeout: 2 * jet.RequestTimeout, LongestTimeout: 4 * jet.RequestTimeout}

// prepare sets up the streams, and refuses a config that cannot run, before anything is claimed.
func (s *Service) prepare(ctx context.Context) error {
	if err := checkVersion(s.js.Conn().ConnectedServerVersion(), s.cfg.Replicas); err != nil {
		return err
	}
	var state jetstream.Stream
	err := patiently(ctx, func(ctx context.Context) (err error) {
		if s.heads, state, err = s.ensureStores(ctx); err != nil {
			return err
		}
		return checkpoint.ResizeStores(ctx, s.js, s.cfg.Replicas, s.cfg.StateBytes)
	})
	if jet.LacksJetStream(err) {
		return noJetStream(s.js.Options().Domain)
	} else if jet.ErrorCode(err) == jet.CodeNoPeers {
		return fmt.Errorf("%w; --replicas %d needs that many running servers with room for the stream", err, max(s.cfg.Replicas, 1))
	} else if err != nil {
		return err
	}
	replicas := cmp.Or(s.cfg.Replicas, state.CachedInfo().Config.Replicas)
	if err := checkVersion(s.js.Conn().ConnectedServerVersion(), replicas); err != nil {
		return err
	}
	for _, name := range s.names {
		m := s.models[name]
		if err := patiently(ctx, func(ctx context.Context) error { return s.checkStored(ctx, m, state) }); err != nil {
			return err
		}
		err := patiently(ctx, func(ctx context.Context) error {
			found, err := m.source.Find(ctx, s.lastInput(ctx, m))
			if err != nil {
				return err
			}
			cfg := found.CachedInfo().Config
			if !m.source.HoldsAll(cfg) {
				s.cfg.Logger.Warn("the stream holds only part of the model's subject", "model", name, "stream", cfg.Name, "holds", cfg.Subjects)
			}
			return m.source.Resize(ctx, cfg.Name)
		})
		if err != nil {
			return fmt.Errorf("model %s: %w", name, err)
		}
	}
	s.prepareEvents(ctx, replicas)
	return nil
}

func noJetStream(domain string) error {
	if domain != "" {
		return fmt.Errorf("no JetStream answers in the domain %q; check --js-domain, and that a leaf node's link to that domain is up", domain)
	}
	return errors.New("JetStream is not enabled on this NATS server, or not for this account; if it is across a leaf node's link, name its domain with --js-domain")
}

// lastInput returns the stream that a model has been reading, if that can be told.
func (s *Service) lastInput(ctx context.Context, m *runningModel) string {
	if h, _, err := checkpoint.ReadHead(ctx, s.heads, checkpoint.Slot{Model: m.spec.Name, Partition: 0}.String()); err == nil && h.Floor() != nil {
		return h.Floor().Stream
	}
	return ""
}

// patiently calls op again while its errors may be those of an election, or of a
// stream that has just been created, which a cluster lists a moment before it can be found.
func patiently(ctx context.Context, op func(context.Context) error) error {
	deadline := time.Now().Add(startPatience)
	return startBackoff.Retry(ctx, op, func(err error) bool {
		passing := jet.IsTransient(err) || errors.Is(err, jetstream.ErrStreamNotFound)
		// Neither a want of room nor a want of JetStream passes, though both share an outage's status.
		return passing && !jet.IsFull(err) && !jet.LacksJetStream(err) && time.Now().Before(deadline)
	})
}

// checkStored refuses a model whose stored state was made under other settings.
// What is unreadable is left to the slot's owner, which may recover from it.
func (s *Service) checkStored(ctx context.Context, m *runningModel, state jetstream.Stream) error {
	keys, err := checkpoint.HeadKeys(ctx, s.js, m.spec.Name+".*")
	if err != nil {
		return err
	}
	checked := false
	for _, key := range keys {
		h, revision, err := checkpoint.ReadHead(ctx, s.heads, key)
		switch {
		case checkpoint.IsUnreadable(err) || err == nil && revision == 0:
		case err != nil:
			return err
		case h.Partitions != m.description.Partitions:
			if h.Current != nil || h.Owner != "" && h.Owner != s.cfg.Name {
				return partitionsChanged(m, h)
			}
			if err := s.heads.Delete(ctx, key, jetstream.LastRevision(revision)); err != nil { // It has read nothing.
				return err
			}
		case h.Current != nil && !checked:
			err := s.tryIndex(ctx, m, state, checkpoint.ParseSlot(key), h.Current)
			if checked = err == nil; errors.Is(err, particles.ErrMismatch) {
				return configChanged(m.spec.Name, err)
			}
		}
	}
	return nil
}

// tryIndex opens a checkpoint under the model's present settings.
func (s *Service) tryIndex(ctx context.Context, m *runningModel, state jetstream.Stream, at checkpoint.Slot, c *checkpoint.Commit) error {
	store := checkpoint.NewBlobs(s.js, state, at, s.windows, fault.NewTracker(s.cfg.Logger, m.faults))
	stored, err := store.Manifest(ctx, c.Manifest)
	if err != nil {
		return err
	}
	set, err := s.newSet(m, at.Partition, checkpoint.View(store, stored), stored.Index, s.cfg.Dir)
	if err != nil {
		return err
	}
	return set.Close()
}

func partitionsChanged(m *runningModel, h checkpoint.Head) error {
	return configChanged(m.spec.Name, fmt.Errorf("partitions was %d and is now %d", h.Partitions, m.description.Partitions))
}

// ErrConfigChanged means that a model's stored state was made under other settings. See [Reset].
var ErrConfigChanged = errors.New("config changed")

func configChanged(name string, cause error) error {
	return fmt.Errorf(`model %[1]s: %[2]w: %[3]w; undo the change, or delete the stored state with "updater reset %[1]s"`, name, ErrConfigChanged, cause)
}

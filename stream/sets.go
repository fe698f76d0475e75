package stream

import (
	"context"
	"encoding/json"

	"example.com/gibbs/model"
	"example.com/gibbs/particles"
)

// A flood of bad rows or failures must not become a flood of notices or log lines. These are a second, for each model.
const (
	noticeRate, noticeBurst   = 1000, 10000
	warningRate, warningBurst = 0.1, 3
)

// newSet returns the posteriors of one partition, as of the checkpoint that index is from.
func (t *tenure) newSet(ctx context.Context, m *runningModel, store model.Storage, index []byte, dir string) (*model.DatedSet, error) {
	s := t.service
	options := []model.Option{
		model.WithPartition(t.slot.Partition),
		model.WithStorage(store, index),
		model.WithDir(dir),
		model.WithMemory(s.memoryOf(m)),
		model.OnSamplerEvent(func(key string, e particles.Event) { s.noteEvent(m, key, e) }),
	}
	if m.stage == serving { // One that is building would only repeat what the one before has said.
		options = append(options, model.WithPeers(s.asker(m)), model.WithEventLog(t.eventLog()), model.OnReject(func(r model.Rejection) { s.reject(m, r) }))
	}
	return model.NewDated(ctx, m.spec, options...)
}

// memoryOf returns the share of one partition, or 0 for the default.
func (s *Service) memoryOf(m *runningModel) int64 {
	return s.memory.Load() / int64(max(len(s.deployed()), 1)*m.description.Partitions)
}

func (s *Service) reject(m *runningModel, r model.Rejection) {
	if m.warnings.Allow() {
		s.cfg.Logger.Warn("rejected a row", "model", r.Model, "sequence", r.Sequence, "position", r.Position, "reason", r.Reason, "detail", r.Detail)
	}
	if !m.notices.Allow() {
		return
	}
	if notice, err := json.Marshal(r); err == nil {
		_ = s.js.Conn().Publish(rejectedPrefix+m.spec.Name, notice) // Best effort: the count is what is promised.
	}
}

// noteEvent counts an event of the sampler. A failure is logged too, since the count does not name the key.
func (s *Service) noteEvent(m *runningModel, key string, e particles.Event) {
	s.metrics.countEvent(m.spec.Name, e)
	if e.Kind == particles.Failure && m.failureWarnings.Allow() {
		s.cfg.Logger.Warn("could not sample a posterior", "model", m.spec.Name, "key", key, "cause", string(e.Cause))
	}
}

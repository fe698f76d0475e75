package model

import (
	"errors"
	"fmt"
	"time"

	"example.com/gibbs/particles"
)

const (
	turnTime     = 20 * time.Millisecond // A key learns for about this long before the next has its turn.
	firstChunk   = 256                   // Rows in a turn's first call of Observe; each call doubles it.
	largestChunk = 8192
	spareValues  = 1 << 18 // The largest buffer that an idle key keeps for its next rows.
)

// unlocked runs work, which must hold key k, outside s.mu. An error fails the Set,
// unless the key has been dropped, since its stores may then be gone.
func (s *Set) unlocked(k *key, work func() error) (ok bool) {
	s.mu.Unlock()
	err := work()
	s.mu.Lock()
	if err != nil && (!k.dropped || k.owed != nil) {
		s.fail(fmt.Errorf("model %s, key %q: %w", s.Name, k.name, err))
	}
	return err == nil
}

// do carries out a job. It is called with s.mu held, as is all in this file that does not say otherwise.
func (s *Set) do(j job) {
	k, start := j.key, time.Now()
	k.busy = true
	var snapshot *particles.Snapshot
	switch {
	case k.dropped && k.owed == nil:
		s.free(k)
	case k.inStorage:
		s.fetch(k)
	case j.refresh || j.assess:
		if s.deferred.has(k) {
			s.learn(k)
		}
		snapshot = s.refresh(j)
	case k.owed != nil:
		s.save(k)
	case !s.deferred.has(k):
		s.learn(k)
	}
	if j.assess {
		k.snapshot = nil
	}
	k.busy = false
	s.weigh(k)
	if s.needsTurn(k) {
		s.ready.join(k)
	}
	if j.assess && snapshot != nil {
		s.assess(k, snapshot)
	}
	if j.paid && j.assess {
		k.assessAt = monitorBudget.spend(start, time.Now())
	} else if j.paid {
		k.refreshAt = refreshBudget.spend(start, time.Now())
	}
}

// needsTurn reports whether a key has work that no tick or refresh will bring round.
func (s *Set) needsTurn(k *key) bool {
	unscheduledRows := !k.work.empty() || !k.queue.empty() && !k.waiting && !s.deferred.has(k)
	return unscheduledRows || k.owed != nil || k.dropped && !k.freed
}

// learn gives a key's backlog one turn, once any cut has had its state.
func (s *Set) learn(k *key) {
	if k.owed != nil {
		if s.save(k); k.owed != nil || k.dropped {
			return
		}
	}
	s.deferred.leave(k)
	if k.work.empty() {
		if k.queue.empty() {
			return
		}
		k.work, k.queue = k.queue, batch{k.buffer.values[:0], k.buffer.origins[:0]}
		k.buffer = k.work
	}
	before := k.work
	s.unlocked(k, func() error { return s.observe(k) })
	s.account(k, k.work.bytes()-before.bytes(), int64((len(k.work.values)-len(before.values))/s.width))
	s.stale.join(k)
	if k.queued == 0 && (s.resident.len() > fewKeys || max(cap(k.buffer.values), cap(k.queue.values)) > spareValues) {
		k.work, k.buffer, k.queue = batch{}, batch{}, batch{}
	}
}

// observe runs outside s.mu.
func (s *Set) observe(k *key) error {
	if err := s.load(k); err != nil {
		return err
	}
	k.inScratch = false
	before := k.posterior.N()
	defer func() { s.observations.Add(k.posterior.N() - before) }()
	for start, chunk := time.Now(), firstChunk; !k.work.empty() && time.Since(start) < turnTime; chunk = min(2*chunk, largestChunk) {
		taken, err := k.posterior.Observe(s.life, k.work.values[:min(chunk*s.width, len(k.work.values))])
		k.work.advance(taken, s.width)
		if errors.Is(err, particles.ErrBadRow) {
			s.reject(k.name, k.work.origins[0], err)
			k.work.advance(1, s.width)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// refresh publishes a new snapshot of a key, or for an assessment reuses the last if it was kept.
func (s *Set) refresh(j job) (snapshot *particles.Snapshot) {
	k := j.key
	if !j.refresh && k.snapshot != nil {
		return k.snapshot
	}
	latest := k.latest
	s.stale.leave(k)
	if !s.unlocked(k, func() (err error) {
		if err = s.load(k); err == nil {
			snapshot, err = k.posterior.Snapshot(s.life)
		}
		if err == nil {
			s.publish(&k.view, k.name, snapshot, latest)
		}
		return err
	}) {
		return nil
	}
	if k.snapshot = nil; j.assess {
		s.unassessed.leave(k)
	} else if s.unassessed.join(k); s.unassessed.len() <= fewKeys {
		k.snapshot = snapshot
	}
	return snapshot
}

// assess runs the monitor on a snapshot, while other workers may go on with its key.
func (s *Set) assess(k *key, snapshot *particles.Snapshot) {
	k.assessing = true
	s.assessors++
	s.unlocked(k, func() (err error) {
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("a panic in the loss or the law: %v", cause)
			}
		}()
		k.view.report(new(s.monitor.Assess(snapshot)))
		return nil
	})
	k.assessing = false
	s.assessors--
}

// free releases all that a dropped key holds. The rows in its backlog count as observed.
func (s *Set) free(k *key) {
	rows := int64((len(k.work.values) + len(k.queue.values)) / s.width)
	s.observations.Add(rows)
	s.account(k, -k.queued, -rows)
	k.work, k.buffer, k.queue, k.posterior, k.snapshot, k.freed = batch{}, batch{}, batch{}, nil, nil, true
	for _, l := range []*line{&s.deferred, &s.ready, &s.stored, &s.stale, &s.unassessed} {
		l.leave(k)
	}
	k.markLoaded()
	s.unlocked(k, func() error {
		if own, ok := k.history.(*scratchStore); ok {
			own.clear(s.life)
		}
		k.parked.clear(s.life)
		k.view.clear(s.life)
		return nil
	})
}

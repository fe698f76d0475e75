package model

import (
	"bytes"
	"context"
	"errors"

	"example.com/gibbs/particles"
)

// typicalStateBytes stands for the size of a state that has never been saved.
const typicalStateBytes = 64 << 10

// A ledger lists what has changed since the last cut.
type ledger struct {
	changed      []*key
	changedBytes int64
	dropped      []uint64
	gapChanged   bool
}

// A Cut is the state of a Set between two messages. Index, with the state last
// saved for each id not since dropped, is all that [WithStorage] needs to resume there.
type Cut struct {
	Index   []byte   // The keys and the model's settings, with a version and a checksum.
	Dropped []uint64 // The ids that expired since the previous cut. Some may never have been saved.

	set  *Set
	save func(ctx context.Context, id uint64, state []byte) error
	left int // Keys yet to be saved. Guarded by set.mu.
}

// markChanged needs s.mu.
func (s *Set) markChanged(k *key) {
	if !k.changed && s.options.storage != nil {
		k.changed, s.changed = true, append(s.changed, k)
		s.changedBytes += k.savedBytes
		if k.savedBytes == 0 {
			s.changedBytes += typicalStateBytes
		}
	}
}

// Changed estimates the bytes that a cut would now save. It is 0 only if the previous cut still stands.
func (s *Set) Changed() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	bytes := s.changedBytes + s.queuedBytes.Load() + 8*int64(len(s.dropped))
	if s.gapChanged {
		bytes++
	}
	return bytes
}

// Cut starts to save the Set as it stands after the messages ingested so far, and returns at once.
// Workers hand save the state of each key that changed since the previous cut, one call at a time;
// save may keep it. A state includes the key's backlog, so a cut never waits for rows to be
// learnt, and a key that is saved goes on learning while others are not. An error of save fails the Set.
//
// The Set must have a [Storage], and the previous cut must be complete.
func (s *Set) Cut(save func(ctx context.Context, id uint64, state []byte) error) *Cut {
	s.admitting.Lock()
	defer s.admitting.Unlock()
	s.commit()
	c := &Cut{set: s, save: save}
	s.mu.Lock()
	past := s.ledger
	s.ledger, c.Dropped = ledger{}, past.dropped
	for _, k := range past.changed {
		if k.changed = false; k.dropped {
			continue
		}
		if k.owed != nil {
			s.fail(errors.New("a cut began before the previous one was complete"))
		}
		k.owed, k.owedRows = c, k.queue
		c.left++
		s.schedule(k)
		if k.queued > 0 { // Learning the backlog will change the state again.
			s.markChanged(k)
		}
	}
	s.mu.Unlock()
	c.Index = s.index()
	return c
}

// Wait returns nil once every changed key has been saved.
func (c *Cut) Wait(ctx context.Context) error {
	c.set.mu.Lock()
	defer c.set.mu.Unlock()
	return c.set.await(ctx, func() bool { return c.left == 0 })
}

// save pays what a key owes to a cut. It needs s.mu.
func (s *Set) save(k *key) {
	c, queued, state := k.owed, k.owedRows, bytes.NewBuffer(make([]byte, 0, k.savedBytes+k.queued+64))
	if s.unlocked(k, func() error {
		writeBacklog(state, k.work.join(queued))
		if err := s.writePosterior(state, k); err != nil {
			return err
		}
		s.saving.Lock()
		defer s.saving.Unlock()
		return c.save(s.life, k.id, state.Bytes())
	}) {
		k.owed, k.owedRows, k.savedBytes = nil, batch{}, int64(state.Len())-k.work.bytes()-queued.bytes()
		c.left--
	}
}

func (s *Set) writePosterior(state *bytes.Buffer, k *key) error {
	if k.posterior == nil && k.inScratch {
		return k.parked.read(s.life, func(data []byte) error {
			state.Write(data)
			return nil
		})
	}
	if err := s.load(k); err != nil {
		return err
	}
	return k.posterior.Save(state)
}

// fetch restores a key from Storage and publishes it. It needs s.mu.
func (s *Set) fetch(k *key) {
	s.stored.leave(k)
	if !s.unlocked(k, func() error {
		state, err := s.options.storage.Load(s.life, k.id)
		if err != nil {
			return err
		}
		if k.work, state, err = readBacklog(state, s.width); err != nil {
			return err
		}
		k.posterior, err = particles.Restore(s.life, bytes.NewReader(state), s.samplerOf(k))
		return err
	}) {
		k.work = batch{}
		return
	}
	if s.account(k, k.work.bytes(), int64(len(k.work.values)/s.width)); !k.work.empty() {
		s.markChanged(k)
	}
	if s.refresh(job{key: k, refresh: true}) != nil {
		k.markLoaded()
	}
}

// RaiseGap raises the flag input_gap on every key, for good.
func (s *Set) RaiseGap() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.gap.Swap(true) {
		s.gapChanged = true
	}
}

package schedule

import (
	"cmp"
	"slices"
)

const (
	// manyKeys is the number of keys past which new ones are handled in bulk: their rows wait, and their states are bundled.
	manyKeys = 1024

	bundleKeys    = 64       // With consecutive ids.
	bundledBytes  = 16 << 10 // The largest state in a bundle, without its backlog.
	firstBundleID = 1 << 61
)

// BundleOf returns the id of the bundle in which a key's state may have been saved, or 0 if it never is in one.
func BundleOf(key uint64) uint64 {
	if key <= manyKeys {
		return 0
	}
	return firstBundleID + (key-1)/bundleKeys
}

// A Member is one key's state in a bundle.
type Member struct {
	ID    uint64
	State []byte
}

// A bundle is keys whose states are saved as one, whenever any of them has changed. To store a million
// small states one by one would cost far more than their bytes. A key whose state outgrows it is saved alone from then on.
type bundle struct {
	id      uint64
	members []*Entry
	changed bool

	// While a checkpoint saves it:
	states []Member
	left   int
}

// bundling is the part of a Scheduler that keeps the bundles.
type bundling struct {
	bundles        map[uint64]*bundle
	changedBundles []*bundle
	lastKey        uint64
	owing          queue // Keys that owe their states to bundles, bundle after bundle.
}

// meet is called when the Scheduler is first given a key.
func (s *Scheduler) meet(e *Entry) {
	e.met, s.keys, s.lastKey = true, s.keys+1, max(s.lastKey, e.id)
	if id := BundleOf(e.id); id != 0 && s.cfg.Checkpoints && s.cfg.Bundle != nil {
		if s.bundles[id] == nil {
			s.bundles[id] = &bundle{id: id}
		}
		e.bundle = s.bundles[id]
		e.bundle.members = append(e.bundle.members, e)
	}
}

// part undoes meet.
func (s *Scheduler) part(e *Entry) {
	if !e.met {
		return
	}
	if e.met, s.keys = false, s.keys-1; e.bundle != nil {
		e.bundle.members = slices.DeleteFunc(e.bundle.members, func(member *Entry) bool { return member == e })
		s.markBundle(e.bundle)
	}
}

func (e *Entry) bundled() bool { return e.bundle != nil && !e.alone }

func (s *Scheduler) markBundle(b *bundle) {
	if !b.changed {
		b.changed, s.changedBundles = true, append(s.changedBundles, b)
	}
}

// saveBundles has a checkpoint save the bundles that have changed, and drop those that will never have a key again.
func (s *Scheduler) saveBundles(c *Checkpoint) {
	slices.SortFunc(s.changedBundles, func(a, b *bundle) int { return cmp.Compare(a.id, b.id) })
	for _, b := range s.changedBundles {
		if b.changed = false; len(b.members) == 0 && b.id < BundleOf(s.lastKey+1) {
			delete(s.bundles, b.id)
			c.Dropped = append(c.Dropped, b.id)
			continue
		}
		c.left++
		for _, e := range b.members {
			if e.bundled() {
				b.left++
				s.owing.push(e)
				s.charge(c, e)
			}
		}
		if b.left == 0 {
			s.inBackground(func() { s.writeBundle(c, b) })
		}
	}
	s.changedBundles = nil
}

// settleBundle notes that a key has paid its bundle, with its state or by leaving, and writes the bundle after the last.
func (s *Scheduler) settleBundle(c *Checkpoint, b *bundle) {
	if b.left--; b.left == 0 {
		s.writeBundle(c, b)
	}
}

func (s *Scheduler) writeBundle(c *Checkpoint, b *bundle) {
	states := b.states
	b.states = nil
	if s.unlocked(nil, func() error {
		slices.SortFunc(states, func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
		return c.write(b.id, s.cfg.Bundle(states))
	}) {
		c.left--
	}
}

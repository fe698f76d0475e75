package model

import (
	"cmp"
	"container/list"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"example.com/gibbs/particles"
)

// A key is one incarnation of a name: it ends when the name expires.
type key struct {
	name   string
	id     uint64
	seen   atomic.Int64  // When its last message was stored, in Unix nanoseconds; 0 for a file.
	loaded chan struct{} // Closed once a stored key has been published; nil for a new one.
	view   view

	// Owned by admission.
	time    float64       // The latest time of its rows.
	place   *list.Element // In Set.silence.
	retired bool          // Admission's own copy of dropped.

	// Guarded by Set.mu.
	queue               batch
	queued              int64     // Bytes in queue and work.
	latest              float64   // A copy of time.
	busy                bool      // A worker holds the key.
	waiting             bool      // In Set.waiting.
	changed             bool      // In Set.changed.
	assessing           bool      // The monitor is at work on one of its snapshots.
	evicted             bool      // Its posterior has left memory.
	dropped             bool      // It has expired,
	freed               bool      // and a worker has released what it held.
	owed                *Cut      // The cut that waits for its state,
	owedRows            batch     // and the part of queue that came before that cut.
	bytes               int64     // Its share of Set.memory.
	savedBytes          int64     // The size of its last saved state.
	refreshAt, assessAt time.Time // The earliest that the budgets will pay for either again.

	// Owned by the worker that holds the key.
	posterior *particles.Posterior // Nil while it is in a store.
	snapshot  *particles.Snapshot  // The last one published, if it was kept for the monitor.
	work      batch                // Rows that come before those in queue.
	buffer    batch                // What backs work, to be used again.
	history   particles.Store
	parked    scratchStore // Holds the posterior while it is evicted.
	inStorage bool         // Its state has yet to be fetched from the Set's Storage.
	inScratch bool         // The state in parked is up to date.
}

// markLoaded releases the queries that wait for a stored key.
func (k *key) markLoaded() {
	if k.inStorage {
		k.inStorage = false
		close(k.loaded)
	}
}

func hashKey(name string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(name))
	x := h.Sum64() // FNV's low bits are poor, so SplitMix64's finaliser stirs them.
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// Partition returns the partition that holds key. It will not change in later releases.
func Partition(key string, partitions int) int {
	if partitions <= 1 {
		return 0
	}
	return int(hashKey(key) % uint64(partitions))
}

func (s *Set) owns(name string) bool {
	return s.options.partition < 0 || Partition(name, s.Partitions) == s.options.partition
}

// samplerFor returns the settings of a key's posterior. The empty key has the model's own seed.
func (p *plan) samplerFor(name string, history particles.Store) particles.Config {
	cfg := p.sampler
	cfg.Seed, cfg.History = p.spec.Seed^hashKey(name)^hashKey(""), history
	return cfg
}

// create adds a key, if its partition has room.
func (s *Set) create(name string, time float64) (*key, error) {
	if s.counts[Partition(name, s.Partitions)] >= s.share(s.spec.MaxKeys) {
		return nil, refusal{ReasonMaxKeys, fmt.Errorf("no room for the key %q: max_keys is %d", name, s.spec.MaxKeys)}
	}
	s.lastID++
	k := &key{name: name, id: s.lastID, time: time}
	s.register(k)
	return k, nil
}

func (s *Set) register(k *key) {
	k.parked.file, k.view.parked.file = s.scratch, s.scratch
	s.counts[Partition(k.name, s.Partitions)]++
	s.listing.Lock()
	defer s.listing.Unlock()
	s.keys[k.name], s.sorted = k, nil
}

// touch notes that a message for k was stored at this time. Times never run
// backwards along s.silence, so what expires follows from the messages alone.
func (s *Set) touch(k *key, stored int64) {
	if last := s.silence.Back(); last != nil {
		stored = max(stored, last.Value.(*key).seen.Load())
	}
	k.seen.Store(stored)
	if k.place != nil {
		s.silence.MoveToBack(k.place)
	} else if s.spec.KeyTTL > 0 {
		k.place = s.silence.PushBack(k)
	}
}

// expire retires the keys that had been silent for too long at this time.
func (s *Set) expire(now int64) {
	for first := s.silence.Front(); first != nil && s.overdue(first.Value.(*key), now); first = s.silence.Front() {
		s.retire(first.Value.(*key))
	}
}

func (s *Set) overdue(k *key, now int64) bool {
	seen := k.seen.Load()
	return s.spec.KeyTTL > 0 && seen != 0 && time.Duration(now-seen) > s.spec.KeyTTL
}

// retire ends a key. A worker then frees what it holds.
func (s *Set) retire(k *key) {
	k.retired = true
	if k.place != nil {
		s.silence.Remove(k.place)
	}
	s.counts[Partition(k.name, s.Partitions)]--
	s.listing.Lock()
	delete(s.keys, k.name)
	s.sorted = nil
	s.listing.Unlock()

	s.mu.Lock()
	defer s.mu.Unlock()
	k.dropped = true
	if s.options.storage != nil {
		s.dropped = append(s.dropped, k.id)
	}
	s.revision.Add(1)
	s.schedule(k)
}

// viewTime is the time by which queries judge silence. Only a message can retire
// a key, so on an idle stream overdue keys are hidden; behind a backlog none are.
func (s *Set) viewTime() int64 {
	if s.lag.Load() > 0 {
		return 0
	}
	return time.Now().UnixNano()
}

// find returns the key with this name, or nil.
func (s *Set) find(name string) *key {
	s.listing.Lock()
	k := s.keys[name]
	s.listing.Unlock()
	if k == nil || s.overdue(k, s.viewTime()) {
		return nil
	}
	return k
}

// list returns the keys in order of name. The caller must not change the slice.
func (s *Set) list() []*key {
	s.listing.Lock()
	if s.sorted == nil {
		s.sorted = slices.SortedFunc(maps.Values(s.keys), func(a, b *key) int { return cmp.Compare(a.name, b.name) })
	}
	keys := s.sorted
	s.listing.Unlock()
	if s.spec.KeyTTL == 0 {
		return keys
	}
	now := s.viewTime()
	return slices.DeleteFunc(slices.Clone(keys), func(k *key) bool { return s.overdue(k, now) })
}

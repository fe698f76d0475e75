package model

import (
	"cmp"
	"container/list"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/gibbs/model/internal/schedule"
	"example.com/gibbs/particles"
)

// A key is one incarnation of a name: it ends when the name expires.
type key struct {
	name    string
	seen    atomic.Int64  // When its last message was stored, in Unix nanoseconds; 0 for a file.
	time    float64       // The latest time of its rows. Only admission touches this field and the next two.
	leap    *leap         // Nil unless its last row was one.
	place   *list.Element // In keyTable.bySilence.
	retired atomic.Bool

	// A key is one object, for the garbage collector's sake, and begins with all that a row touches.
	// It nearly fills the allocator's class of 640 bytes, and the next is 704.
	entry   schedule.Entry
	judged  atomic.Pointer[judgement] // Nil until it has been compared.
	view    view
	learner learner
}

func (k *key) id() uint64 { return k.learner.id }

func hashKey(name string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(name))
	x := h.Sum64() // FNV's low bits are poor, so SplitMix64's finaliser mixes them.
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// partitionByHash returns the partition that holds key. It must never change: stored state depends on it.
// For a key of several fields, give their values joined with plain dots.
func partitionByHash(key string, partitions int) int {
	if partitions <= 1 {
		return 0
	}
	return int(hashKey(key) % uint64(partitions))
}

// PartitionOf returns the partition that holds a key. With a stream for each partition, that is what the NATS server's
// mapping {{partition(n, …)}} gives for the key's tokens: the 32-bit FNV-1a of the key without its dots, modulo n.
func (d Description) PartitionOf(key string) int {
	key = unescapeKey(key, len(d.Key)) // So that a key stays where the first release stored it.
	if !d.PartitionStreams {
		return partitionByHash(key, d.Partitions)
	}
	h := fnv.New32a()
	h.Write([]byte(strings.ReplaceAll(key, ".", "")))
	return int(h.Sum32() % uint32(max(d.Partitions, 1)))
}

// samplerFor returns the settings of a key's posterior. The empty key has the model's own seed.
func (p *plan) samplerFor(name string, history particles.Store) particles.Config {
	cfg := p.sampler
	cfg.Seed, cfg.History = p.spec.Seed^hashKey(name)^hashKey(""), history
	return cfg
}

// A keyTable says which keys exist, and decides when they begin and end. Anyone may
// call find and list. The other methods are for admission, one call at a time.
type keyTable struct {
	partition int // Negative for all.
	maxKeys   int // Of the model.
	room      int // Keys in one partition.
	ttl       time.Duration
	fields    int // That make a key.

	partitionOf func(name string) int
	started     func(*key) // Gives a new key its entry.
	ended       func(*key)
	lagging     func() bool // Reports whether messages are waiting to be read.

	lastID          uint64
	lastUnescapedID uint64    // See [storedIndex].
	counts          []int     // Keys, by partition.
	bySilence       list.List // Keys that can expire, the longest silent first.

	size       atomic.Int64
	lastStored atomic.Int64 // The latest seen of any key.

	mu      sync.Mutex // Guards this group, and byName against all but admission, which alone writes it.
	byName  directory
	added   []*key // Since sorted was made.
	removed int    // Likewise.

	sorting sync.Mutex
	sorted  []*key // By name. It is replaced, never changed.
}

func (t *keyTable) owns(name string) bool {
	return t.partition < 0 || t.partitionOf(name) == t.partition
}

func (t *keyTable) len() int { return t.byName.len() }

// lookup returns the key that takes the rows with this name, or nil.
func (t *keyTable) lookup(name []byte) *key {
	k := t.byName.get(name)
	if k == nil && t.fields > 1 && t.lastUnescapedID > 0 {
		if old := t.byName.get([]byte(unescapeKey(string(name), t.fields))); old != nil && old.id() <= t.lastUnescapedID {
			return old
		}
	}
	return k
}

// create adds a key, if its partition has room.
func (t *keyTable) create(name string, time float64) (*key, error) {
	if t.counts[t.partitionOf(name)] >= t.room {
		return nil, refusal{ReasonMaxKeys, fmt.Errorf("no room for the key %q: max_keys is %d", name, t.maxKeys)}
	}
	t.lastID++
	k := &key{name: name, time: time, learner: learner{id: t.lastID}}
	t.add(k)
	return k, nil
}

func (t *keyTable) add(k *key) {
	t.started(k)
	t.size.Add(1)
	t.counts[t.partitionOf(k.name)]++
	t.mu.Lock()
	defer t.mu.Unlock()
	t.byName.add(k)
	t.added = append(t.added, k)
}

// touch notes that a message for k was stored at this time. Times never run
// backwards along bySilence, so what expires follows from the messages alone.
func (t *keyTable) touch(k *key, stored int64) {
	if last := t.bySilence.Back(); last != nil {
		stored = max(stored, last.Value.(*key).seen.Load())
	}
	k.seen.Store(stored)
	t.lastStored.Store(max(stored, t.lastStored.Load()))
	if k.place != nil {
		t.bySilence.MoveToBack(k.place)
	} else if t.ttl > 0 {
		k.place = t.bySilence.PushBack(k)
	}
}

// expire retires the keys that had been silent for too long at this time.
func (t *keyTable) expire(now int64) {
	for first := t.bySilence.Front(); first != nil && t.overdue(first.Value.(*key), now); first = t.bySilence.Front() {
		t.retire(first.Value.(*key))
	}
}

func (t *keyTable) overdue(k *key, now int64) bool {
	seen := k.seen.Load()
	return t.ttl > 0 && seen != 0 && time.Duration(now-seen) > t.ttl
}

// retire ends a key.
func (t *keyTable) retire(k *key) {
	k.retired.Store(true)
	t.size.Add(-1)
	if k.place != nil {
		t.bySilence.Remove(k.place)
	}
	t.counts[t.partitionOf(k.name)]--
	t.mu.Lock()
	t.byName.remove(k)
	t.removed++
	mostlyGone := t.removed > t.byName.len()+1024
	t.mu.Unlock()
	if t.ended(k); mostlyGone { // So that they are let go even if nobody asks for a list.
		t.inOrder()
	}
}

// record notes in an index how the keys stand. The result lists them as they then stood, once their states
// have been saved. Until then it holds little, since with many keys that takes long.
func (t *keyTable) record(index *storedIndex) (list func(pages map[uint64][]schedule.Page) []storedKey) {
	index.LastID = t.lastID
	if t.fields > 1 {
		index.LastUnescapedID = new(t.lastUnescapedID)
	}
	type standing struct {
		seen, n int64
		time    float64
		leap    *leap
	}
	keys := t.inOrder()
	stood := make([]standing, len(keys))
	for i, k := range keys {
		n, _ := k.view.summary()
		stood[i] = standing{k.seen.Load(), n, k.time, k.leap}
	}
	return func(pages map[uint64][]schedule.Page) []storedKey {
		stored := make([]storedKey, len(keys))
		for i, k := range keys {
			was := stood[i]
			stored[i] = storedKey{ID: k.id(), Name: k.name, Seen: was.seen, Time: was.time, Leap: was.leap, N: was.n, Queued: k.entry.SavedRows(), Pages: pages[k.id()]}
		}
		return stored
	}
}

// resume adds the keys of an index, the longest silent first unless they are many and never expire, and hands each to found.
func (t *keyTable) resume(index storedIndex, found func(*key, storedKey)) {
	t.lastID, t.lastUnescapedID = index.LastID, *cmp.Or(index.LastUnescapedID, &index.LastID)
	if t.ttl > 0 || len(index.Keys) <= listedKeys {
		slices.SortFunc(index.Keys, func(a, b storedKey) int { return cmp.Or(cmp.Compare(a.Seen, b.Seen), cmp.Compare(a.ID, b.ID)) })
	}
	for _, stored := range index.Keys {
		k := &key{name: stored.Name, time: stored.Time, leap: stored.Leap, view: view{n: stored.N, loading: true}, learner: learner{id: stored.ID}}
		if t.add(k); stored.Seen != 0 {
			t.touch(k, stored.Seen)
		}
		found(k, stored)
	}
}

// viewTime is the time by which queries judge silence. Only a message can retire
// a key, so on an idle stream overdue keys are hidden; behind a backlog none are.
func (t *keyTable) viewTime() int64 {
	if t.lagging() {
		return 0
	}
	return time.Now().UnixNano()
}

// find returns the key with this name, or nil if there is none or it is overdue.
func (t *keyTable) find(name string) *key {
	t.mu.Lock()
	k := t.byName.get([]byte(name))
	t.mu.Unlock()
	if k == nil || t.overdue(k, t.viewTime()) {
		return nil
	}
	return k
}

// inOrder returns all keys by name. It sorts only the new ones, and keeps nobody waiting for the table meanwhile.
func (t *keyTable) inOrder() []*key {
	t.sorting.Lock()
	defer t.sorting.Unlock()
	t.mu.Lock()
	added, removed := t.added, t.removed
	t.added, t.removed = nil, 0
	t.mu.Unlock()
	if len(added)+removed == 0 {
		return t.sorted
	}
	byName := func(a, b *key) int { return cmp.Compare(a.name, b.name) }
	slices.SortFunc(added, byName)
	merged, rest := make([]*key, 0, len(t.sorted)+len(added)), t.sorted
	for _, k := range added {
		at, _ := slices.BinarySearchFunc(rest, k, byName)
		merged, rest = append(append(merged, rest[:at]...), k), rest[at:]
	}
	if t.sorted = append(merged, rest...); removed > 0 {
		t.sorted = slices.DeleteFunc(t.sorted, func(k *key) bool { return k.retired.Load() })
	}
	return t.sorted
}

// list returns the keys that are not overdue, in order of name. The caller must not change the slice.
func (t *keyTable) list() []*key {
	keys := t.inOrder()
	if t.ttl == 0 {
		return keys
	}
	now := t.viewTime()
	return slices.DeleteFunc(slices.Clone(keys), func(k *key) bool { return t.overdue(k, now) })
}

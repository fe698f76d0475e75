package checkpoint

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"example.com/gibbs/particles"
)

// A Store is what a model's Set sees of the store: the newest state and history of
// each key. It deletes nothing that a kept checkpoint needs.
type Store struct {
	holder  Holder
	blobs   *Blobs
	cache   *cache
	uploads *uploads

	mu        sync.Mutex
	live      map[Part]BlobRef   // What the next manifest will name.
	forgotten map[uint64][]int64 // Segments that a key has passed since it was last saved.
	owned     map[BlobRef]bool   // Every blob written or inherited, and not yet deleted.

	// The blobs of the kept checkpoints. Only the goroutine that commits touches these.
	current, previous map[BlobRef]bool
}

// A Holder holds a slot's lease.
type Holder interface {
	// Head returns the head as last written.
	Head() Head
	// Swap changes the head, trying until it has or the lease is lost.
	Swap(ctx context.Context, change func(*Head)) error
}

// NewStore returns an empty Store, which caches up to cacheBytes of what it reads in dir.
func NewStore(blobs *Blobs, holder Holder, dir string, cacheBytes int64) *Store {
	s := newStore(blobs, dir, cacheBytes)
	s.holder = holder
	blobs.renew = func(ctx context.Context) error { return holder.Swap(ctx, func(*Head) {}) }
	return s
}

// View returns a Store that only reads a checkpoint, and the model's index in it. It needs no lease,
// but finds damage if the slot's owner deletes what it reads.
func View(ctx context.Context, blobs *Blobs, c *Commit) (*Store, []byte, error) {
	m, err := blobs.Manifest(ctx, c.Manifest)
	if err != nil {
		return nil, nil, err
	}
	s := newStore(blobs, "", 0)
	s.live = m.Parts
	return s, m.Index, nil
}

func newStore(blobs *Blobs, dir string, cacheBytes int64) *Store {
	cache := &cache{dir: dir}
	cache.room.Store(cacheBytes)
	return &Store{blobs: blobs, cache: cache, uploads: newUploads(), live: map[Part]BlobRef{}, forgotten: map[uint64][]int64{}, owned: map[BlobRef]bool{}}
}

// Close gives up the uploads that no checkpoint waited for.
func (s *Store) Close() { s.uploads.drop(func(*upload) bool { return true }) }

// Load returns the state of a key.
func (s *Store) Load(ctx context.Context, id uint64) ([]byte, error) {
	ref, ok := s.find(Part{id, StateSegment})
	if !ok {
		return nil, fmt.Errorf("the manifest is %w: it lacks key %d", ErrDamaged, id)
	}
	if state, ok := s.cache.get(ref, nil); ok {
		s.cache.remove(ref)
		return state, nil
	}
	return s.blobs.Read(ctx, ref)
}

// keepIfFar caches a state that will be loaded later, if NATS is so far away that a local file is quicker.
func (s *Store) keepIfFar(ref BlobRef, state []byte) {
	if s.blobs.windows.In.Quickest() > 2*time.Millisecond {
		s.cache.put(ref, state)
	}
}

// History returns the store of a key's segments.
func (s *Store) History(id uint64) particles.Store { return &history{Store: s, id: id} }

func (s *Store) find(p Part) (BlobRef, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ref, ok := s.live[p]
	return ref, ok
}

func (s *Store) put(ctx context.Context, p Part, data []byte) error {
	ref, err := s.blobs.Write(ctx, data)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.owned[ref] = true
	if err = cmp.Or(err, ctx.Err()); err == nil { // A dropped key's upload must not come to life.
		s.live[p] = ref
	}
	return err
}

// passed returns the segments forgotten so far. A state saved later has no use for them.
func (s *Store) passed() map[uint64][]int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.forgotten)
}

// save writes the state of a key, and lets go of the first segments that it forgot.
func (s *Store) save(ctx context.Context, id uint64, state []byte, passed []int64) error {
	if err := s.put(ctx, Part{id, StateSegment}, state); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, segment := range passed {
		delete(s.live, Part{id, segment})
	}
	if s.forgotten[id] = s.forgotten[id][len(passed):]; len(s.forgotten[id]) == 0 {
		delete(s.forgotten, id)
	}
	return nil
}

// nextManifest lets go of the dropped keys, and names the parts of all keys that have a state.
func (s *Store) nextManifest(index []byte, dropped []uint64) Manifest {
	s.mu.Lock()
	defer s.mu.Unlock()
	gone := map[uint64]bool{}
	for _, id := range dropped {
		gone[id] = true
		delete(s.forgotten, id)
	}
	s.uploads.drop(func(u *upload) bool { return gone[u.ID] })
	m := Manifest{index, make(map[Part]BlobRef, len(s.live))}
	for p, ref := range s.live {
		if gone[p.ID] {
			delete(s.live, p)
		} else if _, saved := s.live[Part{p.ID, StateSegment}]; saved {
			m.Parts[p] = ref
		}
	}
	return m
}

// adopt returns the blobs of a checkpoint, and makes them ours to delete in time.
func (s *Store) adopt(ref BlobRef, m Manifest) map[BlobRef]bool {
	refs := map[BlobRef]bool{ref: true}
	for _, ref := range m.Parts {
		refs[ref] = true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.Copy(s.owned, refs)
	return refs
}

package stream

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"example.com/gibbs/particles"
)

// storage is what a model's Set sees of the store: the newest state and history of
// each key. It deletes nothing that a kept checkpoint needs.
type storage struct {
	blobs   *blobs
	cache   *cache
	uploads *uploads

	mu        sync.Mutex
	live      map[part]blobRef   // What the next manifest will name.
	forgotten map[uint64][]int64 // Segments that a key has passed since it was last saved.
	owned     map[blobRef]bool   // Every blob written or inherited, and not yet deleted.

	// The blobs of the kept checkpoints. Only the goroutine that commits touches these.
	current, previous map[blobRef]bool
}

func newStorage(blobs *blobs, cache *cache) *storage {
	return &storage{blobs: blobs, cache: cache, uploads: newUploads(), live: map[part]blobRef{}, forgotten: map[uint64][]int64{}, owned: map[blobRef]bool{}}
}

// close gives up the uploads that no checkpoint waited for.
func (s *storage) close() { s.uploads.drop(func(*upload) bool { return true }) }

// Load returns the state of a key.
func (s *storage) Load(ctx context.Context, id uint64) ([]byte, error) {
	ref, ok := s.find(part{id, stateSegment})
	if !ok {
		return nil, fmt.Errorf("the manifest is %w: it lacks key %d", errDamaged, id)
	}
	if state, ok := s.cache.get(ref, nil); ok {
		s.cache.remove(ref)
		return state, nil
	}
	return s.blobs.read(ctx, ref)
}

// keepIfFar caches a state that will be loaded later, if NATS is so far away that a local file is quicker.
func (s *storage) keepIfFar(ref blobRef, state []byte) {
	if s.blobs.windows.in.quickest() > 2*time.Millisecond {
		s.cache.put(ref, state)
	}
}

// History returns the store of a key's segments.
func (s *storage) History(id uint64) particles.Store { return &history{storage: s, id: id} }

func (s *storage) find(p part) (blobRef, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ref, ok := s.live[p]
	return ref, ok
}

func (s *storage) put(ctx context.Context, p part, data []byte) error {
	ref, err := s.blobs.write(ctx, data)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.owned[ref] = true
	if err = cmp.Or(err, ctx.Err()); err == nil { // A dropped key's upload must not come to life.
		s.live[p] = ref
	}
	return err
}

// passed returns the segments forgotten so far. A state saved later has no use for them.
func (s *storage) passed() map[uint64][]int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.forgotten)
}

// save writes the state of a key, and lets go of the first segments that it forgot.
func (s *storage) save(ctx context.Context, id uint64, state []byte, passed []int64) error {
	if err := s.put(ctx, part{id, stateSegment}, state); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, segment := range passed {
		delete(s.live, part{id, segment})
	}
	if s.forgotten[id] = s.forgotten[id][len(passed):]; len(s.forgotten[id]) == 0 {
		delete(s.forgotten, id)
	}
	return nil
}

// manifest lets go of the dropped keys, and names the parts of all keys that have a state.
func (s *storage) manifest(index []byte, dropped []uint64) manifest {
	s.mu.Lock()
	defer s.mu.Unlock()
	gone := map[uint64]bool{}
	for _, id := range dropped {
		gone[id] = true
		delete(s.forgotten, id)
	}
	s.uploads.drop(func(u *upload) bool { return gone[u.ID] })
	m := manifest{index, make(map[part]blobRef, len(s.live))}
	for p, ref := range s.live {
		if gone[p.ID] {
			delete(s.live, p)
		} else if _, saved := s.live[part{p.ID, stateSegment}]; saved {
			m.parts[p] = ref
		}
	}
	return m
}

// adopt returns the blobs of a checkpoint, and makes them ours to delete in time.
func (s *storage) adopt(ref blobRef, m manifest) map[blobRef]bool {
	refs := map[blobRef]bool{ref: true}
	for _, ref := range m.parts {
		refs[ref] = true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.Copy(s.owned, refs)
	return refs
}

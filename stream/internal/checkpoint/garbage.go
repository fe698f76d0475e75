package checkpoint

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Collect deletes our blobs that neither a kept checkpoint nor the next one names.
func (s *Store) Collect(ctx context.Context) error {
	s.mu.Lock()
	live := make(map[BlobRef]bool, len(s.live))
	for _, ref := range s.live {
		live[ref] = true
	}
	var garbage []BlobRef
	for ref := range s.owned {
		if !live[ref] && !s.current[ref] && !s.previous[ref] {
			garbage = append(garbage, ref)
			delete(s.owned, ref)
		}
	}
	s.mu.Unlock()

	var subjects []string
	for _, ref := range inStoredOrder(garbage) {
		s.cache.remove(ref)
		for i := range ref.Chunks {
			subjects = append(subjects, s.blobs.Subject(ref, i))
		}
	}
	return each(ctx, deletesAtOnce, subjects, s.blobs.Purge)
}

// Sweep deletes what other writers left behind, and checks that the current checkpoint
// is still there. Whatever was listed before the lease is proved, and is not in our
// checkpoints, can belong to no later owner.
func (s *Store) Sweep(ctx context.Context) error {
	stored, err := s.blobs.List(ctx)
	if err != nil {
		return err
	}
	if err := s.blobs.renew(ctx); err != nil {
		return err
	}
	s.mu.Lock()
	states := StatesIn(s.live)
	s.mu.Unlock()
	for _, ref := range states {
		if stored[s.blobs.Subject(ref, 0)] == 0 {
			if _, err := s.blobs.Read(ctx, ref); err != nil {
				return err
			}
		}
	}
	for _, kept := range []map[BlobRef]bool{s.current, s.previous} {
		for ref := range kept {
			for i := range ref.Chunks {
				delete(stored, s.blobs.Subject(ref, i))
			}
		}
	}
	ours := fmt.Sprintf("%s%016x-", s.blobs.prefix, s.blobs.writer)
	var strays []string
	for subject := range stored {
		if !strings.HasPrefix(subject, ours) {
			strays = append(strays, subject)
		}
	}
	slices.Sort(strays)
	return each(ctx, deletesAtOnce, strays, s.blobs.Purge)
}

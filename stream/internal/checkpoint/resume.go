package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"example.com/gibbs/stream/internal/fault"
)

// Resumed is where a Store carries on from.
type Resumed struct {
	Commit *Commit // Nil if no checkpoint is sound.
	Index  []byte  // The model's, in that checkpoint.
	Damage error   // Why there is no checkpoint, if there was one.
}

// Resume loads the newest checkpoint that is sound: the current one, or else the previous one.
func (s *Store) Resume(ctx context.Context) (Resumed, error) {
	h := s.holder.Head()
	var damage error
	for _, c := range []*Commit{h.Current, h.Previous} {
		if c == nil {
			continue
		}
		m, err := s.blobs.Verified(ctx, c.Manifest, s.keepIfFar)
		if errors.Is(err, ErrDamaged) {
			damage = fmt.Errorf("the checkpoint at message %d is %w", c.Position.Sequence, err)
			continue
		} else if err != nil {
			return Resumed{}, err
		}
		s.live, s.current = maps.Clone(m.Parts), s.adopt(c.Manifest, m)
		if damage != nil {
			s.blobs.faults.Report(fault.Checkpoint, "falling back on the previous checkpoint", damage)
			err = s.holder.Swap(ctx, func(h *Head) { h.Current, h.Previous = c, nil })
		} else if h.Previous != nil {
			err = s.keepPrevious(ctx, h.Previous)
		}
		return Resumed{Commit: c, Index: m.Index}, err
	}
	return Resumed{Damage: damage}, nil
}

func (s *Store) keepPrevious(ctx context.Context, previous *Commit) error {
	m, err := s.blobs.Manifest(ctx, previous.Manifest)
	if errors.Is(err, ErrDamaged) {
		s.blobs.faults.Report(fault.Checkpoint, "dropping the previous checkpoint", err)
		return s.holder.Swap(ctx, func(h *Head) { h.Previous = nil })
	} else if err == nil {
		s.previous = s.adopt(previous.Manifest, m)
	}
	return err
}

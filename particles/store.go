package particles

import (
	"context"

	"example.com/gibbs/particles/internal/past"
)

// A Store holds the sealed segments of one posterior's history, numbered from 0.
// Calls come from one goroutine at a time. The posterior keeps a checksum of each
// segment, so a store need not.
type Store interface {
	// Put stores a segment, and must not keep data. After a Restore it may be
	// called again for the same index.
	Put(ctx context.Context, index int64, data []byte) error
	// Get appends a segment to buf[:0]. Its error matches [ErrLost] if the segment
	// is gone for good.
	Get(ctx context.Context, index int64, buf []byte) ([]byte, error)
	// Delete drops a segment that has been forgotten. A store whose posterior may be
	// restored from an earlier Save must put this off until that Save is obsolete.
	Delete(ctx context.Context, index int64) error
}

// ErrLost says that a segment will never be readable. The posterior then goes on
// without its rows, flagged [Unverified]. Any other error of a store stops the
// call that met it, which may be repeated.
var ErrLost = past.ErrLost

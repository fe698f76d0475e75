package particles

import (
	"context"
	"errors"
	"slices"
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
var ErrLost = errors.New("history segment is lost")

type memoryStore map[int64][]byte

func (m memoryStore) Put(_ context.Context, index int64, data []byte) error {
	m[index] = slices.Clone(data)
	return nil
}

func (m memoryStore) Get(_ context.Context, index int64, buf []byte) ([]byte, error) {
	return append(buf[:0], m[index]...), nil
}

func (m memoryStore) Delete(_ context.Context, index int64) error {
	delete(m, index)
	return nil
}

func (m memoryStore) bytes() int {
	for _, segment := range m {
		return len(m) * len(segment) // All are of one size.
	}
	return 0
}

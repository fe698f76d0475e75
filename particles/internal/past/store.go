package past

import (
	"context"
	"errors"
	"slices"
)

// A Store holds the sealed segments of a Log. particles.Store gives the contract.
type Store interface {
	Put(ctx context.Context, index int64, data []byte) error
	Get(ctx context.Context, index int64, buf []byte) ([]byte, error)
	Delete(ctx context.Context, index int64) error
}

// ErrLost says that a segment will never be readable.
var ErrLost = errors.New("history segment is lost")

// A MemoryStore is a Store in memory.
type MemoryStore map[int64][]byte

// Put implements [Store].
func (m MemoryStore) Put(_ context.Context, index int64, data []byte) error {
	m[index] = slices.Clone(data)
	return nil
}

// Get implements [Store].
func (m MemoryStore) Get(_ context.Context, index int64, buf []byte) ([]byte, error) {
	return append(buf[:0], m[index]...), nil
}

// Delete implements [Store].
func (m MemoryStore) Delete(_ context.Context, index int64) error {
	delete(m, index)
	return nil
}

// Bytes returns the size of all segments.
func (m MemoryStore) Bytes() int {
	for _, segment := range m {
		return len(m) * len(segment) // All are of one size.
	}
	return 0
}

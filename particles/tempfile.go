package particles

import (
	"context"
	"errors"
	"math/bits"
	"os"
	"slices"
	"sync"
)

// A TempFile keeps the histories of any number of posteriors out of memory, for
// as long as the process runs. It is safe for concurrent use.
type TempFile struct {
	file     *os.File
	unlinked bool

	mu   sync.Mutex
	end  int64
	free map[int][]int64 // offsets of deleted segments, by room
}

// NewTempFile creates a file in dir or, if dir is empty, in the system's folder
// for temporary files.
func NewTempFile(dir string) (*TempFile, error) {
	file, err := os.CreateTemp(dir, "gibbs-history-")
	if err != nil {
		return nil, err
	}
	// Where an open file can lose its name, even a killed process leaves nothing behind.
	return &TempFile{file: file, unlinked: os.Remove(file.Name()) == nil, free: map[int][]int64{}}, nil
}

// Store returns a new, empty store in the file, for one posterior.
func (f *TempFile) Store() Store { return &fileStore{f, map[int64]extent{}} }

// Close deletes the file.
func (f *TempFile) Close() error {
	err := f.file.Close()
	if !f.unlinked {
		err = errors.Join(err, os.Remove(f.file.Name()))
	}
	return err
}

type extent struct {
	offset int64
	size   int
}

// room rounds a size up by at most an eighth, so that freed space fits later segments.
func room(size int) int {
	unit := 1 << max(0, bits.Len(uint(size))-4)
	return (size + unit - 1) / unit * unit
}

func (f *TempFile) reserve(size int) extent {
	f.mu.Lock()
	defer f.mu.Unlock()
	if free := f.free[room(size)]; len(free) > 0 {
		f.free[room(size)] = free[:len(free)-1]
		return extent{free[len(free)-1], size}
	}
	e := extent{f.end, size}
	f.end += int64(room(size))
	return e
}

func (f *TempFile) release(e extent) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.free[room(e.size)] = append(f.free[room(e.size)], e.offset)
}

type fileStore struct {
	*TempFile
	extents map[int64]extent
}

func (s *fileStore) Put(ctx context.Context, index int64, data []byte) error {
	e := s.reserve(len(data))
	if _, err := s.file.WriteAt(data, e.offset); err != nil {
		s.release(e)
		return err
	}
	err := s.Delete(ctx, index)
	s.extents[index] = e
	return err
}

func (s *fileStore) Get(_ context.Context, index int64, buf []byte) ([]byte, error) {
	e, ok := s.extents[index]
	if !ok {
		return nil, ErrLost
	}
	buf = slices.Grow(buf[:0], e.size)[:e.size]
	_, err := s.file.ReadAt(buf, e.offset)
	return buf, err
}

func (s *fileStore) Delete(_ context.Context, index int64) error {
	if e, ok := s.extents[index]; ok {
		delete(s.extents, index)
		s.release(e)
	}
	return nil
}

package model

import (
	"bytes"
	"context"
	"sync"

	"example.com/gibbs/particles"
)

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// A scratchFile is a Set's temporary file, which is made when it is first needed.
type scratchFile struct {
	dir  string
	mu   sync.Mutex
	file *particles.TempFile
	err  error
}

func (f *scratchFile) store() (particles.Store, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.file == nil && f.err == nil {
		f.file, f.err = particles.NewTempFile(f.dir)
	}
	if f.err != nil {
		return nil, f.err
	}
	return f.file.Store(), nil
}

func (f *scratchFile) close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	file := f.file
	if f.file, f.err = nil, ErrClosed; file == nil {
		return nil
	}
	return file.Close()
}

// A scratchStore is a store in the scratch file that costs nothing until its first Put.
type scratchStore struct {
	store particles.Store // Nil until then.
	file  *scratchFile
	end   int64 // Past the highest index put.
	size  int   // Of the last write.
}

func (st *scratchStore) Put(ctx context.Context, index int64, data []byte) (err error) {
	if st.store == nil {
		if st.store, err = st.file.store(); err != nil {
			return err
		}
	}
	st.end = max(st.end, index+1)
	return st.store.Put(ctx, index, data)
}

func (st *scratchStore) Get(ctx context.Context, index int64, buf []byte) ([]byte, error) {
	if st.store == nil {
		return nil, particles.ErrLost
	}
	return st.store.Get(ctx, index, buf)
}

func (st *scratchStore) Delete(ctx context.Context, index int64) error {
	if st.store == nil {
		return nil
	}
	return st.store.Delete(ctx, index)
}

// clear gives the store's space back to the file.
func (st *scratchStore) clear(ctx context.Context) {
	for index := range st.end {
		_ = st.Delete(ctx, index) // At worst the space stays in use.
	}
	st.end = 0
}

// write makes what fill writes the store's only segment.
func (st *scratchStore) write(ctx context.Context, fill func(*bytes.Buffer) error) error {
	b := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(b)
	b.Reset()
	if err := fill(b); err != nil {
		return err
	}
	st.size = b.Len()
	return st.Put(ctx, 0, b.Bytes())
}

// read hands use what was last written. It must not keep the bytes.
func (st *scratchStore) read(ctx context.Context, use func([]byte) error) error {
	b := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(b)
	b.Reset()
	b.Grow(st.size)
	data, err := st.Get(ctx, 0, b.AvailableBuffer())
	if err != nil {
		return err
	}
	return use(data)
}

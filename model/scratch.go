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

// A slot is one of the things that a key may have on the shelf.
type slot uint64

const (
	posteriorSlot slot = iota
	publishedSlot      // What its view has parked.
	levelsSlot
	slots
)

// shards is the number of keys that can use the shelf at once.
const shards = 16

// A shelf keeps what is out of memory in the scratch file, by id and slot. It is safe for concurrent use.
type shelf [shards]struct {
	sync.Mutex
	scratchStore
}

func newShelf(file *scratchFile) *shelf {
	s := new(shelf)
	for i := range s {
		s[i].file = file
	}
	return s
}

func (at slot) of(id uint64) int64 { return int64(id*uint64(slots) + uint64(at)) }

func (s *shelf) put(ctx context.Context, id uint64, at slot, data []byte) error {
	shard := &s[id%shards]
	shard.Lock()
	defer shard.Unlock()
	return shard.Put(ctx, at.of(id), data)
}

// write puts what fill writes.
func (s *shelf) write(ctx context.Context, id uint64, at slot, fill func(*bytes.Buffer) error) error {
	b := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(b)
	b.Reset()
	if err := fill(b); err != nil {
		return err
	}
	return s.put(ctx, id, at, b.Bytes())
}

// read hands use what was last put. It must not keep the bytes.
func (s *shelf) read(ctx context.Context, id uint64, at slot, use func([]byte) error) error {
	b, shard := buffers.Get().(*bytes.Buffer), &s[id%shards]
	defer buffers.Put(b)
	b.Reset()
	shard.Lock()
	data, err := shard.Get(ctx, at.of(id), b.AvailableBuffer())
	shard.Unlock()
	if err != nil {
		return err
	}
	*b = *bytes.NewBuffer(data) // It may have grown.
	return use(data)
}

// remove gives the space of all an id's slots back to the file.
func (s *shelf) remove(ctx context.Context, id uint64) {
	shard := &s[id%shards]
	shard.Lock()
	defer shard.Unlock()
	for at := range slots {
		_ = shard.Delete(ctx, at.of(id)) // At worst the space stays in use.
	}
}

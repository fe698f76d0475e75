package model

import (
	"bytes"
	"context"
	"sync"

	"example.com/gibbs/particles"
)

// fewKeys is the number of keys that stay in memory whatever their size, with their spare buffers.
const fewKeys = 8

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// load brings a key's posterior into memory, from the scratch file or new. It runs outside s.mu.
func (s *Set) load(k *key) (err error) {
	if k.posterior != nil {
		return nil
	}
	if !k.inScratch {
		k.posterior, err = particles.New(s.samplerOf(k))
		return err
	}
	return k.parked.read(s.life, func(state []byte) error {
		k.posterior, err = particles.Restore(s.life, bytes.NewReader(state), s.samplerOf(k))
		return err
	})
}

func (s *Set) samplerOf(k *key) particles.Config {
	if k.history == nil && s.options.storage != nil {
		k.history = s.options.storage.History(k.id)
	} else if k.history == nil {
		k.history = &scratchStore{file: s.scratch}
	}
	return s.samplerFor(k.name, k.history)
}

// weigh updates the memory held by a key that has just been used. It needs s.mu.
func (s *Set) weigh(k *key) {
	s.resident.leave(k)
	s.memory -= k.bytes
	if k.bytes = 0; k.posterior == nil {
		return
	}
	k.bytes, k.evicted = int64(k.posterior.Bytes())+k.view.bytes(), false
	s.memory += k.bytes
	s.resident.join(k)
}

// trim evicts the least recently used keys until the rest fit the memory budget. It needs s.mu.
func (s *Set) trim() {
	for s.memory > s.options.memory && s.resident.len() > fewKeys && s.life.Err() == nil {
		k := s.resident.take(anyKey)
		if k == nil {
			return
		}
		s.memory, k.bytes, k.busy, k.evicted = s.memory-k.bytes, 0, true, true
		s.unlocked(k, func() error { return s.evict(k) })
		k.busy = false
	}
}

func (s *Set) evict(k *key) error {
	if !k.inScratch {
		if err := k.parked.write(s.life, func(b *bytes.Buffer) error { return k.posterior.Save(b) }); err != nil {
			return err
		}
	}
	k.posterior, k.snapshot, k.inScratch = nil, nil, true
	return k.view.park(s.life)
}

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
	particles.Store
	file *scratchFile
	end  int64 // Past the highest index put.
	size int   // Of the last write.
}

func (st *scratchStore) Put(ctx context.Context, index int64, data []byte) (err error) {
	if st.Store == nil {
		if st.Store, err = st.file.store(); err != nil {
			return err
		}
	}
	st.end = max(st.end, index+1)
	return st.Store.Put(ctx, index, data)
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

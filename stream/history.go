package stream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"example.com/gibbs/particles"
)

// history is the store of one key's segments. Put returns before JetStream has the
// segment, so that the key goes on learning; whatever needs the segment waits for it.
type history struct {
	*storage
	id uint64
}

// An upload is a segment on its way to JetStream.
type upload struct {
	done chan struct{}
	err  error
}

// wait returns at once for no upload.
func (u *upload) wait(ctx context.Context) error {
	if u == nil {
		return nil
	}
	select {
	case <-u.done:
		return u.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// flush waits for the uploads begun so far. One that failed fails every flush.
func (s *storage) flush(ctx context.Context) error {
	s.mu.Lock()
	uploads := slices.Collect(maps.Values(s.uploads))
	s.mu.Unlock()
	for _, u := range uploads {
		if err := u.wait(ctx); err != nil {
			return fmt.Errorf("storing a history segment: %w", err)
		}
	}
	return nil
}

func (h history) await(ctx context.Context, index int64) error {
	h.mu.Lock()
	u := h.uploads[part{h.id, index}]
	h.mu.Unlock()
	return u.wait(ctx)
}

// Put starts an upload, which lasts no longer than ctx. It waits while too many are under way.
func (h history) Put(ctx context.Context, index int64, data []byte) error {
	if err := h.await(ctx, index); err != nil {
		return err
	}
	p, u, data := part{h.id, index}, &upload{done: make(chan struct{})}, slices.Clone(data)
	h.mu.Lock()
	h.uploads[p] = u
	h.mu.Unlock()
	h.uploading.Go(func() error {
		defer close(u.done)
		if u.err = h.put(ctx, p, data); u.err == nil {
			h.mu.Lock()
			defer h.mu.Unlock()
			delete(h.uploads, p)
		}
		return nil
	})
	return nil
}

func (h history) Get(ctx context.Context, index int64, buf []byte) ([]byte, error) {
	if err := h.await(ctx, index); err != nil {
		return nil, err
	}
	ref, ok := h.find(part{h.id, index})
	if !ok {
		return nil, fmt.Errorf("%w: the manifest lacks segment %d", particles.ErrLost, index)
	}
	if data, ok := h.cache.get(ref, buf); ok {
		return data, nil
	}
	data, err := h.blobs.read(ctx, ref, buf)
	if errors.Is(err, errDamaged) {
		h.blobs.trouble.report(faultHistory, "a history segment is lost", err)
		return nil, fmt.Errorf("%w: %w", particles.ErrLost, err)
	} else if err == nil {
		h.cache.put(ref, data)
	}
	return data, err
}

func (h history) Delete(ctx context.Context, index int64) error {
	if err := h.await(ctx, index); err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.forgotten[h.id] = append(h.forgotten[h.id], index)
	return nil
}

package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/gibbs/particles"
)

// history is the store of one key's segments.
type history struct {
	*storage
	id uint64
}

// An upload is a segment that is written while its key goes on learning. A slot has
// one at a time: on a slow link, more would hold up the renewal of its lease.
type upload struct {
	part
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

// uploadOf returns a key's upload if it is under way or has failed, and otherwise nil.
func (s *storage) uploadOf(id uint64) *upload {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.upload == nil || s.upload.ID != id {
		return nil
	}
	return s.upload
}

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

// await returns once a segment that has been put is stored.
func (h history) await(ctx context.Context, index int64) error {
	if u := h.uploadOf(h.id); u != nil && u.part == (part{h.id, index}) {
		return u.wait(ctx)
	}
	return nil
}

func (h history) Put(ctx context.Context, index int64, data []byte) error {
	if p := (part{h.id, index}); !h.startUpload(ctx, p, data) {
		return h.put(ctx, p, data)
	}
	return nil
}

// startUpload returns false if the slot has one already. The upload lasts no longer than ctx.
func (s *storage) startUpload(ctx context.Context, p part, data []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.upload != nil {
		return false
	}
	u, data := &upload{part: p, done: make(chan struct{})}, slices.Clone(data)
	ctx, u.cancel = context.WithCancel(ctx)
	s.upload = u
	go func() {
		defer close(u.done)
		defer u.cancel()
		u.err = s.put(ctx, p, data)
		s.mu.Lock()
		defer s.mu.Unlock()
		if u.err == nil && s.upload == u {
			s.upload = nil
		}
	}()
	return true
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

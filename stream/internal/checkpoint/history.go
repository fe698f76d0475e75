package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"example.com/gibbs/particles"
	"example.com/gibbs/stream/internal/fault"
	"example.com/gibbs/stream/internal/jet"
)

const (
	// Passes over history run in order, so a segment that must be fetched comes with those after it, up to so many bytes.
	fetchAheadBytes = 4 << 20
	// fetchAtOnce is enough segments of one plain column, of 32 KiB, to fill the largest window.
	fetchAtOnce = jet.MaxWindow / (32 << 10)
)

// history is the store of one key's segments.
type history struct {
	*Store
	id    uint64
	ahead map[BlobRef][]byte // Fetched and not yet asked for, if the cache had no room.
}

func (h *history) Put(ctx context.Context, index int64, data []byte) error {
	p := Part{h.id, index}
	return h.uploads.start(ctx, p, data, func(ctx context.Context, data []byte) error { return h.put(ctx, p, pack(data)) })
}

func (h *history) Get(ctx context.Context, index int64, buf []byte) ([]byte, error) {
	if err := h.uploads.ofPart(Part{h.id, index}).wait(ctx); err != nil {
		return nil, err
	}
	ref, ok := h.find(Part{h.id, index})
	if !ok {
		return nil, fmt.Errorf("%w: the manifest lacks segment %d", particles.ErrLost, index)
	}
	if data, ok := h.cache.get(ref, buf); ok {
		return data, nil
	}
	if h.ahead[ref] == nil {
		if err := h.fetch(ctx, ref, h.following(index)); errors.Is(err, ErrDamaged) {
			h.blobs.faults.Report(fault.History, "a history segment is lost", err)
			return nil, fmt.Errorf("%w: %w", particles.ErrLost, err)
		} else if err != nil {
			return nil, err
		}
	}
	defer delete(h.ahead, ref)
	segment, err := unpack(buf, h.ahead[ref])
	if err != nil {
		return nil, fmt.Errorf("%w: %w", particles.ErrLost, err)
	}
	return segment, nil
}

// following returns the stored segments after one, as far as fetchAheadBytes or the first that is cached.
func (h *history) following(index int64) (refs []BlobRef) {
	for bytes := uint64(0); ; {
		index++
		ref, ok := h.find(Part{h.id, index})
		if bytes += ref.Size; !ok || bytes > fetchAheadBytes || h.cache.has(ref) {
			return refs
		}
		refs = append(refs, ref)
	}
}

// fetch reads a segment into h.ahead, and those that follow it into the cache, or failing that into h.ahead too.
func (h *history) fetch(ctx context.Context, wanted BlobRef, following []BlobRef) error {
	var mu sync.Mutex
	h.ahead = map[BlobRef][]byte{}
	return each(ctx, fetchAtOnce, append([]BlobRef{wanted}, following...), func(ctx context.Context, ref BlobRef) error {
		data, err := h.blobs.Read(ctx, ref)
		if errors.Is(err, ErrDamaged) && ref != wanted {
			return nil // It is told when it is asked for.
		} else if err != nil {
			return err
		}
		if !h.cacheUnpacked(ref, data) || ref == wanted {
			mu.Lock()
			defer mu.Unlock()
			h.ahead[ref] = data
		}
		return nil
	})
}

// cacheUnpacked spares later passes the unpacking too. It reports whether the cache took the segment.
func (h *history) cacheUnpacked(ref BlobRef, packed []byte) bool {
	if h.cache.room.Load() < columnBytes {
		return false
	}
	segment, err := unpack(nil, packed)
	return err == nil && h.cache.put(ref, segment)
}

func (h *history) Delete(ctx context.Context, index int64) error {
	if err := h.uploads.ofPart(Part{h.id, index}).wait(ctx); err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.forgotten[h.id] = append(h.forgotten[h.id], index)
	return nil
}

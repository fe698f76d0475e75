package stream

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"example.com/gibbs/model"
	"example.com/gibbs/particles"
)

// stateSegment stands in a part for the key's state, where others number a segment of its history.
const stateSegment = -1

// A part is the state of one key, or one segment of its history.
type part struct {
	ID      uint64
	Segment int64
}

// A manifest names all that a checkpoint holds.
type manifest struct {
	index []byte // The model's own record of its keys.
	parts map[part]blobRef
}

var manifestMagic = [4]byte{'G', 'B', 'M', 'F'}

type manifestHeader struct {
	Magic                      [4]byte
	Version, IndexBytes, Parts uint32
}

type manifestEntry struct {
	Part part
	Blob blobRef
}

func (m manifest) encode() ([]byte, error) {
	entries := make([]manifestEntry, 0, len(m.parts))
	for _, p := range slices.SortedFunc(maps.Keys(m.parts), compareParts) {
		entries = append(entries, manifestEntry{p, m.parts[p]})
	}
	header := manifestHeader{manifestMagic, formatVersion, uint32(len(m.index)), uint32(len(entries))}
	data, err := binary.Append(nil, binary.LittleEndian, header)
	if err != nil {
		return nil, err
	}
	return binary.Append(append(data, m.index...), binary.LittleEndian, entries)
}

func compareParts(a, b part) int {
	return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Segment, b.Segment))
}

func decodeManifest(data []byte) (manifest, error) {
	var header manifestHeader
	n, err := binary.Decode(data, binary.LittleEndian, &header)
	if err == nil && header.Magic == manifestMagic && header.Version > formatVersion {
		return manifest{}, fmt.Errorf("the manifest: %w, in format %d", errNewer, header.Version)
	}
	data = data[n:]
	size := int64(header.IndexBytes) + int64(header.Parts)*int64(binary.Size(manifestEntry{}))
	if err != nil || header.Magic != manifestMagic || header.Version != formatVersion || size != int64(len(data)) {
		return manifest{}, fmt.Errorf("the manifest is %w", errDamaged)
	}
	entries := make([]manifestEntry, header.Parts)
	if _, err := binary.Decode(data[header.IndexBytes:], binary.LittleEndian, entries); err != nil {
		return manifest{}, err
	}
	m := manifest{slices.Clone(data[:header.IndexBytes]), make(map[part]blobRef, len(entries))}
	for _, entry := range entries {
		m.parts[entry.Part] = entry.Blob
	}
	return m, nil
}

// statesIn returns the blob of each key's state.
func statesIn(parts map[part]blobRef) []blobRef {
	var refs []blobRef
	for p, ref := range parts {
		if p.Segment == stateSegment {
			refs = append(refs, ref)
		}
	}
	return refs
}

func (b *blobs) manifest(ctx context.Context, ref blobRef) (manifest, error) {
	data, err := b.read(ctx, ref)
	if err != nil {
		return manifest{}, err
	}
	return decodeManifest(data)
}

// verified returns a manifest once every state that it names has been read, checked and seen. Keys
// load lazily, and by the time one did, the checkpoint to fall back on could be gone, or a
// newer release's checkpoint overwritten.
//
// If any part is from a newer release, that is the error, even if another part is damaged:
// whether to fall back is then for that release to decide.
func (b *blobs) verified(ctx context.Context, ref blobRef, seen func(ref blobRef, state []byte)) (manifest, error) {
	m, err := b.manifest(ctx, ref)
	if err != nil {
		return m, err
	}
	if err := model.CheckIndex(m.index); errors.Is(err, particles.ErrNewer) {
		return m, fmt.Errorf("the index: %w", err)
	}
	var damage atomic.Pointer[error]
	err = each(ctx, inFlight, inStoredOrder(statesIn(m.parts)), func(ctx context.Context, ref blobRef) error {
		state, err := b.read(ctx, ref)
		if errors.Is(err, errDamaged) {
			damage.CompareAndSwap(nil, &err)
			return nil
		} else if err != nil {
			return err
		}
		if err := model.CheckState(state); errors.Is(err, particles.ErrNewer) {
			return fmt.Errorf("a key's state: %w", err)
		}
		seen(ref, state)
		return nil
	})
	if err == nil && damage.Load() != nil {
		err = *damage.Load()
	}
	return m, err
}

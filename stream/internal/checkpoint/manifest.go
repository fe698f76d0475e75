package checkpoint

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

// StateSegment stands in a part for the key's state, where others number a segment of its history.
const StateSegment = -1

// A Part is the state of one key, or one segment of its history.
type Part struct {
	ID      uint64
	Segment int64
}

// A Manifest names all that a checkpoint holds.
type Manifest struct {
	Index []byte // The model's own record of its keys.
	Parts map[Part]BlobRef
}

var manifestMagic = [4]byte{'G', 'B', 'M', 'F'}

type manifestHeader struct {
	Magic                      [4]byte
	Version, IndexBytes, Parts uint32
}

type manifestEntry struct {
	Part Part
	Blob BlobRef
}

// Encode returns the manifest as it is stored.
func (m Manifest) Encode() ([]byte, error) {
	entries := make([]manifestEntry, 0, len(m.Parts))
	for _, p := range slices.SortedFunc(maps.Keys(m.Parts), compareParts) {
		entries = append(entries, manifestEntry{p, m.Parts[p]})
	}
	header := manifestHeader{manifestMagic, formatVersion, uint32(len(m.Index)), uint32(len(entries))}
	data, err := binary.Append(nil, binary.LittleEndian, header)
	if err != nil {
		return nil, err
	}
	return binary.Append(append(data, m.Index...), binary.LittleEndian, entries)
}

func compareParts(a, b Part) int {
	return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Segment, b.Segment))
}

// DecodeManifest undoes Encode. Its error satisfies [IsUnreadable].
func DecodeManifest(data []byte) (Manifest, error) {
	var header manifestHeader
	n, err := binary.Decode(data, binary.LittleEndian, &header)
	if err == nil && header.Magic == manifestMagic && header.Version > formatVersion {
		return Manifest{}, fmt.Errorf("the manifest: %w, in format %d", particles.ErrNewer, header.Version)
	}
	data = data[n:]
	size := int64(header.IndexBytes) + int64(header.Parts)*int64(binary.Size(manifestEntry{}))
	if err != nil || header.Magic != manifestMagic || header.Version != formatVersion || size != int64(len(data)) {
		return Manifest{}, fmt.Errorf("the manifest is %w", ErrDamaged)
	}
	entries := make([]manifestEntry, header.Parts)
	if _, err := binary.Decode(data[header.IndexBytes:], binary.LittleEndian, entries); err != nil {
		return Manifest{}, err
	}
	m := Manifest{slices.Clone(data[:header.IndexBytes]), make(map[Part]BlobRef, len(entries))}
	for _, entry := range entries {
		m.Parts[entry.Part] = entry.Blob
	}
	return m, nil
}

// StatesIn returns the blob of each key's state.
func StatesIn(parts map[Part]BlobRef) []BlobRef {
	var refs []BlobRef
	for p, ref := range parts {
		if p.Segment == StateSegment {
			refs = append(refs, ref)
		}
	}
	return refs
}

// Manifest reads and decodes one.
func (b *Blobs) Manifest(ctx context.Context, ref BlobRef) (Manifest, error) {
	data, err := b.Read(ctx, ref)
	if err != nil {
		return Manifest{}, err
	}
	return DecodeManifest(data)
}

// Verified returns a manifest once every state that it names has been read, checked and seen. Keys
// load lazily, and by the time one did, the checkpoint to fall back on could be gone, or a
// newer release's checkpoint overwritten.
//
// If any part is from a newer release, that is the error, even if another part is damaged:
// whether to fall back is then for that release to decide.
func (b *Blobs) Verified(ctx context.Context, ref BlobRef, seen func(ref BlobRef, state []byte)) (Manifest, error) {
	m, err := b.Manifest(ctx, ref)
	if err != nil {
		return m, err
	}
	if err := model.CheckIndex(m.Index); errors.Is(err, particles.ErrNewer) {
		return m, fmt.Errorf("the index: %w", err)
	}
	var damage atomic.Pointer[error]
	err = each(ctx, inFlight, inStoredOrder(StatesIn(m.Parts)), func(ctx context.Context, ref BlobRef) error {
		state, err := b.Read(ctx, ref)
		if errors.Is(err, ErrDamaged) {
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

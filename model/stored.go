package model

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"example.com/gibbs/particles"
)

// The stored formats, in little-endian order:
//
//	frame   = version (uint32), length (uint32), payload, CRC-32C of all before it (uint32)
//	index   = frame of a storedIndex as JSON
//	state   = frame of a backlog, then what particles.Posterior.Save writes
//	backlog = number of origins (uint32), the origins (3 × 8 bytes each), the rows' values (float64)
//
// Every format must keep the frame as it is, since that is how an older release tells a newer
// format from damage. Raise the version for any change that an older release would misread,
// which includes a new setting in the index: it would take that for a change of config.
const formatVersion = 1

var (
	order      = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func frame(payload []byte) []byte {
	out := order.AppendUint32(order.AppendUint32(make([]byte, 0, len(payload)+12), formatVersion), uint32(len(payload)))
	out = append(out, payload...)
	return order.AppendUint32(out, crc32.Checksum(out, castagnoli))
}

func damaged(what string) error { return fmt.Errorf("%w: %s", particles.ErrCorrupt, what) }

func unframe(data []byte) (payload, rest []byte, err error) {
	if len(data) < 12 || int64(order.Uint32(data[4:])) > int64(len(data)-12) {
		return nil, nil, damaged("it is cut short")
	}
	end := 8 + int(order.Uint32(data[4:]))
	if crc32.Checksum(data[:end], castagnoli) != order.Uint32(data[end:]) {
		return nil, nil, damaged("its checksum is wrong")
	}
	switch version := order.Uint32(data); {
	case version < 1:
		return nil, nil, damaged("it has no format version")
	case version > formatVersion:
		return nil, nil, fmt.Errorf("%w: it has format %d, and this release reads up to format %d", particles.ErrNewer, version, formatVersion)
	}
	return data[8:end], data[end+4:], nil
}

// CheckIndex reports whether this release reads the format of a [Cut]'s index.
// Its error matches [particles.ErrNewer] or [particles.ErrCorrupt].
func CheckIndex(index []byte) error {
	_, _, err := unframe(index)
	return err
}

// CheckState is [CheckIndex] for the state of a key. A Set loads states only as it needs them,
// so check them all first if a later cut would overwrite one that it cannot read.
func CheckState(state []byte) error {
	_, posterior, err := unframe(state)
	if err != nil {
		return err
	}
	return particles.CheckFormat(posterior)
}

func writeBacklog(w *bytes.Buffer, b batch) {
	payload := order.AppendUint32(make([]byte, 0, 4+b.bytes()), uint32(len(b.origins)))
	for _, o := range b.origins {
		payload = order.AppendUint64(order.AppendUint64(order.AppendUint64(payload, o.Sequence), uint64(o.Position)), uint64(o.Rows))
	}
	w.Write(frame(appendFloats(payload, b.values)))
}

func appendFloats(dst []byte, values []float64) []byte {
	dst, _ = binary.Append(dst, order, values) // It fails only on a type of no fixed size.
	return dst
}

func readBacklog(state []byte, width int) (b batch, rest []byte, err error) {
	payload, rest, err := unframe(state)
	if err != nil {
		return b, nil, err
	}
	malformed := damaged("its backlog is malformed")
	if len(payload) < 4 || 24*int64(order.Uint32(payload)) > int64(len(payload)-4) {
		return b, nil, malformed
	}
	b.origins = make([]origin, order.Uint32(payload))
	payload = payload[4:]
	rows := int64(0)
	for i := range b.origins {
		o := origin{order.Uint64(payload), int64(order.Uint64(payload[8:])), int64(order.Uint64(payload[16:]))}
		if o.Rows < 1 || o.Rows > int64(len(payload)) {
			return b, nil, malformed
		}
		b.origins[i], rows, payload = o, rows+o.Rows, payload[24:]
	}
	if int64(len(payload)) != 8*rows*int64(width) {
		return b, nil, malformed
	}
	b.values = make([]float64, len(payload)/8)
	_, err = binary.Decode(payload, order, b.values)
	return b, rest, err
}

type storedIndex struct {
	Settings map[string]string `json:"settings"`
	LastID   uint64            `json:"last_id"`
	Gap      bool              `json:"gap"`
	Keys     []storedKey       `json:"keys"` // In order of id.
}

type storedKey struct {
	ID   uint64  `json:"id"`
	Name string  `json:"key"`
	Seen int64   `json:"seen"`
	Time float64 `json:"time"`
	N    int64   `json:"n"` // As last published: it lists the key until it has been loaded.
}

// index needs s.admitting.
func (s *Set) index() []byte {
	index := storedIndex{Settings: s.settings(), LastID: s.lastID, Gap: s.gap.Load()}
	for _, k := range slices.SortedFunc(maps.Values(s.keys), func(a, b *key) int { return cmp.Compare(a.id, b.id) }) {
		n, _ := k.view.summary()
		index.Keys = append(index.Keys, storedKey{k.id, k.name, k.seen.Load(), k.time, n})
	}
	payload, err := json.Marshal(index, json.Deterministic(true))
	if err != nil {
		s.fail(fmt.Errorf("model %s: %w", s.Name, err))
	}
	return frame(payload)
}

// resume lists the keys of an index, to be fetched later.
func (s *Set) resume(data []byte) error {
	payload, _, err := unframe(data)
	if err != nil {
		return fmt.Errorf("the index of model %s: %w", s.Name, err)
	}
	var index storedIndex
	if err := json.Unmarshal(payload, &index); err != nil {
		return fmt.Errorf("the index of model %s: %w", s.Name, damaged(err.Error()))
	}
	if err := s.checkSettings(index.Settings); err != nil {
		return err
	}
	s.lastID = index.LastID
	s.gap.Store(index.Gap)
	slices.SortStableFunc(index.Keys, func(a, b storedKey) int { return cmp.Compare(a.Seen, b.Seen) })
	for _, stored := range index.Keys {
		k := &key{name: stored.Name, id: stored.ID, time: stored.Time, latest: stored.Time, inStorage: true, loaded: make(chan struct{})}
		k.view.n = stored.N
		if s.register(k); stored.Seen != 0 {
			s.touch(k, stored.Seen)
		}
		s.stored.join(k)
		s.stored.favour(k) // The most recent load first.
	}
	return nil
}

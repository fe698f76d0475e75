package model

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/go-json-experiment/json"

	"example.com/gibbs/model/internal/announce"
	"example.com/gibbs/model/internal/schedule"
	"example.com/gibbs/particles"
)

// The stored formats, in little-endian order:
//
//	frame   = version (uint32), length (uint32), payload, CRC-32C of all before it (uint32)
//	index   = frame of a storedIndex as JSON; with many keys, then a zero byte and what appendPacked writes
//	bundle  = frame of a length (uvarint) and the first state; then, deflated, every state after its id and its length
//	state   = frame of a schedule.Packed (in version 1, of a backlog), then what particles.Posterior.Save writes, or noPosterior
//	page    = frame of a backlog
//	backlog = number of origins (uint32), the origins (3 × 8 bytes each), the rows' values (float64)
//
// Every format must keep the frame as it is, since that is how an older release tells a newer
// format from damage. Raise the version for any change that an older release would misread,
// which includes a new setting in the index: it would take that for a change of config.
const (
	baseFormat    = 1
	bulkFormat    = 2 // Of a state, a bundle, and an index that may need one, or that has pages. Other indexes stay readable to older releases.
	formatVersion = bulkFormat
)

var (
	order      = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func frame(version uint32, payload []byte) []byte {
	return endFrame(append(beginFrame(version, len(payload), 0), payload...))
}

// beginFrame returns the start of one, with room for the rest and for so many more bytes.
func beginFrame(version uint32, length, more int) []byte {
	return order.AppendUint32(order.AppendUint32(make([]byte, 0, length+12+more), version), uint32(length))
}

func endFrame(out []byte) []byte { return order.AppendUint32(out, crc32.Checksum(out, castagnoli)) }

// noPosterior stands for that of a key among many, which has yet to learn a row.
const noPosterior = "\x00"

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
	case version < baseFormat:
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

// CheckState is [CheckIndex] for what a cut saved under an id. A Set loads states only as it needs them,
// so check them all first if a later cut would overwrite one that it cannot read.
func CheckState(state []byte) error {
	payload, posterior, err := unframe(state)
	switch {
	case err != nil:
		return err
	case string(posterior) == noPosterior:
		return nil
	case len(posterior) > 0:
		return particles.CheckFormat(posterior)
	case order.Uint32(state) == baseFormat: // A page.
		return nil
	}
	sample, _, err := splitBundle(payload)
	if len(sample) > 0 { // One release wrote them all.
		return CheckState(sample)
	}
	return err
}

func encodeState(backlog schedule.Packed, posterior []byte) []byte {
	return append(endFrame(append(beginFrame(bulkFormat, len(backlog), len(posterior)), backlog...)), posterior...)
}

func encodePage(b schedule.Batch) []byte {
	out := order.AppendUint32(beginFrame(baseFormat, 4+int(b.Bytes()), 0), uint32(len(b.Origins)))
	for _, o := range b.Origins {
		out = order.AppendUint64(order.AppendUint64(order.AppendUint64(out, o.Sequence), uint64(o.Position)), uint64(o.Rows))
	}
	return endFrame(appendFloats(out, b.Values))
}

func appendFloats(dst []byte, values []float64) []byte {
	dst, _ = binary.Append(dst, order, values) // It fails only on a type of no fixed size.
	return dst
}

// readBacklog returns the rows of a state or a page, and what follows them.
func readBacklog(state []byte, width int) (b schedule.Batch, rest []byte, err error) {
	payload, rest, err := unframe(state)
	if err != nil {
		return b, nil, err
	}
	malformed := damaged("its backlog is malformed")
	if order.Uint32(state) == bulkFormat {
		if b, whole := schedule.Packed(payload).Unpack(width); whole {
			return b, rest, nil
		}
		return b, nil, malformed
	}
	if len(payload) < 4 || 24*int64(order.Uint32(payload)) > int64(len(payload)-4) {
		return b, nil, malformed
	}
	b.Origins = make([]schedule.Origin, order.Uint32(payload))
	payload = payload[4:]
	rows := int64(0)
	for i := range b.Origins {
		o := schedule.Origin{Sequence: order.Uint64(payload), Position: int64(order.Uint64(payload[8:])), Rows: int64(order.Uint64(payload[16:]))}
		if o.Rows < 1 || o.Rows > int64(len(payload)) {
			return b, nil, malformed
		}
		b.Origins[i], rows, payload = o, rows+o.Rows, payload[24:]
	}
	if int64(len(payload)) != 8*rows*int64(width) {
		return b, nil, malformed
	}
	b.Values = make([]float64, len(payload)/8)
	_, err = binary.Decode(payload, order, b.Values)
	return b, rest, err
}

type storedIndex struct {
	Settings map[string]string `json:"settings"`
	LastID   uint64            `json:"last_id"`
	LastPage uint64            `json:"last_page,omitzero"`
	Gap      bool              `json:"gap"`
	Filtered int64             `json:"filtered,omitzero"`
	Counts   schedule.Counts   `json:",inline"`
	Keys     []storedKey       `json:"keys"`

	LastMessage uint64          `json:"last_message,omitzero"`
	Events      *announce.Saved `json:"events,omitzero"`

	Counted  bool     `json:"counted,omitzero"`  // The first release stored no counts of rows, so its keys' own stand in.
	Handover handover `json:"handover,omitzero"` // Set after a change of partitions, until the input has passed it.

	// The first release did not escape the dots in a key's fields. Keys up to this id are
	// its own, and keep both their names and their rows. Nil means all of them.
	LastUnescapedID *uint64 `json:"last_unescaped_id,omitzero"`
}

type storedKey struct {
	ID     uint64          `json:"id"`
	Name   string          `json:"key"`
	Seen   int64           `json:"seen"`
	Time   float64         `json:"time"`
	Leap   *leap           `json:"leap,omitzero"`
	N      int64           `json:"n"`               // As last published: it lists the key until it has been loaded.
	Queued int64           `json:"queued,omitzero"` // The rows of backlog in its state.
	Pages  []schedule.Page `json:"pages,omitempty"` // The rest of its backlog, after the rows in its state.
}

func (index storedIndex) encode() ([]byte, error) {
	all, version := index.Keys, uint32(baseFormat)
	if schedule.BundleOf(index.LastID) != 0 || slices.ContainsFunc(all, func(k storedKey) bool { return len(k.Pages) > 0 }) {
		version = bulkFormat
	}
	if len(all) > listedKeys {
		index.Keys = nil
		for i := range all {
			if !all[i].plain() {
				index.Keys = append(index.Keys, all[i])
			}
		}
	}
	slices.SortFunc(index.Keys, func(a, b storedKey) int { return cmp.Compare(a.ID, b.ID) })
	index.Counted = true
	payload, err := json.Marshal(index, json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	if len(all) > listedKeys {
		payload = appendPacked(append(slices.Grow(payload, 40*len(all)), 0), all)
	}
	return frame(version, payload), nil
}

func decodeIndex(data []byte) (index storedIndex, err error) {
	payload, _, err := unframe(data)
	if err != nil {
		return index, err
	}
	text, packed, isPacked := bytes.Cut(payload, []byte{0})
	if err := json.Unmarshal(text, &index); err != nil {
		return index, damaged(err.Error())
	}
	if isPacked {
		if index.Keys, err = readPacked(index.Keys, packed); err != nil {
			return index, err
		}
	}
	if !index.Counted && index.Counts.Observations == 0 {
		for _, k := range index.Keys {
			index.Counts.Observations += k.N
		}
	}
	return index, nil
}

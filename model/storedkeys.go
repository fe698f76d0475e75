package model

import (
	"encoding/binary"
	"math"
)

// listedKeys is the most keys that an index spells in JSON. Past that, it packs all that have neither a leap nor pages.
const listedKeys = 1024

func (k *storedKey) plain() bool { return k.Leap == nil && k.Pages == nil }

// appendPacked appends the plain keys as varints: their number, and then for each its id, its name, how much later
// it was seen than the one before, the bits in which its time differs from that one's, its n and its queued rows.
func appendPacked(dst []byte, keys []storedKey) []byte {
	n := 0
	for i := range keys {
		if keys[i].plain() {
			n++
		}
	}
	dst, last := binary.AppendUvarint(dst, uint64(n)), new(storedKey)
	for i := range keys {
		if k := &keys[i]; k.plain() {
			dst = append(binary.AppendUvarint(binary.AppendUvarint(dst, k.ID), uint64(len(k.Name))), k.Name...)
			dst = binary.AppendVarint(dst, k.Seen-last.Seen)
			dst = binary.AppendUvarint(dst, math.Float64bits(k.Time)^math.Float64bits(last.Time))
			dst, last = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(k.N)), uint64(k.Queued)), k
		}
	}
	return dst
}

// readPacked appends the keys that appendPacked wrote.
func readPacked(keys []storedKey, data []byte) ([]storedKey, error) {
	r := varints{data: data}
	n := min(r.unsigned(), uint64(len(data)))
	keys = append(make([]storedKey, 0, len(keys)+int(n)), keys...)
	var k storedKey
	for range n {
		k.ID, k.Name = r.unsigned(), string(r.bytes())
		k.Seen += r.signed()
		k.Time = math.Float64frombits(math.Float64bits(k.Time) ^ r.unsigned())
		k.N, k.Queued = int64(r.unsigned()), int64(r.unsigned())
		keys = append(keys, k)
	}
	if r.damaged || len(r.data) > 0 {
		return nil, damaged("its keys are malformed")
	}
	return keys, nil
}

// varints reads them from the front of data.
type varints struct {
	data    []byte
	damaged bool
}

func (r *varints) take(size int, whole bool) (head []byte) {
	if r.damaged = r.damaged || !whole; !r.damaged {
		head, r.data = r.data[:size], r.data[size:]
	}
	return head
}

func (r *varints) unsigned() uint64 {
	v, size := binary.Uvarint(r.data)
	r.take(size, size > 0)
	return v
}

func (r *varints) signed() int64 {
	v, size := binary.Varint(r.data)
	r.take(size, size > 0)
	return v
}

// bytes reads a length, and then so many bytes.
func (r *varints) bytes() []byte {
	n := r.unsigned()
	return r.take(int(n), n <= uint64(len(r.data)))
}
